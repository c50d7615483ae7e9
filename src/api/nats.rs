//! What the daemon says on NATS, and about it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Notice;

/// An event about a prompt, on `promptd.events.<segment>.<segment>`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NatsEvent {
    #[serde(flatten)]
    pub notice: Notice,
    /// `affects` was cut to fit in one message, so any prompt may be affected.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub affects_truncated: bool,
}

/// The end of the log, on `promptd.head` every second.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Heartbeat {
    pub history: String,
    pub revision: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct NatsStatus {
    pub connected: bool,
    /// The stream that keeps the events. Null until the first connection, and without JetStream.
    pub stream: Option<String>,
    /// The events up to this revision are in the stream or, without JetStream, have been sent.
    pub revision: u64,
    /// How many commits the log has past that revision.
    pub lag: u64,
    /// Why there is no connection, or why the stream cannot be kept.
    pub error: Option<String>,
}
