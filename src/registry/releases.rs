//! Policies and proposals.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use super::views::{affected, type_of};
use super::{Call, Registry, Write};
use crate::api::{
    AsOf, ListProposals, Policies, ProposalDetails, ProposalStatus, Proposals, ProposedProject, ProposedStep,
    SetPolicy, Written, first_page,
};
use crate::decide::{self, Command, Situation};
use crate::model::diff::{Change, diff, diff_documents};
use crate::model::{
    Caller, Content, Digest, DocumentKind, Error, ErrorKind, Event, Name, Object, Permission, Policy, Result, Scope,
    Split, Store, decode,
};
use crate::state::{Line, Position, Proposal, State, Version};

/// An event that changes what is served, with its prompt, as that was named then, and its scope.
type Subject<'a> = (&'a Event, &'a Name, Scope);

pub(super) fn subjects<'a>(state: &'a State, proposal: &'a Proposal) -> impl Iterator<Item = Subject<'a>> {
    promotions(state, &proposal.held, proposal.revision)
}

pub(super) fn promotions<'a>(state: &'a State, events: &'a [Event], at: u64) -> impl Iterator<Item = Subject<'a>> {
    events.iter().filter(|event| event.is_promotion()).filter_map(move |event| {
        let (prompt, scope) = event.subject()?;
        let scope = scope.map_or(Some(Default::default()), |id| state.scope(id).cloned())?;
        Some((event, state.prompt(prompt).name_at(at), scope))
    })
}

/// Whoever could approve a proposal may see it, like anyone who may see all its prompts.
pub(super) fn may_see(caller: &Caller, state: &State, proposal: &Proposal) -> bool {
    let is_author = proposal.subject == caller.actor.subject;
    proposal.held.iter().filter_map(Event::project).all(|id| is_author || may_review_project(caller, id))
        && subjects(state, proposal)
            .all(|(_, name, scope)| caller.may_see(name, &scope) || caller.may(Permission::Promote, name, &scope))
}

fn may_review_project(caller: &Caller, id: &str) -> bool {
    caller.may_in_some_scope(Permission::ProjectRead, id) || caller.require_unlimited(Permission::Promote).is_ok()
}

impl Registry {
    /// Any token may read them: they say what its own writes will meet.
    pub fn policies(&self, call: &Call, request: &AsOf) -> Result<Policies> {
        let stored = call.state.shelf(DocumentKind::Policy, self.revision_at(call, request.at)?);
        let policies = stored.map(|(id, digest)| Ok((id.into(), decode(&self.stored.blob(digest)?)?)));
        Ok(Policies { policies: policies.collect::<Result<_>>()? })
    }

    pub async fn set_policy(&self, call: &Call, id: String, request: SetPolicy) -> Result<Written> {
        let SetPolicy { names, labels, rules, reason } = request;
        let body = Some(json!(Policy { names, labels, rules }));
        self.set_document(call, DocumentKind::Policy, id, body, reason).await
    }

    pub async fn write_one(&self, call: &Call, command: Command, reason: Option<String>) -> Result<Written> {
        self.write(call, Write::new([command], reason)).await.map(Written::from)
    }

    pub fn proposals(&self, call: &Call, request: &ListProposals) -> Result<Proposals> {
        let at = self.revision_at(call, request.at)?;
        let later =
            call.state.proposals.iter().skip(request.after.unwrap_or(0) as usize).take_while(|it| it.revision <= at);
        let wanted = later.filter(|it| {
            request.status.is_none_or(|wanted| wanted == status(it, at)) && may_see(&call.caller, &call.state, it)
        });
        let (page, next) = first_page(wanted, request.limit, |last| last.id);
        let proposals = page.into_iter().map(|it| self.describe(call, it, at, false)).collect::<Result<_>>()?;
        Ok(Proposals { proposals, next })
    }

    pub fn proposal(&self, call: &Call, id: u32, request: &AsOf) -> Result<ProposalDetails> {
        let at = self.revision_at(call, request.at)?;
        let proposal = call.state.proposal(id, at)?;
        if !may_see(&call.caller, &call.state, proposal) {
            return Err(Error::forbidden(format!("this token may not read every prompt of proposal {id}")));
        }
        let mut details = self.describe(call, proposal, at, true)?;
        if proposal.closed.is_none() && request.at.is_none() {
            let reviewer = Caller::system();
            match decide::decide(Situation { caller: &reviewer, ..self.situation(call) }, &[Command::Approve(id)]) {
                Ok(decision) => {
                    details.affects =
                        Some(affected(&call.caller, decide::changed_prompts(&call.state, &decision, &*self.stored)?))
                }
                Err(error) => details.blocked = Some(error.to_string()),
            }
            let refusal = |command| {
                let error = decide::decide(self.situation(call), &[command]).err()?;
                (error.kind == ErrorKind::Forbidden).then(|| error.to_string())
            };
            details.cannot_approve = refusal(Command::Approve(id));
            details.cannot_reject = refusal(Command::Reject(id));
        }
        Ok(details)
    }

