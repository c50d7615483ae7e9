//! The newest snapshot, and the ways in which it changes. Reading it takes no lock.
//!
//! A snapshot moves to another revision only with entries that the update covers. One that a read added after the
//! subscription began is not covered, so the client subscribes again.

use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;
use indexmap::IndexSet;
use tokio::sync::{Notify, watch};

use super::lock;
use super::snapshot::{Changes, Held, Link, Snapshot};
use crate::api::Cursor;
use crate::api::consumers::{Refresh, WANTS, Want};
use crate::model::{Code, Error, ErrorKind};

pub struct LocalCopy {
    current: ArcSwap<Snapshot>,
    /// Wants that were read but are not in the snapshot. Whoever replaces the snapshot holds this lock.
    missing: Mutex<IndexSet<Want>>,
    replaced: watch::Sender<()>,
    /// The subscription no longer fits.
    pub resubscribe: Notify,
    /// There is something to report and to write.
    pub changed: Notify,
}

/// What a subscription covers.
pub struct Coverage {
    pub request: Refresh,
    admitted: u64,
}

impl LocalCopy {
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            current: ArcSwap::from_pointee(snapshot),
            missing: Default::default(),
            replaced: watch::Sender::new(()),
            resubscribe: Default::default(),
            changed: Default::default(),
        }
    }

    pub fn current(&self) -> Arc<Snapshot> {
        self.current.load_full()
    }

    pub async fn wait_for(&self, is_ready: impl Fn(&Snapshot) -> bool) -> Arc<Snapshot> {
        let mut replaced = self.replaced.subscribe();
        loop {
            let snapshot = self.current();
            if is_ready(&snapshot) {
                return snapshot;
            }
            replaced.changed().await.expect("the sender is ours");
        }
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut Snapshot, &mut IndexSet<Want>) -> T) -> T {
        let mut missing = lock(&self.missing);
        let before = self.current();
        let mut next = Snapshot::clone(&before);
        let result = edit(&mut next, &mut missing);
        if next.edition != before.edition {
            next.trim();
        }
        // A daemon that is back may have forgotten the report.
        let is_news = next.edition != before.edition || next.is_live() && !before.is_live();
        self.current.store(next.into());
        self.replaced.send_replace(());
        if is_news {
            self.changed.notify_one();
        }
        result
    }

    pub fn coverage(&self) -> Coverage {
        let missing = lock(&self.missing);
        let snapshot = self.current();
        let held = snapshot.entries.iter().map(|(want, entry)| (want.clone(), Some(entry.held.tag.clone())));
        let wants = held.chain(missing.iter().map(|want| (want.clone(), None))).take(WANTS).collect();
        Coverage { request: Refresh { wants, at: None }, admitted: snapshot.admitted }
    }

    /// Takes what a read fetched. If that is of another revision, or the fetch failed, the subscription fetches it.
    pub fn admit(&self, want: &Want, fetched: Option<(&Arc<Cursor>, &Arc<Held>)>) {
        let is_new = self.edit(|snapshot, missing| {
            if snapshot.entries.contains_key(want) || matches!(snapshot.link, Link::Ended(_)) {
                return false;
            }
            match fetched.filter(|(place, _)| snapshot.place.as_ref() == Some(place)) {
                Some((_, held)) => {
                    snapshot.admitted += 1;
                    snapshot.put(want.clone(), held.clone(), snapshot.admitted);
                    missing.swap_remove(want);
                    true
                }
                None => snapshot.entries.len() + missing.len() < WANTS && missing.insert(want.clone()),
            }
        });
        if is_new {
            self.resubscribe.notify_one();
        }
    }

    /// False if entries would be lost, in which case nothing changes. A subscription's first update always applies,
    /// or a stream of new reads could keep the copy from ever moving on.
    pub fn advance(
        &self,
        coverage: &Coverage,
        Changes { place, changed }: Changes,
        link: Link,
        is_first: bool,
    ) -> bool {
        self.edit(|snapshot, missing| {
            if snapshot.admitted != coverage.admitted && snapshot.place.as_ref() != Some(&place) {
                if !is_first {
                    return false;
                }
                for (want, _) in snapshot.entries.clone().iter().filter(|(_, entry)| entry.since > coverage.admitted) {
                    snapshot.remove(want);
                    missing.insert(want.clone());
                }
            }
            for (want, held) in changed {
                let is_wanted = missing.swap_remove(&want) || snapshot.entries.contains_key(&want);
                if held.variants.as_ref().is_err_and(|error| error.code == Code::AnswerFull) {
                    snapshot.remove(&want);
                    self.resubscribe.notify_one();
                } else if is_wanted {
                    snapshot.put(want, held, 0);
                }
            }
            snapshot.place = Some(place);
            snapshot.link = link;
            true
        })
    }

    /// Only the daemon's own refusal of the token drops the copy. Whatever else goes wrong is an outage.
    pub fn fail(&self, error: Error) {
        let is_refusal = error.kind == ErrorKind::Unauthenticated && error.code != Code::UnexpectedAnswer;
        self.edit(|snapshot, _| match snapshot.link {
            Link::Ended(_) => {}
            _ if is_refusal => {
                tracing::warn!(%error, "promptd refused the token; the local copy is dropped");
                let admitted = snapshot.admitted;
                let edition = snapshot.edition + 1;
                *snapshot = Snapshot { link: Link::Ended(error), admitted, edition, ..Snapshot::default() };
            }
            Link::Down(_) => snapshot.link = Link::Down(error),
            Link::Starting | Link::Live | Link::CutOff(_) => {
                tracing::warn!(%error, "promptd is out of reach; the local copy serves");
                snapshot.link = Link::Down(error);
            }
        });
    }

    pub fn close(&self) {
        self.edit(|snapshot, _| snapshot.link = Link::Ended(Error::new(Code::Closed, "the client is closed")));
    }
}
