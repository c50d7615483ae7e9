//! Building the state from the log. Checking and decoding commits takes about as long as applying them, so each
//! has a thread.

use std::panic::resume_unwind;

use redb::{ReadableTable, ReadableTableMetadata};

use super::{Progress, Snapshot, check_link, in_revision, storage, unseal};
use crate::model::{Blobs, Commit, Digest, Result, Store};
use crate::state::State;

/// Of stored commits, which go from one thread to the other together.
const STRETCH_BYTES: usize = 1 << 20;

/// Checked commits, each with its hash and the blobs that applying it takes.
type Stretch = Vec<(Commit, Digest, Blobs)>;

impl Snapshot<'_> {
    /// Applies the commits after `state`'s, up to `last`, and checks that each links to the one before.
    pub fn catch_up(&self, state: &mut State, last: u64, progress: Progress) -> Result<()> {
        let total = last.min(self.commits.len().map_err(storage)?);
        let (mut ready, mut spent) = (self.stretch((state.revision, state.head), last)?, Stretch::new());
        while let Some((newest, head, _)) = ready.last() {
            let next = std::thread::scope(|scope| {
                let applying = scope
                    .spawn(|| ready.iter().for_each(|(commit, hash, blobs)| state.apply_commit(commit, *hash, blobs)));
                // Freeing is cheapest on the thread that allocated.
                spent.clear();
                let next = self.stretch((newest.revision, *head), last);
                applying.join().unwrap_or_else(|panic| resume_unwind(panic));
                next
            });
            spent = std::mem::replace(&mut ready, next?);
            progress(state.revision, total);
        }
        Ok(())
    }

    /// What follows the commit with this revision and hash.
    fn stretch(&self, (mut revision, mut head): (u64, Digest), last: u64) -> Result<Stretch> {
        let (mut stretch, mut bytes) = (Stretch::new(), 0);
        let mut rows = self.commits.range(revision + 1..=last).map_err(storage)?;
        while bytes < STRETCH_BYTES
            && let Some((number, record)) = rows.next().transpose().map_err(storage)?
        {
            let (commit, hash) = unseal(number.value(), record.value())?;
            check_link(&commit, revision, head)?;
            let mut blobs = Blobs::default();
            for digest in commit.events.iter().filter_map(|event| event.blob_to_apply()) {
                // Saving the text again must not change what an older event did.
                if !self.is_erased_after(digest, commit.revision)? {
                    blobs.0.insert(*digest, self.blob(digest).map_err(in_revision(commit.revision))?);
                }
            }
            (revision, head, bytes) = (commit.revision, hash, bytes + record.value().len());
            stretch.push((commit, hash, blobs));
        }
        Ok(stretch)
    }
}
