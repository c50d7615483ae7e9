//! A prompt's versions as Langfuse sees them: those of its base that are not withdrawn.

use super::wire::{LATEST, Type};
use crate::model::{
    Caller, Code, Error, ErrorKind, Label, Name, Permission, Result, Scope, Store, limits, unless_erased,
};
use crate::render::{View, no_version};
use crate::state::{Header, Line, NOW, State, Version, no_prompt};

/// One prompt at one revision.
#[derive(Clone, Copy)]
pub struct Versions<'a> {
    pub state: &'a State,
    pub header: &'a Header,
    pub line: &'a Line,
    pub at: u64,
}

/// The name in a path. No prompt has an invalid one.
pub fn name_in_path(text: &str) -> Result<Name> {
    text.parse().map_err(|error: Error| error.with_kind(ErrorKind::NotFound))
}

/// It comes before any lookup, so that a refusal says nothing about what exists.
pub fn require_read(caller: &Caller, name: &Name) -> Result<()> {
    if reads_drafts(caller, name) { Ok(()) } else { caller.require(Permission::Read, name, &Scope::default()) }
}

pub fn reads_drafts(caller: &Caller, name: &Name) -> bool {
    caller.may(Permission::Update, name, &Scope::default())
}

fn require_drafts(caller: &Caller, name: &Name, why: &str) -> Result<()> {
    caller.require(Permission::Update, name, &Scope::default()).map_err(|error| error.hint(why))
}

impl<'a> Versions<'a> {
    pub fn of(state: &'a State, name: &Name, at: u64) -> Result<Self> {
        let (prompt, header) = state.live(name, at)?;
        Ok(Self { state, header, line: &prompt.base, at })
    }

    /// Oldest first.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = &'a Version> {
        (1..=self.line.versions.len() as u32).filter_map(move |number| self.line.version_at(number, self.at))
    }

    pub fn latest(self) -> Option<&'a Version> {
        self.iter().next_back()
    }

    pub fn numbered(self, number: u32) -> Result<&'a Version> {
        self.line.version_at(number, self.at).ok_or_else(|| no_version(&self.header.name, &self.line.scope, number))
    }

    /// The version that holds `label`, and the label unless it is the computed one.
    pub fn labelled(self, caller: &Caller, label: &str) -> Result<(Option<&'a Label>, &'a Version)> {
        let name = &self.header.name;
        if label == LATEST {
            require_drafts(caller, name, "`latest` can be a draft")?;
            return Ok((None, self.latest().ok_or_else(|| no_prompt(name))?));
        }
        let label: Label = label.parse().map_err(|error: Error| error.with_kind(ErrorKind::NotFound))?;
        let held = self.line.labels_at(self.at).find(|(held, _)| **held == label).map(|(label, it)| (Some(label), it));
        held.ok_or_else(|| Error::new(Code::LabelNotFound, format!("`{name}` has no label `{label}`")))
    }

    pub fn require_readable(self, caller: &Caller, version: &Version) -> Result<()> {
        match version.released {
            Some(_) => Ok(()),
            None => require_drafts(caller, &self.header.name, &format!("version {} is a draft", version.number)),
        }
    }

    fn held_by(self, version: &Version) -> impl Iterator<Item = &'a Label> {
        self.line.labels_at(self.at).filter(|(_, held)| held.number == version.number).map(|(label, _)| label)
    }

    /// With `latest`, if it is the newest.
    pub fn labels(self, version: &Version) -> impl Iterator<Item = &'a str> {
        let latest = self.latest().filter(|latest| latest.number == version.number).map(|_| LATEST);
        self.held_by(version).map(|label| &**label).chain(latest)
    }

    /// The revision that saved it or, if later, that gave it one of its labels.
    pub fn updated(self, version: &Version) -> u64 {
        let moves = self.held_by(version).filter_map(|label| self.line.history(label)?.entry(self.at));
        moves.map(|(revision, _)| *revision).fold(version.revision, u64::max)
    }

    pub fn id(self, version: &Version) -> String {
        format!("{}@{}", self.header.name, version.number)
    }
}

/// Text is a system prompt alone, its own or one that it extends. `None` if the content was erased.
pub fn type_of(state: &State, store: &dyn Store, version: &Version) -> Result<Option<Type>> {
    let view = View { state, at: NOW, scopes: &[] };
    let parent = |child: &&Version| Some(view.pick(child.facts.extends.as_ref()?, &Scope::default()).ok()?.version);
    let mut has_system = false;
    for version in std::iter::successors(Some(version), parent).take(limits::INCLUDE_DEPTH + 1) {
        let Some(content) = unless_erased(store.content(&version.content))? else { return Ok(None) };
        if content.body.is_some() || !content.messages.is_empty() {
            return Ok(Some(Type::Chat));
        }
        has_system |= !content.system.is_empty();
    }
    Ok(Some(if has_system { Type::Text } else { Type::Chat }))
}
