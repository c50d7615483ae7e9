//! Proposals: the promoting part of a write, held until another subject approves it.

use super::effect::named_labels;
use super::inputs::Inputs;
use super::links::STRANDED_OVERRIDE;
use super::{Effect, Outcome, Transaction};
use crate::model::{Code, DocumentKind, Error, Event, Label, Mention, Name, Permission, Result, Warning, encode};
use crate::state::{About, Line, NOW, Position, Proposal, State};

/// What the policies make of a write.
#[derive(PartialEq)]
pub(super) enum Review {
    Passed,
    /// `pending` is an open proposal of the same subject that asks for the same, and can still be approved.
    NeedsApproval {
        pending: Option<u32>,
    },
}

/// A file's claim waits too. It is the base of the next merge, which would otherwise take a change that is only
/// pending for one that somebody undid.
fn is_held(event: &Event) -> bool {
    event.is_promotion() || matches!(event, Event::FileClaimed { .. })
}

impl Transaction<'_> {
    /// Without the right to promote, an editor's write goes on if there are policies: it may yet become a proposal.
    pub(super) fn promote_or_propose(&self, right: Result<()>, may_propose: bool) -> Result<()> {
        let Err(refusal) = right else { return Ok(()) };
        if self.state.policies().is_empty() || !may_propose {
            return Err(refusal);
        }
        self.missing_right.get_or_init(|| refusal);
        Ok(())
    }

    pub(super) fn review(&self, effect: &Effect) -> Result<Review> {
        if let Some(id) = self.approving {
            self.check_inputs(self.state.proposal(id, NOW)?, effect)?;
        }
        if self.check_policies(effect)? && self.approving.is_none() {
            self.check_names_are_free()?;
            return Ok(Review::NeedsApproval { pending: self.same_proposal(effect) });
        }
        self.missing_right.get().cloned().map_or(Ok(Review::Passed), Err)
    }

    /// A new prompt is created at once, while the rename that would free its name waits.
    fn check_names_are_free(&self) -> Result<()> {
        for event in &self.events {
            if let Event::PromptCreated { prompt, name, .. } = event
                && self.before.state.named_as(self.state.prompt(*prompt), name, NOW).is_some()
            {
                return Err(Error::new(
                    Code::NameTaken,
                    format!("`{name}` keeps its name until its rename is approved"),
                ));
            }
        }
        Ok(())
    }

    fn same_proposal(&self, effect: &Effect) -> Option<u32> {
        let held = || self.events.iter().filter(|event| is_held(event));
        let is_same = |open: &&Proposal| open.subject == self.caller.actor.subject && open.held.iter().eq(held());
        let is_fresh =
            |open: &&Proposal| self.check_applies(open).and_then(|()| self.check_inputs(open, effect)).is_ok();
        self.before.state.open_proposals().filter(is_same).find(is_fresh).map(|open| open.id)
    }

    /// The same write with its versions saved, and all that would change what consumers get held back.
    pub(super) fn into_proposal(self, pending: Option<u32>) -> Self {
        let outcome = Outcome { moved: Vec::new(), ..self.outcome };
        let mut proposing = Self { blobs: self.blobs, outcome, ..Self::new(self.before) };
        let (held, others): (Vec<Event>, Vec<Event>) = self.events.into_iter().partition(is_held);
        others.into_iter().for_each(|event| proposing.emit(event));
        proposing.outcome.proposal = pending.or_else(|| Some(proposing.open(held)));
        proposing
    }

    fn open(&mut self, held: Vec<Event>) -> u32 {
        // Stranded overrides are worked out for each reviewer, who may see other layers than the author does.
        let warnings: Vec<&Warning> = self.outcome.warnings.iter().filter(|it| it.code != STRANDED_OVERRIDE).collect();
        let warnings = (!warnings.is_empty()).then(|| self.blobs.put(encode(&warnings)));
        let proposal = self.state.proposals().len() as u32 + 1;
        let subject = self.caller.actor.subject.clone();
        self.emit(Event::ProposalOpened { proposal, subject, held, warnings, basis: None });
        proposal
    }

    pub(super) fn approve(&mut self, id: u32) -> Result<()> {
        let proposal = self.before.state.proposal(id, NOW)?;
        if proposal.subject == self.caller.actor.subject {
            self.require_open(id)?;
            return Err(Error::forbidden("a proposal is approved by another subject than the one who made it"));
        }
        self.require_reviewer(proposal)?;
        self.require_open(id)?;
        // Other changes in the same commit would be served as if they had been reviewed.
        if self.events.iter().any(Event::is_promotion) {
            return Err(not_alone());
        }
        self.check_applies(proposal)?;
        self.emit(Event::ProposalClosed { proposal: id, approved: true });
        for mut event in proposal.held.iter().cloned() {
            if let Event::LabelMoved { approved, undo, .. } = &mut event {
                *approved = true;
                *undo = false;
            }
            self.emit(event);
        }
        self.approving = Some(id);
        Ok(())
    }

    /// Its author may take a proposal back.
    pub(super) fn reject(&mut self, id: u32) -> Result<()> {
        let proposal = self.before.state.proposal(id, NOW)?;
        if proposal.subject != self.caller.actor.subject {
            self.require_reviewer(proposal)?;
        }
        self.require_open(id)?;
        self.emit(Event::ProposalClosed { proposal: id, approved: false });
        Ok(())
    }

    fn require_open(&self, id: u32) -> Result<()> {
        let Some((_, approved)) = self.state.proposal(id, NOW)?.closed else { return Ok(()) };
        let verdict = if approved { "approved" } else { "rejected" };
        Err(Error::new(Code::ProposalClosed, format!("proposal {id} has been {verdict} already")))
    }

    /// Promote on every label that the proposal names. An approval also needs it on the labels that change with those.
    fn require_reviewer(&self, proposal: &Proposal) -> Result<()> {
        for event in &proposal.held {
            if event.project().is_some() {
                self.caller.require_unlimited(Permission::Promote)?;
            }
            let Some(about) = self.state.about(event, NOW) else { continue };
            let Some(scope) = about.scope else { return self.caller.require_admin() };
            let require = |name: &Name, label: &Label| {
                let mention = Mention { name: name.clone(), scope: scope.clone() };
                let public =
                    format!("this token lacks `prompt:promote` on something that proposal {} moves", proposal.id);
                self.caller.require_promote(name, scope, label).map_err(|error| error.concealed([mention], public))
            };
            let named = named_labels(&self.state, event);
            named.iter().try_for_each(|named| require(named.name, named.label))?;
            let header = about.prompt.header.now();
            match event {
                Event::FileClaimed { file, .. } => require(&header.name, &file.label)?,
                Event::DefaultChanged { .. } => require(&header.name, &header.default_label)?,
                // It concerns only drafts, and still is not for just anyone to close.
                Event::PromptRenamed { name, .. } if named.is_empty() => {
                    [&header.name, name].into_iter().try_for_each(|name| require(name, &header.default_label))?
                }
                _ if named.is_empty() => require(&header.name, &header.default_label)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Fails unless the held events fit the state as they did when they were decided.
    fn check_applies(&self, proposal: &Proposal) -> Result<()> {
        let state = self.before.state;
        let since = proposal.revision;
        for event in &proposal.held {
            if let Some(id) = event.project()
                && state.document(DocumentKind::Project, id, since) != state.document(DocumentKind::Project, id, NOW)
            {
                return Err(stale(proposal.id, &format!("the project `{id}` has changed")));
            }
            if let Some(about) = state.about(event, NOW).filter(|about| !still_applies(state, event, *about, since)) {
                let name = about.prompt.name_at(since);
                return Err(stale(proposal.id, &format!("`{name}` or its label has changed")));
            }
        }
        Ok(())
    }

    /// Fails unless every reference that the proposal changes would get what it would have got when it was made.
    fn check_inputs(&self, proposal: &Proposal, effect: &Effect) -> Result<()> {
        let promotions = |events: &[Event]| events.iter().filter(|event| event.is_promotion()).count();
        if promotions(&self.events) != promotions(&proposal.held) {
            return Err(not_alone());
        }
        let mut inputs = Inputs::new(&self.state, [proposal.revision, self.before.state.revision()]);
        match effect.changes(|_| true).all(|case| inputs.are_same(&case.served)) {
            true => Ok(()),
            false => {
                Err(stale(proposal.id, "something that these prompts include or look up, or that uses them, has moved"))
            }
        }
    }
}

/// Whether nothing that `event` was decided against has changed after the revision `since`.
fn still_applies(state: &State, event: &Event, about: About, since: u64) -> bool {
    let About { prompt, .. } = about;
    let Some(line) = about.line() else { return false };
    let identity = |at| {
        let header = prompt.header.at(at)?;
        let is_named = state.named_as(prompt, &header.name, at).is_some_and(|holder| holder.id == prompt.id);
        Some((&header.name, &header.default_label, header.archived, is_named))
    };
    let is_unmoved = |label| line.last_move(label, NOW).is_none_or(|moved| moved < since);
    match event {
        _ if identity(since) != identity(NOW) => false,
        Event::LabelMoved { label, to, split, .. } => {
            let target = Position::new(*to, split.clone());
            is_unmoved(label) && target.versions().into_iter().all(|number| line.version_at(number, NOW).is_some())
        }
        // The author's right to read it under the new name was checked only for the versions that there were.
        Event::PromptRenamed { name, .. } => {
            let is_as_checked = |line: &Line| line.newest(NOW).is_none_or(|newest| newest.revision <= since);
            state.named_as(prompt, name, NOW).is_none() && prompt.layers().all(is_as_checked)
        }
        Event::DefaultChanged { label, .. } => line.labelled(label, NOW).is_some(),
        Event::VersionWithdrawn { version, .. } => {
            line.version_at(*version, NOW).is_some() && line.labels.iter().all(|(label, _)| is_unmoved(label))
        }
        _ => true,
    }
}

fn not_alone() -> Error {
    Error::new(Code::InvalidField, "an approval cannot share its commit with another promotion")
}

fn stale(id: u32, cause: &str) -> Error {
    Error::new(Code::StaleProposal, format!("{cause} since proposal {id} was made"))
        .hint("reject it, and propose again")
}
