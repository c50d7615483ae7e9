//! Which version an edit starts from. Never simply the newest: a small fix would then ship someone's draft.

use crate::api::edits::EditPrompt;
use crate::decide::{Planner, Pointer};
use crate::model::edit::Inherited;
use crate::model::{Code, Content, Error, Event, Reference, Result, Topic, limits, unless_erased};
use crate::render::{Composed, View, no_line, no_version};
use crate::state::{Line, NOW, Prompt, Proposal, Version};

pub(super) struct Start<'a> {
    /// Where the label is.
    pub live: Option<&'a Version>,
    /// `None` for a layer that overrides nothing yet.
    pub version: Option<&'a Version>,
}

fn last_move(line: &Line, pointer: &Pointer) -> u64 {
    line.last_move(&pointer.label, NOW).unwrap_or(0)
}

/// The caller's proposals for this label since its last move, newest first, each with its version. A closed one was
/// rejected, since an approval moves the label.
fn proposed<'a>(
    planner: Planner<'a>,
    prompt: &Prompt,
    line: &Line,
    pointer: &'a Pointer,
) -> impl Iterator<Item = (&'a Proposal, u32)> + use<'a> {
    let moved = last_move(line, pointer);
    let topic = planner.state.scope_id(&line.scope).map(|scope| Topic::Line(prompt.id, scope));
    let recent = planner.state.proposals().rev().take_while(move |it| it.revision > moved).take(limits::PAGE);
    recent.filter(|it| it.subject == planner.caller.actor.subject).filter_map(move |proposal| {
        proposal.held.iter().filter(|event| Some(event.topic()) == topic).find_map(|event| match event {
            Event::LabelMoved { label, to, split: None, .. } if *label == pointer.label => Some((proposal, (*to)?)),
            _ => None,
        })
    })
}

/// The draft that the caller last proposed, while that is pending. Going on from it makes the next proposal hold both
/// edits; otherwise approving either would leave the other stale.
fn own_proposal<'a>(planner: Planner, prompt: &Prompt, line: &'a Line, pointer: &Pointer) -> Option<&'a Version> {
    let (proposal, number) = proposed(planner, prompt, line, pointer).next()?;
    line.version_at(number, NOW).filter(|version| proposal.closed.is_none() && version.is_draft(NOW))
}

impl<'a> Planner<'a> {
    pub(super) fn start_of_edit(
        self,
        prompt: &'a Prompt,
        pointer: &Pointer,
        request: &EditPrompt,
        goes_live: bool,
    ) -> Result<Start<'a>> {
        let Pointer { name, scope, label } = pointer;
        let line = prompt.line_at(scope, NOW);
        if line.is_none() && !prompt.is_layer(&pointer.scope) {
            return Err(no_line(name, scope));
        }
        let live = line.and_then(|line| line.labelled(label, NOW));
        let number = live.map_or(0, |live| live.number);
        if let Some(expected) = request.expect.filter(|expected| *expected != number) {
            let what = scope.describe(name);
            let message = format!("the label `{label}` of {what} is at version {number}, not {expected}");
            return Err(Error::new(Code::StaleLabel, message).hint("read it again, then redo the edit"));
        }
        if let Some(from) = request.from {
            let version =
                line.and_then(|line| line.version_at(from, NOW)).ok_or_else(|| no_version(name, scope, from))?;
            return Ok(Start { live, version: Some(version) });
        }
        // A layer that lacks one of its base's labels serves its default one.
        let layer_applies = prompt.is_layer(&pointer.scope) && prompt.base.labelled(label, NOW).is_some();
        let served = live.or_else(|| line.filter(|_| layer_applies)?.labelled(&prompt.header.now().default_label, NOW));
        let draft = match line {
            Some(line) if goes_live => own_proposal(self, prompt, line, pointer),
            Some(line) => self.own_draft(prompt, line, pointer, served)?,
            None => None,
        };
        let version = draft.or(served);
        if version.is_none() && !layer_applies {
            let what = if prompt.is_layer(&pointer.scope) { format!("`{name}`") } else { scope.describe(name) };
            return Err(Error::new(Code::LabelNotFound, format!("{what} has no label `{label}`"))
                .hint("promote a version first, or name the version to start `from`"));
        }
        Ok(Start { live, version })
    }

    /// The caller's newest draft that builds on `served` and is younger than the label's last move. Going on from
    /// it keeps a run of draft edits together, so that promoting the last one promotes them all.
    fn own_draft(
        self,
        prompt: &Prompt,
        line: &'a Line,
        pointer: &Pointer,
        served: Option<&Version>,
    ) -> Result<Option<&'a Version>> {
        let moved = last_move(line, pointer);
        let proposed: Vec<_> = proposed(self, prompt, line, pointer).collect();
        let recent = line.versions.iter().rev().take_while(|version| version.revision > moved).take(limits::PAGE);
        for draft in recent.filter(|version| version.is_draft(NOW) && version.withdrawn.is_none()) {
            if self.history.commit(draft.revision)?.actor.subject != self.caller.actor.subject
                || self.state.has_erased_text() && unless_erased(self.history.content(&draft.content))?.is_none()
            {
                continue;
            }
            // What a reviewer turned down must not come back inside the next edit.
            let verdict = proposed.iter().find(|(_, number)| *number == draft.number);
            if verdict.is_some_and(|(proposal, _)| proposal.closed.is_some()) {
                break;
            }
            let mut ancestors = std::iter::successors(Some(&**draft), |version| line.version(version.parent?));
            let root = ancestors.find(|version| !version.is_draft(NOW));
            // With nothing served, a draft stands alone if the label was removed, or nothing was ever promoted.
            if root.map(|root| root.number) == served.map(|it| it.number) || served.is_none() && moved > 0 {
                return Ok(Some(draft));
            }
        }
        Ok(None)
    }

    pub(super) fn inherited(self, prompt: &Prompt, pointer: &Pointer, own: &Content) -> Result<Inherited> {
        let is_layer = prompt.is_layer(&pointer.scope);
        let parent = match prompt.base.labelled(&pointer.label, NOW) {
            _ if !is_layer => own.extends.clone(),
            Some(_) => Some(Reference::label(&pointer.name, &pointer.label)),
            None => Some(pointer.name.clone().into()),
        };
        let Some(parent) = parent else { return Ok(Inherited::default()) };
        let selection = View::new(self.state, NOW).select(&parent).map_err(|error| error.disclosed_to(self.caller))?;
        Ok(Inherited { content: Composed::bases(&selection.root().bases, self.history)?.content, is_layer })
    }
}
