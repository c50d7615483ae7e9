//! The records of the log. Every name and shape here is stored, so it may gain fields but never change.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Code, Digest, Erasure, Error, Kind, Label, Manifest, Name, Reference, RunRecord, Split, Time};

/// What this build writes. It reads every earlier format too.
pub const FORMAT: u32 = 2;

/// Ids count up from 0 in order of creation, and outlive renames and erasure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PromptId(pub u32);

/// 0 is the base and 1 is `server`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ScopeId(pub u32);

impl ScopeId {
    pub const BASE: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TokenId(pub u32);

/// A person or a service, and the token that it used. The daemon and its watched sources use none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Actor {
    pub subject: Arc<str>,
    pub token: Option<TokenId>,
}

/// What makes a retry the same request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestId {
    /// Of the subject and its idempotency key.
    pub key: Digest,
    /// Of what was asked.
    pub fingerprint: Digest,
}

/// One atomic step for the disk, for readers and for subscribers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    pub format: u32,
    /// From 1, with no gaps.
    pub revision: u64,
    /// The digest of the stored bytes of the commit before; zeros in the first.
    pub previous: Digest,
    /// Never less than that of the commit before.
    pub millis: i64,
    pub actor: Actor,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<RequestId>,
    /// The git commit that a push came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<String>,
    pub events: Vec<Event>,
}

impl Commit {
    pub fn time(&self) -> Time {
        Time(self.millis)
    }
}

/// What was found in a version when it was saved, so that nothing parses it again to learn this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Facts {
    pub analyser: u32,
    pub kind: Kind,
    /// Whether it has `variables`, which then are all that its callers know to send.
    pub declares: bool,
    /// Those that it declares or uses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    /// Those of `variables` without which every render fails.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// The names of its `values` and `settings`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub includes: Vec<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extends: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The id of each project that it looks up. `None` stands for an id that is computed, and so could be any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub projects: Vec<Option<String>>,
}

impl Facts {
    /// All that it extends or includes.
    pub fn links(&self) -> impl Iterator<Item = &Reference> {
        self.extends.iter().chain(&self.includes)
    }

    pub fn may_look_up(&self, project: &str) -> bool {
        self.projects.iter().any(|id| id.as_ref().is_none_or(|id| id == project))
    }
}

/// One file of a watched or pushed source. A source may feed several labels, each at its own pace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceFile {
    pub source: Arc<str>,
    pub label: Label,
    pub path: Arc<str>,
}

/// The kinds of JSON document that the log keeps beside prompts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DocumentKind {
    Project,
    Policy,
    Webhook,
    Provider,
    Model,
    Setting,
}

impl DocumentKind {
    pub fn not_found(self, id: &str) -> Error {
        Error::new(Code::DocumentNotFound, format!("there is no {self} `{id}`"))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Project => "project",
            Self::Policy => "policy",
            Self::Webhook => "webhook",
            Self::Provider => "provider",
            Self::Model => "model",
            Self::Setting => "setting",
        }
    }
}

impl fmt::Display for DocumentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// An event or field that this build does not know fails to decode, and so is never skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Event {
    /// With `owner`, a user's personal template.
    #[serde(rename = "prompt.created")]
    PromptCreated {
        prompt: PromptId,
        name: Name,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        owner: Option<ScopeId>,
    },
    #[serde(rename = "prompt.renamed")]
    PromptRenamed { prompt: PromptId, from: Name, name: Name },
    #[serde(rename = "prompt.archived")]
    PromptArchived { prompt: PromptId },
    #[serde(rename = "prompt.restored")]
    PromptRestored { prompt: PromptId },
    /// Only format 1 has `scope`, to say whose personal template is meant.
    #[serde(rename = "prompt.described")]
    PromptDescribed {
        prompt: PromptId,
        details: Digest,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        scope: Option<ScopeId>,
    },
    #[serde(rename = "prompt.default_changed")]
    DefaultChanged { prompt: PromptId, label: Label },
    /// `text` holds the scope, a line feed and a salt, so that an erased user id cannot be guessed from it.
    #[serde(rename = "scope.created")]
    ScopeCreated { scope: ScopeId, text: Digest },
    #[serde(rename = "version.saved")]
    VersionSaved {
        prompt: PromptId,
        scope: ScopeId,
        version: u32,
        parent: Option<u32>,
        content: Manifest,
        facts: Facts,
    },
    #[serde(rename = "version.evaluated")]
    VersionEvaluated { prompt: PromptId, scope: ScopeId, version: u32, evaluation: Digest },
    /// A draft has no version, and no prompt unless it is a draft of one that exists.
    #[serde(rename = "run.recorded")]
    RunRecorded { prompt: Option<PromptId>, scope: ScopeId, version: Option<u32>, run: RunRecord },
    #[serde(rename = "label.moved")]
    LabelMoved {
        prompt: PromptId,
        scope: ScopeId,
        label: Label,
        from: Option<u32>,
        /// With a split, the largest share.
        to: Option<u32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        split: Option<Split>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        rollback: bool,
        /// It comes from a proposal.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        approved: bool,
        /// It takes back an approved move, and so needed no approval.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        undo: bool,
    },
    #[serde(rename = "version.withdrawn")]
    VersionWithdrawn { prompt: PromptId, version: u32 },
    #[serde(rename = "proposal.opened")]
    ProposalOpened {
        proposal: u32,
        subject: Arc<str>,
        held: Vec<Event>,
        /// What its author was warned of, for the reviewer.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        warnings: Option<Digest>,
        /// Only format 1 has this, and nothing reads it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        basis: Option<Digest>,
    },
    /// An approval's commit goes on with the events that were held.
    #[serde(rename = "proposal.closed")]
    ProposalClosed { proposal: u32, approved: bool },
    #[serde(rename = "erased")]
    Erased(Erasure),
    #[serde(rename = "file.accepted")]
    FileAccepted {
        file: SourceFile,
        digest: Digest,
        /// When the file was last written, in milliseconds. Only in a cluster, whose nodes compare their copies.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        modified: Option<i64>,
    },
    #[serde(rename = "file.refused")]
    FileRefused { file: SourceFile, digest: Digest, cause: Digest },
    #[serde(rename = "file.forgotten")]
    FileForgotten { file: SourceFile },
    /// What a file said about one prompt: the base of the next three-way merge.
    #[serde(rename = "file.claimed")]
    FileClaimed { file: SourceFile, prompt: PromptId, scope: ScopeId, content: Manifest, details: Option<Digest> },
    /// `secret` is the digest of the token, which is stored nowhere.
    #[serde(rename = "token.created")]
    TokenCreated {
        token: TokenId,
        name: String,
        subject: Arc<str>,
        secret: Digest,
        expires: Option<i64>,
        grants: Digest,
    },
    #[serde(rename = "token.revoked")]
    TokenRevoked { token: TokenId },
    /// No `body` removes the document.
    #[serde(rename = "document.set")]
    DocumentSet {
        #[serde(rename = "shelf")]
        kind: DocumentKind,
        id: Arc<str>,
        body: Option<Digest>,
    },
}
