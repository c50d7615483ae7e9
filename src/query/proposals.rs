//! Proposals and dry runs: what a write would change, for someone who is to judge it.

use super::Reader;
use crate::api::{
    Affected, AsOf, ListProposals, ProposalDetails, ProposalStatus, Proposals, ProposedProject, Written, first_page,
};
use crate::decide;
use crate::decide::{Case, Command, Decision, Effect, Situation, Write};
use crate::model::diff::diff_documents;
use crate::model::{
    Caller, Context, Digest, DocumentKind, Error, ErrorKind, Event, Name, Object, Permission, Result, Scope, Selector,
    Staged, Warning, decode, unless_erased,
};
use crate::render::dependants::Reach;
use crate::render::{Plan, Variant};
use crate::state::{Line, NOW, Position, Proposal};

const DRY_RUN_DIFFS: usize = 20;

fn status(proposal: &Proposal, at: u64) -> ProposalStatus {
    match proposal.closed.filter(|(revision, _)| *revision <= at) {
        None => ProposalStatus::Pending,
        Some((_, true)) => ProposalStatus::Approved,
        Some((_, false)) => ProposalStatus::Rejected,
    }
}

impl<'a> Reader<'a> {
    pub fn proposals(self, request: &ListProposals) -> Result<Proposals> {
        let reader = self.at(request.at)?;
        let later =
            self.state.proposals().skip(request.after.unwrap_or(0) as usize).take_while(|it| it.revision <= reader.at);
        let wanted = later
            .filter(|it| request.status.is_none_or(|wanted| wanted == status(it, reader.at)) && self.sees_proposal(it));
        let (page, next) = first_page(wanted, request.limit, |last| last.id);
        let proposals = page.into_iter().map(|proposal| reader.describe(proposal, false)).collect::<Result<_>>()?;
        Ok(Proposals { proposals, next })
    }

    pub fn proposal(self, id: u32, request: &AsOf) -> Result<ProposalDetails> {
        let reader = self.at(request.at)?;
        let proposal = self.state.proposal(id, reader.at)?;
        if !self.sees_proposal(proposal) {
            return Err(Error::forbidden(format!("this token may not read every prompt of proposal {id}")));
        }
        let mut details = reader.describe(proposal, true)?;
        // Warnings quote the names of sections and variables.
        let reads_warnings = self.each_step(proposal, |name, scope, _| self.caller.reads_drafts(name, scope));
        if let Some(warnings) = proposal.warnings.filter(|_| reads_warnings) {
            let bytes = unless_erased(self.history.blob(&warnings))?;
            details.warnings = bytes.map(|bytes| decode(&bytes)).transpose()?.unwrap_or_default();
        }
        if proposal.closed.is_some() || request.at.is_some() {
            return Ok(details);
        }
        let trial = Situation::trial(self.state, self.history, self.caller);
        match decide::try_approval(trial, id) {
            Ok(decision) => {
                details.affects = Some(self.changed_by(&decision)?);
                let is_new = |warning: &Warning| reads_warnings && !details.warnings.contains(warning);
                let new: Vec<Warning> = decision.outcome.warnings.into_iter().filter(is_new).collect();
                details.warnings.extend(new);
            }
            Err(error) => details.blocked = Some(error.to_string()),
        }
        let refusal = |command| {
            let error = decide::decide(trial, &[command]).err()?;
            (error.kind == ErrorKind::Forbidden).then(|| error.to_string())
        };
        details.cannot_approve = refusal(Command::Approve(id));
        details.cannot_reject = refusal(Command::Reject(id));
        Ok(details)
    }

    /// The open proposals of watched files, of those that the caller may see.
    pub fn waiting_files(self) -> impl Iterator<Item = u32> {
        let of_sources = self.state.open_proposals().filter(|proposal| Caller::is_reserved_subject(&proposal.subject));
        of_sources.filter(move |proposal| self.sees_proposal(proposal)).map(|proposal| proposal.id)
    }

    /// Checks everything and lists what would change, but writes nothing.
    pub fn dry_run(self, write: &Write) -> Result<Written> {
        write.check_limits()?;
        let (decision, needs_approval) =
            decide::try_out(Situation::trial(self.state, self.history, self.caller), &write.commands)?;
        Ok(Written {
            revision: self.state.revision(),
            changed: false,
            needs_approval,
            affects: Some(self.changed_by(&decision)?),
            steps: Some(self.steps(&decision.events, self.state.revision(), DRY_RUN_DIFFS)?),
            ..decision.outcome.into()
        })
    }

