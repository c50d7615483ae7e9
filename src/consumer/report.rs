//! The task that writes the cache file and tells the daemon what this client runs.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use indexmap::IndexMap;
use reqwest::Method;

use super::snapshot::{Entry, Link, Snapshot};
use super::{Shared, Source, lock};
use crate::api::Nothing;
use crate::api::consumers::{FALLBACKS, Fallback, Holding, REPORT_INTERVAL, Report, Want};
use crate::model::{Error, Reference};

/// Changes within this time go in one report, which also keeps reports out of the way of a promotion's own updates.
const SETTLE: Duration = Duration::from_millis(150);

/// The prompts whose last use did not come from the registry.
#[derive(Default)]
pub struct Fallbacks(Mutex<IndexMap<Reference, Fallback>>);

impl Shared {
    pub fn note_use(&self, reference: &Reference, source: Source, cause: Option<&Error>) {
        let mut fallbacks = lock(&self.fallbacks.0);
        let is_news = if source == Source::Registry {
            fallbacks.shift_remove(reference).is_some()
        } else {
            let fallback =
                Fallback { reference: reference.clone(), source, cause: cause.map(|it| it.code.to_string()) };
            fallbacks.insert(reference.clone(), fallback.clone()) != Some(fallback)
        };
        if fallbacks.len() > FALLBACKS {
            fallbacks.shift_remove_index(0);
        }
        if is_news {
            self.copy.changed.notify_one();
        }
    }

    fn report(&self, snapshot: &Snapshot) -> Report {
        let holding = |(want, Entry { held, .. }): (&Want, &Entry)| Holding {
            want: want.clone(),
            tag: held.tag.clone(),
            versions: held.versions(),
        };
        Report {
            name: self.name.clone(),
            at: snapshot.place.as_deref().cloned(),
            holds: snapshot.entries.iter().map(holding).collect(),
            fallbacks: lock(&self.fallbacks.0).values().cloned().collect(),
            ttl: None,
        }
    }

    /// `written` is the edition that the file holds.
    async fn save(self: &Arc<Self>, snapshot: Arc<Snapshot>, written: &mut u64) {
        let shared = self.clone();
        let edition = snapshot.edition;
        let write = move || shared.file.as_ref().is_some_and(|file| file.write(&snapshot));
        if self.file.is_some() && edition != *written && tokio::task::spawn_blocking(write).await.unwrap_or(false) {
            *written = edition;
        }
    }
}

/// `written` is the edition that the client started with.
pub async fn run(shared: Arc<Shared>, mut written: u64) {
    let _stopped = shared.stopped.clone().drop_guard();
    let request = |method| shared.remote.request(method, &["v1", "consumers", &shared.id]);
    let news = async || {
        let _ = tokio::time::timeout(REPORT_INTERVAL, shared.copy.changed.notified()).await;
        tokio::time::sleep(SETTLE).await;
    };
    let mut has_reported = false;
    // A report under way is never cut short, or it could arrive after its own withdrawal.
    while shared.stop.run_until_cancelled(news()).await.is_some() {
        let snapshot = shared.copy.current();
        shared.save(snapshot.clone(), &mut written).await;
        if snapshot.is_connected() {
            has_reported = true;
            let send = shared.remote.fetch::<Nothing>(request(Method::PUT).json(&shared.report(&snapshot)));
            if let Err(error) = shared.within(Duration::ZERO, send).await {
                tracing::warn!(%error, "cannot report to promptd");
                // NATS would not tell of a token that has expired, or of a daemon that only it can reach.
                shared.copy.resubscribe.notify_one();
            }
        }
    }
    let last = shared.copy.wait_for(|snapshot| matches!(snapshot.link, Link::Ended(_))).await;
    shared.save(last, &mut written).await;
    if has_reported {
        // If this fails, the report expires.
        let _ = shared.within(Duration::ZERO, shared.remote.send(request(Method::DELETE))).await;
    }
}
