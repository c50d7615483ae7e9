//! Taking a commit back with ordinary commands, so that rights and policies hold as for any write.

use std::collections::HashMap;

use crate::api::Written;
use crate::api::audit::Revert;
use crate::decide::{Command, Pointer};
use crate::model::{
    At, Code, Details, DocumentKind, Error, Event, Label, Name, Permission, PromptId, Result, Scope, Store, decode,
};
use crate::registry::{Call, Registry, Write};
use crate::state::{Header, NOW, Position, Prompt, Timeline};

struct Reversal<'a> {
    call: &'a Call,
    store: &'a dyn Store,
    revision: u64,
    /// The names that the commands so far give back.
    renamed: HashMap<PromptId, Name>,
    commands: Vec<Command>,
}

impl Reversal<'_> {
    fn undo(&mut self, event: &Event) -> Result<()> {
        let state = &self.call.state;
        let Some((prompt, scope)) = event.subject() else { return self.undo_administration(event) };
        let Some(scope) = scope.map_or(Some(Scope::default()), |id| state.scope(id).cloned()) else {
            return Err(self.impossible("changed a user's scope that has been erased"));
        };
        let prompt = state.prompt(prompt);
        self.require_sight(prompt, &scope)?;
        let name = self.renamed.get(&prompt.id).unwrap_or(prompt.name()).clone();
        let command = match (event, prompt.header.at(self.revision - 1)) {
            (Event::LabelMoved { label, .. }, _) => return self.undo_move(prompt, name, scope, label),
            (Event::VersionWithdrawn { version, .. }, _) => {
                return Err(self.impossible(&format!("withdrew `{name}@{version}`")).hint("save its content again"));
            }
            (Event::PromptRenamed { .. }, Some(old)) => {
                self.require_same(prompt, "name", |header| &header.name)?;
                self.renamed.insert(prompt.id, old.name.clone());
                Command::Rename { name, to: old.name.clone() }
            }
            (Event::PromptArchived { .. } | Event::PromptRestored { .. }, Some(old)) => {
                self.require_same(prompt, "archiving", |header| &header.archived)?;
                if old.archived { Command::Archive(name) } else { Command::Restore(name) }
            }
            (Event::DefaultChanged { .. }, Some(old)) => {
                self.require_same(prompt, "default label", |header| &header.default_label)?;
                Command::SetDefaultLabel { name, label: old.default_label.clone() }
            }
            (Event::PromptDescribed { .. }, Some(_)) => {
                let [old, left, now] = [self.revision - 1, self.revision, NOW].map(|at| prompt.details(&scope, at));
                if left != now {
                    return Err(self.moved(&format!("the description of {}", scope.describe(&name))));
                }
                let Details { description, tags } = old.clone();
                Command::Describe { name, scope: Some(scope), description: Some(description), tags: Some(tags) }
            }
            _ => return Ok(()),
        };
        self.commands.push(command);
        Ok(())
    }

    fn undo_move(&mut self, prompt: &Prompt, name: Name, scope: Scope, label: &Label) -> Result<()> {
        let line = prompt.line(&scope).expect("a label moved on this line");
        let unset = Position::default();
        let [old, left, now] =
            [self.revision - 1, self.revision, NOW].map(|at| line.position(label, at).unwrap_or(&unset));
        if !now.serves_as(left) {
            return Err(self.moved(&format!("the label `{label}` of {}", scope.describe(&name))));
        }
        let pointer = Pointer { name, scope, label: label.clone() };
        self.commands.push(Command::Expect { pointer: pointer.clone(), version: now.version });
        // Only a rollback gives each version of a split the very keys that it had.
        let history = line.history(label).into_iter().flat_map(Timeline::newest_first);
        let rolls_back_to = match now.approved {
            true => history.map(|(_, position)| position).nth(1),
            false => line.rollback_target(label),
        };
        self.commands.push(match &old.split {
            None => Command::Move { pointer, version: old.version },
            Some(_) if rolls_back_to.is_some_and(|target| target.serves_as(old)) => Command::Rollback(pointer),
            Some(split) => Command::Split { pointer, shares: split.shares() },
        });
        Ok(())
    }

    fn undo_administration(&mut self, event: &Event) -> Result<()> {
        let Call { caller, state, .. } = self.call;
        let (what, instead) = match event {
            Event::DocumentSet { shelf: DocumentKind::Provider | DocumentKind::Webhook, .. } => {
                ("changed a provider or webhook", "set it again; a revert would bring back a secret that was replaced")
            }
            Event::DocumentSet { shelf, id, body } => {
                match shelf {
                    DocumentKind::Project => caller.require_unlimited(Permission::Promote)?,
                    _ => caller.require_admin()?,
                }
                if state.document(*shelf, id, NOW) != body.as_ref() {
                    return Err(self.moved(&format!("the {shelf} `{id}`")));
                }
                let old = state.document(*shelf, id, self.revision - 1);
                let body = old.map(|digest| decode(&self.store.blob(digest)?)).transpose()?;
                self.commands.push(Command::SetDocument { shelf: *shelf, id: id.to_string(), body });
                return Ok(());
            }
            Event::TokenCreated { .. } => ("created a token", "revoke it"),
            Event::TokenRevoked { .. } => ("revoked a token", "create another"),
            Event::Erased(_) => ("is an erasure", "the bytes are gone"),
            _ => return Ok(()),
        };
        caller.require_admin()?;
        Err(self.impossible(what).hint(instead))
    }

    /// The refusals that follow name the prompt.
    fn require_sight(&self, prompt: &Prompt, scope: &Scope) -> Result<()> {
        let caller = &self.call.caller;
        let name = prompt.name();
        let sees = |scope| caller.may_see(name, scope) || caller.may(Permission::Promote, name, scope);
        let is_personal = prompt.is_personal() && scope.is_base();
        if sees(scope) || is_personal && prompt.layers().any(|line| sees(&line.scope)) {
            return Ok(());
        }
        Err(Error::forbidden(format!("this token may not see all that revision {} changed", self.revision)))
    }

    fn require_same<T: PartialEq>(&self, prompt: &Prompt, what: &str, part: fn(&Header) -> &T) -> Result<()> {
        if prompt.header.at(self.revision).map(part) == Some(part(prompt.header.now())) {
            return Ok(());
        }
        Err(self.moved(&format!("the {what} of `{}`", prompt.name())))
    }

    fn moved(&self, what: &str) -> Error {
        Error::new(Code::StaleRevert, format!("{what} has changed since revision {}", self.revision))
            .hint("revert the later commit first")
    }

    fn impossible(&self, what: &str) -> Error {
        Error::new(Code::NotRevertible, format!("revision {} {what}, which cannot be reverted", self.revision))
    }
}

