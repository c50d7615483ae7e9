//! Proposals: the promoting part of a write, held until another subject approves it.

use super::policies::basis;
use super::{Outcome, Step};
use crate::model::{Code, Digest, DocumentKind, Error, Event, Label, Name, Permission, Result, Scope};
use crate::state::{NOW, Proposal};

impl<'a> Step<'a> {
    pub(super) fn require_promote(&self, name: &Name, scope: &Scope, label: &Label) -> Result<()> {
        let may_propose = self.caller.may(Permission::Update, name, scope);
        self.promote_or_propose(self.caller.require_promote(name, scope, label), may_propose)
    }

    /// Without the right to promote, an editor's write goes on if there are policies: it may yet become a proposal.
    pub(super) fn promote_or_propose(&self, right: Result<()>, may_propose: bool) -> Result<()> {
        let Err(refusal) = right else { return Ok(()) };
        if self.state.policies.is_empty() || !may_propose {
            return Err(refusal);
        }
        self.unpromotable.get_or_init(|| refusal);
        Ok(())
    }

    /// Applies the policies. Gives the basis of the proposal, if the write has to become one.
    pub(super) fn review(&mut self) -> Result<Option<Digest>> {
        let is_governed = !self.state.policies.is_empty() || self.approving.is_some();
        let shifts = if is_governed { self.shifts() } else { Vec::new() };
        if let Some((id, _)) = self.approving.filter(|(_, reviewed)| *reviewed != basis(&shifts)) {
            return Err(stale(id, "something that these prompts include or look up, or that uses them, has moved"));
        }
        match (self.check_policies(&shifts), self.unpromotable.take()) {
            (Ok(true), _) if self.approving.is_none() => Ok(Some(basis(&shifts))),
            (Ok(_), Some(refusal)) => Err(refusal),
            (checked, _) => checked.map(|_| None),
        }
    }

    /// The same write with its versions saved, and all that would change what consumers get held back.
    pub(super) fn into_proposal(self, basis: Digest) -> Self {
        let mut step = Step {
            blobs: self.blobs,
            outcome: Outcome { moved: Vec::new(), ..self.outcome },
            ..Step::new(self.before)
        };
        // A file's claim waits too. It is the base of the next merge, which would otherwise take a change that is
        // only pending for one that somebody undid.
        let is_held = |event: &Event| {
            event.is_promotion() || event.project().is_some() || matches!(event, Event::FileClaimed { .. })
        };
        let (held, others): (Vec<Event>, Vec<Event>) = self.events.into_iter().partition(is_held);
        others.into_iter().for_each(|event| step.emit(event));

        let subject = step.caller.actor.subject.clone();
        let same = step
            .state
            .open_proposals()
            .find(|open| (&open.subject, &open.held, open.basis) == (&subject, &held, basis));
        let same = same.filter(|open| step.check_unmoved(open).is_ok()).map(|open| open.id);
        let proposal = same.unwrap_or(step.state.proposals.len() as u32 + 1);
        if same.is_none() {
            step.emit(Event::ProposalOpened { proposal, subject, held, basis });
        }
        step.outcome.proposal = Some(proposal);
        step
    }

    pub(super) fn approve(&mut self, id: u32) -> Result<()> {
        let proposal = self.open_proposal(id)?.clone();
        if proposal.subject == self.caller.actor.subject {
            return Err(Error::forbidden("a proposal is approved by another subject than the one who made it"));
        }
        self.require_reviewer(&proposal)?;
        self.check_unmoved(&proposal)?;
        self.emit(Event::ProposalClosed { proposal: id, approved: true });
        for mut event in proposal.held {
            if let Event::LabelMoved { approved, undo, .. } = &mut event {
                *approved = true;
                *undo = false;
            }
            self.emit(event);
        }
        self.approving = Some((id, proposal.basis));
        Ok(())
    }