    /// From one version to each other that `target` serves, but for those whose text was erased.
    pub(super) fn diffs(
        &self,
        line: &Line,
        from: Option<u32>,
        target: &Position,
    ) -> Result<BTreeMap<u32, Vec<Change>>> {
        let content = |number: Option<u32>| match number.and_then(|number| line.version(number)) {
            Some(version) => self.unless_erased(version),
            None => Ok(Some(Arc::default())),
        };
        let before = content(from)?;
        let mut diffs = BTreeMap::new();
        for version in target.versions().into_iter().filter(|version| Some(*version) != from) {
            let both = before.as_ref().zip(content(Some(version))?);
            diffs.extend(both.map(|(before, after)| (version, diff(before, &after))));
        }
        Ok(diffs)
    }

    pub(super) fn unless_erased(&self, version: &Version) -> Result<Option<Arc<Content>>> {
        crate::model::unless_erased(self.stored.content(&version.content))
    }

    fn proposed_project(&self, call: &Call, proposal: &Proposal, with_diff: bool) -> Result<Option<ProposedProject>> {
        let Some(Event::DocumentSet { id, body, .. }) = proposal.held.iter().find(|it| it.project().is_some()) else {
            return Ok(None);
        };
        let read = |body: Option<&Digest>| body.map_or(Ok(Object::new()), |it| decode(&self.stored.blob(it)?));
        let before = call.state.document(DocumentKind::Project, id, proposal.revision);
        let diff = || Ok(diff_documents(&read(before)?, &read(body.as_ref())?));
        let is_shown = with_diff && may_review_project(&call.caller, id);
        let changes = if is_shown { crate::model::unless_erased(diff())? } else { None };
        Ok(Some(ProposedProject { id: id.to_string(), removed: body.is_none(), changes }))
    }

    /// The first `with_diffs` of them get their diffs.
    pub(super) fn steps<'a>(
        &self,
        call: &Call,
        subjects: impl Iterator<Item = Subject<'a>>,
        with_diffs: usize,
    ) -> Result<Vec<ProposedStep>> {
        let mut steps = Vec::new();
        for (event, name, scope) in subjects {
            let (label, from, to, split, new_name) = Default::default();
            let mut step = ProposedStep {
                kind: type_of(event),
                name: name.clone(),
                scope,
                label,
                from,
                to,
                split,
                new_name,
                diffs: BTreeMap::new(),
            };
            match event {
                Event::LabelMoved { prompt, label, from, to, split, .. } => {
                    step.label = Some(label.clone());
                    step.from = *from;
                    step.to = *to;
                    step.split = split.as_ref().map(Split::shares);
                    // The text is a draft's, which only its editors and its reviewers may read.
                    let may_read = [Permission::Update, Permission::Promote]
                        .iter()
                        .any(|it| call.caller.may(*it, name, &step.scope));
                    if let Some(line) =
                        call.state.prompt(*prompt).line(&step.scope).filter(|_| steps.len() < with_diffs && may_read)
                    {
                        let target = Position { version: *to, split: split.clone(), ..Position::default() };
                        step.diffs = self.diffs(line, *from, &target)?;
                    }
                }
                Event::PromptRenamed { name, .. } => step.new_name = Some(name.clone()),
                Event::DefaultChanged { label, .. } => step.label = Some(label.clone()),
                Event::VersionWithdrawn { version, .. } => step.from = Some(*version),
                _ => {}
            }
            steps.push(step);
        }
        Ok(steps)
    }

    fn describe(&self, call: &Call, proposal: &Proposal, at: u64, with_diffs: bool) -> Result<ProposalDetails> {
        let steps = self.steps(call, subjects(&call.state, proposal), if with_diffs { usize::MAX } else { 0 })?;
        let closed = proposal.closed.filter(|(revision, _)| *revision <= at);
        Ok(ProposalDetails {
            id: proposal.id,
            status: status(proposal, at),
            proposed: self.stored.authorship(proposal.revision)?,
            closed: closed.map(|(revision, _)| self.stored.authorship(revision)).transpose()?,
            steps,
            project: self.proposed_project(call, proposal, with_diffs)?,
            affects: None,
            blocked: None,
            cannot_approve: None,
            cannot_reject: None,
        })
    }
}

fn status(proposal: &Proposal, at: u64) -> ProposalStatus {
    match proposal.closed.filter(|(revision, _)| *revision <= at) {
        None => ProposalStatus::Pending,
        Some((_, true)) => ProposalStatus::Approved,
        Some((_, false)) => ProposalStatus::Rejected,
    }
}
