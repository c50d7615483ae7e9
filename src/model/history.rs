//! How the pure core reads past commits.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::{Commit, Content, Manifest, Name, PromptId, Result, Store};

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

    /// What `find` gives: the prompts that used `prompt` at `revision`. For a prompt with many of them, which each
    /// follower of the log asks for at the same moment, so that one search can serve them all.
    fn shared_search(&self, revision: u64, prompt: PromptId, find: &dyn Fn() -> Arc<[Name]>) -> Arc<[Name]>;

    /// One version's content, past any cache, for the same reason.
    fn uncached_content(&self, manifest: &Manifest) -> Result<Content> {
        manifest.unpack(&|digest| self.blob(digest))
    }
}
