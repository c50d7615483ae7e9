//! Findings that do not stop a save.

use super::{Findings, Selection};
use crate::model::{Content, Warning};

/// A version that has just been checked.
pub struct Subject<'a> {
    pub content: &'a Content,
    pub findings: &'a Findings,
    /// What it builds on: its base if it is a layer, or else itself with all that it extends.
    pub composed: &'a Content,
    /// A selection for each reference that it extends or includes.
    pub links: &'a [Selection<'a>],
}

pub fn warnings(_subject: &Subject) -> Vec<Warning> {
    Vec::new()
}
