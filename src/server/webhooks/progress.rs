//! How far each webhook has come. That is not in the log.

use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;

use crate::api::webhooks::WebhookFailure;
use crate::cluster::{Cluster, Deliveries, WebhookProgress};
use crate::model::Error;
use crate::query::StoredWebhook;
use crate::registry::{Metrics, now};

pub struct Progress {
    /// In a cluster, the nodes keep each other's up to date.
    progress: Arc<Mutex<Deliveries>>,
    deliveries: Counter,
    failures: Counter,
}

impl Progress {
    pub fn new(metrics: &Metrics, cluster: Option<&Cluster>) -> Self {
        Self {
            progress: cluster.map(|cluster| cluster.deliveries.clone()).unwrap_or_default(),
            deliveries: metrics.add("webhook_deliveries", "Events that a webhook accepted", Counter::default()),
            failures: metrics.add("webhook_failures", "Tries to deliver an event that failed", Counter::default()),
        }
    }

    fn change<T>(&self, webhook: &StoredWebhook, change: impl FnOnce(&mut WebhookProgress) -> T) -> T {
        change(self.progress.lock().webhooks.entry(webhook.created).or_default())
    }

    pub fn of(&self, webhook: &StoredWebhook) -> WebhookProgress {
        self.progress.lock().webhooks.get(&webhook.created).cloned().unwrap_or_default()
    }

    pub fn reached(&self, webhook: &StoredWebhook, revision: u64) {
        self.change(webhook, |it| it.delivered = it.delivered.max(revision));
    }

    pub fn delivered(&self, webhook: &StoredWebhook) {
        self.deliveries.inc();
        self.change(webhook, |it| it.failure = None);
    }

    /// Gives the number of failures in a row.
    pub fn failed(&self, webhook: &StoredWebhook, error: &Error) -> u32 {
        self.failures.inc();
        self.change(webhook, |progress| {
            let failure = progress.failure.get_or_insert_with(|| {
                tracing::warn!(webhook = webhook.id, %error, "a webhook is failing");
                WebhookFailure { error: String::new(), since: now(), attempts: 0 }
            });
            failure.error = error.to_string();
            failure.attempts = failure.attempts.saturating_add(1);
            failure.attempts
        })
    }

    pub fn forget(&self, webhook: &StoredWebhook) {
        self.progress.lock().webhooks.remove(&webhook.created);
    }
}
