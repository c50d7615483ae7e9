//! Bounds on what all callers together can make the daemon hold. They are for the whole process, as its memory is.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{Stream, StreamExt};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use crate::model::{Error, Result, limits};

pub static CONNECTIONS: Budget = Budget::new(0);
/// Answers that never end. They get only some of the connections, so that requests still find one.
pub static FEEDS: Budget = Budget::new(0);
/// Bytes of large requests, from their arrival until they are answered.
pub static BODIES: Budget = Budget::new(limits::HELD_REQUEST_BYTES);
/// Bytes of answers that wait for their callers to read them.
pub static ANSWERS: Budget = Budget::new(limits::HELD_ANSWER_BYTES);

pub struct Budget {
    limit: AtomicUsize,
    used: AtomicUsize,
    refusals: AtomicUsize,
}

/// A part of a budget, which is given back when this is dropped.
pub struct Share(&'static Budget, usize);

impl Budget {
    pub const fn new(limit: usize) -> Self {
        Self { limit: AtomicUsize::new(limit), used: AtomicUsize::new(0), refusals: AtomicUsize::new(0) }
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Ordering::Relaxed)
    }

    pub fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Ordering::Relaxed);
    }

    pub fn take(&'static self, amount: usize) -> Option<Share> {
        let mut share = Share(self, 0);
        share.grow_to(amount).then_some(share)
    }
}

impl Share {
    /// Whether there was room. If not, it keeps its size.
    pub fn grow_to(&mut self, amount: usize) -> bool {
        let budget = self.0;
        let more = amount.saturating_sub(self.1);
        let add = |used: usize| Some(used + more).filter(|used| *used <= budget.limit());
        let fits = budget.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok();
        if fits {
            self.1 += more;
        } else {
            budget.refusals.fetch_add(1, Ordering::Relaxed);
        }
        fits
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.used.fetch_sub(self.1, Ordering::Relaxed);
    }
}

/// Counts `feed` as one of `FEEDS` for as long as it exists.
pub fn admit_feed<S: Stream>(feed: S) -> Result<impl Stream<Item = S::Item>> {
    let full = || Error::busy(format!("{} watchers and subscribers are open, which is the limit", FEEDS.limit()));
    let share = FEEDS.take(1).ok_or_else(full)?;
    Ok(feed.inspect(move |_| {
        let _held = &share;
    }))
}

#[derive(Debug)]
pub struct BudgetMetrics;

impl Collector for BudgetMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        for (name, help, budget) in [
            ("http_connections", "Open connections", &CONNECTIONS),
            ("http_feeds", "Open watchers and subscribers", &FEEDS),
            ("http_held_request_bytes", "Large requests that are not answered yet", &BODIES),
            ("http_held_answer_bytes", "Answers that wait to be read", &ANSWERS),
        ] {
            let used = budget.used.load(Ordering::Relaxed) as i64;
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&used)?;
        }
        let help = "Callers that were turned away, by the limit that they met";
        let mut family = encoder.encode_descriptor("http_overloads", help, None, MetricType::Counter)?;
        for (limit, budget) in
            [("connections", &CONNECTIONS), ("feeds", &FEEDS), ("bodies", &BODIES), ("answers", &ANSWERS)]
        {
            let refusals = budget.refusals.load(Ordering::Relaxed) as u64;
            family.encode_family(&[("limit", limit)])?.encode_counter::<[(&str, &str); 0], _, u64>(&refusals, None)?;
        }
        Ok(())
    }
}
