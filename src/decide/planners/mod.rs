//! Writes whose commands depend on the state: edits, merges of files, reverts and Langfuse's writes.
//!
//! A planner is pure, and commits nothing. It reads one state, and adds an `Assume` for what it read. If that has
//! changed by the time of the commit, `Registry::transact` calls the planner again on the newer state. Its commands
//! then meet the same rules as anyone's.

mod edit;
mod edit_start;
mod file;
mod langfuse;
mod load;
mod revert;

use super::{Assumption, Command, Pointer, Situation};
use crate::api::{SaveVersion, Saved};
use crate::model::{Caller, Content, History, Label, Name, Packed, Permission, Result, Scope};
use crate::state::{NOW, State};

pub use edit::{Adapt, EditedContent};
pub use file::FilePlan;
pub use langfuse::{LangfuseSave, WhichVersion};
pub use load::{Load, Loading};

/// One state, as one caller plans against it. The edges hold it, and cannot look inside.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    state: &'a State,
    history: &'a dyn History,
    caller: &'a Caller,
}

impl<'a> Planner<'a> {
    pub fn new(state: &'a State, history: &'a dyn History, caller: &'a Caller) -> Self {
        Self { state, history, caller }
    }

    /// The command that holds a write to what this planner sees.
    pub fn assume(self, assumption: Assumption) -> Command {
        Command::Assume { assumption, since: self.state.revision() }
    }

    fn trial(self) -> Situation<'a> {
        Situation::trial(self.state, self.history, self.caller)
    }

    /// `decide` has the rule. This only keeps those who cannot save at all away from the template workers.
    pub fn require_author(self, name: &Name, scope: &Scope) -> Result<()> {
        self.caller.require_author(name, scope)
    }

    /// See `inherit_syntax`.
    pub fn inherit_syntax(self, name: &Name, scope: &Scope, content: &mut Content) -> Result<()> {
        super::inherit_syntax(self.state, self.history, name, scope, content)
    }

    /// With no `label`, the prompt's default one.
    pub fn pointer(self, name: Name, scope: Scope, label: Option<Label>) -> Pointer {
        let default = || self.state.find(&name, &scope, NOW).map(|prompt| prompt.header.now().default_label.clone());
        Pointer { label: label.or_else(default).unwrap_or_default(), name, scope }
    }

    /// Whether a shared prompt has this name, for a caller who may create one.
    pub fn is_taken(self, name: &Name) -> Result<bool> {
        self.caller.require(Permission::Create, name, &Scope::default())?;
        Ok(self.state.shared(name, NOW).is_some())
    }

    /// Whether a shared prompt of this name is served, for a caller who may archive it.
    pub fn can_archive(self, name: &Name) -> Result<bool> {
        self.caller.require(Permission::Delete, name, &Scope::default())?;
        Ok(self.state.live(name, &Scope::default(), NOW).is_ok())
    }

    /// The version that an agent most likely read before it made this save. It reads by label and seldom names a
    /// `parent`. Taking the newest for that would make a copy of what it read whenever someone has a draft.
    pub fn likely_parent(self, save: &SaveVersion) -> Result<Option<u32>> {
        let scope = save.scope.clone().unwrap_or_default();
        let id = Packed::new(&save.content)?.id();
        let read = self.state.find(&save.name, &scope, NOW).and_then(|prompt| {
            let line = prompt.line(&scope)?;
            let same = line.labels_at(NOW).map(|(_, version)| version).find(|version| version.id == id);
            same.or_else(|| line.labelled(save.labels.first().unwrap_or(&prompt.header.now().default_label), NOW))
        });
        Ok(read.map(|version| version.number))
    }

    /// Whether a version that the caller has just saved held a label once that write was done.
    pub fn is_live(self, saved: &Saved, scope: &Scope) -> bool {
        let line = self.state.find_line(&saved.name, scope, saved.revision);
        line.is_some_and(|line| line.labels_at(saved.revision).any(|(_, version)| version.number == saved.version))
    }
}
