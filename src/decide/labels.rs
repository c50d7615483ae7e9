//! Moving labels. Every move, by any command, goes through `set_label`.

use super::{Pointer, Step};
use crate::api::MovedLabel;
use crate::model::{Error, Event, Result, limits};
use crate::render::{no_line, no_version};
use crate::state::{Line, NOW, Prompt};

impl Step<'_> {
    pub(super) fn move_label(&mut self, pointer: &Pointer, version: Option<u32>) -> Result<()> {
        match version {
            Some(_) => self.require_set(pointer)?,
            None => self.caller.require_promote(&pointer.name, &pointer.scope, &pointer.label)?,
        }
        self.set_label(pointer, version, false)
    }

    pub(super) fn expect(&self, pointer: &Pointer, expected: Option<u32>) -> Result<()> {
        let Pointer { name, scope, label } = pointer;
        // The conflict says where the label is, which not everyone may know.
        if !self.caller.may_see(name, scope) {
            self.require_set(pointer)?;
        }
        let line = self.state.find(name, NOW).and_then(|prompt| prompt.line(scope));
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
        Err(Error::conflict("stale_label", message))
    }

    pub(super) fn rollback(&mut self, pointer: &Pointer) -> Result<()> {
        self.require_set(pointer)?;
        let (_, line) = self.line(pointer)?;
        line.history(&pointer.label).ok_or_else(|| no_label(pointer))?;
        let target = line.rollback_target(&pointer.label).ok_or_else(|| {
            let message = format!(
                "the label `{}` of {} has no earlier version",
                pointer.label,
                pointer.scope.describe(&pointer.name)
            );
            Error::refused("nothing_to_roll_back", message)
        })?;
        let version = target.version;
        if version.is_none() {
            self.caller.require_promote(&pointer.name, &pointer.scope, &pointer.label)?;
        }
        self.set_label(pointer, version, true)
    }

    pub(super) fn require_set(&self, Pointer { name, scope, label }: &Pointer) -> Result<()> {
        if self.caller.may_set_label(name, scope, label) {
            Ok(())
        } else {
            self.caller.require_promote(name, scope, label)
        }
    }

    /// The caller's right has been checked.
    pub(super) fn set_label(&mut self, pointer: &Pointer, to: Option<u32>, rollback: bool) -> Result<()> {
        let Pointer { name, scope, label } = pointer.clone();
        let (prompt, line) = self.line(pointer)?;
        let from = line.labelled(&label, NOW).map(|version| version.number);
        match to {
            Some(number) if line.version(number).is_none() => return Err(no_version(&name, &scope, number)),
            None if from.is_none() => return Err(no_label(pointer)),
            _ if from == to => return Ok(()),
            _ if from.is_none() => {
                limits::check_count("labels on one prompt", line.labels_at(NOW).count() + 1, limits::LABELS)?
            }
            _ => {}
        }
        if line
            .history(&label)
            .and_then(|history| history.entry(NOW))
            .is_some_and(|(set, _)| *set == self.state.revision)
        {
            let message = format!("the label `{label}` of {} is moved twice in one commit", scope.describe(&name));
            return Err(Error::refused("duplicate_move", message));
        }
        let (prompt, scope_id) = (prompt.id, self.scope_id(&scope));
        self.emit(Event::LabelMoved { prompt, scope: scope_id, label: label.clone(), from, to, rollback });
        self.touched.insert((prompt, scope.clone()));
        self.outcome.moved.push(MovedLabel { name, scope, label, from, to });
        Ok(())
    }

    fn line(&self, Pointer { name, scope, .. }: &Pointer) -> Result<(&Prompt, &Line)> {
        let (prompt, _) = self.state.live(name, NOW)?;
        let line = prompt.line(scope).filter(|line| !line.versions.is_empty()).ok_or_else(|| no_line(name, scope))?;
        Ok((prompt, line))
    }
}

fn no_label(Pointer { name, scope, label }: &Pointer) -> Error {
    Error::not_found("label_not_found", format!("{} has no label `{label}`", scope.describe(name)))
}
