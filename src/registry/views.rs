//! Stored events as users see them: with names for ids, and only what the reader may know.

use serde_json::{Value, json};

use super::Registry;
use crate::api::{Affected, EventView, Notice};
use crate::model::{
    Caller, Commit, Digest, DocumentKind, Erasure, Event, Level, Name, Permission, PromptId, Result, Scope, ScopeId,
    Split, Store, decode, unless_erased,
};
use crate::render::usage::{self, Served};
use crate::state::{NOW, State, Token};

/// What a reader of a prompt is told when something that it links to changes, and it may not see that.
const LINK_CHANGED: &str = "include.changed";
/// What any reader is told of a change to a provider or model, which can change what a resolve answers.
const CATALOGUE_CHANGED: &str = "catalogue.changed";

pub(super) fn affected(caller: &Caller, served: Vec<Served>) -> Vec<Affected> {
    let visible = served.into_iter().filter(|it| caller.may_see(&it.reference.name, &it.scope));
    visible.map(|Served { reference, scope }| Affected { name: reference.name.clone(), reference, scope }).collect()
}

/// The prompt and scope that an event is about. A proposal counts as being about its first step's.
pub(super) fn subject_of(state: &State, event: &Event) -> Option<(PromptId, Option<ScopeId>)> {
    match event {
        Event::ProposalOpened { proposal, .. } | Event::ProposalClosed { proposal, .. } => {
            state.proposal(*proposal, NOW).ok()?.held.first()?.subject()
        }
        _ => event.subject(),
    }
}

pub(super) fn type_of(event: &Event) -> String {
    match event {
        Event::PromptCreated { .. } => "prompt.created",
        Event::PromptRenamed { .. } => "prompt.renamed",
        Event::PromptArchived { .. } => "prompt.archived",
        Event::PromptRestored { .. } => "prompt.restored",
        Event::PromptDescribed { .. } => "prompt.described",
        Event::DefaultChanged { .. } => "prompt.default_changed",
        Event::ScopeCreated { .. } => "scope.created",
        Event::VersionSaved { .. } => "version.saved",
        Event::VersionEvaluated { .. } => "version.evaluated",
        Event::RunRecorded { .. } => "run.recorded",
        Event::LabelMoved { .. } => "label.moved",
        Event::FileAccepted { .. } => "file.accepted",
        Event::VersionWithdrawn { .. } => "version.withdrawn",
        Event::ProposalOpened { .. } => "proposal.opened",
        Event::ProposalClosed { approved: true, .. } => "proposal.approved",
        Event::ProposalClosed { .. } => "proposal.rejected",
        Event::Erased(erasure) => erasure.event_type(),
        Event::FileRefused { .. } => "file.refused",
        Event::FileForgotten { .. } => "file.forgotten",
        Event::FileClaimed { .. } => "file.claimed",
        Event::TokenCreated { .. } => "token.created",
        Event::TokenRevoked { .. } => "token.revoked",
        Event::DocumentSet { shelf, body, .. } => {
            return format!("{shelf}.{}", if body.is_some() { "set" } else { "removed" });
        }
    }
    .into()
}

/// A prompt that is only in personal libraries is as private as they are: its events count as its first user's.
fn scope_of(state: &State, revision: u64, event: &Event) -> Option<Scope> {
    match (subject_of(state, event), event) {
        (Some((_, Some(scope))), _) | (_, &Event::ScopeCreated { scope, .. }) => state.scope(scope).cloned(),
        (Some((id, None)), _) => {
            let prompt = state.prompt(id);
            let born = |line: &&crate::state::Line| {
                line.version(1).map(|first| first.revision).filter(|first| *first <= revision)
            };
            let owner = Some(&prompt.base).filter(|base| born(base).is_some());
            owner
                .or_else(|| prompt.layers().filter(|line| born(line).is_some()).min_by_key(born))
                .map(|line| line.scope.clone())
        }
        _ => None,
    }
}

impl Registry {
    /// The events of a commit that may be told to anyone who can listen: those about a prompt, outside users' scopes.
    pub fn public_notices(&self, state: &State, commit: &Commit) -> Vec<Notice> {
        let notices = (0..commit.events.len()).map(|index| self.notice(state, commit, index));
        notices
            .filter(|it| it.name.is_some() && it.scope.as_ref().is_some_and(|scope| scope.level() != Level::User))
            .collect()
    }

    /// The same whenever it is asked for, since it reads the state at the commit's own revision.
    fn notice(&self, state: &State, commit: &Commit, index: usize) -> Notice {
        let event = &commit.events[index];
        let revision = commit.revision;
        let prompt = subject_of(state, event).map(|(prompt, _)| prompt);
        let users = || {
            let users = prompt.into_iter().flat_map(|prompt| usage::users(state, revision, prompt));
            Some(
                users
                    .map(|served| served.reference.name)
                    .collect::<std::collections::BTreeSet<Name>>()
                    .into_iter()
                    .collect(),
            )
        };
        let notice = Notice {
            history: self.history().into(),
            revision,
            index,
            count: commit.events.len(),
            kind: type_of(event),
            name: prompt.map(|prompt| state.prompt(prompt).name_at(revision).clone()),
            scope: scope_of(state, revision, event),
            ..Notice::default()
        };
        match event {
            Event::PromptRenamed { from, .. } => Notice { old_name: Some(from.clone()), ..notice },
            Event::DefaultChanged { label, .. } => {
                Notice { default_label: Some(label.clone()), affects: users(), ..notice }
            }
            Event::VersionSaved { version, parent, .. } => {
                Notice { version: Some(Some(*version)), parent: *parent, ..notice }
            }
            Event::VersionEvaluated { version, .. } | Event::RunRecorded { version: Some(version), .. } => {
                Notice { version: Some(Some(*version)), ..notice }
            }
            Event::VersionWithdrawn { version, .. } => {
                Notice { version: Some(Some(*version)), affects: users(), ..notice }
            }
            Event::ProposalOpened { proposal, .. } | Event::ProposalClosed { proposal, .. } => {
                Notice { proposal: Some(*proposal), ..notice }
            }
            Event::LabelMoved { label, from, to, split, rollback, approved, undo, .. } => Notice {
                split: split.as_ref().map(Split::shares),
                approved: *approved,
                undo: *undo,
                label: Some(label.clone()),
                version: Some(*to),
                from: *from,
                rollback: *rollback,
                affects: users(),
                ..notice
            },
            _ => notice,
        }
    }

