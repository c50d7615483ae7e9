//! Applying the entries of the stream.

use std::io::Write;

use futures_util::StreamExt;
use serde_bytes::ByteBuf;

use super::Node;
use super::snapshot::Spool;
use crate::cluster::{Frame, Kind, Message, diverged, unavailable};
use crate::log::Batch;
use crate::model::{Error, Result, Staged, decode};

/// Messages that are asked for before the first has come.
const IN_FLIGHT: usize = 16;
/// While catching up, a sync comes after this many commits, or this much text.
const SYNC_COMMITS: usize = 2048;
const SYNC_BYTES: usize = 16 << 20;

/// An entry whose last frame has not come yet.
pub(super) struct Partial {
    id: u64,
    parts: u64,
    bytes: Vec<u8>,
    /// A snapshot goes to a file instead, if it is needed at all.
    spool: Option<Spool>,
}

impl Node {
    /// Applies the messages up to `last`.
    pub(super) async fn follow(&mut self, last: u64) -> Result<()> {
        let first = self.place().sequence + 1;
        if first > last {
            return Ok(());
        }
        let stream = self.cluster.stream()?;
        let mut messages = futures_util::stream::iter(first..=last).map(|it| stream.read(it)).buffered(IN_FLIGHT);
        let mut bytes = 0;
        while let Some(message) = messages.next().await {
            let message = message?.ok_or_else(|| unavailable("the stream ends sooner than it did"))?;
            if message.sequence > self.place().sequence + 1 || self.queue.tasks.is_closed() {
                // A purge moves the place to start from, and reading on would ask for each message that it removed.
                return self.take(message);
            }
            bytes += message.frame.as_ref().map_or(0, |frame| frame.bytes.len());
            self.take(message)?;
            if bytes >= SYNC_BYTES || self.committer.unsynced.commits.len() >= SYNC_COMMITS {
                self.sync()?;
                bytes = 0;
            }
        }
        Ok(())
    }

    pub(super) fn take(&mut self, Message { sequence, frame }: Message) -> Result<()> {
        let place = self.place();
        place.sequence = sequence;
        let before = place.entry.take();
        let Some(Frame { entry: id, part, is_last, kind, tip, bytes, .. }) = frame else { return Ok(()) };
        place.tip = tip;
        let mut entry = match before.filter(|entry| (entry.id, entry.parts) == (id, part)) {
            Some(entry) => entry,
            None if part > 0 => return Ok(()),
            None => {
                let is_needed = matches!(kind, Kind::Snapshot(revision) if revision > self.state.revision());
                let spool = is_needed.then(|| Spool::create(&self.committer.stored.log)).transpose()?;
                Partial { id, parts: 0, bytes: Vec::new(), spool }
            }
        };
        entry.parts += 1;
        match (&kind, &mut entry.spool) {
            (Kind::Batch | Kind::Erasure, _) => entry.bytes.extend(bytes),
            (_, Some(spool)) => spool.file.write_all(&bytes).map_err(super::snapshot::failed)?,
            _ => {}
        }
        if !is_last {
            self.place().entry = Some(entry);
            return Ok(());
        }
        match (kind, entry.spool) {
            (Kind::Batch, _) => {
                let batch = Batch::from_bytes(&entry.bytes)?;
                self.check_follows(&batch)?;
                let stored = Staged { blobs: &self.committer.unsynced.blobs, stored: &*self.committer.stored };
                self.state = batch.applied_to(self.state.clone(), &stored)?;
                self.committer.unsynced.extend(batch);
                Ok(())
            }
            (Kind::Erasure, _) => {
                let (replies, batch): (_, ByteBuf) = decode(&entry.bytes)?;
                let batch = Batch::from_bytes(&batch)?;
                self.check_follows(&batch)?;
                self.rewrite(&batch, &replies)
            }
            (_, Some(spool)) => self.install(&spool),
            _ => Ok(()),
        }
    }

    /// Fails unless the batch starts where this node's log ends. A log without commits takes the stream's history.
    fn check_follows(&mut self, batch: &Batch) -> Result<()> {
        let Some(first) = batch.commits.first().map(|sealed| &sealed.commit) else { return self.check_tip() };
        if first.revision != self.state.revision() + 1 {
            return Err(self.gap());
        }
        if first.previous != self.state.head() {
            return Err(diverged(format!("revision {} is another commit there", self.state.revision())));
        }
        let history = self.place().tip.history.clone();
        if history != self.committer.stored.log.history() {
            self.check_history(&history)?;
            self.sync()?;
            self.replace(self.committer.stored.log.replacement(&history, None)?)?;
        }
        Ok(())
    }

    /// Fails unless this node has all that the stream has up to its place.
    pub(super) fn check_tip(&mut self) -> Result<()> {
        let revision = self.state.revision();
        let head = self.state.head();
        match &self.place().tip {
            tip if tip.revision != revision => Err(self.gap()),
            tip if tip.head != head => Err(diverged(format!("revision {revision} is another commit there"))),
            _ => Ok(()),
        }
    }

    fn gap(&self) -> Error {
        let revision = self.state.revision();
        unavailable(format!("the stream lacks what follows revision {revision}, until a node that has it refills it"))
    }
}