    /// Each label that would render differently. Another version with the same text does not count.
    fn changed_by(self, decision: &Decision) -> Result<Vec<Affected>> {
        let effect = Effect::new(self.state, &decision.state, &decision.events, Reach::Everyone);
        let store = Staged { blobs: &decision.blobs, stored: self.history };
        let plans = |variants: &[Variant]| -> Result<Vec<_>> {
            let plan = |selection, context| Plan::new(selection, context, &store);
            let served =
                variants.iter().filter_map(|variant| Some((&variant.buckets, variant.selection.as_ref().ok()?)));
            served
                .map(|(buckets, it)| Ok((buckets.clone(), plan(it, Context::Chat)?, plan(it, Context::Workflow)?)))
                .collect()
        };
        let mut changed = Vec::new();
        for Case { served, before, after, .. } in
            effect.changes(|served| served.reference.selector != Selector::Default && self.sees(served))
        {
            if after.selections().any(|selection| effect.reads_changed_project(selection))
                || plans(&before.variants)? != plans(&after.variants)?
            {
                changed.push(served);
            }
        }
        Ok(self.affected(changed))
    }

    /// Whether `holds` for the name and scope of each promotion in a proposal. An erased scope is for administrators.
    fn each_step(self, proposal: &Proposal, holds: impl Fn(&Name, &Scope, (&Line, &Event)) -> bool) -> bool {
        let promotions = proposal.held.iter().filter(|event| event.is_promotion());
        promotions.filter_map(|event| Some((event, self.state.about(event, NOW)?))).all(|(event, about)| {
            match about.line() {
                Some(line) => holds(about.prompt.name_at(proposal.revision), &line.scope, (line, event)),
                None => self.caller.is_admin(),
            }
        })
    }

    /// Whoever could approve a proposal may see it, like anyone who may see all its prompts.
    fn sees_proposal(self, proposal: &Proposal) -> bool {
        let caller = self.caller;
        let sees_project = |id| {
            proposal.subject == caller.actor.subject
                || caller.may_in_some_scope(Permission::ProjectRead, id)
                || caller.require_unlimited(Permission::Promote).is_ok()
        };
        proposal.held.iter().filter_map(Event::project).all(sees_project)
            && self.each_step(proposal, |name, scope, _| {
                caller.may_see(name, scope) || caller.may(Permission::Promote, name, scope)
            })
    }

    /// Whether the caller may read the reasons for and against it, which are about the versions that it would release.
    pub(super) fn may_read_proposal_remarks(self, proposal: &Proposal) -> bool {
        let caller = self.caller;
        let reads_project =
            |id| caller.may_in_some_scope(Permission::ProjectRead, id) || caller.may_everywhere(Permission::AuditRead);
        if !proposal.held.iter().filter_map(Event::project).all(reads_project) {
            return false;
        }
        if status(proposal, NOW) != ProposalStatus::Approved {
            return self.each_step(proposal, |name, scope, _| {
                caller.reads_drafts(name, scope) || caller.may(Permission::AuditRead, name, scope)
            });
        }
        self.each_step(proposal, |name, scope, (line, event)| {
            let numbers = match event {
                Event::LabelMoved { to, split, .. } => Position::new(*to, split.clone()).versions(),
                _ => Vec::new(),
            };
            let mut versions = numbers.into_iter().filter_map(|number| line.version(number));
            self.caller.may_know(name, scope) && versions.all(|version| self.may_read_remarks(name, scope, version))
        })
    }

    fn describe(self, proposal: &'a Proposal, with_diffs: bool) -> Result<ProposalDetails> {
        let with_reasons = self.may_read_proposal_remarks(proposal);
        let closed = proposal.closed.filter(|(revision, _)| *revision <= self.at);
        Ok(ProposalDetails {
            id: proposal.id,
            status: status(proposal, self.at),
            proposed: self.authorship(proposal.revision, with_reasons)?,
            closed: closed.map(|(revision, _)| self.authorship(revision, with_reasons)).transpose()?,
            steps: self.steps(&proposal.held, proposal.revision, if with_diffs { usize::MAX } else { 0 })?,
            project: self.proposed_project(proposal, with_diffs)?,
            warnings: Vec::new(),
            affects: None,
            blocked: None,
            cannot_approve: None,
            cannot_reject: None,
        })
    }

    fn proposed_project(self, proposal: &Proposal, with_diff: bool) -> Result<Option<ProposedProject>> {
        let Some(Event::DocumentSet { id, body, .. }) = proposal.held.iter().find(|event| event.project().is_some())
        else {
            return Ok(None);
        };
        let read = |body: Option<&Digest>| body.map_or(Ok(Object::new()), |it| decode(&self.history.blob(it)?));
        let before = self.state.document(DocumentKind::Project, id, proposal.revision);
        let diff = || Ok(diff_documents(&read(before)?, &read(body.as_ref())?));
        let is_reviewer =
            [Permission::Read, Permission::Promote].iter().all(|held| self.caller.require_unlimited(*held).is_ok());
        let is_shown = with_diff && (is_reviewer || self.caller.may_in_some_scope(Permission::ProjectRead, id));
        let changes = if is_shown { unless_erased(diff())? } else { None };
        Ok(Some(ProposedProject { id: id.to_string(), removed: body.is_none(), changes }))
    }
}
