//! Where this node stands, as readiness, the status and the metrics show it.

use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{Cluster, halts};
use crate::api::cluster::{ClusterStatus, NodeState, StreamStatus};
use crate::model::{Code, Error, Result};

/// A node that has not reached the stream for this long counts as cut off.
const CUT_OFF: Duration = Duration::from_secs(2);
/// For how long a node that starts with data tries to reach the stream, before it serves without.
const JOINING: Duration = Duration::from_secs(5);

/// Kept by the writer.
#[derive(Clone)]
pub struct SyncStatus {
    pub history: String,
    pub revision: u64,
    /// The highest revision that the stream was seen to have.
    pub newest: u64,
    /// When it last had all that the stream had. After a start, the time of its last commit.
    pub confirmed: Instant,
    pub started: Instant,
    pub has_joined: bool,
    pub is_catching_up: bool,
    /// Why the last attempt to use the stream failed, until one succeeds.
    pub fault: Option<Error>,
    pub stream: Option<StreamStatus>,
}

impl SyncStatus {
    pub(super) fn new() -> Self {
        Self {
            history: Default::default(),
            revision: 0,
            newest: 0,
            confirmed: Instant::now(),
            started: Instant::now(),
            has_joined: false,
            is_catching_up: false,
            fault: None,
            stream: None,
        }
    }

    pub fn state(&self) -> NodeState {
        match &self.fault {
            Some(fault) if halts(fault) => NodeState::Halted,
            _ if self.is_catching_up => NodeState::CatchingUp,
            _ if !self.has_joined && self.started.elapsed() < JOINING => NodeState::Joining,
            Some(_) if self.confirmed.elapsed() >= CUT_OFF => NodeState::CutOff,
            _ if self.has_joined => NodeState::Current,
            _ => NodeState::Joining,
        }
    }

    pub(super) fn lag(&self) -> u64 {
        self.newest.saturating_sub(self.revision)
    }
}

pub(super) fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}

impl Cluster {
    /// Ends once the node has something to serve: all that the stream has or, if it cannot get that, data of its own.
    /// Fails if the server or the stream is unfit.
    pub async fn joined(&self) -> Result<()> {
        let mut changes = self.sync_status.subscribe();
        loop {
            let sync_status = changes.borrow_and_update().clone();
            match (sync_status.state(), sync_status.fault) {
                (NodeState::Halted, Some(fault)) if fault.code == Code::UnfitStream || sync_status.revision == 0 => {
                    return Err(fault);
                }
                (NodeState::Current | NodeState::Halted, _) => return Ok(()),
                (NodeState::CutOff, _) if sync_status.revision > 0 => return Ok(()),
                _ => drop(changes.changed().await),
            }
        }
    }

    /// A node that is cut off stays ready: were NATS down, every node would be, and reads must go on.
    pub fn check_ready(&self) -> Result<()> {
        let sync_status = self.sync_status.borrow();
        match (sync_status.state(), &sync_status.fault) {
            (NodeState::Halted, Some(fault)) => Err(fault.clone()),
            (NodeState::CatchingUp, _) => Err(Error::new(
                Code::NotReady,
                format!("this node is catching up: {} commits to go", sync_status.lag()),
            )),
            _ => Ok(()),
        }
    }

    /// For how long the node has not known that it has every commit, if that is long.
    pub fn staleness(&self) -> Option<Duration> {
        let sync_status = self.sync_status.borrow();
        let stale = sync_status.confirmed.elapsed();
        (stale >= CUT_OFF && sync_status.state() != NodeState::Current || sync_status.state() == NodeState::Halted)
            .then_some(stale)
    }

    pub fn status(&self) -> ClusterStatus {
        let sync_status = self.sync_status.borrow().clone();
        ClusterStatus {
            node: self.name.clone(),
            state: sync_status.state(),
            error: sync_status.fault.as_ref().map(Error::to_string),
            lag: sync_status.lag(),
            stale_seconds: seconds(sync_status.confirmed.elapsed()),
            nodes: self.nodes(sync_status.newest.max(sync_status.revision)),
            stream: sync_status.stream,
        }
    }
}

type ByName = Family<[(&'static str, String); 1], Gauge>;

/// A single daemon has them too, at zero.
#[derive(Clone, Default)]
pub struct Metrics {
    pub publishes: Counter,
    pub races_lost: Counter,
    pub failures: Counter,
    nodes: Gauge,
    lag: Gauge,
    stale: Gauge<f64, std::sync::atomic::AtomicU64>,
    halted: Gauge,
    delivers: Gauge,
    stream_bytes: Gauge,
    node_lag: ByName,
    replica_lag: ByName,
    replica_current: ByName,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let it = Self::default();
        let registry = registry.sub_registry_with_prefix("cluster");
        registry.register("publishes", "Entries that this node stored in the stream", it.publishes.clone());
        registry.register(
            "races_lost",
            "Entries that it decided again, since another came first",
            it.races_lost.clone(),
        );
        registry.register("failures", "Attempts to use the stream that failed", it.failures.clone());
        registry.register("nodes", "Nodes that this one hears, itself included", it.nodes.clone());
        registry.register("lag_commits", "Commits that this node knows of and lacks", it.lag.clone());
        registry.register("stale_seconds", "Since this node last knew that it had every commit", it.stale.clone());
        registry.register("halted", "1 while this node refuses to use the stream", it.halted.clone());
        registry.register("delivers", "1 on the node that sends events and webhooks", it.delivers.clone());
        registry.register("stream_bytes", "The size of the stream of commits", it.stream_bytes.clone());
        registry.register("node_lag_commits", "Commits that each node lacks", it.node_lag.clone());
        registry.register("replica_lag_messages", "Messages that each replica lacks", it.replica_lag.clone());
        registry.register("replica_current", "1 for each replica that keeps up", it.replica_current.clone());
        it
    }

    pub fn show(&self, status: Option<&ClusterStatus>) {
        let nodes = || status.into_iter().flat_map(|status| &status.nodes);
        let stream = status.and_then(|status| status.stream.as_ref());
        let replicas = || stream.into_iter().flat_map(|stream| &stream.replicas);
        fill(&self.node_lag, "node", nodes().map(|it| (&it.name, it.lag)));
        fill(&self.replica_lag, "server", replicas().map(|it| (&it.server, it.lag)));
        fill(&self.replica_current, "server", replicas().map(|it| (&it.server, (it.current && !it.offline).into())));
        let Some(status) = status else { return };
        self.nodes.set(nodes().filter(|it| it.state != NodeState::Silent).count() as i64);
        self.lag.set(status.lag as i64);
        self.stale.set(status.stale_seconds);
        self.halted.set((status.state == NodeState::Halted).into());
        self.delivers.set(nodes().any(|it| it.delivers && it.name == status.node).into());
        self.stream_bytes.set(stream.map_or(0, |stream| stream.bytes as i64));
    }
}

/// A family with no series is not written at all, so it gets one with an empty label.
fn fill<'a>(family: &ByName, label: &'static str, values: impl Iterator<Item = (&'a String, u64)>) {
    // The encoder writes label values as they are.
    let mut values: Vec<_> = values.map(|(name, value)| (name.replace(['"', '\\', '\n'], "_"), value)).collect();
    values.extend(values.is_empty().then(Default::default));
    family.clear();
    for (name, value) in values {
        family.get_or_create(&[(label, name)]).set(value as i64);
    }
}
