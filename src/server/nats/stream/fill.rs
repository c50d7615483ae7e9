//! Appending to the stream, with many events in flight.

use std::convert::Infallible;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use async_nats::jetstream::publish::PublishAck;
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::Stream;
use async_nats::{StatusCode, Subject, Subscriber};
use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::{ANSWER_TIMEOUT, CHECK, Keeper, Mark, drops_messages};
use crate::server::nats::{Fault, RECEIVE_QUEUE};

/// Events that may be unacknowledged. The client drops acknowledgements that do not fit in its queue.
const IN_FLIGHT: usize = RECEIVE_QUEUE / 2;

enum Sent {
    Event(Mark),
    /// All events up to this revision came before.
    Through(u64),
}

impl Keeper<'_> {
    /// Appends after `Edge::stored`, and ends at the first thing that goes wrong.
    pub(super) async fn fill(&self, stream: Stream) -> Result<Infallible, Fault> {
        let start = self.edge.stored.borrow().clone();
        // A new inbox, so that no acknowledgement of an earlier attempt is taken for one of this.
        let inbox = Subject::from(self.client.new_inbox());
        let acks = self.client.subscribe(inbox.clone()).await?;
        let (sent, unconfirmed) = mpsc::channel(IN_FLIGHT);
        let last_sent = AtomicU64::new(start.sequence);
        let stream_limit = usize::try_from(stream.cached_info().config.max_message_size).ok().filter(|it| *it > 0);
        let max_bytes = self.client.max_payload().min(stream_limit.unwrap_or(usize::MAX));
        tokio::select! {
            ended = self.send(&start, max_bytes, inbox, sent, &last_sent) => ended,
            ended = self.confirm(unconfirmed, acks) => ended,
            ended = self.inspect(&stream, &start, &last_sent) => ended,
        }
    }

    async fn send(
        &self,
        start: &Mark,
        max_bytes: usize,
        inbox: Subject,
        sent: mpsc::Sender<Sent>,
        last_sent: &AtomicU64,
    ) -> Result<Infallible, Fault> {
        let edge = self.edge;
        let mut last = start.clone();
        let mut after = start.revision.saturating_sub(1);
        loop {
            let batch = edge.next_batch(after, max_bytes).await?;
            for event in batch.events {
                if (event.revision, event.index) <= (start.revision, start.index) {
                    continue;
                }
                // A restarted server may have forgotten the id of its last message.
                let mark = last.then(&event);
                let previous = Some(&last).filter(|last| last.count > start.count);
                // So may one replica, which would then refuse what the others store.
                let checked = previous.filter(|_| edge.registry.cluster().is_none());
                let headers = mark.headers(edge.registry.history(), checked);
                let is_first = previous.is_none();
                sent.send(Sent::Event(mark.clone())).await?;
                last_sent.store(mark.sequence, Relaxed);
                edge.told.fetch_max(event.revision - 1, Relaxed);
                self.client
                    .publish_with_reply_and_headers(event.subject, inbox.clone(), headers, event.payload)
                    .await?;
                edge.health.events.inc();
                if is_first {
                    // Plain subscribers see every attempt, so a stream that refuses is tried with one event only.
                    edge.stored.subscribe().wait_for(|stored| stored.sequence == mark.sequence).await?;
                }
                last = mark;
            }
            after = batch.through;
            edge.told.fetch_max(after, Relaxed);
            sent.send(Sent::Through(after)).await?;
        }
    }

    async fn confirm(&self, mut unconfirmed: mpsc::Receiver<Sent>, mut acks: Subscriber) -> Result<Infallible, Fault> {
        loop {
            match unconfirmed.recv().await.ok_or("nothing more is being sent")? {
                Sent::Through(revision) => {
                    self.reached(revision);
                    // Short of the end of the log, commits without events prove nothing about the stream.
                    if revision == self.edge.registry.revision() {
                        self.worked();
                    }
                }
                Sent::Event(mark) => {
                    let ack = timeout(ANSWER_TIMEOUT, next_ack(&mut acks)).await;
                    if ack.map_err(|_| "an event was not acknowledged")??.sequence != mark.sequence {
                        return Err("an event was acknowledged out of turn".into());
                    }
                    self.edge.stored.send_replace(mark);
                    self.worked();
                }
            }
        }
    }

    /// Notices what no acknowledgement shows: a purge, and anything that happens while there is nothing to send.
    async fn inspect(&self, stream: &Stream, start: &Mark, last_sent: &AtomicU64) -> Result<Infallible, Fault> {
        loop {
            sleep(CHECK).await;
            let stored = self.edge.stored.borrow().sequence;
            let info = stream.get_info().await?;
            let last = info.state.last_sequence;
            if !(stored..=last_sent.load(Relaxed)).contains(&last) {
                return Err("it does not end with the last event that was sent".into());
            }
            if info.state.messages != start.count + (last - start.sequence) && !drops_messages(&info.config) {
                return Err("events were removed from it".into());
            }
        }
    }
}

async fn next_ack(acks: &mut Subscriber) -> Result<PublishAck, Fault> {
    loop {
        let message = acks.next().await.ok_or("the connection was lost")?;
        if message.status == Some(StatusCode::NO_RESPONDERS) {
            return Err("it is gone, or does not take the events' subjects".into());
        }
        match serde_json::from_slice(&message.payload) {
            Ok(Response::Ok(ack)) => return Ok(ack),
            Ok(Response::Err { error }) => return Err(error.into()),
            // Plain subscribers get the reply subject too, and some answer whatever they get.
            Err(_) => {}
        }
    }
}
