//! Who runs what. Reports are not events: a restart forgets them, and consumers send them again.
//! The nodes of a cluster pass each report on to the others.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::gauge::Gauge;
use serde::{Deserialize, Serialize};

use super::updates::check_wants;
use crate::api::consumers::{
    Consumer, Consumers, FALLBACKS, Held, Holding, ListConsumers, REPORT_INTERVAL, Report, Source, Want,
};
use crate::api::{Cursor, page_size};
use crate::cluster::Cluster;
use crate::model::name::check_title;
use crate::model::{Caller, Digest, Error, ErrorKind, Permission, Result, Time, decode, encode, limits};
use crate::registry::{Call, Metrics, Registry, now};

const DEFAULT_TTL: u32 = 300;
const LONGEST_TTL: u32 = 3600;
const REPORT_BYTES: usize = 2 << 20;
/// One subject cannot crowd out the others.
const SUBJECT_BYTES: usize = 32 << 20;
const TOTAL_BYTES: usize = 128 << 20;
/// What a report and each of its holdings take besides their text.
const OVERHEAD: [usize; 2] = [1024, 256];
/// A page ends with the consumer that brings it to this many holdings.
const PAGE_HOLDINGS: usize = 5000;

struct Entry {
    id: String,
    subject: Arc<str>,
    report: Report,
    seen: Time,
    received: Instant,
    bytes: usize,
}

impl Entry {
    fn is_silent(&self) -> bool {
        self.received.elapsed() > 3 * REPORT_INTERVAL
    }

    fn has_expired(&self) -> bool {
        self.received.elapsed() >= Duration::from_secs(self.report.ttl.unwrap_or(DEFAULT_TTL).into())
    }
}

#[derive(Default)]
struct Table {
    /// By `key`.
    entries: BTreeMap<String, Arc<Entry>>,
    bytes: usize,
    bytes_by_subject: HashMap<Arc<str>, usize>,
    swept: Option<Instant>,
    count: Gauge,
}

impl Table {
    fn remove(&mut self, key: &str) {
        let Some(entry) = self.entries.remove(key) else { return };
        self.count.dec();
        self.bytes -= entry.bytes;
        self.bytes_by_subject.entry(entry.subject.clone()).and_modify(|bytes| *bytes -= entry.bytes);
    }

    /// A report that does not fit leaves the one before it.
    fn insert(&mut self, key: String, entry: Entry) -> Result<()> {
        let freed = self.entries.get(&key).map_or(0, |before| before.bytes);
        let of_subject = self.bytes_by_subject.get(&entry.subject).copied().unwrap_or_default();
        for (whose, held, limit) in [("this subject's", of_subject, SUBJECT_BYTES), ("all", self.bytes, TOTAL_BYTES)] {
            if held - freed + entry.bytes > limit {
                return Err(Error::busy(format!("{whose} reports take their limit of {}", limits::Size(limit))));
            }
        }
        self.remove(&key);
        self.count.inc();
        self.bytes += entry.bytes;
        *self.bytes_by_subject.entry(entry.subject.clone()).or_default() += entry.bytes;
        self.entries.insert(key, entry.into());
        Ok(())
    }
}

pub struct Reports(Mutex<Table>);

impl Reports {
    pub fn new(metrics: &Metrics) -> Self {
        let count = metrics.add("consumers", "Consumers whose report is kept", Gauge::default());
        Self(Mutex::new(Table { count, ..Table::default() }))
    }

    /// Sweeps at most once a second.
    fn table(&self) -> MutexGuard<'_, Table> {
        let mut table = self.0.lock();
        if table.swept.is_none_or(|swept| swept.elapsed().as_secs() > 0) {
            let expired = table.entries.iter().filter(|(_, entry)| entry.has_expired()).map(|(key, _)| key.clone());
            expired.collect::<Vec<_>>().iter().for_each(|key| table.remove(key));
            table.bytes_by_subject.retain(|_, bytes| *bytes > 0);
            table.swept = Some(Instant::now());
        }
        table
    }
}

/// A report that has been checked, or its withdrawal.
#[derive(Serialize, Deserialize)]
struct Change {
    subject: Arc<str>,
    id: String,
    report: Option<Report>,
}

impl Reports {
    fn apply(&self, Change { subject, id, report }: Change, bytes: usize) -> Result<()> {
        let key = key(&subject, &id);
        let Some(report) = report else {
            self.table().remove(&key);
            return Ok(());
        };
        let bytes = bytes + OVERHEAD[0] + OVERHEAD[1] * report.holds.len();
        self.table().insert(key, Entry { id, subject, report, seen: now(), received: Instant::now(), bytes })
    }
}

impl super::Consumers {
    pub(in crate::registry) fn hear_from(self: &Arc<Self>, cluster: &Cluster) {
        let consumers = self.clone();
        // The node that took the report has told its consumer of any refusal.
        cluster.on_note(move |note| drop(decode(note).and_then(|change| consumers.reports.apply(change, note.len()))));
    }
}

/// A subject can replace or remove only its own reports. Neither part holds a control character.
fn key(subject: &str, id: &str) -> String {
    format!("{:.32}", Digest::of(format!("{subject}\0{id}")))
}

