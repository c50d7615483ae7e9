//! Hot reload of prompt files.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::model::Result;
use crate::registry::Registry;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "watching")]
pub struct Settings {}

/// Loads the watched files, then keeps following them until `stop`.
pub async fn start(_registry: &Arc<Registry>, _settings: &Settings, _stop: &CancellationToken) -> Result<()> {
    Ok(())
}
