//! A webhook as the log keeps it.

use serde::{Deserialize, Serialize};

use super::{Error, Matched, Patterns, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WebhookDocument {
    /// The address without its path, which for many services is a secret.
    pub origin: String,
    pub names: Patterns,
    /// The name of its auth header, if it has one.
    pub auth_header: Option<String>,
    /// The history that it was set in. After a restore, the log's is another.
    pub history: String,
    /// Its address, signing key and header value, under the key file.
    pub sealed: String,
}

impl WebhookDocument {
    pub fn check_patterns(&self) -> Result<()> {
        Error::all(self.names.faults(Matched::Names, "names"))
    }
}
