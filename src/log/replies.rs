//! The first answer to each request that had an idempotency key, kept for a day.

use redb::{ReadableTable, TableDefinition, WriteTransaction};
use serde::{Deserialize, Serialize};

use super::Log;
use crate::decide::Outcome;
use crate::model::{Code, Digest, Error, RequestId, Result, Time, decode, encode, erased, limits};

pub(super) const REPLIES: TableDefinition<&[u8; 32], &[u8]> = TableDefinition::new("replies");
/// The time, big-endian, then the key: the order in which replies expire.
const AGES: TableDefinition<&[u8], ()> = TableDefinition::new("reply_ages");

#[derive(Clone, Serialize, Deserialize)]
pub struct Reply {
    pub millis: i64,
    pub fingerprint: Digest,
    /// `None` once it has been erased. The rest stays, so that a retry does not write the erased text again.
    pub outcome: Option<Outcome>,
}

impl Reply {
    /// The answer to a request that came with this reply's key.
    pub fn repeat(self, request: &RequestId) -> Result<Outcome> {
        if self.fingerprint != request.fingerprint {
            return Err(Error::new(
                Code::IdempotencyKeyReused,
                "this idempotency key was used for a different request",
            ));
        }
        Ok(Outcome { repeated: true, ..self.outcome.ok_or_else(erased)? })
    }
}

fn age(millis: i64, key: &[u8]) -> Vec<u8> {
    [&millis.max(0).to_be_bytes(), key].concat()
}

pub(super) fn create_tables(writing: &WriteTransaction) -> Result<(), redb::Error> {
    writing.open_table(REPLIES)?;
    writing.open_table(AGES)?;
    Ok(())
}

pub(super) fn write(writing: &WriteTransaction, new: &[(Digest, Reply)], now: Time) -> Result<(), redb::Error> {
    if new.is_empty() {
        return Ok(());
    }
    let mut replies = writing.open_table(REPLIES)?;
    let mut ages = writing.open_table(AGES)?;
    // Twice as many as arrive: the table shrinks, and no one write pays for a whole day's.
    let oldest_kept = age(now.0 - limits::IDEMPOTENCY_MILLIS, &[]);
    for _ in 0..2 * new.len() {
        let Some(oldest) = ages.first()?.map(|(age, _)| age.value().to_vec()).filter(|age| *age < oldest_kept) else {
            break;
        };
        ages.remove(&*oldest)?;
        if let Some(key) = oldest.last_chunk::<32>() {
            replies.remove(key)?;
        }
    }
    for (key, reply) in new {
        // An expired key can be used again before its old reply has been dropped.
        if let Some(Ok(old)) = replies.insert(&key.0, &*encode(reply))?.map(|old| decode::<Reply>(old.value())) {
            ages.remove(&*age(old.millis, &key.0))?;
        }
        ages.insert(&*age(reply.millis, &key.0), ())?;
    }
    Ok(())
}

impl Log {
    pub fn reply(&self, key: &Digest, now: Time) -> Result<Option<Reply>> {
        let found = self.read(|reading| {
            Ok(reading.open_table(REPLIES)?.get(&key.0)?.map(|bytes| decode::<Reply>(bytes.value())))
        })?;
        Ok(found.transpose()?.filter(|reply| now.0 - reply.millis <= limits::IDEMPOTENCY_MILLIS))
    }
}
