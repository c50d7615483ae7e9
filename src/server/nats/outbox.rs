//! The log as NATS messages, read only as fast as they are sent.

use std::ops::ControlFlow;
use std::sync::Arc;

use async_nats::Subject;
use bytes::Bytes;

use super::{Edge, Fault};
use crate::api::Notice;
use crate::api::nats::NatsEvent;
use crate::model::Result;
use crate::query::{Administrator, PublicCommit};

/// A batch is closed at this many commits, or once it holds this much.
const BATCH_COMMITS: u64 = 256;
const BATCH_BYTES: usize = 1 << 20;
/// The server's limit on a message counts its headers.
const HEADER_BYTES: usize = 512;

pub struct Outgoing {
    pub revision: u64,
    pub index: usize,
    pub stamp: Arc<str>,
    pub subject: Subject,
    pub payload: Bytes,
}

/// The events of whole commits. There may be none.
pub struct Batch {
    pub events: Vec<Outgoing>,
    /// The last revision that was read.
    pub through: u64,
}

impl Edge {
    /// Waits until there is a commit past `after`. No message is over `max_bytes`.
    pub(super) async fn next_batch(self: &Arc<Self>, after: u64, max_bytes: usize) -> Result<Batch, Fault> {
        self.registry.revisions().wait_for(|head| *head > after).await?;
        // Catching up reads the disk, and finding whom a change affects can visit every prompt.
        let edge = self.clone();
        Ok(tokio::task::spawn_blocking(move || {
            edge.registry.inspect(|daemon| edge.read(daemon, after, max_bytes.saturating_sub(HEADER_BYTES)))
        })
        .await??)
    }

    fn read(&self, daemon: Administrator, after: u64, max_bytes: usize) -> Result<Batch> {
        let newest = daemon.reader().revision();
        let mut batch = Batch { events: Vec::new(), through: after };
        let mut bytes = 0;
        let mut add = |commit: PublicCommit| {
            let stamp: Arc<str> = commit.stamp.into();
            for notice in commit.notices {
                let subject = self.subjects.event(notice.name.as_ref().expect("a public notice names a prompt"));
                let revision = notice.revision;
                let index = notice.index;
                let payload = encode(notice, max_bytes);
                bytes += payload.len();
                batch.events.push(Outgoing { revision, index, stamp: stamp.clone(), subject, payload });
            }
            batch.through = commit.revision;
            if bytes < BATCH_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        if newest > after + BATCH_COMMITS {
            daemon.scan_public_commits(after + 1..after + BATCH_COMMITS + 1, add)?;
        } else {
            for revision in after + 1..=newest {
                if add(daemon.public_commit(revision)?).is_break() {
                    break;
                }
            }
        }
        Ok(batch)
    }
}

/// Halves `affects`, the one field without a bound, until the event fits.
fn encode(notice: Notice, max_bytes: usize) -> Bytes {
    let mut event = NatsEvent { notice, affects_truncated: false };
    loop {
        let json = serde_json::to_vec(&event).expect("an event has only string keys");
        match &mut event.notice.affects {
            Some(affects) if json.len() > max_bytes && !affects.is_empty() => affects.truncate(affects.len() / 2),
            _ => return json.into(),
        }
        event.affects_truncated = true;
    }
}
