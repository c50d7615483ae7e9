//! What the daemon says on NATS, and about it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NatsStatus {
    pub connected: bool,
}
