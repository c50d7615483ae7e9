//! What has been erased.

use super::State;
use crate::model::Erasure;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Erased {}

impl State {
    pub(super) fn erase(&mut self, _erasure: &Erasure) {}
}
