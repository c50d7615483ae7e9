//! The Prometheus registry. Each part registers its own metrics at the start, with labels from a fixed set.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Metric;

use super::{Call, Registry};
use crate::model::{Permission, Result};
use crate::render::Pick;

/// Past this many, the counts of canaries start again, so that those long over do not pile up.
const CANARY_SERIES: usize = 1000;

pub struct Metrics {
    registry: Mutex<prometheus_client::registry::Registry>,
    revision: Gauge,
    prompts: Gauge,
    plan_bytes: Gauge,
    canary_uses: Family<[(&'static str, String); 3], Counter>,
    canary_series: AtomicUsize,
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
        // A family with no series is not written at all, and every metric should exist from the start.
        let canary_uses = Family::<_, Counter>::default();
        canary_uses.get_or_create(&["prompt", "label", "version"].map(|name| (name, String::new()))).get();
        Self {
            revision: add(&mut registry, "revision", "The newest revision", Gauge::default()),
            prompts: add(&mut registry, "prompts", "Prompts, archived ones included", Gauge::default()),
            plan_bytes: add(
                &mut registry,
                "plan_cache_bytes",
                "About how much memory cached plans hold",
                Gauge::default(),
            ),
            canary_uses: add(
                &mut registry,
                "canary_uses",
                "Reads of a split label, by the version served",
                canary_uses,
            ),
            canary_series: AtomicUsize::new(0),
            registry: Mutex::new(registry),
        }
    }

    pub fn registry(&self) -> MutexGuard<'_, prometheus_client::registry::Registry> {
        self.registry.lock()
    }

    pub fn add<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        add(&mut self.registry(), name, help, metric)
    }

    /// Only shared prompts' split labels are counted, which keeps the series few and users out of them.
    pub(super) fn count_use(&self, pick: &Pick) {
        let Some(label) = pick.label.filter(|_| pick.is_split && pick.scope.is_base()) else { return };
        // The encoder writes label values as they are.
        let name = pick.name.replace('\\', r"\\").replace('"', "\\\"");
        let series = [("prompt", name), ("label", label.to_string()), ("version", pick.version.number.to_string())];
        if self.canary_uses.get(&series).is_none()
            && self.canary_series.fetch_add(1, Ordering::Relaxed) % CANARY_SERIES == CANARY_SERIES - 1
        {
            self.canary_uses.clear();
        }
        self.canary_uses.get_or_create(&series).inc();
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
