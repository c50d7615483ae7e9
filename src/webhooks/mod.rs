//! Webhooks.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::http::Routes;
use crate::registry::Registry;

pub fn add(_routes: &mut Routes) {}

pub fn start(_registry: &Arc<Registry>, _stop: &CancellationToken) {}
