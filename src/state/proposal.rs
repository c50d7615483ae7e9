//! Changes that wait for a second subject.

use std::sync::Arc;

use crate::model::{Digest, Event};

#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    /// From 1.
    pub id: u32,
    /// The commit that opened it.
    pub revision: u64,
    pub subject: Arc<str>,
    /// What an approval commits.
    pub held: Vec<Event>,
    /// What its author was warned of.
    pub warnings: Option<Digest>,
    /// The commit that closed it, and whether that approved it.
    pub closed: Option<(u64, bool)>,
}
