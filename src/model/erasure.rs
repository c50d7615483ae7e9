//! What an erasure records, and what it can find.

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
    /// What the author of a proposal was warned of.
    Warnings,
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