    /// Without its secrets, even though they are sealed.
    pub(super) fn shown_document(&self, shelf: DocumentKind, body: &Digest) -> Result<Value> {
        let mut document: Value = decode(&self.stored.blob(body)?)?;
        if let Some(fields) = document.as_object_mut().filter(|_| shelf != DocumentKind::Project) {
            fields.retain(|key, _| !key.starts_with("sealed"));
        }
        Ok(document)
    }

    /// One event as `caller` may see it, if at all.
    pub(super) fn view(
        &self,
        caller: &Caller,
        state: &State,
        commit: &Commit,
        index: usize,
    ) -> Result<Option<EventView>> {
        let event = &commit.events[index];
        let mut notice = self.notice(state, commit, index);
        let sees = |name: &Name| notice.scope.as_ref().is_some_and(|scope| caller.may_see(name, scope));
        // A wider layer applies to everyone who reads below it, whatever scopes their grant names.
        let feels = |name: &Name| {
            let is_wide = notice.scope.as_ref().is_some_and(|scope| scope.level() <= Level::Server);
            sees(name) || is_wide && caller.may_in_some_scope(Permission::Read, name)
        };
        let is_visible = match event {
            // Its scope was erased, so no grant can match it.
            _ if notice.name.is_some() && notice.scope.is_none() => caller.is_admin(),
            _ if notice.name.is_some() => notice.name.iter().chain(&notice.old_name).any(sees),
            Event::ScopeCreated { .. } => {
                notice.scope.as_ref().is_some_and(|scope| caller.may(Permission::AuditRead, "**", scope))
            }
            Event::DocumentSet { shelf: DocumentKind::Project, id, .. }
                if caller.may_in_some_scope(Permission::ProjectRead, id) =>
            {
                true
            }
            _ => caller.may_everywhere(Permission::AuditRead),
        };
        let hidden_self = notice.name.iter().filter(|_| !is_visible && notice.affects.is_some());
        let affects = notice
            .affects
            .as_ref()
            .map(|names| hidden_self.chain(names).filter(|name| feels(name)).cloned().collect::<Vec<_>>());
        notice.affects = affects;

        let mut view = EventView::new(notice, commit.time());
        if !is_visible {
            let Notice { history, revision, index, count, affects, .. } = view.notice;
            let is_affected = affects.as_ref().is_some_and(|names| !names.is_empty());
            let in_catalogue =
                matches!(event, Event::DocumentSet { shelf: DocumentKind::Provider | DocumentKind::Model, .. });
            let kind = if in_catalogue { CATALOGUE_CHANGED } else { LINK_CHANGED }.into();
            view.notice = Notice { history, revision, index, count, kind, affects, ..Notice::default() };
            return Ok((is_affected || in_catalogue).then_some(view));
        }
        view.actor = Some(commit.actor.subject.to_string());
        view.actor_token = commit.actor.token;
        view.git = commit.git.clone();
        view.reason = self.stored.reason(commit)?;
        match event {
            Event::FileAccepted { file, .. }
            | Event::FileRefused { file, .. }
            | Event::FileForgotten { file }
            | Event::FileClaimed { file, .. } => {
                view.source = Some(file.source.to_string());
                view.file = Some(file.path.to_string());
            }
            Event::TokenCreated { token, .. }
            | Event::TokenRevoked { token }
            | Event::Erased(Erasure::Grants { token, .. }) => {
                view.id = Some(token.0.to_string());
                if let Some(Token { name, caller, expires, .. }) = state.token(*token) {
                    view.subject = Some(caller.actor.subject.to_string());
                    view.document = Some(json!({"name": name, "grants": caller.grants, "expires": expires}));
                }
            }
            Event::DocumentSet { shelf, id, .. } => {
                view.id = Some(id.to_string());
                let shown = event.blob_to_apply().map(|body| unless_erased(self.shown_document(*shelf, body)));
                view.document = shown.transpose()?.flatten();
            }
            Event::RunRecorded { run, .. } => view.run = Some(run.clone()),
            Event::VersionEvaluated { evaluation, .. } => {
                view.evaluation = unless_erased(self.stored.blob(evaluation))?.map(|it| decode(&it)).transpose()?
            }
            _ => {}
        }
        if let Event::FileRefused { cause, .. } = event {
            view.cause = Some(self.stored.text(cause)?);
        }
        Ok(Some(view))
    }
}
