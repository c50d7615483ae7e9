//! How each event changes the state. This checks nothing: `decide` did, and replay must agree with it forever.

use std::sync::Arc;

use super::{Attempt, Claim, Header, Line, Position, Prompt, Proposal, State, Timeline, Token, Version};
use crate::model::{
    Actor, Blobs, Caller, Commit, Digest, DocumentKind, Event, Facts, Label, Level, Manifest, Name, Policy, PromptId,
    Scope, ScopeId, Time, decode,
};

impl State {
    /// Applies a stored commit. `blobs` holds each event's `blob_to_apply`, unless it was erased.
    pub fn apply_commit(&mut self, commit: &Commit, hash: Digest, blobs: &Blobs) {
        self.revision = commit.revision;
        self.time = commit.time();
        self.head = hash;
        for event in &commit.events {
            self.apply(event, blobs);
        }
    }

    /// Applies one event of the commit that `self.revision` and `self.time` already name.
    pub fn apply(&mut self, event: &Event, blobs: &Blobs) {
        let revision = self.revision;
        let time = self.time;
        let blob = event.blob_to_apply().and_then(|digest| blobs.0.get(digest));
        match event {
            Event::PromptCreated { prompt, name } => self.create(*prompt, name),
            Event::PromptRenamed { prompt, from, name } => {
                self.hold(from, None);
                self.hold(name, Some(*prompt));
                self.change_header(*prompt, |header| header.name = name.clone());
            }
            Event::PromptArchived { prompt } => self.change_header(*prompt, |header| header.archived = true),
            Event::PromptRestored { prompt } => self.change_header(*prompt, |header| header.archived = false),
            Event::PromptDescribed { prompt, scope, .. } => {
                let details = blob.and_then(|bytes| decode(bytes).ok()).unwrap_or_default();
                match scope.map(|scope| self.line_mut(*prompt, scope)) {
                    None => self.change_header(*prompt, |header| header.details = details),
                    Some(Some(line)) => line
                        .details
                        .get_or_insert_with(|| Timeline::new(0, Arc::default()).into())
                        .set(revision, details),
                    Some(None) => {}
                }
            }
            Event::DefaultChanged { prompt, label } => {
                self.change_header(*prompt, |header| header.default_label = label.clone())
            }
            Event::ScopeCreated { scope: id, .. } => {
                let scope: Option<Scope> =
                    blob.and_then(|bytes| str::from_utf8(bytes).ok()?.split_once('\n')?.0.parse().ok());
                self.scope_ids.extend(scope.clone().map(|scope| (scope, *id)));
                self.scopes.push_back(scope);
            }
            Event::VersionSaved { prompt, scope, version, parent, content, facts } => {
                self.add_version(*prompt, *scope, *version, *parent, content, facts);
            }
            Event::VersionEvaluated { prompt, scope, version, evaluation } => {
                let history = self.evaluations.entry((*prompt, *scope, *version));
                history.or_insert_with(|| Timeline::new(revision, *evaluation)).set(revision, *evaluation);
            }
            Event::RunRecorded { .. } => {}
            Event::LabelMoved { prompt, scope, label, to, split, rollback, approved, .. } => {
                if let Some(line) = self.line_mut(*prompt, *scope) {
                    move_label(
                        line,
                        label,
                        Position { version: *to, split: split.clone(), rollback: *rollback, approved: *approved },
                        revision,
                    );
                }
            }
            Event::VersionWithdrawn { prompt, version } => {
                let base = &mut Arc::make_mut(&mut self.prompts[prompt.0 as usize]).base;
                Arc::make_mut(&mut base.versions[*version as usize - 1]).withdrawn = Some(revision);
            }
            Event::ProposalOpened { proposal: id, subject, held, basis } => {
                let subject = subject.clone();
                let held = held.clone();
                self.proposals.push_back(Arc::new(Proposal {
                    id: *id,
                    revision,
                    subject,
                    held,
                    basis: *basis,
                    closed: None,
                }));
                self.open_proposals.insert(*id);
            }
            Event::ProposalClosed { proposal, approved } => {
                Arc::make_mut(&mut self.proposals[*proposal as usize - 1]).closed = Some((revision, *approved));
                self.open_proposals.remove(proposal);
            }
            Event::Erased(erasure) => self.erase(erasure, blob),
            Event::FileAccepted { file, digest, .. } => {
                let state = self.files.entry(file.clone()).or_default();
                state.accepted = Some(Attempt { digest: *digest, revision, time });
                state.refused = None;
            }
            Event::FileRefused { file, digest, cause } => {
                self.files.entry(file.clone()).or_default().refused =
                    Some((Attempt { digest: *digest, revision, time }, *cause));
            }
            Event::FileForgotten { file } => drop(self.files.remove(file)),
            Event::FileClaimed { file, prompt, scope, content, details } => {
                if let Some(line) = self.line_mut(*prompt, *scope) {
                    line.claims.retain(|claim| claim.file.label != file.label);
                    line.claims.push(Claim { file: file.clone(), content: content.clone(), details: *details });
                }
            }
            Event::TokenCreated { token: id, name, subject, secret, expires, .. } => {
                let grants = blob.and_then(|bytes| decode(bytes).ok()).unwrap_or_default();
                let caller = Arc::new(Caller { actor: Actor { subject: subject.clone(), token: Some(*id) }, grants });
                let token = Token {
                    id: *id,
                    name: name.clone(),
                    caller,
                    created: time,
                    expires: expires.map(Time),
                    since: revision,
                    revoked: None,
                };
                self.tokens.push_back(Arc::new(token));
                self.secrets.insert(*secret, *id);
            }
            Event::TokenRevoked { token } => Arc::make_mut(&mut self.tokens[token.0 as usize]).revoked = Some(revision),
            Event::DocumentSet { shelf, id, body } => {
                if *shelf == DocumentKind::Policy {
                    self.policies.remove(&**id);
                    self.policies.extend(
                        blob.and_then(|bytes| decode::<Policy>(bytes).ok()).map(|policy| (id.to_string(), policy)),
                    );
                }
                self.documents
                    .entry((*shelf, id.clone()))
                    .or_insert_with(|| Timeline::new(revision, None))
                    .set(revision, *body);
                self.apply_to_catalogue(*shelf, id, blob.map(|bytes| &**bytes));
            }
        }
        for id in self.prompts_of(event) {
            let revisions = &mut Arc::make_mut(&mut self.prompts[id.0 as usize]).revisions;
            if revisions.back() != Some(&revision) {
                revisions.push_back(revision);
            }
        }
    }

