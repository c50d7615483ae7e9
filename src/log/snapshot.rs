//! The whole log at one moment, for work that reads all of it while writes go on.

use std::sync::Arc;

use redb::{ReadOnlyTable, ReadableTable, ReadableTableMetadata};

use super::replies::REPLIES;
use super::{BLOBS, COMMITS, ERASED, Log, check_link, checked, in_revision, storage, unseal};
use crate::model::{Blobs, Commit, Digest, Result, Store};
use crate::state::State;

/// Is told how much is done, and of how much.
pub type Progress<'a> = &'a dyn Fn(u64, u64);

/// One row of the log as it is stored, and so unchecked.
#[derive(Clone, Copy)]
pub enum Record<'a> {
    Blob(Digest, &'a [u8]),
    /// A blob, and the revision that last erased it.
    Erased(Digest, u64),
    Commit(u64, &'a [u8]),
    /// By the key of its request.
    Reply(Digest, &'a [u8]),
}

type ByDigest<V> = ReadOnlyTable<&'static [u8; 32], V>;

pub struct Snapshot {
    blobs: ByDigest<&'static [u8]>,
    erased: ByDigest<u64>,
    commits: ReadOnlyTable<u64, &'static [u8]>,
    replies: ByDigest<&'static [u8]>,
}

impl Log {
    pub fn snapshot<T>(&self, read: impl FnOnce(&Snapshot) -> Result<T>) -> Result<T> {
        self.read(|reading| {
            Ok(read(&Snapshot {
                blobs: reading.open_table(BLOBS)?,
                erased: reading.open_table(ERASED)?,
                commits: reading.open_table(COMMITS)?,
                replies: reading.open_table(REPLIES)?,
            }))
        })?
    }
}

impl Snapshot {
    /// Every row: the kinds in the order of `Record`, each in the order of its keys.
    pub fn records(&self, progress: Progress, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let lengths = [self.blobs.len(), self.erased.len(), self.commits.len(), self.replies.len()];
        let (total, mut done) = (lengths.into_iter().sum::<Result<u64, _>>().map_err(storage)?, 0);
        let mut visit = |record: Record| {
            done += 1;
            progress(done, total);
            visit(record)
        };
        rows(&self.blobs, |digest, bytes| visit(Record::Blob(Digest(*digest), bytes)))?;
        rows(&self.erased, |digest, revision| visit(Record::Erased(Digest(*digest), revision)))?;
        rows(&self.commits, |revision, bytes| visit(Record::Commit(revision, bytes)))?;
        rows(&self.replies, |key, bytes| visit(Record::Reply(Digest(*key), bytes)))
    }

    /// The commits up to `last`, oldest first, with their stored bytes.
    pub fn commits(&self, last: u64, mut visit: impl FnMut(&Commit, &[u8]) -> Result<()>) -> Result<()> {
        rows(&self.commits, |revision, record| match revision <= last {
            true => visit(&unseal(revision, record)?.0, record),
            false => Ok(()),
        })
    }

    /// Whether a blob was erased after `revision`, whether or not it has been saved again since.
    pub(super) fn is_erased_after(&self, digest: &Digest, revision: u64) -> Result<bool> {
        Ok(self.erased.get(&digest.0).map_err(storage)?.is_some_and(|erased| erased.value() > revision))
    }

    /// Applies the commits after `state`'s, up to `last`, and checks that each links to the one before.
    pub fn catch_up(&self, state: &mut State, last: u64, progress: Progress) -> Result<()> {
        let total = last.min(self.commits.len().map_err(storage)?);
        for row in self.commits.range(state.revision + 1..=last).map_err(storage)? {
            let (revision, record) = row.map_err(storage)?;
            let (commit, hash) = unseal(revision.value(), record.value())?;
            check_link(&commit, state.revision, state.head)?;
            let mut blobs = Blobs::default();
            for digest in commit.events.iter().filter_map(|event| event.blob_to_apply()) {
                // Saving the text again must not change what an older event did.
                if !self.is_erased_after(digest, commit.revision)? {
                    blobs.0.insert(*digest, self.blob(digest).map_err(in_revision(commit.revision))?);
                }
            }
            state.apply_commit(&commit, hash, &blobs);
            progress(state.revision, total);
        }
        Ok(())
    }
}

impl Store for Snapshot {
    fn blob(&self, digest: &Digest) -> Result<Arc<[u8]>> {
        let found = self.blobs.get(&digest.0).map_err(storage)?.map(|bytes| Arc::from(bytes.value()));
        let is_erased = found.is_none() && self.is_erased_after(digest, 0)?;
        checked(digest, found, is_erased)
    }
}

fn rows<K: redb::Key, V: redb::Value>(
    table: &ReadOnlyTable<K, V>,
    mut visit: impl FnMut(K::SelfType<'_>, V::SelfType<'_>) -> Result<()>,
) -> Result<()> {
    table.iter().map_err(storage)?.try_for_each(|row| {
        let (key, value) = row.map_err(storage)?;
        visit(key.value(), value.value())
    })
}
