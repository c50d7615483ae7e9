//! How the daemon is doing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::nats::NatsStatus;
use super::sources::FileStatus;
use crate::model::Warning;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// Of promptd.
    pub version: String,
    pub history: String,
    pub revision: u64,
    /// The hash of the newest commit, which vouches for all before it.
    pub head: String,
    /// The subject of the token that asks.
    pub subject: String,
    /// Why writes are failing, if they are.
    pub storage_error: Option<String>,
    pub files: Vec<FileStatus>,
    /// Null without `--nats`.
    pub nats: Option<NatsStatus>,
    /// Null without `--cluster`.
    pub cluster: Option<super::cluster::ClusterStatus>,
    pub workers: WorkerStatus,
    /// For administrators.
    pub webhooks: Vec<super::webhooks::WebhookStatus>,
    /// For administrators: stored settings that do nothing, such as a pattern that nothing can match.
    #[serde(default)]
    pub warnings: Vec<Warning>,
}

/// The processes that parse and render Jinja.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct WorkerStatus {
    /// The most that run at once; 0 if templates render in the daemon's own process.
    pub size: usize,
    pub running: usize,
    pub busy: usize,
    /// How many have been killed or have crashed since the start.
    pub failed: u64,
    /// Which kinds of confinement the kernel gave them.
    pub rlimits: bool,
    pub landlock: bool,
    pub seccomp: bool,
}
