//! Moving labels. Every move, by any command, goes through `set_label`.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{Effect, Pointer, Transaction};
use crate::model::{Code, Error, Event, Label, Name, Permission, Reference, Result, Scope, Share, Split, limits};
use crate::render::dependants::Served;
use crate::render::{no_label, no_line, no_version};
use crate::state::{Line, NOW, Position, Prompt, Timeline};

pub(super) fn at_version(version: Option<u32>) -> Position {
    Position { version, ..Position::default() }
}

impl Transaction<'_> {
    pub(super) fn move_label(&mut self, pointer: &Pointer, version: Option<u32>) -> Result<()> {
        match version {
            Some(_) => self.require_set(pointer)?,
            None => self.require_promote(&pointer.name, &pointer.scope, &pointer.label)?,
        }
        self.set_label(pointer, at_version(version))
    }

    pub(super) fn split(&mut self, pointer: &Pointer, shares: &[Share]) -> Result<()> {
        self.require_set(pointer)?;
        let before = self.line(pointer)?.1.position(&pointer.label, NOW);
        let split = Split::new(shares, |bucket| before?.version_for(Some(bucket)))?;
        let version = Some(split.largest());
        self.set_label(
            pointer,
            Position { split: Some(split).filter(|split| split.shares().len() > 1), ..at_version(version) },
        )
    }

    /// Consumers may name a released version by number, and a rollback may go back to it. So taking it away is a
    /// promotion of each label that it has ever held.
    pub(super) fn withdraw(&mut self, name: &Name, version: u32) -> Result<()> {
        let scope = Scope::default();
        self.caller.require(Permission::Delete, name, &scope)?;
        let (prompt, header) = self.state.live(name, &scope, NOW)?;
        prompt.base.version_at(version, NOW).ok_or_else(|| no_version(name, &scope, version))?;
        let pinned = self.is_pinned(&Reference::version(name, version)).then_some(&header.default_label);
        prompt
            .base
            .labels_ever(Some(version))
            .chain(pinned)
            .try_for_each(|label| self.require_promote(name, &scope, label))?;

        let serving = prompt.base.served_at(NOW).filter(|(_, served)| served.number == version);
        let labels: Vec<Label> = serving.map(|(label, _)| label.clone()).collect();
        let prompt = prompt.id;
        for label in labels {
            self.set_label(&Pointer { name: name.clone(), scope: scope.clone(), label }, at_version(None))?;
        }
        self.emit(Event::VersionWithdrawn { prompt, version });
        Ok(())
    }

    /// Whether a released version includes or extends `reference`, directly or through other drafts. That makes even a
    /// draft a part of what is served.
    fn is_pinned(&self, reference: &Reference) -> bool {
        let mut drafts = IndexSet::from([reference.clone()]);
        let mut next = 0;
        while let Some(draft) = drafts.get_index(next).cloned() {
            next += 1;
            for (prompt, scope) in self.state.shared_links_to(&draft.name).chain(self.state.user_links_to(&draft.name))
            {
                let versions = prompt.line(scope).into_iter().flat_map(|line| &line.versions);
                for version in versions.filter(|version| version.facts.links().any(|link| *link == draft)) {
                    if !version.is_draft(NOW) {
                        return true;
                    }
                    // Only a base can be linked to.
                    drafts.extend(scope.is_base().then(|| Reference::version(prompt.name(), version.number)));
                }
            }
        }
        false
    }

    pub(super) fn expect(&self, pointer: &Pointer, expected: Option<u32>) -> Result<()> {
        let Pointer { name, scope, label } = pointer;
        // The conflict says where the label is, which not everyone may know.
        if !self.caller.may_see(name, scope) {
            self.require_set(pointer)?;
        }
        let line = self.state.find_line(name, scope, NOW);
        let actual = line.and_then(|line| line.labelled(label, NOW)).map(|version| version.number);
        if actual == expected {
            return Ok(());
        }
        let show = |version: Option<u32>| version.map_or("not set".into(), |number| format!("at version {number}"));
        let message = format!(
            "the label `{label}` of {} is {}; expected it {}",
            scope.describe(name),
            show(actual),
            show(expected)
        );
        Err(Error::new(Code::StaleLabel, message))
    }

    pub(super) fn rollback(&mut self, pointer: &Pointer) -> Result<()> {
        self.require_set(pointer)?;
        let (_, line) = self.line(pointer)?;
        let history =
            line.history(&pointer.label).ok_or_else(|| no_label(&pointer.name, &pointer.scope, &pointer.label))?;
        // An approved rollback is undone by going forward again.
        let forward = undo_target(history).filter(|_| history.now().rollback);
        let target = forward.or_else(|| line.rollback_target(&pointer.label)).ok_or_else(|| {
            let message = format!(
                "the label `{}` of {} has no earlier version",
                pointer.label,
                pointer.scope.describe(&pointer.name)
            );
            Error::new(Code::NothingToRollBack, message)
        })?;
        let target = Position { rollback: forward.is_none(), ..target.clone() };
        if target.version.is_none() {
            self.require_promote(&pointer.name, &pointer.scope, &pointer.label)?;
        }
        self.set_label(pointer, target)
    }

    pub(super) fn require_set(&self, Pointer { name, scope, label }: &Pointer) -> Result<()> {
        if self.caller.may_set_label(name, scope, label) { Ok(()) } else { self.require_promote(name, scope, label) }
    }

    pub(super) fn require_promote(&self, name: &Name, scope: &Scope, label: &Label) -> Result<()> {
        let may_propose = self.approving.is_none() && self.caller.may(Permission::Update, name, scope);
        self.promote_or_propose(self.caller.require_promote(name, scope, label), may_propose)
    }

    /// Moving one label of a prompt can change its others: a layer falls back to its default label, and a version may
    /// include another of its own. A grant for some labels is no right to that.
    pub(super) fn require_promote_on_changes(&self, effect: &Effect) -> Result<()> {
        let mut limited: HashMap<&Name, Vec<&Scope>> = HashMap::new();
        for (prompt, scope) in effect.moved() {
            for name in
                effect.names_of(prompt).into_iter().filter(|name| !self.caller.promotes_every_label(name, scope))
            {
                limited.entry(name).or_default().push(scope);
            }
        }
        for case in effect.changes(|served| limited.contains_key(&served.reference.name)) {
            let Served { reference: Reference { name, .. }, audience } = &case.served;
            for scope in limited[name].iter().filter(|scope| audience.is_within(scope)) {
                for label in case.before.label.into_iter().chain(case.after.label) {
                    let pointer = Pointer { name: name.clone(), scope: (*scope).clone(), label: label.clone() };
                    self.require_set(&pointer).map_err(|error| error.hint(format!("this would change what `{label}` serves too, as when a layer lacks that label and falls back")))?;
                }
            }
        }
        Ok(())
    }

    /// The caller's right has been checked.
    pub(super) fn set_label(&mut self, pointer: &Pointer, target: Position) -> Result<()> {
        let Pointer { name, scope, label } = pointer.clone();
        let (prompt, line) = self.line(pointer)?;
        let current = line.position(&label, NOW);
        if let Some(missing) = target.versions().into_iter().find(|number| line.version_at(*number, NOW).is_none()) {
            return Err(no_version(&name, &scope, missing));
        }
        match current {
            Some(current) if current.serves_as(&target) => return Ok(()),
            Some(_) => {}
            None if target.version.is_none() => return Err(no_label(&name, &scope, &label)),
            None => limits::check_count("labels on one prompt", line.labels_at(NOW).count() + 1, limits::LABELS)?,
        }
        if line.last_move(&label, NOW) == Some(self.state.revision()) {
            let message = format!("the label `{label}` of {} is moved twice in one commit", scope.describe(&name));
            return Err(Error::new(Code::DuplicateMove, message));
        }
        let undo = line.history(&label).filter(|history| history.now().approved);
        let undo = undo.is_some_and(|history| undo_target(history).unwrap_or(&Position::default()).serves_as(&target));
        let prompt = prompt.id;
        let from = current.and_then(|current| current.version);
        let scope = self.scope_id(&scope);
        let Position { version: to, split, rollback, .. } = target;
        self.emit(Event::LabelMoved { prompt, scope, label, from, to, split, rollback, approved: false, undo });
        Ok(())
    }

    fn line(&self, Pointer { name, scope, .. }: &Pointer) -> Result<(&Prompt, &Line)> {
        let (prompt, _) = self.state.live(name, scope, NOW)?;
        let line = prompt.line_at(scope, NOW).ok_or_else(|| no_line(name, scope))?;
        Ok((prompt, line))
    }
}

/// Where a label was before its latest move, if that one was approved.
fn undo_target(history: &Timeline<Position>) -> Option<&Position> {
    history.newest_first().nth(1).map(|(_, before)| before).filter(|_| history.now().approved)
}
