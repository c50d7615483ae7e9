//! Stored events as users see them: with names for ids, and only what the reader may know.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};

use serde_json::json;

use super::{Administrator, Reader};
use crate::api::{EventView, Notice};
use crate::model::{
    Commit, DocumentKind, Event, Level, Name, Permission, Result, Split, Time, Topic, decode, unless_erased,
};
use crate::render::dependants::{has_many_users, users};
use crate::state::{NOW, Prompt, Token};

/// What a reader of a prompt is told when something that it links to changes, and it may not see that.
const LINK_CHANGED: &str = "include.changed";
/// What any reader is told of a change to a provider or model, which can change what a resolve answers.
const CATALOGUE_CHANGED: &str = "catalogue.changed";

/// What may be told of a commit to anyone who can listen: its events about prompts, outside users' scopes.
pub struct PublicCommit {
    pub revision: u64,
    pub time: Time,
    /// Tells apart two commits of one history and revision, as a data folder that was copied back can have.
    pub stamp: String,
    pub notices: Vec<Notice>,
}

/// What is the same for all the events of a commit, of which there can be thousands. Each is worked out at most once.
#[derive(Default)]
pub(super) struct PerCommit {
    reason: OnceCell<Result<Option<String>>>,
    may_read_proposal: OnceCell<bool>,
}

fn stamp(commit: &Commit) -> String {
    format!("{:.12}-{}", commit.previous, commit.millis)
}

impl Administrator<'_> {
    pub fn public_commit(self, revision: u64) -> Result<PublicCommit> {
        Ok(self.0.public(&*self.0.history.commit(revision)?))
    }

    /// For a follower that is far behind: one scan is cheaper than a read for each, and leaves the cache to others.
    pub fn scan_public_commits(
        self,
        revisions: Range<u64>,
        mut visit: impl FnMut(PublicCommit) -> ControlFlow<()>,
    ) -> Result<()> {
        self.0.history.scan(revisions, false, &mut |commit| Ok(visit(self.0.public(commit))))
    }

    /// See `PublicCommit::stamp`.
    pub fn stamp(self, revision: u64) -> Result<String> {
        Ok(stamp(&*self.0.history.commit(revision)?))
    }
}

