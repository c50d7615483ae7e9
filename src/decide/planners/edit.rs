//! Edits of single sections: read the labelled version, change it, and save and promote in one commit.

use super::edit_start::Start;
use crate::api::edits::{EditPrompt, Edited};
use crate::decide;
use crate::decide::{Assumption, Checked, Outcome, Planner, Pointer, Save, SavedVersion, Write};
use crate::model::edit::Edit;
use crate::model::{Content, Name, Permission, Place, Result, Scope, Warning};
use crate::render::no_line;
use crate::state::NOW;

/// Gives further edits that depend on the content that they will be applied to. They come first.
pub type Adapt<'a> = &'a (dyn Fn(&Content) -> Vec<Edit> + Sync);

/// An edit that has been applied, and whose templates are still to be checked.
pub struct EditedContent<'a> {
    pub content: Content,
    pointer: Pointer,
    start: Start<'a>,
    goes_live: bool,
}

impl<'a> Planner<'a> {
    /// Before any lookup, whose errors tell of sections. A first layer can be saved with either right.
    pub fn require_editor(self, name: &Name, scope: &Scope) -> Result<()> {
        match !scope.is_base() && self.state.find_line(name, scope, NOW).is_none() {
            true => self.caller.require_author(name, scope),
            false => self.caller.require(Permission::Update, name, scope),
        }
    }

    pub fn apply_edits(self, request: &EditPrompt, adapt: Adapt) -> Result<EditedContent<'a>> {
        let name = &request.name;
        let scope = request.scope.clone().unwrap_or_default();
        self.require_editor(name, &scope)?;
        let (prompt, _) = self.state.live(name, &scope, NOW)?;
        let pointer = self.pointer(name.clone(), scope, request.label.clone());
        let goes_live = !request.draft && self.caller.may_set_label(name, &pointer.scope, &pointer.label);
        let start = self.start_of_edit(prompt, &pointer, request, goes_live)?;

        let stored = start.version.map(|version| self.history.content(&version.content)).transpose()?;
        let mut content = stored.as_deref().cloned().unwrap_or_default();
        let inherited = self.inherited(prompt, &pointer, &content)?;
        // The base may have changed syntax since. Text that is already saved must go on reading as it did.
        if stored.is_some() && inherited.content.syntax() != content.syntax() {
            content.syntax = Some(content.syntax());
        }
        for edit in adapt(&content).iter().chain(&request.edits) {
            edit.apply(&mut content, &inherited).map_err(|error| error.in_prompt(name))?;
        }
        Ok(EditedContent { content, pointer, start, goes_live })
    }

    pub fn save_edits(self, request: &EditPrompt, edited: EditedContent, checked: Checked) -> (Write, Vec<Warning>) {
        let EditedContent { pointer, start: Start { live, version }, goes_live, .. } = edited;
        // Writing back what is live saves nothing, even if the author has a draft that differs.
        let unchanged = live.filter(|live| live.id == checked.packed.id());
        let parent = unchanged.or(version).map(|parent| parent.number);
        let kept = version.filter(|draft| !goes_live && Some(draft.number) != parent).map(|draft| {
            let message = format!("this is what is live, so nothing was saved; draft {} is as it was", draft.number);
            Warning::new("draft_kept", message, Place::default())
        });
        // Nor does writing back the largest share end a canary.
        let position = self
            .state
            .find_line(&pointer.name, &pointer.scope, NOW)
            .and_then(|line| line.position(&pointer.label, NOW));
        let moves = unchanged.is_none() || position.is_none_or(|position| position.split.is_none());

        let draft = Save { parent, ..Save::new(pointer.name.clone(), pointer.scope.clone(), checked) };
        let labelled = Save { labels: vec![pointer.label.clone()], ..draft.clone() };
        let promoting = [self.assume(Assumption::Label(pointer)), labelled.into()];
        // Under approval, the right to edit is enough to propose.
        let is_proposal = || {
            let may_be = !request.draft && !self.state.policies().is_empty();
            may_be && matches!(decide::try_out(self.trial(), &promoting), Ok((_, true)))
        };
        // A draft overwrites nothing, so it assumes nothing.
        let commands = if moves && (goes_live || is_proposal()) { promoting.into() } else { vec![draft.into()] };
        (Write::new(commands, request.reason.clone()), kept.into_iter().collect())
    }

    /// The answer to an edit. It reads the state at the outcome's revision, so that a retry gets the same.
    pub fn edited(self, request: &EditPrompt, outcome: Outcome) -> Result<Edited> {
        let Outcome { revision, mut saved, warnings, proposal, .. } = outcome;
        let SavedVersion { name, scope, version, created } = saved.pop().expect("a save has a result");
        let (prompt, header) = self.state.get(&name, &scope, revision)?;
        let line = prompt.line(&scope).ok_or_else(|| no_line(&name, &scope))?;
        let label = request.label.as_ref().unwrap_or(&header.default_label).clone();
        let parent = line.version(version).and_then(|version| version.parent);
        let live = line.labelled(&label, revision).is_some_and(|live| live.number == version);
        Ok(Edited { name, scope, label, version, parent, created, live, proposal, revision, warnings })
    }
}
