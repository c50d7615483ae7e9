//! Telling that a write was planned against a state that has moved on.

use super::{Assumption, Pointer};
use crate::model::{Code, Error, Result};
use crate::state::{NOW, State};

impl Assumption {
    /// It needs no right: its error says nothing of what changed, and only a planner sends it.
    pub(super) fn check(&self, state: &State, since: u64) -> Result<()> {
        let holds = match self {
            Self::Label(Pointer { name, scope, label }) => is_steady(since, |at| {
                let prompt = state.find(name, scope, at)?;
                Some((prompt.id, prompt.line(scope)?.last_move(label, at)?))
            }),
            Self::Versions(name) => is_steady(since, |at| {
                let prompt = state.shared(name, at)?;
                Some((prompt.id, prompt.base.newest(at)?.number, prompt.live_header(at).is_some()))
            }),
            Self::Document(kind, id) => is_steady(since, |at| state.document(*kind, id, at)),
        };
        if holds { Ok(()) } else { Err(lost_race()) }
    }
}

fn is_steady<T: PartialEq>(since: u64, read: impl Fn(u64) -> T) -> bool {
    read(since) == read(NOW)
}

pub(super) fn lost_race() -> Error {
    Error::new(Code::LostRace, "other writes kept changing what this one builds on").hint("try again")
}
