//! What an erasure records, and which blobs each event refers to.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Code, Commit, Digest, Error, Event, Label, Manifest, PromptId, Result, ScopeId, Store, TokenId, decode};

/// It names blobs by digest and a scope by id, so it holds nothing of what was erased.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "lowercase")]
pub enum Erasure {
    /// `claims` are the files' claims that lose a blob, and so can be the base of no merge.
    Text { blobs: BTreeSet<Digest>, claims: Vec<(PromptId, ScopeId, Label)> },
    /// No `scope` if only grants named it.
    Scope { scope: Option<ScopeId>, blobs: BTreeSet<Digest> },
    /// What is left of a token's grants, which named an erased scope.
    Grants { token: TokenId, grants: Digest },
}

impl Erasure {
    pub fn event_type(&self) -> &'static str {
        match self {
            Self::Text { .. } => "text.erased",
            Self::Scope { .. } => "scope.erased",
            Self::Grants { .. } => "token.narrowed",
        }
    }
}

pub fn erased() -> Error {
    Error::new(Code::Erased, "this text was erased")
}

/// For a list, which goes on without what was erased.
pub fn unless_erased<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.code == Code::Erased => Ok(None),
        read => read.map(Some),
    }
}

/// What a blob is to the commit that refers to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ErasedPart")]
pub enum Part {
    Content,
    Reason,
    Description,
    Evaluation,
    FileClaim,
    RefusalCause,
    Document,
    Grants,
    Scope,
    /// No blob, but the commit itself, with its names, labels, subjects, file paths and variable names.
    Record,
}

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Manifest {
    /// Every blob that it needs, but for those that only an erased group names.
    pub fn blobs(&self, store: &dyn Store) -> Result<Vec<Digest>> {
        let mut digests: Vec<Digest> = self.digests().copied().collect();
        for group in self.texts.iter().filter(|_| self.grouped) {
            if let Some(bytes) = unless_erased(store.blob(group))? {
                digests.extend(decode::<Vec<Digest>>(&bytes)?);
            }
        }
        Ok(digests)
    }
}

impl Event {
    /// Every blob that it needs. `verify` and erasure know of no others, so this names each kind of event.
    pub fn blobs(&self, store: &dyn Store) -> Result<Vec<(Part, Digest)>> {
        let (part, digests) = match self {
            Self::VersionSaved { content, .. } => (Part::Content, content.blobs(store)?),
            Self::FileClaimed { content, details, .. } => {
                (Part::FileClaim, content.blobs(store)?.into_iter().chain(*details).collect())
            }
            Self::PromptDescribed { details, .. } => (Part::Description, vec![*details]),
            Self::ScopeCreated { text, .. } => (Part::Scope, vec![*text]),
            Self::VersionEvaluated { evaluation, .. } => (Part::Evaluation, vec![*evaluation]),
            Self::FileRefused { cause, .. } => (Part::RefusalCause, vec![*cause]),
            Self::TokenCreated { grants, .. } | Self::Erased(Erasure::Grants { grants, .. }) => {
                (Part::Grants, vec![*grants])
            }
            Self::DocumentSet { body, .. } => (Part::Document, Vec::from_iter(*body)),
            Self::ProposalOpened { held, .. } => {
                return Ok(held.iter().map(|event| event.blobs(store)).collect::<Result<Vec<_>>>()?.concat());
            }
            Self::PromptCreated { .. }
            | Self::PromptRenamed { .. }
            | Self::PromptArchived { .. }
            | Self::PromptRestored { .. }
            | Self::DefaultChanged { .. }
            | Self::RunRecorded { .. }
            | Self::LabelMoved { .. }
            | Self::VersionWithdrawn { .. }
            | Self::ProposalClosed { .. }
            | Self::Erased(Erasure::Text { .. } | Erasure::Scope { .. })
            | Self::FileAccepted { .. }
            | Self::FileForgotten { .. }
            | Self::TokenRevoked { .. } => return Ok(Vec::new()),
        };
        Ok(digests.into_iter().map(|digest| (part, digest)).collect())
    }
}

impl Commit {
    /// The blobs that it takes out of the log.
    pub fn erases(&self) -> impl Iterator<Item = &Digest> {
        let lists = self.events.iter().filter_map(|event| match event {
            Event::Erased(Erasure::Text { blobs, .. } | Erasure::Scope { blobs, .. }) => Some(blobs),
            _ => None,
        });
        lists.flatten()
    }
}
