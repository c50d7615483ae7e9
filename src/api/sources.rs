//! Watched and pushed files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileStatus {
    pub source: String,
    pub file: String,
    /// Why the file was last refused, until it is accepted again.
    pub error: Option<String>,
}