fn may_read(caller: &Caller, want: &Want) -> bool {
    want.scopes.named().and_then(|scopes| caller.require_read(&want.reference.name, &scopes)).is_ok()
}

impl Registry {
    pub fn report(&self, call: &Call, id: String, mut report: Report) -> Result<()> {
        check_title("consumer id", &id)?;
        check_title("consumer name", &report.name)?;
        check_wants(report.holds.iter().map(|holding| (&holding.want, Some(&holding.tag))))?;
        limits::check_count("fallbacks", report.fallbacks.len(), FALLBACKS)?;
        limits::check_count("seconds of `ttl`", report.ttl.unwrap_or_default() as usize, LONGEST_TTL as usize)?;
        limits::check_size("the report", encode(&report).len(), REPORT_BYTES)?;
        // Or any token could hold up the promotions of any prompt.
        report.holds.retain(|holding| may_read(&call.caller, &holding.want));
        self.change_report(Change { subject: call.caller.actor.subject.clone(), id, report: Some(report) })
    }

    pub fn withdraw_report(&self, call: &Call, id: &str) {
        // Only adding can fail.
        let _ = self.change_report(Change { subject: call.caller.actor.subject.clone(), id: id.into(), report: None });
    }

    fn change_report(&self, change: Change) -> Result<()> {
        let note = encode(&change);
        self.consumers.reports.apply(change, note.len())?;
        self.cluster().inspect(|cluster| cluster.share(&note));
        Ok(())
    }

    /// Consumers that are silent, or whose copy is from before `revision`.
    pub(in crate::registry) fn count_stale(&self, call: &Call, revision: u64) -> usize {
        let is_old = |place: &Cursor| !self.place_of(&call.state, place).is_ok_and(|at| at >= revision);
        self.count_reports(|entry| entry.is_silent() || entry.report.at.as_ref().is_some_and(is_old))
    }

    /// An override is somebody's choice, so only packaged templates count.
    pub(in crate::registry) fn count_fallbacks(&self) -> usize {
        self.count_reports(|entry| entry.report.fallbacks.iter().any(|it| it.source == Source::Packaged))
    }

    fn count_reports(&self, counts: impl Fn(&Entry) -> bool) -> usize {
        self.consumers.reports.table().entries.values().filter(|entry| counts(entry)).count()
    }

    pub async fn consumers(&self, call: &Call, request: &ListConsumers) -> Result<Consumers> {
        let caller = &*call.caller;
        let at = self.revision_at(call, request.at)?;
        let mut page = Consumers { consumers: Vec::new(), next: None };
        let mut holdings = 0;
        let mut after = request.after.clone().unwrap_or_default();
        loop {
            let rest = (Bound::Excluded(after.as_str()), Bound::Unbounded);
            let next = self
                .consumers
                .reports
                .table()
                .entries
                .range::<str, _>(rest)
                .next()
                .map(|(k, v)| (k.clone(), v.clone()));
            let Some((key, entry)) = next else { return Ok(page) };
            if page.consumers.len() == page_size(request.limit) || holdings >= PAGE_HOLDINGS {
                return Ok(Consumers { next: Some(after), ..page });
            }
            after = key;
            let mut holds = Vec::new();
            for holding in entry.report.holds.iter().filter(|holding| may_read(caller, &holding.want)) {
                holds.extend(self.judge(call, holding, entry.report.at.as_ref(), at, request.at.is_some()));
            }
            let fallbacks = entry.report.fallbacks.iter();
            let fallbacks: Vec<_> = fallbacks
                .filter(|it| caller.may_in_some_scope(Permission::Read, &it.reference.name))
                .cloned()
                .collect();
            holdings += holds.len();
            if !entry.has_expired() && (!holds.is_empty() || !fallbacks.is_empty() || caller.is_admin()) {
                page.consumers.push(Consumer {
                    name: entry.report.name.clone(),
                    id: entry.id.clone(),
                    subject: entry.subject.to_string(),
                    seen: entry.seen,
                    silent: entry.is_silent(),
                    holds,
                    fallbacks,
                });
            }
            tokio::task::consume_budget().await;
        }
    }

    /// Compares content, since a consumer does not report a revision that changes nothing for it. `None` for a
    /// draft that the caller may not read.
    fn judge(
        &self,
        call: &Call,
        holding: &Holding,
        place: Option<&Cursor>,
        at: u64,
        with_change: bool,
    ) -> Option<Held> {
        let summary = |at| self.summary(call, &holding.want, at);
        let serving =
            Some(summary(at)).filter(|it| it.error.as_ref().is_none_or(|it| it.kind != ErrorKind::Forbidden))?;
        let is_past = place.is_some_and(|place| self.place_of(&call.state, place).is_ok_and(|revision| revision >= at));
        Some(Held {
            want: holding.want.clone(),
            versions: holding.versions.clone(),
            serving: serving.versions.clone(),
            label: serving.label.clone(),
            uses: serving.uses.clone(),
            behind: !is_past && holding.tag != serving.tag && holding.tag != summary(call.state.revision).tag,
            changed: with_change && summary(at.saturating_sub(1)).tag != serving.tag,
        })
    }
}
