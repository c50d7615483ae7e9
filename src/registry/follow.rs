//! Following the log.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::Stream;
use tokio::sync::Semaphore;

use super::{Call, Identity, Registry};
use crate::api::{CommitView, EventView, Events};
use crate::model::Result;
use crate::query::Filter;

/// A follower this close to the newest commit reads small commits from the cache. Others read pages of this size.
const NEAR: usize = 100;
/// How often an idle follower's token is checked for expiry.
const RECHECK: Duration = Duration::from_secs(1);

/// A page or a large commit takes memory and a core for each follower that reads it, so they take turns.
static LONG_READS: Semaphore = Semaphore::const_new(1);

impl Registry {
    /// Each commit past `after` that shows the caller something which passes `filter`, in order and once. It reads the
    /// log only as fast as it is polled, and ends with an error once the token is revoked or has expired.
    pub fn follow(
        self: Arc<Self>,
        identity: Identity,
        filter: Filter,
        after: u64,
    ) -> impl Stream<Item = Result<CommitView>> + Send + 'static {
        let filter = Arc::new(filter);
        let start = (self.revisions(), after, VecDeque::new());
        futures_util::stream::try_unfold(start, move |(mut revisions, mut read_to, mut ready)| {
            let registry = self.clone();
            let identity = identity.clone();
            let filter = filter.clone();
            async move {
                loop {
                    if ready.is_empty() {
                        let _ = tokio::time::timeout(RECHECK, revisions.wait_for(|head| *head > read_to)).await;
                    }
                    let call = registry.call_again(&identity)?;
                    if ready.is_empty() && call.revision() > read_to {
                        (ready, read_to) = registry.clone().read_on(call, filter.clone(), read_to).await?;
                    }
                    if let Some(revision) = ready.front().map(|first| first.notice.revision) {
                        let count = ready.partition_point(|event| event.notice.revision == revision);
                        // Draining would keep the memory of the largest commit for as long as the follower lives.
                        let later = ready.split_off(count);
                        let events = std::mem::replace(&mut ready, later).into();
                        let commit = CommitView { history: registry.history().into(), revision, events };
                        return Ok(Some((commit, (revisions, read_to, ready))));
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
        let head = call.revision();
        if head - after <= NEAR as u64 && self.stored.is_quick_to_read(after + 1) {
            return Ok((self.reader(&call)?.events_of(&filter, after + 1)?.into(), after + 1));
        }
        let _turn = LONG_READS.acquire().await.expect("it is never closed");
        let page = self.read_aside(call, move |reader| reader.page(&filter, after + 1..head + 1, false, NEAR));
        page.await.map(|Events { events, next }| (events.into(), next.map_or(head, |next| next.revision)))
    }
}
