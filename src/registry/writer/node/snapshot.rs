//! Whole logs in the stream. A snapshot starts a cluster from a daemon's data, refills a stream that was lost, and
//! takes the place of the messages that held erased text.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use serde_bytes::ByteBuf;

use super::Node;
use super::publish::is_unknown;
use crate::cluster::{Contents, Kind, Tip, diverged, unavailable, waiting};
use crate::log::{Batch, Log, Replacement};
use crate::model::{Code, Digest, Error, Result, encode};
use crate::registry::writer::erase::DecidedErasure;
use crate::state::State;

const SPOOL_FILE: &str = "snapshot";
/// NATS frees a stream's file only once every message in it is purged, and such a file holds up to 8 MiB.
const PADDING_BYTES: usize = 9 << 20;

/// For an entry that another node was already publishing to land.
const SETTLING: Duration = Duration::from_millis(200);

pub(super) fn failed(error: std::io::Error) -> Error {
    Error::new(Code::StorageFailed, format!("cannot keep a snapshot in the data folder: {error}"))
}

/// A snapshot on its way in or out. It can hold text that is erased later, so it does not stay.
pub(super) struct Spool {
    path: PathBuf,
    pub file: File,
}

impl Spool {
    pub fn create(log: &Log) -> Result<Self> {
        let path = log.beside(SPOOL_FILE);
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path).map_err(failed)?;
        Ok(Self { path, file })
    }

    /// Removes what a crash has left, half-written backups included.
    pub fn sweep(log: &Log) {
        let entries = fs::read_dir(log.beside(".")).into_iter().flatten().flatten();
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name == SPOOL_FILE || name.starts_with(SPOOL_FILE) && name.ends_with(".partial") {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        // The next one overwrites it.
        let _ = fs::remove_file(&self.path);
    }
}

impl Node {
    /// Replaces the log with a snapshot, if the log is a start of it.
    pub(super) fn install(&mut self, spool: &Spool) -> Result<()> {
        self.sync()?;
        let history = self.place().tip.history.clone();
        self.check_history(&history)?;
        self.cluster.sync_status.send_modify(|sync_status| sync_status.is_catching_up = true);
        let replacement = self.committer.stored.log.replacement(&history, Some(&spool.path))?;
        if replacement.log.hash_at(self.state.revision())? != self.state.head() {
            return Err(diverged(format!("revision {} is another commit there", self.state.revision())));
        }
        self.replace(replacement)
    }

    pub(super) fn replace(&mut self, replacement: Replacement) -> Result<()> {
        let mut state = State::default();
        replacement.log.catch_up(&mut state, u64::MAX)?;
        let synced = self.committer.stored.log.replace(replacement)?;
        self.committer.start_afresh(state, &synced);
        self.reload();
        synced
    }

    pub(super) fn rewrite(&mut self, batch: &Batch, replies: &HashSet<Digest>) -> Result<()> {
        self.sync()?;
        let rewritten = self.committer.rewrite(batch, replies);
        self.reload();
        rewritten
    }

    /// See `JetStream::settle` for the result.
    pub(super) async fn erase(&mut self, erasure: Option<&DecidedErasure>) -> Result<Option<Result<()>>> {
        let (kind, bytes, tip) = match erasure {
            Some(it) => {
                let tip = Tip { holds_erased: true, ..self.tip_after(&it.state) };
                (Kind::Erasure, encode(&(&it.replies, ByteBuf::from(it.batch.to_bytes()))), tip)
            }
            None => (Kind::Batch, Batch::default().to_bytes(), self.tip_after(&self.state.clone())),
        };
        let done = match (self.publish(kind, &mut &*bytes, tip, true).await, erasure) {
            (Ok(false), _) => return Ok(None),
            (Err(error), _) if !is_unknown(&error) => return Err(error),
            (Ok(true), Some(it)) => self.finish_erasure(&it.batch, &it.replies).await,
            (published, _) => published.map(drop),
        };
        self.cluster.end_turn();
        Ok(Some(done))
    }

    async fn finish_erasure(&mut self, batch: &Batch, replies: &HashSet<Digest>) -> Result<()> {
        let finished = async {
            self.rewrite(batch, replies)?;
            self.publish_snapshot().await
        };
        finished.await.map_err(|fault| {
            unavailable(format!("the erasure is committed, but the stream still holds the text: {}", fault.message))
                .hint("the nodes finish it by themselves; erase again to be sure that they have")
        })
    }

    /// Fills a stream that lacks this node's commits.
    pub(super) async fn refill(&mut self) -> Result<()> {
        // What was announced is of the stream that was lost, or has been read.
        self.cluster.take_announced();
        if !self.has_turn() {
            return Err(waiting("another node is filling the stream"));
        }
        tracing::warn!(revision = self.state.revision(), "filling the stream from this node's log");
        self.publish_snapshot().await
    }

    /// Finishes an erasure whose node died, and makes up for messages that someone removed. One node is enough.
    pub(super) async fn mend(&mut self, contents: Contents) -> Result<()> {
        let Tip { revision, base, holds_erased, .. } = self.place().tip;
        // `contents` says nothing of a snapshot that came after it.
        if revision == 0 || base > contents.last_seq || !*self.cluster.delivers.borrow() {
            return Ok(());
        }
        if contents.first_seq < base && !holds_erased {
            return self.cluster.stream()?.purge_before(base).await;
        }
        let is_sound = !holds_erased && contents.first_seq == base && !contents.has_holes();
        // The node that erased may still be at work.
        if is_sound || self.cluster.is_turn_held() {
            return Ok(());
        }
        self.cluster.hold_turn();
        tokio::time::sleep(SETTLING).await;
        self.follow(self.cluster.take_announced()).await?;
        self.check_tip()?;
        self.sync()?;
        if self.place().tip.base != base {
            self.cluster.end_turn();
            return Ok(());
        }
        tracing::warn!(revision, "the stream lacks messages or holds erased text; replacing it with a snapshot");
        self.publish_snapshot().await
    }

    /// Publishes the whole log, and purges all before it.
    async fn publish_snapshot(&mut self) -> Result<()> {
        let overtaken = || waiting("another node wrote to the stream during a snapshot");
        self.cluster.hold_turn();
        self.place().entry = None;
        let mut spool = Spool::create(&self.committer.stored.log)?;
        self.committer.stored.log.backup(&spool.path, &|_, _| ())?;
        spool.file = File::open(&spool.path).map_err(failed)?;

        let before = self.place().tip.clone();
        if before.holds_erased {
            // Random, or it would be compressed.
            let mut padding = vec![0; PADDING_BYTES];
            getrandom::fill(&mut padding).expect("the operating system gives random bytes");
            self.publish(Kind::Padding, &mut &*padding, before, true).await?.then_some(()).ok_or_else(overtaken)?;
        }
        let base = self.place().sequence + 1;
        let tip = Tip { base, holds_erased: false, ..self.tip_after(&self.state.clone()) };
        self.publish(Kind::Snapshot(tip.revision), &mut spool.file, tip, false)
            .await?
            .then_some(())
            .ok_or_else(overtaken)?;
        if base > 1 { self.cluster.stream()?.purge_before(base).await } else { Ok(()) }
    }
}
