//! What the pool counts, and why a worker ends.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    /// It had done its number of renders, or kept too much memory.
    Retired,
    /// Its job had to make way, or its caller had gone.
    Stopped,
    Timeout,
    Memory,
    Stack,
    Oversized,
    /// Any other death, or a message that made no sense.
    Crash,
}

impl End {
    const FAILURES: [Self; 6] = [Self::Stopped, Self::Timeout, Self::Memory, Self::Stack, Self::Oversized, Self::Crash];

    pub fn name(self) -> &'static str {
        match self {
            Self::Retired => "retired",
            Self::Stopped => "stopped",
            Self::Timeout => "timeout",
            Self::Memory => "memory",
            Self::Stack => "stack",
            Self::Oversized => "oversized",
            Self::Crash => "crash",
        }
    }
}

pub struct Metrics {
    pub running: Gauge,
    pub busy: Gauge,
    pub refused: Counter,
    pub seconds: Histogram,
    replaced: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let seconds = Histogram::new(exponential_buckets(1e-4, 4.0, 9));
        let metrics = Self {
            running: Gauge::default(),
            busy: Gauge::default(),
            refused: Default::default(),
            seconds,
            replaced: Default::default(),
        };
        registry.register("workers_running", "Template workers that are alive", metrics.running.clone());
        registry.register("workers_busy", "Template workers that have a job", metrics.busy.clone());
        registry.register("worker_jobs_refused", "Jobs that got no worker in time", metrics.refused.clone());
        registry.register("worker_job_seconds", "Renders and checks, with their wait", metrics.seconds.clone());
        registry.register("workers_replaced", "Template workers that ended, by cause", metrics.replaced.clone());
        for end in [End::Retired].into_iter().chain(End::FAILURES) {
            metrics.replaced(end);
        }
        metrics
    }

    pub fn replaced(&self, end: End) -> Counter {
        self.replaced.get_or_create(&[("cause", end.name())]).clone()
    }

    pub fn failed(&self) -> u64 {
        End::FAILURES.into_iter().map(|end| self.replaced(end).get()).sum()
    }
}
