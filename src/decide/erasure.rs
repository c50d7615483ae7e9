//! The rules of erasure.

use super::Step;
use crate::model::Result;

#[derive(Clone, Debug)]
pub struct Erase {}

impl Step<'_> {
    pub(super) fn erase(&mut self, _erase: &Erase) -> Result<()> {
        self.caller.require_admin()
    }
}
