//! How a node of a cluster is doing, and what it knows of the others.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ClusterStatus {
    /// The name of the node that answers.
    pub node: String,
    pub state: NodeState,
    /// Why it cannot write, if it cannot.
    pub error: Option<String>,
    /// How many commits it knows of and does not have.
    pub lag: u64,
    /// Since it last knew that it had every commit. Under one while all is well.
    pub stale_seconds: f64,
    /// This node, and those that it has heard from lately, in order of name.
    pub nodes: Vec<NodeStatus>,
    /// As last seen. Null until the stream has answered.
    pub stream: Option<StreamStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    /// It has started, and has not yet compared its log with the stream.
    Joining,
    CatchingUp,
    Current,
    /// It cannot use the stream. It serves reads, which may be stale.
    CutOff,
    /// It refuses to use the stream: their histories differ, or the stream is unfit.
    Halted,
    /// Another node, which has stopped or cannot be heard.
    Silent,
}

impl std::fmt::Display for NodeState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NodeStatus {
    pub name: String,
    /// Of promptd.
    pub version: String,
    pub state: NodeState,
    pub revision: u64,
    /// How many commits it lacks. For a node that is not silent, as of its last word.
    pub lag: u64,
    pub silent_seconds: f64,
    /// It is the one that sends events and webhooks.
    pub delivers: bool,
    /// It has the same secret key as the node that answers.
    pub same_key: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StreamStatus {
    pub name: String,
    pub messages: u64,
    pub bytes: u64,
    pub replicas: Vec<ReplicaStatus>,
}

/// One NATS server's copy of the stream, as the stream's leader sees it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReplicaStatus {
    pub server: String,
    pub leader: bool,
    pub current: bool,
    pub offline: bool,
    /// In messages.
    pub lag: u64,
}