impl Reader<'_> {
    fn public(self, commit: &Commit) -> PublicCommit {
        let notices = (0..commit.events.len()).map(|index| self.notice(commit, index));
        let is_public = |notice: &Notice| {
            notice.name.is_some() && notice.scope.as_ref().is_some_and(|scope| scope.level() != Level::User)
        };
        PublicCommit {
            revision: commit.revision,
            time: commit.time(),
            stamp: stamp(commit),
            notices: notices.filter(is_public).collect(),
        }
    }

    /// The same whenever it is asked for, since it reads the state at the commit's own revision.
    fn notice(self, commit: &Commit, index: usize) -> Notice {
        let event = &commit.events[index];
        let revision = commit.revision;
        let about = self.state.about(event, revision);
        let affects = || Some(about.map(|about| self.names_of_users(about.prompt, revision)).unwrap_or_default());
        let scope = match event.topic() {
            Topic::Scope(id) => self.state.scope(id),
            _ => about.and_then(|about| about.scope),
        };
        let notice = Notice {
            history: self.history.id().into(),
            revision,
            index,
            count: commit.events.len(),
            kind: event.kind(),
            name: about.map(|about| about.prompt.name_at(revision).clone()),
            scope: scope.cloned(),
            ..Notice::default()
        };
        match event {
            Event::PromptRenamed { from, .. } => Notice { old_name: Some(from.clone()), ..notice },
            Event::DefaultChanged { label, .. } => {
                Notice { default_label: Some(label.clone()), affects: affects(), ..notice }
            }
            Event::VersionSaved { version, parent, .. } => {
                Notice { version: Some(Some(*version)), parent: *parent, ..notice }
            }
            Event::VersionEvaluated { version, .. } | Event::RunRecorded { version: Some(version), .. } => {
                Notice { version: Some(Some(*version)), ..notice }
            }
            Event::VersionWithdrawn { version, .. } => {
                Notice { version: Some(Some(*version)), affects: affects(), ..notice }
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
                affects: affects(),
                ..notice
            },
            _ => notice,
        }
    }

    fn names_of_users(self, prompt: &Prompt, revision: u64) -> Vec<Name> {
        let find = || {
            let users = users(self.state, revision, prompt).into_iter();
            users.map(|served| served.reference.name).collect::<BTreeSet<Name>>().into_iter()
        };
        if has_many_users(self.state, revision, prompt) {
            self.history.shared_search(revision, prompt.id, &|| find().collect()).to_vec()
        } else {
            find().collect()
        }
    }

    /// One event as the caller may see it, if at all.
    pub(super) fn event_view(self, commit: &Commit, index: usize, shared: &PerCommit) -> Result<Option<EventView>> {
        let event = &commit.events[index];
        let mut notice = self.notice(commit, index);
        let is_visible = self.sees_event(event, &notice);
        let scope = notice.scope.clone();
        let sees = |name: &Name| scope.as_ref().is_some_and(|scope| self.caller.may_see(name, scope));
        // A wider layer applies to everyone who reads below it, whatever scopes their grant names.
        let is_wide = scope.as_ref().is_some_and(|scope| scope.level() <= Level::Server);
        if let Some(affects) = &mut notice.affects {
            affects.splice(..0, notice.name.clone().filter(|_| !is_visible));
            affects.retain(|name| sees(name) || is_wide && self.caller.may_in_some_scope(Permission::Read, name));
        }
        if !is_visible {
            return Ok(bare_notice(event, notice).map(|notice| EventView::new(notice, commit.time())));
        }
        // For whoever may see only one of its names, a renamed prompt just comes or goes.
        if notice.old_name.is_some() && scope.is_some() {
            notice.name.take_if(|name| !sees(name));
            notice.old_name.take_if(|name| !sees(name));
        }
        let mut view = EventView::new(notice, commit.time());
        // A commit that opens a proposal ends with that event, and its reason is the proposal's.
        let opened = commit.events.last().filter(|last| matches!(last, Event::ProposalOpened { .. }));
        let may_read_proposal = || opened.is_none_or(|opened| self.may_read_remarks_of(opened, commit.revision));
        let with_remarks = self.may_read_remarks_of(event, commit.revision)
            && *shared.may_read_proposal.get_or_init(may_read_proposal);
        view.actor = Some(commit.actor.subject.to_string());
        view.actor_token = commit.actor.token;
        view.git.clone_from(&commit.git);
        if with_remarks {
            view.reason = shared.reason.get_or_init(|| self.reason(commit, true)).clone()?;
        }
        self.add_details(event, with_remarks, &mut view)?;
        Ok(Some(view))
    }

    fn sees_event(self, event: &Event, notice: &Notice) -> bool {
        let caller = self.caller;
        match (event.topic(), &notice.scope) {
            // Its scope was erased, so no grant can match it.
            (_, None) if notice.name.is_some() => caller.is_admin(),
            (_, Some(scope)) if notice.name.is_some() => {
                notice.name.iter().chain(&notice.old_name).any(|name| caller.may_see(name, scope))
            }
            (Topic::Scope(_), scope) => {
                scope.as_ref().is_some_and(|scope| caller.may(Permission::AuditRead, "**", scope))
            }
            (Topic::Document(DocumentKind::Project, id), _)
                if caller.may_in_some_scope(Permission::ProjectRead, id) =>
            {
                true
            }
            _ => caller.may_everywhere(Permission::AuditRead),
        }
    }

    /// The events that come with a draft share its reason, such as the prompt's creation or a proposal.
    fn may_read_remarks_of(self, event: &Event, revision: u64) -> bool {
        if let Topic::Proposal(id) = event.topic() {
            return self.state.proposal(id, NOW).is_ok_and(|proposal| self.may_read_proposal_remarks(proposal));
        }
        let Some(about) = self.state.about(event, revision) else { return true };
        let Some(line) = about.line() else { return true };
        let named = match event {
            Event::VersionEvaluated { version, .. } | Event::VersionWithdrawn { version, .. } => line.version(*version),
            _ => None,
        };
        let saved = line.newest(revision).filter(|saved| saved.revision == revision);
        named
            .into_iter()
            .chain(saved)
            .all(|version| self.may_read_remarks(about.prompt.name_at(revision), &line.scope, version))
    }

    fn add_details(self, event: &Event, with_remarks: bool, view: &mut EventView) -> Result<()> {
        match (event.topic(), event) {
            (Topic::File(file), _) | (_, Event::FileClaimed { file, .. }) => {
                view.source = Some(file.source.to_string());
                view.file = Some(file.path.to_string());
                if let Event::FileRefused { cause, .. } = event {
                    view.cause = Some(self.history.text(cause)?);
                }
            }
            (Topic::Token(id), _) => {
                view.id = Some(id.0.to_string());
                if let Some(Token { name, caller, expires, .. }) = self.state.token(id) {
                    view.subject = Some(caller.actor.subject.to_string());
                    view.document = Some(json!({"name": name, "grants": caller.grants, "expires": expires}));
                }
            }
            (Topic::Document(kind, id), _) => {
                view.id = Some(id.into());
                let shown = event.blob_to_apply().map(|body| unless_erased(self.shown_document(kind, body)));
                view.document = shown.transpose()?.flatten();
            }
            (_, Event::RunRecorded { run, .. }) => view.run = Some(run.clone()),
            (_, Event::VersionEvaluated { evaluation, .. }) if with_remarks => {
                view.evaluation =
                    unless_erased(self.history.blob(evaluation))?.map(|bytes| decode(&bytes)).transpose()?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// For an event that the caller may not see: only that something which they may read has changed, if it has.
fn bare_notice(event: &Event, Notice { history, revision, index, count, affects, .. }: Notice) -> Option<Notice> {
    let kind = match event.topic() {
        Topic::Document(DocumentKind::Provider | DocumentKind::Model, _) => CATALOGUE_CHANGED,
        _ if affects.as_ref().is_some_and(|names| !names.is_empty()) => LINK_CHANGED,
        _ => return None,
    };
    Some(Notice { history, revision, index, count, kind: kind.into(), affects, ..Notice::default() })
}
