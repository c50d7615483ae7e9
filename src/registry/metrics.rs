//! The Prometheus registry. Each part registers its own metrics at the start, with labels from a fixed set.

use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Metric;

use super::{Call, Registry};
use crate::model::{Permission, Result};

pub struct Metrics {
    registry: Mutex<prometheus_client::registry::Registry>,
    revision: Gauge,
    prompts: Gauge,
    plan_bytes: Gauge,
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
        Self {
            revision: add(&mut registry, "revision", "The newest revision", Gauge::default()),
            prompts: add(&mut registry, "prompts", "Prompts, archived ones included", Gauge::default()),
            plan_bytes: add(
                &mut registry,
                "plan_cache_bytes",
                "About how much memory cached plans hold",
                Gauge::default(),
            ),
            registry: Mutex::new(registry),
        }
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

impl Registry {
    /// In the OpenMetrics text format.
    pub fn metrics_text(&self, call: &Call) -> Result<String> {
        call.caller.require_everywhere(Permission::MetricsRead)?;
        self.metrics.revision.set(call.state.revision as i64);
        self.metrics.prompts.set(call.state.prompts.len() as i64);
        self.metrics.plan_bytes.set(self.caches.plans.bytes() as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.metrics.registry())
            .expect("a string takes any text");
        Ok(text)
    }
}
