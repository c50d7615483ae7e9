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
    /// Of what would change for consumers, before and after. An approval must find the same.
    pub basis: Digest,
    /// The commit that closed it, and whether that approved it.
    pub closed: Option<(u64, bool)>,
}
