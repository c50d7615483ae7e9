//! The Prometheus registry. Each part registers its own metrics at the start, with labels from a fixed set.

use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Metric;

pub struct Metrics {
    registry: Mutex<prometheus_client::registry::Registry>,
    pub cluster: crate::cluster::Metrics,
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
        Self { cluster: crate::cluster::Metrics::new(&mut registry), registry: Mutex::new(registry) }
    }

    pub fn registry(&self) -> MutexGuard<'_, prometheus_client::registry::Registry> {
        self.registry.lock()
    }

    pub fn add<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        add(&mut self.registry(), name, help, metric)
    }

    /// For seconds, from 25 µs to 6.5 s.
    pub fn durations() -> Histogram {
        Histogram::new(exponential_buckets(25e-6, 4.0, 10))
    }
}
