//! Taking a commit back with ordinary commands, so that rights and policies hold as for any write.

use std::collections::HashMap;

use serde::de::DeserializeOwned;

use crate::api::audit::Revert;
use crate::decide::{Assumption, Command, Planner, Pointer, PromptAddress, Write};
use crate::model::{
    Code, Details, Digest, DocumentKind, Error, Event, Label, Name, Permission, PromptId, Result, Scope, decode,
};
use crate::state::{About, Header, NOW, Position, Prompt, Timeline};

struct Reversal<'a> {
    planner: Planner<'a>,
    revision: u64,
    /// The names that the commands so far give back.
    renamed: HashMap<PromptId, Name>,
    commands: Vec<Command>,
}

impl Reversal<'_> {
    fn undo(&mut self, event: &Event) -> Result<()> {
        let Some(About { prompt, scope }) =
            self.planner.state.about(event, self.revision).filter(|_| event.topic().prompt().is_some())
        else {
            return self.undo_administration(event);
        };
        let Some(scope) = scope.cloned() else {
            return Err(self.impossible("changed a user's scope that has been erased"));
        };
        self.require_sight(prompt, &scope)?;
        let name = self.renamed.get(&prompt.id).unwrap_or(prompt.name()).clone();
        let address = PromptAddress::at(&name, &prompt.base.scope);
        let command = match (event, prompt.header.at(self.revision - 1)) {
            (Event::LabelMoved { label, .. }, _) => return self.undo_move(prompt, name, scope, label),
            (Event::VersionWithdrawn { version, .. }, _) => {
                return Err(self.impossible(&format!("withdrew `{name}@{version}`")).hint("save its content again"));
            }
            (Event::PromptRenamed { .. }, Some(old)) => {
                self.require_same(prompt, "name", |header| &header.name)?;
                self.renamed.insert(prompt.id, old.name.clone());
                Command::Rename { prompt: address, to: old.name.clone() }
            }
            (Event::PromptArchived { .. } | Event::PromptRestored { .. }, Some(old)) => {
                self.require_same(prompt, "archiving", |header| &header.archived)?;
                if old.archived { Command::Archive(address) } else { Command::Restore(address) }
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
                Command::Describe { prompt: address, description: Some(description), tags: Some(tags) }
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
        self.commands.push(self.planner.assume(Assumption::Label(pointer.clone())));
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
        let caller = self.planner.caller;
        let (what, instead) = match event {
            Event::DocumentSet { kind: DocumentKind::Provider | DocumentKind::Webhook, .. } => {
                ("changed a provider or webhook", "set it again; a revert would bring back a secret that was replaced")
            }
            Event::DocumentSet { kind, id, body } => return self.undo_document(*kind, id, body.as_ref()),
            Event::TokenCreated { .. } => ("created a token", "revoke it"),
            Event::TokenRevoked { .. } => ("revoked a token", "create another"),
            Event::Erased(_) => ("is an erasure", "the bytes are gone"),
            _ => return Ok(()),
        };
        caller.require_admin()?;
        Err(self.impossible(what).hint(instead))
    }

    fn undo_document(&mut self, kind: DocumentKind, id: &str, body: Option<&Digest>) -> Result<()> {
        let Planner { state, caller, .. } = self.planner;
        match kind {
            DocumentKind::Project => caller.require_unlimited(Permission::Promote)?,
            _ => caller.require_admin()?,
        }
        if state.document(kind, id, NOW) != body {
            return Err(self.moved(&format!("the {kind} `{id}`")));
        }
        let id = id.to_owned();
        self.commands.push(self.planner.assume(Assumption::Document(kind, id.clone())));
        self.commands.push(match kind {
            DocumentKind::Project => Command::SetProject { project: self.earlier(kind, &id)?, id },
            DocumentKind::Policy => Command::SetPolicy { policy: self.earlier(kind, &id)?, id },
            DocumentKind::Model => Command::SetModel { model: self.earlier(kind, &id)?, id },
            DocumentKind::Setting => Command::SetCondensingModel(self.earlier(kind, &id)?),
            DocumentKind::Provider | DocumentKind::Webhook => unreachable!("those are refused"),
        });
        Ok(())
    }

    fn earlier<T: DeserializeOwned>(&self, kind: DocumentKind, id: &str) -> Result<Option<T>> {
        let old = self.planner.state.document(kind, id, self.revision - 1);
        old.map(|digest| decode(&self.planner.history.blob(digest)?)).transpose()
    }

    /// The refusals that follow name the prompt as it is called now, and as it was called before.
    fn require_sight(&self, prompt: &Prompt, scope: &Scope) -> Result<()> {
        if [NOW, self.revision - 1].iter().all(|at| self.planner.caller.may_know(prompt.name_at(*at), scope)) {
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

impl Planner<'_> {
    pub fn revert(self, Revert { revision, reason, .. }: &Revert) -> Result<Write> {
        let revision = self.state.require_revision(*revision)?;
        if revision == 0 {
            return Err(Error::new(Code::RevisionNotFound, "revisions start at 1"));
        }
        let mut reversal = Reversal { planner: self, revision, renamed: HashMap::new(), commands: Vec::new() };
        self.history.commit(revision)?.events.iter().rev().try_for_each(|event| reversal.undo(event))?;
        if reversal.commands.is_empty() {
            let message = format!("revision {revision} changed no label, name, description or document");
            return Err(Error::new(Code::NothingToRevert, message)
                .hint("versions and records stay for good, and a pending proposal is taken back by rejecting it"));
        }
        let reason = reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
        Ok(Write::new(reversal.commands, Some(format!("Revert revision {revision}{reason}"))))
    }
}
