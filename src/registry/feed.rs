//! Reading the log: a page at a time, or following it.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::Duration;

use futures_util::Stream;

use super::audit::filter::Filter;
use super::{Call, Registry, now};
use crate::api::audit::{FollowEvents, ReadEvents};
use crate::api::{CommitView, Cursor, EventView, Events, page_size};
use crate::model::{Caller, Code, Commit, Error, Result};
use crate::state::State;

/// How many commits one page may look through, so that a filter that matches little still answers soon.
const SCANNED: usize = 50_000;

/// A follower this close to the newest commit reads from the cache. One further behind reads pages of this size.
const NEAR: usize = 100;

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
            return Err(Error::new(Code::OtherHistory, message).hint("read everything again, then follow from there"));
        }
        Ok(cursor.revision)
    }

    /// Runs a read that can go through much of the log where it holds up no other request.
    pub async fn read_aside<T: Send + 'static>(self: Arc<Self>, read: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        tokio::task::spawn_blocking(move || read(&self)).await.expect("reading the log does not panic")
    }

    pub fn events(&self, call: &Call, request: &ReadEvents) -> Result<Events> {
        let filter = Filter::new(call, request.filter.clone())?;
        let mut revisions = self.span(call, &filter)?;
        match request.after.as_ref().map(|cursor| self.place_of(&call.state, cursor)).transpose()? {
            Some(after) if request.reverse => revisions.end = revisions.end.min(after),
            Some(after) => revisions.start = revisions.start.max(after + 1),
            None => {}
        }
        self.page(call, &filter, revisions, request.reverse, page_size(request.limit))
    }

    pub(super) fn page(
        &self,
        call: &Call,
        filter: &Filter,
        revisions: Range<u64>,
        reverse: bool,
        size: usize,
    ) -> Result<Events> {
        let mut page = Events { events: Vec::new(), next: None };
        let mut scanned = 0;
        if revisions.is_empty() {
            return Ok(page);
        }
        let last = if reverse { revisions.start } else { revisions.end - 1 };
        let mut visit = |commit: Commit| -> Result<ControlFlow<()>> {
            page.events.extend(self.views(call, filter, &commit)?);
            scanned += 1;
            if (page.events.len() < size && scanned < SCANNED) || commit.revision == last {
                return Ok(ControlFlow::Continue(()));
            }
            page.next = Some(self.cursor(commit.revision));
            Ok(ControlFlow::Break(()))
        };
        match filter.candidates(&call.state, revisions.clone(), reverse) {
            Some(candidates) => {
                for revision in candidates {
                    if visit(self.stored.log.commit(revision)?)?.is_break() {
                        break;
                    }
                }
            }
            None => self.stored.log.scan(revisions, reverse, |commit, _| visit(commit))?,
        }
        Ok(page)
    }

    fn views(&self, Call { caller, state, .. }: &Call, filter: &Filter, commit: &Commit) -> Result<Vec<EventView>> {
        if !filter.takes_commit(commit) {
            return Ok(Vec::new());
        }
        (0..commit.events.len())
            .filter(|index| filter.takes_event(state, commit.revision, &commit.events[*index]))
            .filter_map(|index| self.view(caller, state, commit, index).transpose())
            .filter(|view| !(filter.is_telling() && view.as_ref().is_ok_and(|view| view.actor.is_none())))
            .collect()
    }

    /// Each commit past `after` that shows the caller something, in order and once. It reads the log only as
    /// fast as it is polled, and ends with an error once the token is revoked or has expired.
    pub fn follow(
        self: Arc<Self>,
        caller: Arc<Caller>,
        after: u64,
    ) -> impl Stream<Item = Result<CommitView>> + Send + 'static {
        self.follow_with(caller, Filter::EVERYTHING, after)
    }

    /// As `follow`, with only the events that pass a filter. Also gives the revision that it starts after.
    pub fn watch(
        self: Arc<Self>,
        call: &Call,
        FollowEvents { after, filter }: FollowEvents,
    ) -> Result<(u64, impl Stream<Item = Result<CommitView>> + Send + use<>)> {
        let start = if filter.since.is_some() { 0 } else { call.state.revision };
        let after = after.map_or(Ok(start), |cursor| self.place_of(&call.state, &cursor))?;
        let filter = Filter::new(call, filter)?;
        let after = after.max(self.span(call, &filter)?.start - 1);
        Ok((after, self.follow_with(call.caller.clone(), filter, after)))
    }

    fn follow_with(
        self: Arc<Self>,
        caller: Arc<Caller>,
        filter: Filter,
        after: u64,
    ) -> impl Stream<Item = Result<CommitView>> + Send + 'static {
        let filter = Arc::new(filter);
        let start = (self.revisions(), after, VecDeque::new());
        futures_util::stream::try_unfold(start, move |(mut revisions, mut read_to, mut ready)| {
            let registry = self.clone();
            let caller = caller.clone();
            let filter = filter.clone();
            async move {
                loop {
                    if ready.is_empty() {
                        let _ = tokio::time::timeout(RECHECK, revisions.wait_for(|head| *head > read_to)).await;
                    }
                    let call = registry.call_as(caller.clone());
                    call.state.check_caller(&caller, now())?;
                    if ready.is_empty() && call.state.revision > read_to {
                        (ready, read_to) = registry.clone().read_on(call, filter.clone(), read_to).await?;
                    }
                    if let Some(revision) = ready.front().map(|first| first.notice.revision) {
                        let count = ready.partition_point(|event| event.notice.revision == revision);
                        let history = registry.history().into();
                        let events = ready.drain(..count).collect();
                        return Ok(Some((CommitView { history, revision, events }, (revisions, read_to, ready))));
                    }
                }
            }
        })
    }

    /// The events of one or more commits past `after`, and the last revision that was read.
    async fn read_on(
        self: Arc<Self>,
        call: Call,
        filter: Arc<Filter>,
        after: u64,
    ) -> Result<(VecDeque<EventView>, u64)> {
        let head = call.state.revision;
        if head - after <= NEAR as u64 {
            return Ok((self.views(&call, &filter, &*self.stored.commit(after + 1)?)?.into(), after + 1));
        }
        let page = self.read_aside(move |registry| registry.page(&call, &filter, after + 1..head + 1, false, NEAR));
        page.await.map(|Events { events, next }| (events.into(), next.map_or(head, |next| next.revision)))
    }
}
