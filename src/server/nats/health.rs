//! The state of the edge, as the status, the metrics and the logs show it.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;

use super::LOG_TARGET;
use crate::api::nats::NatsStatus;
use crate::registry::Registry;

/// The least time between two updates of the lag that only new commits cause.
const LAG_STEP: Duration = Duration::from_millis(20);

pub struct Health {
    registry: Arc<Registry>,
    status: watch::Sender<NatsStatus>,
    /// What `/v1/status` shows.
    shown: Arc<ArcSwapOption<NatsStatus>>,
    connected: Gauge,
    lag: Gauge,
    pub events: Counter,
    pub failures: Counter,
    pub refills: Counter,
    /// Answers that were fine, the caller's fault, and ours.
    requests: [Counter; 3],
}

impl Health {
    pub fn new(registry: &Arc<Registry>, shown: Arc<ArcSwapOption<NatsStatus>>) -> Self {
        let metrics = &registry.metrics;
        let counter = |name, help| metrics.add(name, help, Counter::default());
        let requests: Family<[(&str, &str); 1], Counter> =
            metrics.add("nats_requests", "Requests over NATS, by class of status", Family::default());
        Self {
            registry: registry.clone(),
            shown,
            status: watch::Sender::default(),
            connected: metrics.add("nats_connected", "1 while NATS is connected", Gauge::default()),
            lag: metrics.add("nats_lag_commits", "Commits that NATS does not have yet", Gauge::default()),
            events: counter("nats_events", "Events published to NATS, repeats included"),
            failures: counter("nats_failures", "Failed or lost connections, and failed attempts to use the stream"),
            refills: counter("nats_stream_refills", "Times that the stream was filled again from the first event"),
            requests: ["2xx", "4xx", "5xx"].map(|status| requests.get_or_create_owned(&[("status", status)])),
        }
    }

    fn update(&self, change: impl FnOnce(&mut NatsStatus)) {
        self.status.send_modify(|status| {
            change(status);
            status.lag = self.registry.revision().saturating_sub(status.revision);
            self.connected.set(status.connected.into());
            self.lag.set(status.lag as i64);
            self.shown.store(Some(Arc::new(status.clone())));
        });
    }

    pub fn connected(&self, stream: Option<String>) {
        tracing::info!(target: LOG_TARGET, stream, "connected to NATS");
        self.update(|status| (status.connected, status.stream, status.error) = (true, stream, None));
    }

    pub fn disconnected(&self, error: String) {
        self.update(|status| status.connected = false);
        self.failed(error);
    }

    /// A cause that lasts is logged once.
    pub fn failed(&self, error: String) {
        self.failures.inc();
        if self.status.borrow().error.as_ref() != Some(&error) {
            tracing::warn!(target: LOG_TARGET, error, "NATS is failing; trying again");
            self.update(|status| status.error = Some(error));
        }
    }

    pub fn recovered(&self) {
        self.update(|status| status.error = None);
    }

    pub fn reached(&self, revision: u64) {
        self.update(|status| status.revision = revision);
    }

    pub fn answered(&self, status: u16) {
        self.requests[usize::from(status / 100).saturating_sub(3)].inc();
    }

    pub async fn wait_for(&self, revision: u64) {
        // The sender is in `self`, so this cannot fail.
        let _ = self.status.subscribe().wait_for(|status| status.revision >= revision).await;
    }

    /// Keeps the lag current while nothing is being sent.
    pub async fn track_lag(&self) {
        let mut revisions = self.registry.revisions();
        loop {
            self.update(|_| {});
            tokio::time::sleep(LAG_STEP).await;
            if revisions.changed().await.is_err() {
                return;
            }
        }
    }
}
