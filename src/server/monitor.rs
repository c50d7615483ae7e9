//! How the daemon is doing: status, metrics and probes. All of them answer on a node that is cut off.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use prometheus_client::metrics::gauge::Gauge;

use super::consumers::ConsumerService;
use super::http::{Json, Operation, Output, Parts, Query, Routes, problem, typed_response};
use super::renderer::Renderer;
use super::webhooks::WebhookService;
use crate::api::consumers::REPORT_INTERVAL;
use crate::api::nats::NatsStatus;
use crate::api::{Nothing, Status};
use crate::model::{At, Result, Time};
use crate::query::{Administrator, Counts, Reader};
use crate::registry::{Call, Registry, now};

type Measure = fn(&Monitor, &Counts) -> u64;

/// These are read at each scrape, so that no write has to keep them current.
const GAUGES: [(&str, &str, Measure); 10] = [
    ("revision", "The newest revision", |it, _| it.registry.revision()),
    ("prompts", "Prompts, archived ones included", |_, counts| counts.prompts as u64),
    ("plan_cache_bytes", "About how much memory cached plans hold", |it, _| it.renderer.plan_cache_bytes()),
    ("proposals_pending", "Proposals that wait for a review", |_, counts| counts.pending_proposals as u64),
    ("files_failing", "Files whose newest content was refused", |_, counts| counts.failing_files as u64),
    ("webhooks_failing", "Webhooks whose last try failed", |it, _| it.webhooks.failing()),
    ("webhook_lag_commits", "Commits that the slowest webhook has not had", |it, _| it.webhooks.lag()),
    ("consumers_stale", "Consumers that are silent, or lack a commit made over 30 s ago", |it, _| it.stale_consumers()),
    ("consumers_on_fallback", "Consumers that run a packaged template", |it, _| it.consumers.count_fallbacks() as u64),
    ("resident_memory_bytes", "Memory that the daemon holds, without its workers", |_, _| {
        resident_bytes().unwrap_or(0)
    }),
];

pub fn add(routes: &mut Routes) {
    let mut own = routes.of::<Monitor>();
    own.add("GET /v1/status", "How the daemon is doing", |monitor, call, Query(Nothing {})| async move {
        monitor.status(&call).map(Json)
    });
    own.add("GET /metrics", "Metrics for Prometheus", |monitor, call, Query(Nothing {})| async move {
        monitor.metrics(&call).map(OpenMetrics)
    });

    // A single daemon accepts no connection until the log is replayed and the watched files are loaded.
    let ok = || typed_response("text/plain", "ok\n");
    let ready = async move |State(parts): State<Arc<Parts>>| {
        parts.registry.check_ready().map_or_else(|error| problem(&error), |()| ok())
    };
    routes.add_raw("/healthz", get(async move || ok()));
    routes.add_raw("/readyz", get(ready));
    for (path, summary) in [("/healthz", "Whether the daemon runs"), ("/readyz", "Whether it can serve reads")] {
        let mut operation = routes.describe("GET", path, summary);
        operation.answer_as::<String>("200", "text/plain", "Yes");
        operation.needs_no_token();
    }
}

pub struct Monitor {
    registry: Arc<Registry>,
    renderer: Arc<Renderer>,
    consumers: Arc<ConsumerService>,
    webhooks: Arc<WebhookService>,
    /// Kept current by the NATS edge, if there is one.
    pub nats: Arc<ArcSwapOption<NatsStatus>>,
    gauges: [(Gauge, Measure); GAUGES.len()],
}

impl Monitor {
    pub fn new(
        registry: &Arc<Registry>,
        renderer: &Arc<Renderer>,
        consumers: &Arc<ConsumerService>,
        webhooks: &Arc<WebhookService>,
    ) -> Self {
        Self {
            registry: registry.clone(),
            renderer: renderer.clone(),
            consumers: consumers.clone(),
            webhooks: webhooks.clone(),
            nats: Arc::default(),
            gauges: GAUGES.map(|(name, help, measure)| (registry.metrics.add(name, help, Gauge::default()), measure)),
        }
    }

    fn status(&self, call: &Call) -> Result<Status> {
        let registry = &self.registry;
        // A node that is cut off tells only of itself.
        let reader = registry.reader(call).ok();
        let administrator = reader.and_then(|reader| reader.administrator().ok());
        Ok(Status {
            version: env!("CARGO_PKG_VERSION").into(),
            history: registry.history().into(),
            revision: call.revision(),
            head: registry.serving_reader(call).head()?.to_string(),
            subject: call.actor().subject.to_string(),
            storage_error: registry.storage_error(),
            files: reader.map(Reader::file_statuses).transpose()?.unwrap_or_default(),
            nats: self.nats.load().as_deref().cloned(),
            cluster: registry.cluster().map(|cluster| cluster.status()),
            workers: registry.worker_status(),
            webhooks: administrator.map(|it| self.webhooks.statuses(it)).transpose()?.unwrap_or_default(),
            warnings: administrator.map(Administrator::unmatchable_patterns).transpose()?.unwrap_or_default(),
        })
    }

    /// In the OpenMetrics text format.
    fn metrics(&self, call: &Call) -> Result<String> {
        let registry = &self.registry;
        let counts = registry.serving_reader(call).counts()?;
        for (gauge, measure) in &self.gauges {
            gauge.set(measure(self, &counts) as i64);
        }
        registry.metrics.cluster.show(registry.cluster().map(|cluster| cluster.status()).as_ref());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry.metrics.registry())
            .expect("a string takes any text");
        // Only now, so that this scrape has their last counts.
        registry.inspect(|daemon| self.renderer.canaries.forget_ended(daemon.reader()));
        Ok(text)
    }

    /// A consumer that keeps up has reported a later place than this several times over.
    fn stale_consumers(&self) -> u64 {
        let then = At::Time(Time(now().0 - 3 * REPORT_INTERVAL.as_millis() as i64));
        self.registry.inspect(|daemon| {
            // A log that cannot be read must not take the other metrics with it.
            let revision = daemon.reader().at(Some(then)).map_or(0, Reader::revision);
            self.consumers.count_stale(daemon.reader(), revision) as u64
        })
    }
}

fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next())?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}

struct OpenMetrics(String);

impl Output for OpenMetrics {
    fn write(self) -> Response {
        typed_response("application/openmetrics-text; version=1.0.0; charset=utf-8", self.0)
    }

    fn describe(operation: &mut Operation) {
        operation.answer_as::<String>("200", "application/openmetrics-text", "The metrics");
    }
}
