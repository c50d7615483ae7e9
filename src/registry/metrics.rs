//! The Prometheus registry. Each part registers its own metrics at the start, with labels from a fixed set.

mod canaries;
mod gauges;

use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Metric;

use super::{Call, Registry};
use crate::model::{Permission, Result};
use crate::render::Pick;
use canaries::Canaries;
use gauges::Gauges;

pub struct Metrics {
    registry: Mutex<prometheus_client::registry::Registry>,
    gauges: Gauges,
    canaries: Canaries,
    pub(super) cluster: crate::cluster::Metrics,
}

/// Registers a metric and hands it back.
pub(super) fn add<M: Metric + Clone>(
    registry: &mut prometheus_client::registry::Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut registry = prometheus_client::registry::Registry::with_prefix("promptd");
        let gauges = Gauges::new(&mut registry);
        let canaries = Canaries::new();
        add(&mut registry, "canary_uses", "Reads of a split label, by the version served", canaries.uses.clone());
        Self { gauges, canaries, cluster: crate::cluster::Metrics::new(&mut registry), registry: Mutex::new(registry) }
    }

    pub fn registry(&self) -> MutexGuard<'_, prometheus_client::registry::Registry> {
        self.registry.lock()
    }

    pub fn add<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        add(&mut self.registry(), name, help, metric)
    }

    pub(super) fn count_use(&self, pick: &Pick) {
        self.canaries.count(pick);
    }

    /// For seconds, from 25 µs to 6.5 s.
    pub fn durations() -> Histogram {
        Histogram::new(exponential_buckets(25e-6, 4.0, 10))
    }
}

impl Registry {
    /// In the OpenMetrics text format.
    pub fn metrics_text(&self, call: &Call) -> Result<String> {
        call.caller.require_everywhere(Permission::MetricsRead)?;
        self.metrics.gauges.refresh(self, call);
        self.metrics.cluster.show(self.cluster().map(|cluster| cluster.status()).as_ref());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.metrics.registry())
            .expect("a string takes any text");
        // Only now, so that this scrape has their last counts.
        self.metrics.canaries.forget_ended(&call.state);
        Ok(text)
    }
}
