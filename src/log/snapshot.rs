//! The whole log at one moment, for work that reads all of it while writes go on.

use std::cell::OnceCell;
use std::sync::Arc;

use redb::{ReadOnlyTable, ReadTransaction, ReadableTable, ReadableTableMetadata};

use super::replies::REPLIES;
use super::{COMMITS, ERASED, Log, ReadPacks, Recent, checked, storage, unseal};
use crate::model::{Commit, Digest, Result, Store};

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

pub struct Snapshot<'t> {
    reading: &'t ReadTransaction,
    packs: ReadPacks,
    /// Read when a blob is first looked up.
    recent: OnceCell<Result<Recent>>,
    erased: ByDigest<u64>,
    pub(super) commits: ReadOnlyTable<u64, &'static [u8]>,
    replies: ByDigest<&'static [u8]>,
}

impl Log {
    pub fn snapshot<T>(&self, read: impl FnOnce(&Snapshot) -> Result<T>) -> Result<T> {
        self.read(|reading| {
            Ok(read(&Snapshot {
                reading,
                packs: ReadPacks::open(reading)?,
                recent: OnceCell::new(),
                erased: reading.open_table(ERASED)?,
                commits: reading.open_table(COMMITS)?,
                replies: reading.open_table(REPLIES)?,
            }))
        })?
    }
}

impl Snapshot<'_> {
    /// Every row: the kinds in the order of `Record`, blobs as they arrived, and the others by key.
    pub fn records(&self, progress: Progress, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let lengths = [self.erased.len(), self.commits.len(), self.replies.len()];
        let mut done = self.packs.count().map_err(storage)?;
        let total = done + lengths.into_iter().sum::<Result<u64, _>>().map_err(storage)?;
        self.packs.each(|pack, digest, bytes| {
            progress(pack + 1, total);
            visit(Record::Blob(digest, bytes))
        })?;
        let mut visit = |record: Record| {
            done += 1;
            progress(done, total);
            visit(record)
        };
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

    pub(super) fn is_index_sound(&self) -> Result<bool> {
        self.packs.is_index_sound(self.reading).map_err(storage)
    }
}

impl Store for Snapshot<'_> {
    fn blob(&self, digest: &Digest) -> Result<Arc<[u8]>> {
        let recent = self.recent.get_or_init(|| self.packs.recent(self.reading).map_err(storage));
        let found = self.packs.find(digest, recent.as_ref().map_err(Clone::clone)?.place(digest)).map_err(storage)?;
        let is_erased = found.is_none() && self.is_erased_after(digest, 0)?;
        checked(digest, found, is_erased)
    }
}

pub(super) fn rows<K: redb::Key, V: redb::Value>(
    table: &ReadOnlyTable<K, V>,
    mut visit: impl FnMut(K::SelfType<'_>, V::SelfType<'_>) -> Result<()>,
) -> Result<()> {
    table.iter().map_err(storage)?.try_for_each(|row| {
        let (key, value) = row.map_err(storage)?;
        visit(key.value(), value.value())
    })
}
