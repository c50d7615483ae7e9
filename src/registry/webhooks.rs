//! Webhooks.

use super::{Call, Metrics, Registry};
use crate::api::webhooks::WebhookStatus;
use crate::model::Result;

pub struct Webhooks;

impl Webhooks {
    pub fn new(_metrics: &Metrics) -> Self {
        Self
    }
}

impl Registry {
    pub(super) fn webhook_statuses(&self, _call: &Call) -> Result<Vec<WebhookStatus>> {
        Ok(Vec::new())
    }
}
