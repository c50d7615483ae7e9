//! In a cluster each node has its own copy of a watched file, and one that is behind must not undo a newer one.
//!
//! Going back to an earlier text is an edit like any other. What tells it from a late copy is the copy that the node
//! had before: if that was the accepted one, the node is not behind.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::Loader;
use crate::log::write_private;
use crate::model::{Digest, SourceFile, decode, encode};
use crate::registry::Registry;

const FILE: &str = "watched.copies";

/// The digest of the copy that this node last had of each file. It outlives a restart, during which files change too.
#[derive(Default)]
pub struct Copies {
    had: HashMap<SourceFile, Digest>,
    is_changed: bool,
}

impl Copies {
    pub fn read(registry: &Registry) -> Mutex<Self> {
        let had = std::fs::read(registry.data_file(FILE)).ok().and_then(|bytes| decode(&bytes).ok());
        Mutex::new(Self { had: had.unwrap_or_default(), is_changed: false })
    }
}

impl Loader {
    pub(super) fn note_copy(&self, file: &SourceFile, digest: Digest) {
        if self.registry.cluster().is_some() {
            let mut copies = self.copies.lock();
            copies.is_changed |= copies.had.insert(file.clone(), digest) != Some(digest);
        }
    }

    /// After a round of loading. If it fails, the worst is that a file has to be loaded with `reload --force`.
    pub fn save_copies(&self) {
        let mut copies = self.copies.lock();
        let path = self.registry.data_file(FILE);
        if copies.is_changed {
            copies.is_changed = write_private(&path, &encode(&copies.had)).is_err();
        }
    }

    /// Whether this node's copy could be older than the `accepted` one: it has neither that one now, nor had it last.
    pub(super) fn may_be_behind(&self, file: &SourceFile, digest: Digest, accepted: Option<Digest>) -> bool {
        let had = || self.copies.lock().had.get(file).copied();
        self.registry.cluster().is_some()
            && accepted.is_some_and(|accepted| accepted != digest && Some(accepted) != had())
    }
}
