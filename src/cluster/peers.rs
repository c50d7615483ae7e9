//! The other nodes, and the choice of the one that delivers events and webhooks.
//!
//! It goes on for as long as it is current, and then the oldest current node takes over. Each node works this out by
//! itself, so for a moment two may deliver, or none. Both outlets bear that.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Cluster;
use super::connection::Word;
use crate::api::cluster::{NodeState, NodeStatus};
use crate::api::webhooks::WebhookFailure;
use crate::model::{Code, Digest, Error, Result};

const SILENT: Duration = Duration::from_secs(3);
const FORGOTTEN: Duration = Duration::from_secs(15 * 60);
/// For the other nodes to answer a new connection's hello.
pub const GREETING: Duration = Duration::from_millis(400);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Presence {
    name: String,
    version: String,
    /// In milliseconds, by its own clock. Any order will do, if all see the same.
    started: i64,
    state: NodeState,
    history: String,
    revision: u64,
    lag: u64,
    key: Digest,
    delivers: bool,
    deliveries: Deliveries,
}

/// How far the outlets have come, on whichever node.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Deliveries {
    /// The revision up to which NATS has the events.
    pub events: u64,
    /// By the revision that created the webhook.
    pub webhooks: BTreeMap<u64, WebhookProgress>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct WebhookProgress {
    pub delivered: u64,
    pub failure: Option<WebhookFailure>,
}

#[derive(Default)]
pub(super) struct Peer {
    presence: Option<(Presence, Instant)>,
    pub has_left: bool,
    pub ticket: Option<(u64, Instant)>,
}

impl Peer {
    fn live(&self) -> Option<&Presence> {
        self.presence.as_ref().filter(|(_, heard)| !self.has_left && heard.elapsed() < SILENT).map(|(it, _)| it)
    }
}

impl Cluster {
    fn presence(&self) -> Presence {
        let sync_status = self.sync_status.borrow().clone();
        Presence {
            name: self.name.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            started: self.started,
            state: sync_status.state(),
            lag: sync_status.lag(),
            history: sync_status.history,
            revision: sync_status.revision,
            key: self.key.get().map(|(key, _)| *key).unwrap_or_default(),
            delivers: *self.delivers.borrow(),
            deliveries: self.deliveries.lock().clone(),
        }
    }

    pub(super) fn show_presence(&self) {
        self.say(&Word::Presence(Box::new(self.presence())));
    }

    pub(super) fn heard(&self, from: u64, presence: Presence) {
        let is_ours = presence.history == self.sync_status.borrow().history && presence.state != NodeState::Halted;
        if is_ours {
            let is_new = !self.has_met_peers();
            let mut own = self.deliveries.lock();
            if presence.delivers {
                own.events = presence.deliveries.events;
            }
            for (created, theirs) in &presence.deliveries.webhooks {
                // Not from anyone at any time, or webhooks that are gone would be passed round for ever.
                if is_new || presence.delivers || own.webhooks.contains_key(created) {
                    let own = own.webhooks.entry(*created).or_default();
                    own.delivered = own.delivered.max(theirs.delivered);
                    if presence.delivers {
                        own.failure = theirs.failure.clone();
                    }
                }
            }
        }
        self.peers.lock().entry(from).or_default().presence = Some((presence, Instant::now()));
    }

    /// Whether the connection is old enough for every live node to have been heard.
    pub fn has_met_peers(&self) -> bool {
        self.connection.lock().as_ref().is_ok_and(|connection| connection.since.elapsed() >= GREETING)
    }

    /// Those that have been silent for long, or have been restarted.
    fn forget_gone(&self) {
        let mut peers = self.peers.lock();
        let live = peers.values().filter_map(Peer::live).map(|it| it.name.clone());
        let names: Vec<String> = live.chain([self.name.clone()]).collect();
        peers.retain(|_, peer| match &peer.presence {
            _ if peer.live().is_some() => true,
            Some((presence, heard)) => heard.elapsed() < FORGOTTEN && !names.contains(&presence.name),
            None => peer.ticket().is_some(),
        });
    }

    /// Keeps settling whether this node delivers.
    pub async fn keep_roles(self: Arc<Self>) {
        loop {
            self.forget_gone();
            let state = self.sync_status.borrow().state();
            let did = *self.delivers.borrow();
            let comes_first = |(id, peer): (&u64, &Peer)| {
                peer.live().is_some_and(|it| {
                    let is_older = (it.started, *id) < (self.started, self.id);
                    let is_fit = matches!(it.state, NodeState::Current | NodeState::Joining);
                    if did { it.delivers && is_older } else { it.delivers || is_fit && is_older }
                })
            };
            let delivers =
                state == NodeState::Current && self.has_met_peers() && !self.peers.lock().iter().any(comes_first);
            if self.delivers.send_if_modified(|did| std::mem::replace(did, delivers) != delivers) {
                tracing::info!(delivers, "the node that delivers events and webhooks has changed");
                self.show_presence();
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// The name of a live node whose log is longer than `revision`.
    pub fn node_ahead_of(&self, revision: u64) -> Option<String> {
        let peers = self.peers.lock();
        let ahead =
            peers.values().filter_map(Peer::live).find(|it| it.revision > revision && it.state != NodeState::Halted);
        ahead.map(|it| it.name.clone())
    }

    /// Tells what identifies this node's secret key, and whether its operator chose that key.
    pub fn set_key(&self, fingerprint: Digest, was_given: bool) {
        self.key.get_or_init(|| (fingerprint, was_given));
    }

    /// Fails unless all nodes can open what this one seals, as far as it can tell.
    pub fn check_shared_key(&self, what: &str) -> Result<()> {
        let nodes = self.nodes(0);
        let others: Vec<String> = nodes.iter().filter(|it| !it.same_key).map(|it| format!("`{}`", it.name)).collect();
        let cause = match self.key.get() {
            _ if !others.is_empty() => format!("{} has another secret key than `{}`", others.join(", "), self.name),
            Some((_, false)) if nodes.len() == 1 => "no other node has the secret key that this one made".into(),
            _ => return Ok(()),
        };
        Err(Error::new(Code::KeyNotShared, format!("not every node could open {what}: {cause}"))
            .hint("start every node with the same --secret-key-file; the secret.key of any node's data folder will do"))
    }

    /// `newest` is the highest revision that this node knows of.
    pub(super) fn nodes(&self, newest: u64) -> Vec<NodeStatus> {
        let own = self.presence();
        let status = |it: &Presence, is_live: bool, silent: Duration| NodeStatus {
            name: it.name.clone(),
            version: it.version.clone(),
            state: if is_live { it.state } else { NodeState::Silent },
            revision: it.revision,
            // The word of a current node is a moment old, which is no lag.
            lag: if is_live && it.state == NodeState::Current {
                it.lag
            } else {
                newest.saturating_sub(it.revision).max(it.lag)
            },
            silent_seconds: super::health::seconds(silent),
            delivers: is_live && it.delivers,
            same_key: it.key == own.key,
        };
        let mut nodes = vec![status(&own, true, Duration::ZERO)];
        for peer in self.peers.lock().values() {
            nodes.extend(peer.presence.as_ref().map(|(it, heard)| status(it, peer.live().is_some(), heard.elapsed())));
        }
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        nodes
    }
}
