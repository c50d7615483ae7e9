//! Reading the log: a page at a time, or following it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::Stream;

use super::views::{subject_of, type_of};
use super::{Call, Registry, now};
use crate::api::{CommitView, Cursor, EventView, Events, ListEvents, page_size};
use crate::model::{Caller, Commit, Error, Event, Result};
use crate::state::{NOW, State};

/// How many commits one page may look through, so that a filter that matches little still answers soon.
const SCANNED: usize = 50_000;

/// How often an idle follower's token is checked for expiry.
const RECHECK: Duration = Duration::from_secs(1);

impl Registry {
    pub fn cursor(&self, revision: u64) -> Cursor {
        Cursor { history: Some(self.history().into()), revision }
    }

    /// The revision of a cursor, if it is a place in this log.
    pub fn place_of(&self, state: &State, cursor: &Cursor) -> Result<u64> {
        if cursor.history.as_ref().is_some_and(|history| history != self.history()) || cursor.revision > state.revision
        {
            let message = format!(
                "the cursor {cursor} is from another history; this log ends at {}",
                self.cursor(state.revision)
            );
            return Err(Error::conflict("other_history", message).hint("read everything again, then follow from there"));
        }
        Ok(cursor.revision)
    }

    pub fn events(&self, call: &Call, request: &ListEvents) -> Result<Events> {
        let (state, size) = (&*call.state, page_size(request.limit));
        let after = request.after.as_ref().map(|cursor| self.place_of(state, cursor)).transpose()?;
        let revisions = if request.reverse {
            1..after.unwrap_or(state.revision + 1).max(1)
        } else {
            after.unwrap_or(0) + 1..state.revision + 1
        };
        let last = if request.reverse { 1 } else { state.revision };
        let named = request.name.as_ref().and_then(|name| state.find(name, NOW)).map(|prompt| prompt.id);
        let is_wanted = |event: &Event, revision: u64| {
            let is_named = |name| {
                subject_of(state, event)
                    .is_some_and(|(id, _)| Some(id) == named || state.prompt(id).name_at(revision) == name)
            };
            let is_of_kind = |kind: &String| {
                type_of(event).strip_prefix(kind).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            request.name.as_ref().is_none_or(is_named) && request.kind.as_ref().is_none_or(is_of_kind)
        };
        let is_filtered = request.name.is_some() || request.kind.is_some() || request.actor.is_some();

        let (mut page, mut scanned) = (Events { events: Vec::new(), next: None }, 0);
        self.stored.log.scan(revisions, request.reverse, |commit, _| {
            if request.actor.as_ref().is_none_or(|actor| **actor == *commit.actor.subject) {
                let views = self.views(&call.caller, state, &commit, |event| is_wanted(event, commit.revision))?;
                // That a filter matched would tell the reader what a bare cue leaves out.
                page.events.extend(views.into_iter().filter(|view| !is_filtered || view.actor.is_some()));
            }
            scanned += 1;
            if (page.events.len() < size && scanned < SCANNED) || commit.revision == last {
                return Ok(ControlFlow::Continue(()));
            }
            page.next = Some(self.cursor(commit.revision));
            Ok(ControlFlow::Break(()))
        })?;
        Ok(page)
    }

    fn views(
        &self,
        caller: &Caller,
        state: &State,
        commit: &Commit,
        is_wanted: impl Fn(&Event) -> bool,
    ) -> Result<Vec<EventView>> {
        let wanted = (0..commit.events.len()).filter(|index| is_wanted(&commit.events[*index]));
        wanted.filter_map(|index| self.view(caller, state, commit, index).transpose()).collect()
    }

    /// Each commit past `after` that shows the caller something, in order and once. It reads the log only as
    /// fast as it is polled, and ends with an error once the token is revoked or has expired.
    pub fn follow(
        self: Arc<Self>,
        caller: Arc<Caller>,
        after: u64,
    ) -> impl Stream<Item = Result<CommitView>> + Send + 'static {
        futures_util::stream::try_unfold((self.revisions(), after), move |(mut revisions, mut revision)| {
            let (registry, caller) = (self.clone(), caller.clone());
            async move {
                loop {
                    let _ = tokio::time::timeout(RECHECK, revisions.wait_for(|head| *head > revision)).await;
                    let state = registry.state();
                    state.check_caller(&caller, now())?;
                    if state.revision > revision {
                        revision += 1;
                        let events = registry.views(&caller, &state, &*registry.stored.commit(revision)?, |_| true)?;
                        if !events.is_empty() {
                            return Ok(Some((
                                CommitView { history: registry.history().into(), revision, events },
                                (revisions, revision),
                            )));
                        }
                    }
                }
            }
        })
    }
}
