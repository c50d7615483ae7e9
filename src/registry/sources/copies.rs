//! In a cluster each node has its own copy of a watched file, and one that is behind must not undo a newer one.
//!
//! Going back to an earlier text is an edit like any other. What tells it from a late copy is the copy that the node
//! had before: if that was the accepted one, the node is not behind.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use parking_lot::Mutex;

use crate::api::sources::Pushed;
use crate::log::write_private;
use crate::model::{Digest, Event, Result, SourceFile, Time, decode, encode};
use crate::registry::Registry;
use crate::state::{NOW, State};

const FILE: &str = "watched.copies";

/// The digest of the copy that this node last had of each file. It outlives a restart, during which files change too.
#[derive(Default)]
pub struct Copies {
    had: HashMap<SourceFile, Digest>,
    is_changed: bool,
}

impl Copies {
    pub fn read(folder: &Path) -> Mutex<Self> {
        let had = std::fs::read(folder.join(FILE)).ok().and_then(|bytes| decode(&bytes).ok());
        Mutex::new(Self { had: had.unwrap_or_default(), is_changed: false })
    }
}

impl Registry {
    pub(super) fn note_copy(&self, file: &SourceFile, digest: Digest) {
        if self.cluster().is_some() {
            let mut copies = self.sources.copies.lock();
            copies.is_changed |= copies.had.insert(file.clone(), digest) != Some(digest);
        }
    }

    /// After a round of loading. If it fails, the worst is that a file has to be loaded with `reload --force`.
    pub fn save_copies(&self) {
        let mut copies = self.sources.copies.lock();
        let path = self.folder.path().join(FILE);
        if copies.is_changed {
            copies.is_changed = write_private(&path, &encode(&copies.had)).is_err();
        }
    }

    /// Whether a copy that is not the accepted one was modified before that, or has been accepted and replaced.
    pub(super) fn is_older_copy(
        &self,
        state: &State,
        (file, digest, modified): (&SourceFile, Digest, Option<Time>),
        prompts: &[Pushed],
    ) -> Result<bool> {
        let accepted = state.files.get(file).and_then(|record| record.accepted).filter(|_| self.cluster().is_some());
        let had = self.sources.copies.lock().had.get(file).copied();
        let Some(accepted) = accepted.filter(|it| it.digest != digest && Some(it.digest) != had) else {
            return Ok(false);
        };
        let known = prompts.iter().filter_map(|it| state.find(&it.prompt.name, NOW));
        let revisions: BTreeSet<u64> =
            known.flat_map(|it| it.revisions.iter().copied()).chain([accepted.revision]).collect();
        for revision in revisions.into_iter().rev() {
            for event in self.stored.log.commit(revision)?.events {
                let Event::FileAccepted { file: which, digest: then, modified: when } = event else { continue };
                let is_earlier = modified.zip(when).is_some_and(|(own, when)| own.0 < when);
                if which == *file && (then == digest || revision == accepted.revision && is_earlier) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
