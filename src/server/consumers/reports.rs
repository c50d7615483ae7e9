//! Who runs what. Reports are not events: a restart forgets them, and consumers send them again.
//! The nodes of a cluster pass each report on to the others.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::gauge::Gauge;
use serde::{Deserialize, Serialize};

use super::ConsumerService;
use super::updates::check_wants;
use crate::api::consumers::{
    Consumer, Consumers, FALLBACKS, Held, Holding, ListConsumers, REPORT_INTERVAL, Report, Source,
};
use crate::api::{Cursor, page_size};
use crate::cluster::Cluster;
use crate::model::name::check_title;
use crate::model::{At, Digest, Error, ErrorKind, Result, Time, decode, encode, limits};
use crate::query::Reader;
use crate::registry::{Call, Metrics, now};

/// After this, each consumer that runs has sent a report, with a little time for it to arrive.
const ALL_HAVE_REPORTED: Duration = REPORT_INTERVAL.saturating_add(Duration::from_secs(2));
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

impl Reports {
    pub fn hear_from(self: &Arc<Self>, cluster: &Cluster) {
        let reports = self.clone();
        // The node that took the report has told its consumer of any refusal.
        cluster.on_note(move |note| drop(decode(note).and_then(|change| reports.apply(change, note.len()))));
    }
}

/// A subject can replace or remove only its own reports. Neither part holds a control character.
fn key(subject: &str, id: &str) -> String {
    format!("{:.32}", Digest::of(format!("{subject}\0{id}")))
}

impl ConsumerService {
    pub fn report(&self, call: &Call, id: String, mut report: Report) -> Result<()> {
        check_title("consumer id", &id)?;
        check_title("consumer name", &report.name)?;
        check_wants(report.holds.iter().map(|holding| (&holding.want, Some(&holding.tag))))?;
        limits::check_count("fallbacks", report.fallbacks.len(), FALLBACKS)?;
        limits::check_count("seconds of `ttl`", report.ttl.unwrap_or_default() as usize, LONGEST_TTL as usize)?;
        limits::check_size("the report", encode(&report).len(), REPORT_BYTES)?;
        // Or any token could hold up the promotions of any prompt.
        report.holds.retain(|holding| self.registry.serving_reader(call).may_render(&holding.want));
        self.change_report(Change { subject: call.actor().subject.clone(), id, report: Some(report) })
    }

    pub fn withdraw_report(&self, call: &Call, id: &str) {
        // Only adding can fail.
        let _ = self.change_report(Change { subject: call.actor().subject.clone(), id: id.into(), report: None });
    }

    fn change_report(&self, change: Change) -> Result<()> {
        let note = encode(&change);
        self.reports.apply(change, note.len())?;
        self.registry.cluster().inspect(|cluster| cluster.share(&note));
        Ok(())
    }

    /// Consumers that are silent, or whose copy is from before `revision`.
    pub fn count_stale(&self, reader: Reader, revision: u64) -> usize {
        let is_old = |place: &Cursor| !reader.place_of(place).is_ok_and(|at| at >= revision);
        self.count_reports(|entry| entry.is_silent() || entry.report.at.as_ref().is_some_and(is_old))
    }

    /// An override is somebody's choice, so only packaged templates count.
    pub fn count_fallbacks(&self) -> usize {
        self.count_reports(|entry| entry.report.fallbacks.iter().any(|it| it.source == Source::Packaged))
    }

    fn count_reports(&self, counts: impl Fn(&Entry) -> bool) -> usize {
        self.reports.table().entries.values().filter(|entry| counts(entry)).count()
    }

    pub async fn list(&self, call: &Call, request: &ListConsumers) -> Result<Consumers> {
        let reader = self.registry.reader(call)?.at(request.at)?;
        let incomplete = self.restarted.is_some_and(|restarted| restarted.elapsed() < ALL_HAVE_REPORTED);
        let mut page = Consumers { consumers: Vec::new(), incomplete, next: None };
        let mut holdings = 0;
        let mut after = request.after.clone().unwrap_or_default();
        loop {
            let rest = (Bound::Excluded(after.as_str()), Bound::Unbounded);
            let next = self.reports.table().entries.range::<str, _>(rest).next().map(|(k, v)| (k.clone(), v.clone()));
            let Some((key, entry)) = next else { return Ok(page) };
            if page.consumers.len() == page_size(request.limit) || holdings >= PAGE_HOLDINGS {
                return Ok(Consumers { next: Some(after), ..page });
            }
            after = key;
            let mut holds = Vec::new();
            for holding in entry.report.holds.iter().filter(|holding| reader.may_render(&holding.want)) {
                holds.extend(self.judge(call, reader, holding, entry.report.at.as_ref(), request.at.is_some()));
            }
            let fallbacks = entry.report.fallbacks.iter();
            let fallbacks: Vec<_> =
                fallbacks.filter(|it| reader.may_render_somewhere(&it.reference.name)).cloned().collect();
            holdings += holds.len();
            if !entry.has_expired() && (!holds.is_empty() || !fallbacks.is_empty() || reader.administrator().is_ok()) {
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
        reader: Reader,
        holding: &Holding,
        place: Option<&Cursor>,
        with_change: bool,
    ) -> Option<Held> {
        let at = reader.revision();
        let tag_at = |revision| {
            Some(self.tagged(call, reader.at(Some(At::Revision(revision))).ok()?, &holding.want).tag.clone())
        };
        let serving = Some(self.tagged(call, reader, &holding.want))
            .filter(|it| it.error.as_ref().is_none_or(|it| it.kind != ErrorKind::Forbidden))?;
        let is_past = place.is_some_and(|place| reader.place_of(place).is_ok_and(|revision| revision >= at));
        Some(Held {
            want: holding.want.clone(),
            versions: holding.versions.clone(),
            serving: serving.plans.versions.clone(),
            label: serving.plans.label.clone(),
            uses: serving.plans.uses.clone(),
            behind: !is_past && holding.tag != serving.tag && holding.tag != tag_at(call.revision())?,
            changed: with_change && tag_at(at.saturating_sub(1))? != serving.tag,
        })
    }
}
