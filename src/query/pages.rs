//! The log, a page at a time.

use std::ops::{ControlFlow, Range};

use super::events::PerCommit;
use super::{Filter, Reader};
use crate::api::audit::ReadEvents;
use crate::api::{EventView, Events, page_size};
use crate::model::{Commit, Result};

/// How many commits one page may look through, so that a filter that matches little still answers soon.
const SCANNED: usize = 50_000;

impl Reader<'_> {
    pub fn events(self, request: &ReadEvents) -> Result<Events> {
        let filter = Filter::new(self, request.filter.clone())?;
        let mut revisions = self.span(&filter)?;
        match request.after.as_ref().map(|cursor| self.place_of(cursor)).transpose()? {
            Some(after) if request.reverse => revisions.end = revisions.end.min(after),
            Some(after) => revisions.start = revisions.start.max(after + 1),
            None => {}
        }
        self.page(&filter, revisions, request.reverse, page_size(request.limit))
    }

    /// It can go through much of the log, so call it off the runtime's threads.
    pub fn page(self, filter: &Filter, revisions: Range<u64>, reverse: bool, size: usize) -> Result<Events> {
        let mut page = Events { events: Vec::new(), next: None };
        if revisions.is_empty() {
            return Ok(page);
        }
        let last = if reverse { revisions.start } else { revisions.end - 1 };
        let mut scanned = 0;
        let mut visit = |commit: &Commit| -> Result<ControlFlow<()>> {
            page.events.extend(self.filtered_views(filter, commit)?);
            scanned += 1;
            if (page.events.len() < size && scanned < SCANNED) || commit.revision == last {
                return Ok(ControlFlow::Continue(()));
            }
            page.next = Some(self.cursor(commit.revision));
            Ok(ControlFlow::Break(()))
        };
        match filter.candidates(self.state, revisions.clone(), reverse) {
            Some(candidates) => {
                for revision in candidates {
                    if visit(&*self.history.commit(revision)?)?.is_break() {
                        break;
                    }
                }
            }
            None => self.history.scan(revisions, reverse, &mut visit)?,
        }
        Ok(page)
    }

    /// For a follower, whose next commit is usually in the cache.
    pub fn events_of(self, filter: &Filter, revision: u64) -> Result<Vec<EventView>> {
        self.filtered_views(filter, &*self.history.commit(revision)?)
    }

    fn filtered_views(self, filter: &Filter, commit: &Commit) -> Result<Vec<EventView>> {
        if !filter.takes_commit(commit) {
            return Ok(Vec::new());
        }
        let shared = PerCommit::default();
        (0..commit.events.len())
            .filter(|index| filter.takes_event(self, commit.revision, &commit.events[*index]))
            .filter_map(|index| self.event_view(commit, index, &shared).transpose())
            .filter(|view| !(filter.is_telling() && view.as_ref().is_ok_and(|view| view.actor.is_none())))
            .collect()
    }
}
