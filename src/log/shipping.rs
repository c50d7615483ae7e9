//! What a cluster needs of a log: batches that travel, and a file that is replaced by another node's.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::folder::{failed, sync_folder_of};
use super::rewrite::{Unfinished, build};
use super::{Batch, Log, Reply, Sealed, backup, check_link, unseal};
use crate::model::{Blobs, Digest, Error, Result, Staged, Store, encode, unless_erased};
use crate::state::State;

/// Commits go as the bytes that were hashed. A blob goes without its digest, which the receiver has to compute anyway.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Shipped<'a> {
    #[serde(borrow)]
    commits: Vec<(u64, &'a Bytes)>,
    #[serde(borrow)]
    blobs: Vec<&'a Bytes>,
    replies: Vec<(Digest, Reply)>,
}

impl Batch {
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(&Shipped {
            commits: self.commits.iter().map(|sealed| (sealed.commit.revision, Bytes::new(&sealed.record))).collect(),
            blobs: self.blobs.0.values().map(|bytes| Bytes::new(bytes)).collect(),
            replies: self.replies.clone(),
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Shipped { commits, blobs, replies } = rmp_serde::from_slice(bytes).map_err(Error::corrupt)?;
        let mut batch = Self { replies, ..Self::default() };
        for (revision, record) in commits {
            let (commit, hash) = unseal(revision, record)?;
            batch.commits.push(Sealed { commit, hash, record: record.to_vec() });
        }
        blobs.into_iter().for_each(|bytes| _ = batch.blobs.put(&**bytes));
        Ok(batch)
    }

    pub fn extend(&mut self, later: Batch) {
        self.commits.extend(later.commits);
        self.blobs.0.extend(later.blobs.0);
        self.replies.extend(later.replies);
    }

    /// The state after these commits. Fails unless each links to the one before it.
    pub fn applied_to(&self, mut state: State, stored: &dyn Store) -> Result<State> {
        let store = Staged { blobs: &self.blobs, stored };
        for Sealed { commit, hash, .. } in &self.commits {
            check_link(commit, state.revision(), state.head())?;
            let mut blobs = Blobs::default();
            for digest in commit.events.iter().filter_map(|event| event.blob_to_apply()) {
                blobs.0.extend(unless_erased(store.blob(digest))?.map(|bytes| (*digest, bytes)));
            }
            state.apply_commit(commit, *hash, &blobs);
        }
        Ok(state)
    }
}

/// A checked log of another node's rows, beside this one and ready to replace it.
pub struct Replacement {
    file: Unfinished,
    pub log: Log,
}

impl Log {
    /// Another file of the log's folder.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name(name)
    }

    /// The hash of a commit, and zeros for revision 0.
    pub fn hash_at(&self, revision: u64) -> Result<Digest> {
        let mut found = Digest::default();
        self.scan(revision..=revision, false, |_, hash| {
            found = hash;
            Ok(std::ops::ControlFlow::Break(()))
        })?;
        Ok(found)
    }

    /// Of the rows of `backup`, or empty without one.
    pub fn replacement(&self, history: &str, backup: Option<&Path>) -> Result<Replacement> {
        let (file, log) = build(&self.path, &self.mount, history, |put| {
            backup.map_or(Ok(()), |path| backup::read_rows(path, backup::open_backup(path)?, &|_, _| (), put))
        })?;
        log.verify(None, &|_, _| ())?;
        Ok(Replacement { file, log })
    }

    /// As `rewrite`, gives whether the rename is known to be durable. Only an empty log may get another history.
    pub fn replace(&self, Replacement { file, log }: Replacement) -> Result<Result<()>> {
        if log.history() != self.history() && self.adopted.get().is_some() {
            return Err(Error::corrupt("this node has already taken the history of another stream").hint("restart it"));
        }
        fs::rename(&file.0, &self.path).map_err(failed(&self.path))?;
        if log.history() != self.history() {
            self.adopted.get_or_init(|| log.history().into());
        }
        self.handle.store(log.handle.into_inner());
        Ok(sync_folder_of(&self.path).map_err(failed(&self.path)))
    }
}
