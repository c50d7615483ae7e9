//! The projections: all that the log says, in the shape that reads and rules need.
//!
//! A `State` is a value. Cloning it is cheap, and a clone never sees a later change. It holds no prompt
//! text, only digests, and it keeps every past position of every label.
//!
//! It knows nothing of rights. So no edge reads it: they ask a `query::Reader`.

mod apply;
mod catalogue;
mod erasure;
mod format_1;
mod names;
mod prompt;
mod proposal;
mod timeline;
mod token;
mod topic;

use std::sync::Arc;

use crate::model::{
    Caller, Code, Digest, DocumentKind, Error, Policy, PromptId, Result, Scope, ScopeId, SourceFile, Time, TokenId,
};

pub use catalogue::Catalogue;
pub use names::no_prompt;
pub use prompt::{Claim, Header, Line, Position, Prompt, Version};
pub use proposal::Proposal;
pub use timeline::{NOW, Timeline};
pub use token::Token;
pub use topic::About;

/// What became of a source's file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileState {
    pub accepted: Option<Attempt>,
    /// With the digest of its cause. Cleared when the file is next accepted.
    pub refused: Option<(Attempt, Digest)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attempt {
    pub digest: Digest,
    pub revision: u64,
    pub time: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    revision: u64,
    head: Digest,
    time: Time,
    /// By id.
    prompts: imbl::Vector<Arc<Prompt>>,
    names: names::Names,
    format_1: format_1::Templates,
    /// By id. `None` if erased.
    scopes: imbl::Vector<Option<Scope>>,
    scope_ids: imbl::HashMap<Scope, ScopeId>,
    tokens: imbl::Vector<Arc<Token>>,
    secrets: imbl::HashMap<Digest, TokenId>,
    files: imbl::OrdMap<SourceFile, FileState>,
    /// Decoded, because every promotion consults them.
    policies: imbl::OrdMap<String, Policy>,
    /// Proposal `n` is at `n - 1`.
    proposals: imbl::Vector<Arc<Proposal>>,
    open_proposals: imbl::OrdSet<u32>,
    has_erased_text: bool,
    documents: imbl::OrdMap<(DocumentKind, Arc<str>), Timeline<Option<Digest>>>,
    catalogue: Timeline<Catalogue>,
}

impl Default for State {
    fn default() -> Self {
        let built_in = [Scope::default(), Scope::server()];
        Self {
            revision: 0,
            head: Digest::default(),
            time: Time::default(),
            prompts: imbl::Vector::new(),
            names: names::Names::default(),
            format_1: format_1::Templates::default(),
            scopes: built_in.iter().cloned().map(Some).collect(),
            scope_ids: built_in.into_iter().zip((0..).map(ScopeId)).collect(),
            tokens: imbl::Vector::new(),
            secrets: imbl::HashMap::new(),
            files: imbl::OrdMap::new(),
            policies: imbl::OrdMap::new(),
            proposals: imbl::Vector::new(),
            open_proposals: imbl::OrdSet::new(),
            has_erased_text: false,
            documents: imbl::OrdMap::new(),
            catalogue: Timeline::new(0, Catalogue::default()),
        }
    }
}

impl State {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The digest of the newest commit.
    pub fn head(&self) -> Digest {
        self.head
    }

    /// Of the newest commit.
    pub fn time(&self) -> Time {
        self.time
    }

    /// Fails for a revision that is still to come.
    pub fn require_revision(&self, revision: u64) -> Result<u64> {
        if revision > self.revision {
            return Err(Error::new(
                Code::RevisionNotFound,
                format!("there is no revision {revision}; the newest is {}", self.revision),
            ));
        }
        Ok(revision)
    }

    /// Starts the next commit, whose events `apply` then takes.
    pub fn begin_commit(&mut self, now: Time) {
        self.revision += 1;
        self.time = self.time.max(now);
    }

    /// Ends that commit, once its bytes and so its digest are known.
    pub fn seal_commit(&mut self, head: Digest) {
        self.head = head;
    }

    pub fn prompt(&self, id: PromptId) -> &Prompt {
        self.try_prompt(id).expect("ids come from events that were applied")
    }