    /// The prompts that an event is about. A proposal is about all that it holds.
    pub fn prompts_of(&self, event: &Event) -> Vec<PromptId> {
        let events = match event {
            Event::ProposalOpened { proposal, .. } | Event::ProposalClosed { proposal, .. } => {
                &self.proposals[*proposal as usize - 1].held
            }
            _ => std::slice::from_ref(event),
        };
        events.iter().filter_map(|event| Some(event.subject()?.0)).collect()
    }

    fn create(&mut self, id: PromptId, name: &Name) {
        let header =
            Header { name: name.clone(), default_label: Label::default(), archived: false, details: Arc::default() };
        let header = Timeline::new(self.revision, header);
        let (shared, users, revisions) = Default::default();
        self.prompts.push_back(Arc::new(Prompt { id, header, base: Line::default(), shared, users, revisions }));
        self.hold(name, Some(id));
    }

    fn hold(&mut self, name: &Name, prompt: Option<PromptId>) {
        let revision = self.revision;
        self.holders.entry(name.clone()).or_insert_with(|| Timeline::new(revision, None)).set(revision, prompt);
        self.names.insert(name.clone());
    }

    fn change_header(&mut self, id: PromptId, change: impl FnOnce(&mut Header)) {
        let prompt = Arc::make_mut(&mut self.prompts[id.0 as usize]);
        let mut header = prompt.header.now().clone();
        change(&mut header);
        prompt.header.set(self.revision, header);
    }

    /// `None` if the scope was erased.
    pub(super) fn line_mut(&mut self, prompt: PromptId, scope: ScopeId) -> Option<&mut Line> {
        let scope = self.scopes[scope.0 as usize].as_ref()?;
        Some(Arc::make_mut(&mut self.prompts[prompt.0 as usize]).line_mut(scope))
    }

    fn add_version(
        &mut self,
        prompt: PromptId,
        scope: ScopeId,
        number: u32,
        parent: Option<u32>,
        content: &Manifest,
        facts: &Facts,
    ) {
        let revision = self.revision;
        let Some(line) = self.line_mut(prompt, scope) else { return };
        // Most edits change only prose, so versions share their facts.
        let same = line.versions.back().map(|last| &last.facts).filter(|last| ***last == *facts);
        let shared = same.cloned().unwrap_or_else(|| Arc::new(facts.clone()));
        let version = Version {
            number,
            revision,
            parent,
            content: content.clone(),
            id: content.id(),
            facts: shared,
            released: None,
            withdrawn: None,
        };
        line.versions.push_back(Arc::new(version));

        let scope = line.scope.clone();
        for link in facts.links().filter(|_| scope.level() != Level::User) {
            self.linked_from.entry(link.name.clone()).or_default().insert((prompt, scope.clone()));
        }
    }
}

fn move_label(line: &mut Line, label: &Label, position: Position, revision: u64) {
    for number in position.versions() {
        if line.version(number).is_some_and(|version| version.released.is_none()) {
            Arc::make_mut(&mut line.versions[number as usize - 1]).released = Some(revision);
        }
    }
    match line.labels.binary_search_by(|(held, _)| held.cmp(label)) {
        Ok(index) => line.labels[index].1.set(revision, position),
        Err(index) => line.labels.insert(index, (label.clone(), Timeline::new(revision, position))),
    }
}
