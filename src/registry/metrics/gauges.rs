//! Gauges that are read off the registry at each scrape, so that no write has to keep them current.

use prometheus_client::metrics::gauge::Gauge;

use super::add;
use crate::api::consumers::REPORT_INTERVAL;
use crate::model::{At, Time};
use crate::registry::{Call, Registry, now};

type Read = fn(&Registry, &Call) -> u64;

const GAUGES: [(&str, &str, Read); 10] = [
    ("revision", "The newest revision", |_, call| call.state.revision),
    ("prompts", "Prompts, archived ones included", |_, call| call.state.prompts.len() as u64),
    ("plan_cache_bytes", "About how much memory cached plans hold", |it, _| it.caches.plans.bytes()),
    ("proposals_pending", "Proposals that wait for a review", |_, call| call.state.open_proposals().count() as u64),
    ("files_failing", "Files whose newest content was refused", |_, call| {
        call.state.files.iter().filter(|(_, file)| file.refused.is_some()).count() as u64
    }),
    ("webhooks_failing", "Webhooks whose last try failed", |it, call| it.webhooks_failing(&call.state)),
    ("webhook_lag_commits", "Commits that the slowest webhook has not had", |it, call| it.webhook_lag(&call.state)),
    ("consumers_stale", "Consumers that are silent, or lack a commit made over 30 s ago", stale_consumers),
    ("consumers_on_fallback", "Consumers that run a packaged template", |it, _| it.count_fallbacks() as u64),
    ("resident_memory_bytes", "Memory that the daemon holds, without its workers", |_, _| {
        resident_bytes().unwrap_or(0)
    }),
];

pub struct Gauges([(Gauge, Read); GAUGES.len()]);

impl Gauges {
    pub fn new(registry: &mut prometheus_client::registry::Registry) -> Self {
        Self(GAUGES.map(|(name, help, read)| (add(registry, name, help, Gauge::default()), read)))
    }

    pub fn refresh(&self, registry: &Registry, call: &Call) {
        for (gauge, read) in &self.0 {
            gauge.set(read(registry, call) as i64);
        }
    }
}

/// A consumer that keeps up has reported a later place than this several times over.
fn stale_consumers(registry: &Registry, call: &Call) -> u64 {
    let then = Time(now().0 - 3 * REPORT_INTERVAL.as_millis() as i64);
    // A log that cannot be read must not take the other metrics with it.
    registry.count_stale(call, registry.revision_at(call, Some(At::Time(then))).unwrap_or(0)) as u64
}

fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next())?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}
