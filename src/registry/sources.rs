//! Loading watched and pushed files.
//!
//! One file, or one push, is one `Write`. Build it from the call's state: a `Command::Expect` for each label
//! that was merged from, a `Save` of each merged content (from `Registry::check`) with the source's label, a
//! `Claim` of what the file itself said, `Describe`, `Archive`, and `AcceptFile`. On `ErrorKind::Conflict`
//! from the write, take a new `call_as` and build it again. `Line::claim(label)` is the base of the merge,
//! `State::files` the record of each file, and `Caller::source` the actor of a watched folder.
//! `decide::decide(self.situation(call), ..)` tries commands without committing.

use super::{Call, Registry};
use crate::api::sources::FileStatus;
use crate::model::Result;

pub struct Sources;

impl Sources {
    pub fn new(_metrics: &mut prometheus_client::registry::Registry) -> Self {
        Self
    }
}

impl Registry {
    pub(super) fn file_statuses(&self, _call: &Call) -> Result<Vec<FileStatus>> {
        let _ = &self.sources;
        Ok(Vec::new())
    }
}
