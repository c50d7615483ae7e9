//! Creating and deleting as Langfuse's API means them. There a prompt is its base, and has a type: text or chat.

use crate::decide::{Assumption, Command, Planner, Pointer, PromptAddress, Save};
use crate::model::{Code, Error, Label, Name, Permission, Result, Scope};
use crate::render::{View, no_label};
use crate::state::{NOW, no_prompt};

/// A version that Langfuse's API adds.
pub struct LangfuseSave {
    pub save: Save,
    pub is_chat: bool,
    /// Replace the prompt's tags.
    pub tags: Option<Vec<String>>,
}

/// What a deletion names.
pub enum WhichVersion {
    All,
    Number(u32),
    Label(Label),
    /// Also if it is a draft.
    Newest,
}

fn type_name(is_chat: bool) -> &'static str {
    if is_chat { "chat" } else { "text" }
}

impl Planner<'_> {
    /// A name that was deleted starts again with only the new version, under the next number: none is used twice.
    /// Also gives whether that is the case.
    pub fn langfuse_create(self, LangfuseSave { save, is_chat, tags }: &LangfuseSave) -> Result<(Vec<Command>, bool)> {
        let Save { name, scope, .. } = save;
        self.check_references(save)?;
        let describe =
            |tags| Command::Describe { prompt: PromptAddress::shared(name), description: None, tags: Some(tags) };
        let old = self.state.shared(name, NOW);
        let archived = old.filter(|old| old.live_header(NOW).is_none());

        if let Some(newest) = old.filter(|_| archived.is_none()).and_then(|old| old.base.versions_at(NOW).next_back()) {
            self.caller.require(Permission::Update, name, scope)?;
            if let Some(held) = View::new(self.state, NOW).is_chat(newest, self.history)?.filter(|held| held != is_chat)
            {
                let message =
                    format!("`{name}` is a {} prompt, and this version is {}", type_name(held), type_name(*is_chat));
                return Err(Error::new(Code::WrongType, message));
            }
            return Ok(([save.clone().into()].into_iter().chain(tags.clone().map(describe)).collect(), false));
        }

        let mut commands = vec![self.assume(Assumption::Versions(name.clone()))];
        if archived.is_some() {
            let hint = "the prompt was deleted, and creating it again withdraws its old versions";
            self.caller.require(Permission::Delete, name, scope).map_err(|error| error.hint(hint))?;
            commands.push(Command::Restore(PromptAddress::shared(name)));
        }
        // The save comes first and takes the labels that it lists, since no label may move twice in a commit.
        commands.push(save.clone().into());
        let gone = archived.into_iter().flat_map(|old| old.base.versions_at(NOW));
        commands.extend(gone.map(|version| Command::Withdraw { name: name.clone(), version: version.number }));
        commands.extend(tags.clone().or(old.map(|_| Vec::new())).map(describe));
        Ok((commands, archived.is_some()))
    }

    /// Langfuse's own rules. A target that is missing, or that the caller may not read, is left to `decide`.
    fn check_references(self, Save { name, scope, checked, .. }: &Save) -> Result<()> {
        let view = View::new(self.state, NOW);
        for (reference, place) in &checked.findings.includes {
            let target =
                view.pick(reference, scope).ok().filter(|_| self.caller.may(Permission::Read, &reference.name, scope));
            let fault = match target {
                _ if reference.name == *name => "a prompt cannot refer to its own name",
                Some(target) if view.is_chat(target.version, self.history)? == Some(true) => "it is a chat prompt",
                _ => continue,
            };
            return Err(Error::new(Code::InvalidReference, format!("cannot use `{reference}`: {fault}")).at(place));
        }
        Ok(())
    }

    pub fn langfuse_delete(self, name: &Name, which: &WhichVersion) -> Result<Vec<Command>> {
        let base = Scope::default();
        self.caller.require(Permission::Delete, name, &base)?;
        let line = &self.state.live(name, &base, NOW)?.0.base;
        let newest = || line.versions_at(NOW).next_back().ok_or_else(|| no_prompt(name));
        let withdraw = |version| Command::Withdraw { name: name.clone(), version };
        Ok(match which {
            WhichVersion::All => vec![newest().map(|_| Command::Archive(PromptAddress::shared(name)))?],
            WhichVersion::Number(number) => vec![withdraw(*number)],
            WhichVersion::Newest => {
                self.caller.require_drafts(name, &base).map_err(|error| error.hint("`latest` can be a draft"))?;
                vec![withdraw(newest()?.number)]
            }
            WhichVersion::Label(label) => {
                let version = line.labelled(label, NOW).ok_or_else(|| no_label(name, &base, label))?;
                let pointer = Pointer { name: name.clone(), scope: base, label: label.clone() };
                vec![self.assume(Assumption::Label(pointer)), withdraw(version.number)]
            }
        })
    }
}
