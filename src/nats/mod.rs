//! The NATS edge.

use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::model::Result;
use crate::registry::Registry;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "messaging")]
pub struct Settings {}

/// Fails only on bad settings, and never waits for the server. The task ends soon after `stop`, which comes
/// when no more writes are being taken.
pub async fn start(
    _registry: &Arc<Registry>,
    _settings: &Settings,
    _stop: &CancellationToken,
) -> Result<Option<JoinHandle<()>>> {
    Ok(None)
}
