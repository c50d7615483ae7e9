//! How the pure core reads past commits.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::{Commit, Content, Manifest, Result, Store};

/// What a scan calls for each commit. It breaks to end the scan.
pub type CommitVisitor<'a> = &'a mut dyn FnMut(&Commit) -> Result<ControlFlow<()>>;

/// The log, without anything about disks.
pub trait History: Store + Sync {
    /// Names this line of commits. Revisions of two histories cannot be compared.
    fn id(&self) -> &str;

    /// One commit, perhaps from a cache.
    fn commit(&self, revision: u64) -> Result<Arc<Commit>>;

    /// Many commits, past any cache, which they would only flush.
    fn scan(&self, revisions: Range<u64>, reverse: bool, visit: CommitVisitor) -> Result<()>;

    /// One version's content, past any cache, for the same reason.
    fn uncached_content(&self, manifest: &Manifest) -> Result<Content> {
        manifest.unpack(&|digest| self.blob(digest))
    }
}