impl Registry {
    pub async fn revert(&self, call: &Call, Revert { revision, dry_run, reason }: Revert) -> Result<Written> {
        // A retry would find that everything has moved.
        if let Some(outcome) = self.first_answer(call)? {
            return Ok(outcome.into());
        }
        let commands = self.commands_to_revert(call, revision)?;
        let reason = reason.map_or(String::new(), |reason| format!(": {reason}"));
        self.write_or_try(call, Write::new(commands, Some(format!("Revert revision {revision}{reason}"))), dry_run)
            .await
    }

    fn commands_to_revert(&self, call: &Call, revision: u64) -> Result<Vec<Command>> {
        if self.revision_at(call, Some(At::Revision(revision)))? == 0 {
            return Err(Error::new(Code::RevisionNotFound, "revisions start at 1"));
        }
        let (renamed, commands) = Default::default();
        let mut reversal = Reversal { call, store: &*self.stored, revision, renamed, commands };
        self.stored.commit(revision)?.events.iter().rev().try_for_each(|event| reversal.undo(event))?;
        if reversal.commands.is_empty() {
            let message = format!("revision {revision} changed no label, name, description or document");
            return Err(Error::new(Code::NothingToRevert, message)
                .hint("versions and records stay for good, and a pending proposal is taken back by rejecting it"));
        }
        Ok(reversal.commands)
    }
}