    /// For an id that a user gave, or that is newer than this state.
    pub fn try_prompt(&self, id: PromptId) -> Option<&Prompt> {
        self.prompts.get(id.0 as usize).or_else(|| self.format_1.get(id)).map(Arc::as_ref)
    }

    fn prompt_mut(&mut self, id: PromptId) -> &mut Prompt {
        let prompt = self.prompts.get_mut(id.0 as usize).or_else(|| self.format_1.get_mut(id));
        Arc::make_mut(prompt.expect("ids come from events that were applied"))
    }

    /// Shared prompts and personal templates, archived or not, in no order.
    pub fn prompts(&self) -> impl Iterator<Item = &Prompt> {
        self.prompts.iter().chain(self.format_1.all()).map(Arc::as_ref)
    }

    pub fn next_prompt_id(&self) -> PromptId {
        PromptId(self.prompts.len() as u32)
    }

    /// Until some text has been erased, no write has to look for it.
    pub fn has_erased_text(&self) -> bool {
        self.has_erased_text
    }

    pub fn files(&self) -> &imbl::OrdMap<SourceFile, FileState> {
        &self.files
    }

    pub fn policies(&self) -> &imbl::OrdMap<String, Policy> {
        &self.policies
    }

    /// In order of id.
    pub fn tokens(&self) -> impl ExactSizeIterator<Item = &Token> {
        self.tokens.iter().map(Arc::as_ref)
    }

    /// In order of id.
    pub fn proposals(&self) -> impl DoubleEndedIterator<Item = &Proposal> + ExactSizeIterator {
        self.proposals.iter().map(Arc::as_ref)
    }

    /// Every document that there ever was, with its past.
    pub fn documents(&self) -> &imbl::OrdMap<(DocumentKind, Arc<str>), Timeline<Option<Digest>>> {
        &self.documents
    }

    pub fn scope(&self, id: ScopeId) -> Option<&Scope> {
        self.scopes.get(id.0 as usize)?.as_ref()
    }

    pub fn scope_id(&self, scope: &Scope) -> Option<ScopeId> {
        self.scope_ids.get(scope).copied()
    }

    pub fn next_scope_id(&self) -> ScopeId {
        ScopeId(self.scopes.len() as u32)
    }

    pub fn token(&self, id: TokenId) -> Option<&Token> {
        self.tokens.get(id.0 as usize).map(Arc::as_ref)
    }

    /// Looking up the digest leaks nothing about the secret through timing.
    pub fn token_by_secret(&self, secret: &Digest) -> Option<&Token> {
        self.token(*self.secrets.get(secret)?)
    }

    /// Fails if the caller's token has been revoked or has expired since it was checked.
    pub fn check_caller(&self, caller: &Caller, now: Time) -> Result<()> {
        caller.actor.token.and_then(|id| self.token(id)).map_or(Ok(()), |token| token.check_valid(now))
    }

    pub fn proposal(&self, id: u32, at: u64) -> Result<&Proposal> {
        let found =
            (id as usize).checked_sub(1).and_then(|index| self.proposals.get(index)).filter(|it| it.revision <= at);
        found.map(Arc::as_ref).ok_or_else(|| Error::new(Code::ProposalNotFound, format!("there is no proposal {id}")))
    }

    pub fn open_proposals(&self) -> impl Iterator<Item = &Proposal> {
        self.open_proposals.iter().filter_map(|id| self.proposal(*id, NOW).ok())
    }

    pub fn document(&self, kind: DocumentKind, id: &str, at: u64) -> Option<&Digest> {
        self.documents.get(&(kind, id.into()))?.at(at)?.as_ref()
    }

    /// The documents of a kind in order of id.
    pub fn documents_of(&self, kind: DocumentKind, at: u64) -> impl Iterator<Item = (&str, &Digest)> {
        let entries = self.documents.range((kind, Arc::from(""))..).take_while(move |((on, _), _)| *on == kind);
        entries.filter_map(move |((_, id), history)| Some((&**id, history.at(at)?.as_ref()?)))
    }
}
