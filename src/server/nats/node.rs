//! The edge on a node of a cluster. One node at a time sends the events and the heartbeat.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::Client;
use futures_util::FutureExt;
use tokio::time::sleep;

use super::stream::Keeper;
use super::subjects::Subjects;
use super::{Edge, Fault, LOG_TARGET, Settings, requests};
use crate::cluster::{self, Cluster, Dial};
use crate::model::{Code, Error, Result};

/// Writes wait while a node gives up on a server, so it does that sooner than the edge.
const PING: Duration = Duration::from_secs(1);
const CHECK: Duration = Duration::from_millis(100);

/// `None` without `--cluster`. It has a connection of its own, so that no flood of events delays a commit.
pub fn cluster(settings: &Settings, own: &cluster::Settings, port: u16) -> Result<Option<Arc<Cluster>>> {
    if !own.cluster {
        return Ok(None);
    }
    let target =
        settings.target()?.ok_or_else(|| Error::new(Code::InvalidSetting, "--cluster: it needs --nats URL"))?;
    let servers = target.servers.len();
    let shared = Arc::new((target, Subjects::new(&settings.nats_prefix)?.inbox));
    let dial: Dial = Box::new(move |server, lost| {
        let shared = shared.clone();
        async move { shared.0.connect(Some(server), &shared.1, PING, lost).await.map_err(|fault| fault.to_string()) }
            .boxed()
    });
    let cluster = Cluster::new(own, port, &settings.nats_prefix, servers, dial)?;
    if servers == 1 && cluster.replicas > 1 {
        tracing::warn!(target: LOG_TARGET, "--nats names one server, so this node cannot write while that one is down; list them all");
    }
    Ok(Some(cluster))
}

impl Edge {
    pub(super) async fn serve_as_node(
        self: &Arc<Self>,
        cluster: &Cluster,
        client: &Client,
        answers_requests: bool,
    ) -> Result<Infallible, Fault> {
        self.health.connected(Some(self.subjects.stream.clone()));
        tokio::select! {
            ended = self.deliver_in_turn(cluster, client) => ended,
            ended = self.answer_while_ready(client), if answers_requests => ended,
        }
    }

    pub(super) async fn node_has_left(&self, server: Option<usize>) {
        match self.registry.cluster() {
            Some(cluster) => drop(cluster.server.subscribe().wait_for(|now| Some(*now) != server).await),
            None => std::future::pending().await,
        }
    }

    async fn deliver_in_turn(self: &Arc<Self>, cluster: &Cluster, client: &Client) -> Result<Infallible, Fault> {
        let mut delivers = cluster.delivers.subscribe();
        loop {
            while !*delivers.borrow() {
                let revision = cluster.deliveries.lock().events;
                self.told.fetch_max(revision, Relaxed);
                self.health.reached(revision);
                sleep(CHECK).await;
            }
            let keeper = Keeper::new(self, client);
            tokio::select! {
                ended = keeper.run() => return ended,
                ended = self.beat(client) => return ended,
                _ = delivers.wait_for(|delivers| !delivers) => self.health.recovered(),
            }
        }
    }

    /// NATS gives each request to one node, and has no other way to tell which are ready.
    async fn answer_while_ready(self: &Arc<Self>, client: &Client) -> Result<Infallible, Fault> {
        let until_ready_is = async |wanted: bool| {
            while self.registry.check_ready().is_ok() != wanted {
                sleep(CHECK).await;
            }
        };
        loop {
            until_ready_is(true).await;
            tokio::select! {
                ended = requests::subscribe(self, client).await? => return ended,
                () = until_ready_is(false) => {}
            }
        }
    }
}
