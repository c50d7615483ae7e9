//! Building the state from the log. Checking and decoding commits takes longer than applying them, so two threads do
//! that for the next stretch while a third applies the last.

use std::panic::resume_unwind;

use redb::{AccessGuard, ReadableTable, ReadableTableMetadata};

use super::{Progress, Snapshot, check_link, in_revision, storage, unseal};
use crate::model::{Blobs, Commit, Digest, Result, Store};
use crate::state::State;

/// Of stored commits, which go from one thread to the other together.
const STRETCH_BYTES: usize = 2 << 20;

/// Checked commits, each with its hash and the blobs that applying it takes.
type Stretch = Vec<(Commit, Digest, Blobs)>;

/// Runs `apart` on another thread and `here` on this one.
fn at_once<A: Send, H>(apart: impl FnOnce() -> A + Send, here: impl FnOnce() -> H) -> (A, H) {
    std::thread::scope(|scope| {
        let apart = scope.spawn(apart);
        let here = here();
        (apart.join().unwrap_or_else(|panic| resume_unwind(panic)), here)
    })
}

impl Snapshot<'_> {
    /// Applies the commits after `state`'s, up to `last`, and checks that each links to the one before.
    pub fn catch_up(&self, state: &mut State, last: u64, progress: Progress) -> Result<()> {
        let total = last.min(self.commits.len().map_err(storage)?);
        let mut ready = self.stretch((state.revision(), state.head()), last)?;
        let mut spent = Stretch::new();
        while let Some((newest, head, _)) = ready.last() {
            let apply = || ready.iter().for_each(|(commit, hash, blobs)| state.apply_commit(commit, *hash, blobs));
            let ((), next) = at_once(apply, || {
                spent.clear();
                self.stretch((newest.revision, *head), last)
            });
            spent = std::mem::replace(&mut ready, next?);
            progress(state.revision(), total);
        }
        Ok(())
    }

    /// What follows the commit with this revision and hash.
    fn stretch(&self, (mut revision, mut head): (u64, Digest), last: u64) -> Result<Stretch> {
        let mut rows = self.commits.range(revision + 1..=last).map_err(storage)?;
        let mut records = Vec::new();
        let mut bytes = 0;
        while bytes < STRETCH_BYTES
            && let Some((number, record)) = rows.next().transpose().map_err(storage)?
        {
            bytes += record.value().len();
            records.push((number.value(), record));
        }
        let unsealed = |records: &[(u64, AccessGuard<&[u8]>)]| -> Vec<_> {
            records.iter().map(|(number, record)| unseal(*number, record.value())).collect()
        };
        let (earlier, later) = records.split_at(records.len() / 2);
        let (earlier, later) = at_once(|| unsealed(earlier), || unsealed(later));

        let mut stretch = Stretch::with_capacity(records.len());
        for unsealed in earlier.into_iter().chain(later) {
            let (commit, hash) = unsealed?;
            check_link(&commit, revision, head)?;
            let mut blobs = Blobs::default();
            for digest in commit.events.iter().filter_map(|event| event.blob_to_apply()) {
                // Saving the text again must not change what an older event did.
                if !self.is_erased_after(digest, commit.revision)? {
                    blobs.0.insert(*digest, self.blob(digest).map_err(in_revision(commit.revision))?);
                }
            }
            revision = commit.revision;
            head = hash;
            stretch.push((commit, hash, blobs));
        }
        Ok(stretch)
    }
}
