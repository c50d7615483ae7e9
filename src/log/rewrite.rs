//! Building a log file beside the one in use. A rename puts it in place, so a crash leaves the old or the new.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::folder::{failed, private, sync_folder_of};
use super::{
    Batch, COMMITS, ERASED, Handle, Log, Mount, Packer, Record, Reply, begin_history, directly, open_writer, replies,
    storage,
};
use crate::model::{Digest, Result, Time, decode, encode};
use crate::state::State;

/// A file for its owner alone, which is removed unless it gets its real name.
pub(super) struct Unfinished(pub PathBuf);

impl Unfinished {
    pub fn create(path: PathBuf) -> Result<(Self, fs::File)> {
        let file = private().create_new(true).open(&path).map_err(failed(&path))?;
        Ok((Self(path), file))
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        // After the rename there is nothing to remove.
        let _ = fs::remove_file(&self.0);
    }
}

pub(super) fn unfinished_path(log: &Path) -> PathBuf {
    log.with_added_extension("new")
}

pub(super) fn remove_unfinished(log: &Path) -> Result<()> {
    let path = unfinished_path(log);
    match fs::remove_file(&path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(&path)(error)),
        _ => Ok(()),
    }
}

/// A synced log that is to replace `log`, of the rows that `fill` gives.
pub(super) fn build(
    log: &Path,
    mount: &Mount,
    history: &str,
    fill: impl FnOnce(&mut dyn FnMut(Record) -> Result<()>) -> Result<()>,
) -> Result<(Unfinished, Log)> {
    remove_unfinished(log)?;
    let (file, _) = Unfinished::create(unfinished_path(log))?;
    let database = open_writer(mount, &file.0)?;
    let writing = begin_history(&database, history).map_err(storage)?;
    {
        let mut blobs = Packer::new(&writing).map_err(storage)?;
        let mut erased = writing.open_table(ERASED).map_err(storage)?;
        let mut commits = writing.open_table(COMMITS).map_err(storage)?;
        fill(&mut |record| match record {
            Record::Blob(digest, bytes) => blobs.put(digest, bytes).map_err(storage),
            Record::Erased(digest, revision) => erased.insert(&digest.0, revision).map(drop).map_err(storage),
            Record::Commit(revision, bytes) => commits.insert(revision, bytes).map(drop).map_err(storage),
            Record::Reply(key, bytes) => replies::write(&writing, &[(key, decode(bytes)?)], Time(0)).map_err(storage),
        })?;
        blobs.index().map_err(storage)?;
    }
    writing.commit().map_err(storage)?;
    let log = Log::with(file.0.clone(), directly(), Handle::writer(database)?)?;
    Ok((file, log))
}

impl Log {
    /// Appends `batch` to a copy that lacks the blobs that it erases and the answers in `replies`, and swaps that
    /// in. redb keeps old bytes in the pages that it frees, so only a new file is rid of them.
    ///
    /// The rename is the commit, so the event and the removal are one step. Before it, an error changes nothing.
    /// After it, this gives the new file's replayed state, and whether the rename is known to be durable.
    pub fn rewrite(&self, batch: &Batch, replies: &HashSet<Digest>, now: Time) -> Result<(State, Result<()>)> {
        let erased = batch.commits.iter().flat_map(|sealed| {
            let commit = &sealed.commit;
            commit.erases().map(|digest| Record::Erased(*digest, commit.revision))
        });
        let to_erase: HashSet<&Digest> = batch.commits.iter().flat_map(|sealed| sealed.commit.erases()).collect();
        let (file, copy) = build(&self.path, &self.mount, self.history(), |put| {
            self.snapshot(|snapshot| {
                snapshot.records(&|_, _| (), |record| match record {
                    Record::Blob(digest, _) if to_erase.contains(&digest) => Ok(()),
                    Record::Reply(key, bytes) if replies.contains(&key) => {
                        put(Record::Reply(key, &encode(&Reply { outcome: None, ..decode(bytes)? })))
                    }
                    record => put(record),
                })
            })?;
            erased.into_iter().try_for_each(put)
        })?;
        copy.append(batch, now)?;
        let mut state = State::default();
        copy.catch_up(&mut state, u64::MAX)?;

        fs::rename(&file.0, &self.path).map_err(failed(&self.path))?;
        self.handle.store(copy.handle.into_inner());
        Ok((state, sync_folder_of(&self.path).map_err(failed(&self.path))))
    }
}
