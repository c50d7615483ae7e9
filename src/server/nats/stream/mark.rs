//! Where a stored message stands, in the log and in the stream. Its headers say so, which makes the stream's
//! last message the cursor: no other record of it can fall out of step.

use std::sync::Arc;

use async_nats::HeaderMap;
use async_nats::header::{NATS_EXPECTED_LAST_MESSAGE_ID, NATS_EXPECTED_LAST_SEQUENCE, NATS_MESSAGE_ID};

use crate::server::nats::outbox::Outgoing;

const POSITION: &str = "Promptd-Position";

/// The default is the place before the first event.
#[derive(Clone, Debug, Default)]
pub struct Mark {
    pub revision: u64,
    pub index: usize,
    /// Of the commit.
    pub stamp: Arc<str>,
    /// How many events the stream should hold, up to and with this one.
    pub count: u64,
    pub sequence: u64,
}

impl Mark {
    /// The mark of `event`, stored right after this one.
    pub fn then(&self, event: &Outgoing) -> Self {
        let revision = event.revision;
        let index = event.index;
        let stamp = event.stamp.clone();
        Self { revision, index, stamp, count: self.count + 1, sequence: self.sequence + 1 }
    }

    /// With the sequence in it, an event that is sent again after a purge is not dropped as a duplicate.
    fn id(&self, history: &str) -> String {
        format!("{history}:{}:{}:{}", self.revision, self.index, self.sequence)
    }

    /// The server stores the message only in its own place, and only right after `previous`. The sequence
    /// alone would let a stranger's message stand in for one of those in flight.
    pub fn headers(&self, history: &str, previous: Option<&Self>) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_MESSAGE_ID, self.id(history));
        headers.insert(NATS_EXPECTED_LAST_SEQUENCE, (self.sequence - 1).to_string());
        headers.insert(POSITION, format!("{}:{}", self.count, self.stamp));
        if let Some(previous) = previous {
            headers.insert(NATS_EXPECTED_LAST_MESSAGE_ID, previous.id(history));
        }
        headers
    }

    /// The history and the mark of a message that a registry wrote.
    pub fn read(headers: &HeaderMap) -> Option<(&str, Self)> {
        let id: Vec<&str> = headers.get(NATS_MESSAGE_ID)?.as_str().split(':').collect();
        let [history, revision, index, sequence] = id[..] else { return None };
        let (count, stamp) = headers.get(POSITION)?.as_str().split_once(':')?;
        let mark = Self {
            revision: revision.parse().ok()?,
            index: index.parse().ok()?,
            stamp: stamp.into(),
            count: count.parse().ok()?,
            sequence: sequence.parse().ok()?,
        };
        Some((history, mark))
    }
}