    /// Its author may take a proposal back.
    pub(super) fn reject(&mut self, id: u32) -> Result<()> {
        let proposal = self.open_proposal(id)?;
        if proposal.subject != self.caller.actor.subject {
            self.require_reviewer(proposal)?;
        }
        self.emit(Event::ProposalClosed { proposal: id, approved: false });
        Ok(())
    }

    fn open_proposal(&self, id: u32) -> Result<&Proposal> {
        let proposal = self.state.proposal(id, NOW)?;
        match proposal.closed {
            None => Ok(proposal),
            Some((_, approved)) => {
                let verdict = if approved { "approved" } else { "rejected" };
                Err(Error::new(Code::ProposalClosed, format!("proposal {id} has been {verdict} already")))
            }
        }
    }

    /// Promote on every label that would move, start to resolve or stop.
    fn require_reviewer(&self, proposal: &Proposal) -> Result<()> {
        for event in &proposal.held {
            if event.project().is_some() {
                self.caller.require_unlimited(Permission::Promote)?;
            }
            let Some((prompt, scope)) = event.subject() else { continue };
            let prompt = self.state.prompt(prompt);
            let scope = scope.and_then(|id| self.state.scope(id)).cloned().unwrap_or_default();
            let require = |name: &Name, label: &Label| self.caller.require_promote(name, &scope, label);
            let require_all = |name: &Name| {
                let held = prompt.base.labels_at(NOW).map(|(label, _)| label);
                held.chain([&prompt.header.now().default_label]).try_for_each(|label| require(name, label))
            };
            match event {
                Event::LabelMoved { label, .. } => require(prompt.name(), label)?,
                Event::FileClaimed { file, .. } => require(prompt.name(), &file.label)?,
                Event::PromptRenamed { from, name, .. } => require_all(from).and_then(|()| require_all(name))?,
                Event::VersionWithdrawn { .. } => self.caller.require(Permission::Promote, prompt.name(), &scope)?,
                _ => require_all(prompt.name())?,
            }
        }
        Ok(())
    }

    /// Fails unless the held events fit the state as they did when they were decided.
    fn check_unmoved(&self, proposal: &Proposal) -> Result<()> {
        for event in &proposal.held {
            if let Some(id) = event.project()
                && self.state.document(DocumentKind::Project, id, proposal.revision)
                    != self.state.document(DocumentKind::Project, id, NOW)
            {
                return Err(stale(proposal.id, &format!("the project `{id}` has changed")));
            }
            let Some((prompt, scope)) = event.subject() else { continue };
            let prompt = self.state.prompt(prompt);
            let line = scope.and_then(|id| prompt.line(self.state.scope(id)?));
            let standing =
                |at| prompt.header.at(at).map(|header| (&header.name, &header.default_label, header.archived));
            let is_unmoved = match event {
                _ if standing(proposal.revision) != standing(NOW) => false,
                Event::LabelMoved { label, to, split, .. } => line.is_some_and(|line| {
                    let versions = to
                        .iter()
                        .copied()
                        .chain(split.iter().flat_map(|split| split.shares()).map(|share| share.version));
                    line.history(label)
                        .and_then(|history| history.entry(NOW))
                        .is_none_or(|(set, _)| *set < proposal.revision)
                        && { versions }.all(|version| line.version_at(version, NOW).is_some())
                }),
                Event::PromptRenamed { name, .. } => self.state.find(name, NOW).is_none(),
                Event::DefaultChanged { label, .. } => prompt.base.labelled(label, NOW).is_some(),
                Event::VersionWithdrawn { .. } => prompt
                    .base
                    .labels
                    .iter()
                    .all(|(_, it)| it.entry(NOW).is_none_or(|(set, _)| *set < proposal.revision)),
                _ => true,
            };
            if !is_unmoved {
                return Err(stale(proposal.id, &format!("`{}` or its label has changed", prompt.name())));
            }
        }
        Ok(())
    }
}

fn stale(id: u32, cause: &str) -> Error {
    Error::new(Code::StaleProposal, format!("{cause} since proposal {id} was made"))
        .hint("reject it, and propose again")
}
