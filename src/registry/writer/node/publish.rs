//! Getting decided writes into the stream.

use std::io::Read;
use std::time::{Duration, Instant};

use super::{Node, RETRY};
use crate::cluster::{ANSWER_TIMEOUT, FRAME_FORMAT, Frame, Kind, Message, Tip, halts, unavailable};
use crate::log::random;
use crate::model::{Code, Error, Result};
use crate::registry::writer::committer::Decided;
use crate::state::State;

/// For how long other nodes wait for this one's turn to end. It grows with each race that is lost.
const TURN: Duration = Duration::from_secs(2);

/// What became of a frame that was sent.
enum PublishResult {
    Stored,
    Lost(Message),
    Unknowable,
}

fn unknown(cause: &Error) -> Error {
    Error::new(Code::OutcomeUnknown, &cause.message)
        .hint("the write may have landed; retry with the same Idempotency-Key")
}

pub(super) fn is_unknown(error: &Error) -> bool {
    error.code == Code::OutcomeUnknown
}

impl Node {
    pub(super) fn has_turn(&self) -> bool {
        self.cluster.want_turn(self.ticket, TURN * (1 + self.losses));
        self.cluster.is_turn_of(self.ticket)
    }

    /// See `JetStream::settle` for the result.
    pub(super) async fn publish_batch(
        &mut self,
        Decided { state, batch, .. }: Decided,
        has_conflict: bool,
    ) -> Result<Option<Result<()>>> {
        let tip = self.tip_after(&state);
        let keeps_turn = has_conflict && self.cluster.has_turn_lease();
        match self.publish(Kind::Batch, &mut &*batch.to_bytes(), tip, keeps_turn).await {
            Ok(false) => Ok(None),
            Ok(true) => {
                self.state = state;
                self.committer.unsynced.extend(batch);
                Ok(Some(self.sync()))
            }
            Err(error) if is_unknown(&error) => Ok(Some(Err(error))),
            Err(error) => Err(error),
        }
    }

    /// What the stream will say once it has the next entry, which leads to `state`.
    pub(super) fn tip_after(&mut self, state: &State) -> Tip {
        let history = self.committer.stored.log.history().into();
        let place = self.place();
        let base = if place.tip.revision == 0 { place.sequence + 1 } else { place.tip.base };
        Tip { history, revision: state.revision(), head: state.head(), base, holds_erased: place.tip.holds_erased }
    }

    /// Publishes one entry. False if another came first, which has then been applied. After an error that
    /// `is_unknown` it may yet land, and after any other it cannot.
    pub(super) async fn publish(
        &mut self,
        kind: Kind,
        input: &mut dyn Read,
        tip: Tip,
        keeps_turn: bool,
    ) -> Result<bool> {
        // Without a connection nothing is sent, and so nothing is in doubt.
        self.cluster.stream()?;
        let entry = u64::from_le_bytes(random());
        let size = self.frame_bytes as u64;
        let mut read = || {
            let mut bytes = Vec::new();
            input.take(size).read_to_end(&mut bytes).map(|_| bytes).map_err(super::snapshot::failed)
        };
        let mut next = read()?;
        for part in 0.. {
            let bytes = std::mem::replace(&mut next, read()?);
            let is_last = next.is_empty();
            let place = self.place();
            let sequence = place.sequence + 1;
            let tip = if is_last { tip.clone() } else { place.tip.clone() };
            let frame = Frame { promptd: FRAME_FORMAT, sequence, entry, part, is_last, kind: kind.clone(), tip, bytes };
            if let Some(winner) =
                self.store(&frame).await.map_err(|fault| if is_last { unknown(&fault) } else { fault })?
            {
                self.metrics.races_lost.inc();
                // It keeps its ticket, or the winner could slip in again before that is shown anew.
                self.losses += 1;
                return self.take(winner).map(|()| false);
            }
            let place = self.place();
            place.sequence = sequence;
            place.tip = frame.tip;
            place.entry = None;
            if is_last {
                self.cluster.announce(sequence, keeps_turn);
                self.ticket = if keeps_turn { self.ticket } else { sequence + 1 };
                self.losses = 0;
                break;
            }
            self.cluster.hold_turn();
        }
        self.metrics.publishes.inc();
        self.working();
        Ok(true)
    }

    /// Gives the message that took the frame's place, if one did. A refusal is no proof of that, and silence no
    /// proof of anything, so the stream is read. While the place is empty the same frame is sent again: only one
    /// copy can be stored there.
    async fn store(&mut self, frame: &Frame) -> Result<Option<Message>> {
        let created = self.place().stream.clone();
        let mut is_retry = false;
        loop {
            let started = Instant::now();
            let tried = async {
                let stream = self.cluster.stream()?;
                // Sequences mean nothing in a stream that has been made anew.
                if std::mem::replace(&mut is_retry, true) && stream.inspect().await?.created != created {
                    return Ok(PublishResult::Unknowable);
                }
                let Err(fault) = stream.append(frame).await else { return Ok(PublishResult::Stored) };
                // No lost race takes this long, and there may be no time left for another request.
                if started.elapsed() >= ANSWER_TIMEOUT && self.note(&fault, started) {
                    return Err(fault);
                }
                Ok(match stream.read(frame.sequence).await?.ok_or(fault)? {
                    Message { sequence, .. } if sequence > frame.sequence => PublishResult::Unknowable,
                    Message { frame: Some(stored), .. } if stored.entry == frame.entry => PublishResult::Stored,
                    winner => PublishResult::Lost(winner),
                })
            };
            match tried.await {
                Ok(PublishResult::Stored) => return Ok(None),
                Ok(PublishResult::Lost(winner)) => return Ok(Some(winner)),
                Ok(PublishResult::Unknowable) => {
                    return Err(unavailable("the stream was lost or purged before it could be read"));
                }
                Err(fault) if halts(&fault) || self.note(&fault, started) || self.queue.tasks.is_closed() => {
                    return Err(fault);
                }
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    }
}
