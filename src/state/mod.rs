//! The projections: all that the log says, in the shape that reads and rules need.
//!
//! A `State` is a value. Cloning it is cheap, and a clone never sees a later change. It holds no prompt
//! text, only digests, and it keeps every past position of every label.

mod apply;
mod catalogue;
mod erasure;
mod prompt;
mod proposal;
mod timeline;

use std::sync::Arc;

use crate::model::{
    Caller, Code, Digest, DocumentKind, Error, Name, Policy, PromptId, Result, Scope, ScopeId, SourceFile, Time,
    TokenId,
};

pub use catalogue::Catalogue;
pub use erasure::Erased;
pub use prompt::{Claim, Header, Line, Position, Prompt, Version};
pub use proposal::Proposal;
pub use timeline::{NOW, Timeline};

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub caller: Arc<Caller>,
    pub created: Time,
    pub expires: Option<Time>,
    /// The revisions that created and revoked it.
    pub since: u64,
    pub revoked: Option<u64>,
}

impl Token {
    pub fn check_valid(&self, now: Time) -> Result<()> {
        match self.expires {
            _ if self.revoked.is_some() => Err(Error::new(Code::TokenRevoked, "this token was revoked")),
            Some(end) if end <= now => Err(Error::new(Code::TokenExpired, format!("this token expired at {end}"))),
            _ => Ok(()),
        }
    }
}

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
    pub revision: u64,
    /// The digest of the newest commit.
    pub head: Digest,
    pub time: Time,
    pub prompts: imbl::Vector<Arc<Prompt>>,
    /// Which prompt has held each name.
    holders: imbl::HashMap<Name, Timeline<Option<PromptId>>>,
    /// The keys of `holders`, in order, for lists.
    names: imbl::OrdSet<Name>,
    /// For a name, each line that ever had a version that includes or extends it. Users' lines are left
    /// out: what one user links to must not stop anyone else's change.
    linked_from: imbl::HashMap<Name, imbl::OrdSet<(PromptId, Scope)>>,
    /// By id. `None` if erased.
    scopes: imbl::Vector<Option<Scope>>,
    scope_ids: imbl::HashMap<Scope, ScopeId>,
    pub tokens: imbl::Vector<Arc<Token>>,
    secrets: imbl::HashMap<Digest, TokenId>,
    pub files: imbl::OrdMap<SourceFile, FileState>,
    /// Decoded, because every promotion consults them.
    pub policies: imbl::OrdMap<String, Policy>,
    /// Proposal `n` is at `n - 1`.
    pub proposals: imbl::Vector<Arc<Proposal>>,
    open_proposals: imbl::OrdSet<u32>,
    pub erased: Erased,
    pub documents: imbl::OrdMap<(DocumentKind, Arc<str>), Timeline<Option<Digest>>>,
    catalogue: Timeline<Catalogue>,
    /// By version.
    pub evaluations: imbl::HashMap<(PromptId, ScopeId, u32), Timeline<Digest>>,
}

impl Default for State {
    fn default() -> Self {
        let built_in = [Scope::default(), Scope::server()];
        Self {
            revision: 0,
            head: Digest::default(),
            time: Time::default(),
            prompts: imbl::Vector::new(),
            holders: imbl::HashMap::new(),
            names: imbl::OrdSet::new(),
            linked_from: imbl::HashMap::new(),
            scopes: built_in.iter().cloned().map(Some).collect(),
            scope_ids: built_in.into_iter().zip((0..).map(ScopeId)).collect(),
            tokens: imbl::Vector::new(),
            secrets: imbl::HashMap::new(),
            files: imbl::OrdMap::new(),
            policies: imbl::OrdMap::new(),
            proposals: imbl::Vector::new(),
            open_proposals: imbl::OrdSet::new(),
            erased: Erased::default(),
            documents: imbl::OrdMap::new(),
            catalogue: Timeline::new(0, Catalogue::default()),
            evaluations: imbl::HashMap::new(),
        }
    }
}

impl State {
    pub fn prompt(&self, id: PromptId) -> &Prompt {
        &self.prompts[id.0 as usize]
    }

    /// The prompt that had this name at `at`, archived or not.
    pub fn find(&self, name: &str, at: u64) -> Option<&Prompt> {
        Some(self.prompt((*self.holders.get(name)?.at(at)?)?))
    }

    /// As `find`, with the error for a name that nothing holds.
    pub fn get(&self, name: &str, at: u64) -> Result<(&Prompt, &Header)> {
        let found = self.find(name, at).and_then(|prompt| Some((prompt, prompt.header.at(at)?)));
        found.ok_or_else(|| no_prompt(name))
    }

    /// As `get`, but an archived prompt is not found.
    pub fn live(&self, name: &str, at: u64) -> Result<(&Prompt, &Header)> {
        let (prompt, header) = self.get(name, at)?;
        if header.archived {
            return Err(Error::new(Code::Archived, format!("the prompt `{name}` is archived")));
        }
        Ok((prompt, header))
    }

    /// The prompts of `at` in order of name, starting at `from`.
    pub fn prompts_from<'a>(&'a self, from: &str, at: u64) -> impl Iterator<Item = (&'a Prompt, &'a Header)> + use<'a> {
        let names = self.names.range::<_, str>((std::ops::Bound::Included(from), std::ops::Bound::Unbounded));
        names.filter_map(move |name| self.get(name, at).ok())
    }

    /// Lines that may include or extend `name`: those that ever did.
    pub fn linked_from(&self, name: &str) -> impl Iterator<Item = (&Prompt, &Scope)> + use<'_> {
        self.linked_from.get(name).into_iter().flatten().map(|(id, scope)| (self.prompt(*id), scope))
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

    pub fn document(&self, shelf: DocumentKind, id: &str, at: u64) -> Option<&Digest> {
        self.documents.get(&(shelf, id.into()))?.at(at)?.as_ref()
    }

    /// The documents of a shelf in order of id.
    pub fn shelf(&self, shelf: DocumentKind, at: u64) -> impl Iterator<Item = (&str, &Digest)> {
        let entries = self.documents.range((shelf, Arc::from(""))..).take_while(move |((on, _), _)| *on == shelf);
        entries.filter_map(move |((_, id), history)| Some((&**id, history.at(at)?.as_ref()?)))
    }
}

pub fn no_prompt(name: &str) -> Error {
    Error::new(Code::PromptNotFound, format!("there is no prompt `{name}`"))
}
