//! How each event changes the state. This checks nothing: `decide` did, and replay must agree with it forever.

use std::sync::Arc;

use super::{Attempt, Claim, Header, Line, Position, Prompt, Proposal, State, Timeline, Token, Version};
use crate::model::{
    Actor, Blobs, Caller, Commit, Digest, DocumentKind, Event, Facts, Label, Manifest, Name, Policy, PromptId, Scope,
    ScopeId, Time, decode,
};

impl State {
    /// Applies a stored commit. `blobs` holds each event's `blob_to_apply`, unless it was erased.
    pub fn apply_commit(&mut self, commit: &Commit, hash: Digest, blobs: &Blobs) {
        self.revision = commit.revision;
        self.time = commit.time();
        self.head = hash;
        for event in &commit.events {
            match commit.format {
                1 => self.apply_format_1(event, blobs),
                _ => self.apply(event, blobs),
            }
        }
    }

    /// Applies one event of the commit that `self.revision` and `self.time` already name.
    pub fn apply(&mut self, event: &Event, blobs: &Blobs) {
        self.change(event, blobs);
        self.note_in_histories(event);
    }

    pub(super) fn note_in_histories(&mut self, event: &Event) {
        let revision = self.revision;
        for id in self.prompts_of(event, revision) {
            let revisions = &mut self.prompt_mut(id).revisions;
            if revisions.back() != Some(&revision) {
                revisions.push_back(revision);
            }
        }
    }

    pub(super) fn change(&mut self, event: &Event, blobs: &Blobs) {
        let revision = self.revision;
        let time = self.time;
        let blob = event.blob_to_apply().and_then(|digest| blobs.0.get(digest));
        match event {
            Event::PromptCreated { prompt, name, owner } => self.create(*prompt, name, *owner),
            Event::PromptRenamed { prompt, name, .. } => {
                self.hold_name(*prompt, false);
                self.change_header(*prompt, |header| header.name = name.clone());
                self.hold_name(*prompt, true);
            }
            Event::PromptArchived { prompt } => self.change_header(*prompt, |header| header.archived = true),
            Event::PromptRestored { prompt } => self.change_header(*prompt, |header| header.archived = false),
            Event::PromptDescribed { prompt, .. } => {
                let details = blob.and_then(|bytes| decode(bytes).ok()).unwrap_or_default();
                self.change_header(*prompt, |header| header.details = details);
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
                if let Some(line) = self.line_mut(*prompt, *scope) {
                    let history = &mut line.version_mut(*version).evaluations;
                    history
                        .get_or_insert_with(|| Timeline::new(revision, *evaluation).into())
                        .set(revision, *evaluation);
                }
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
                self.prompt_mut(*prompt).base.version_mut(*version).withdrawn = Some(revision);
            }
            Event::ProposalOpened { proposal: id, subject, held, warnings, .. } => {
                let subject = subject.clone();
                let held = held.clone();
                self.proposals.push_back(Arc::new(Proposal {
                    id: *id,
                    revision,
                    subject,
                    held,
                    warnings: *warnings,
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
            Event::DocumentSet { kind, id, body } => {
                if *kind == DocumentKind::Policy {
                    self.policies.remove(&**id);
                    self.policies.extend(
                        blob.and_then(|bytes| decode::<Policy>(bytes).ok()).map(|policy| (id.to_string(), policy)),
                    );
                }
                self.documents
                    .entry((*kind, id.clone()))
                    .or_insert_with(|| Timeline::new(revision, None))
                    .set(revision, *body);
                self.apply_to_catalogue(*kind, id, blob.map(|bytes| &**bytes));
            }
        }
    }

    fn create(&mut self, id: PromptId, name: &Name, owner: Option<ScopeId>) {
        let header =
            Header { name: name.clone(), default_label: Label::default(), archived: false, details: Arc::default() };
        self.prompts.push_back(Arc::new(self.new_prompt(id, header, owner)));
        self.hold_name(id, true);
    }

    pub(super) fn new_prompt(&self, id: PromptId, header: Header, owner: Option<ScopeId>) -> Prompt {
        let scope = owner.and_then(|owner| self.scope(owner)).cloned().unwrap_or_default();
        Prompt {
            id,
            owner,
            header: Timeline::new(self.revision, header),
            base: Line { scope, ..Line::default() },
            shared: imbl::OrdMap::new(),
            users: imbl::HashMap::new(),
            revisions: imbl::Vector::new(),
        }
    }

    /// Makes the prompt's present name lead to it, or to nothing. A template whose owner was erased has no name.
    pub(super) fn hold_name(&mut self, id: PromptId, is_held: bool) {
        let prompt = self.prompt(id);
        let name = prompt.name().clone();
        let owner = self.scope(prompt.owner.unwrap_or(ScopeId::BASE)).cloned();
        self.names.remember(&name, id);
        if let Some(owner) = owner {
            self.names.hold(&name, &owner, is_held.then_some(id), self.revision);
        }
    }

    fn change_header(&mut self, id: PromptId, change: impl FnOnce(&mut Header)) {
        let revision = self.revision;
        let history = &mut self.prompt_mut(id).header;
        let mut header = history.now().clone();
        change(&mut header);
        history.set(revision, header);
    }

    /// `None` if the scope was erased.
    pub(super) fn line_mut(&mut self, prompt: PromptId, scope: ScopeId) -> Option<&mut Line> {
        let scope = self.scope(scope)?.clone();
        Some(self.prompt_mut(prompt).line_mut(&scope))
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
            evaluations: None,
        };
        line.versions.push_back(Arc::new(version));

        let scope = line.scope.clone();
        self.names.add_links(prompt, &scope, facts);
    }
}

fn move_label(line: &mut Line, label: &Label, position: Position, revision: u64) {
    for number in position.versions() {
        if line.version(number).is_some_and(|version| version.released.is_none()) {
            line.version_mut(number).released = Some(revision);
        }
    }
    match line.labels.binary_search_by(|(held, _)| held.cmp(label)) {
        Ok(index) => line.labels[index].1.set(revision, position),
        Err(index) => line.labels.insert(index, (label.clone(), Timeline::new(revision, position))),
    }
}
