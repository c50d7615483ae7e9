//! What can be asked of the registry, and what comes of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::{MovedLabel, Written};
use crate::model::name::check_title;
use crate::model::{
    Content, Details, Digest, DocumentKind, Evaluation, Grant, Kind, Label, Model, Name, Object, Packed, Policy,
    PromptId, Provider, Result, RunRecord, Scope, Share, SourceFile, Time, TokenId, Warning, WebhookDocument, limits,
};
use crate::render::Findings;

/// Content that has passed every check that needs no state.
#[derive(Clone, Debug)]
pub struct Checked {
    pub content: Arc<Content>,
    pub packed: Packed,
    pub findings: Findings,
}

impl Checked {
    /// The checks that come before any template is parsed.
    pub fn pack(content: &Content) -> Result<Packed> {
        let packed = Packed::new(content)?;
        content.validate().map(|()| packed)
    }
}

#[derive(Clone, Debug)]
pub struct Save {
    pub name: Name,
    pub scope: Scope,
    /// Follows from the content if absent.
    pub kind: Option<Kind>,
    pub checked: Checked,
    /// Moved to the version, whether or not it is new.
    pub labels: Vec<Label>,
    /// The version that the edit started from; the newest if absent.
    pub parent: Option<u32>,
    /// The newest version that the author knew of; 0 for none.
    pub expect_latest: Option<u32>,
    /// Make a new version even if one has this content.
    pub always_new: bool,
}

impl Save {
    pub fn new(name: Name, scope: Scope, checked: Checked) -> Self {
        Self {
            name,
            scope,
            kind: None,
            checked,
            labels: Vec::new(),
            parent: None,
            expect_latest: None,
            always_new: false,
        }
    }
}

/// One label of one prompt at one scope.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub name: Name,
    pub scope: Scope,
    pub label: Label,
}

/// What a planner read, and built its commands on.
#[derive(Clone, Debug)]
pub enum Assumption {
    /// The label has not moved.
    Label(Pointer),
    /// The shared prompt of this name has gained no version, and has not been archived or restored.
    Versions(Name),
    Document(DocumentKind, String),
}

/// A whole prompt: the shared one of this name or, with a user's scope, that user's personal template.
#[derive(Clone, Debug)]
pub struct PromptAddress {
    pub name: Name,
    /// If absent, it is the prompt of this name on which the caller has a right.
    pub scope: Option<Scope>,
}

impl PromptAddress {
    pub fn at(name: &Name, scope: &Scope) -> Self {
        Self { name: name.clone(), scope: Some(scope.clone()) }
    }

    pub fn shared(name: &Name) -> Self {
        Self::at(name, &Scope::default())
    }
}

/// What a render or a run is of. A draft has no version, and no prompt unless it is a draft of one that exists.
#[derive(Clone, Debug)]
pub struct RunSubject {
    pub prompt: Option<PromptId>,
    pub scope: Scope,
    pub version: Option<u32>,
}

/// A write is a list of these, decided in order and committed together or not at all.
#[derive(Clone, Debug)]
pub enum Command {
    Save(Box<Save>),
    /// No version removes the label.
    Move {
        pointer: Pointer,
        version: Option<u32>,
    },
    /// A conflict unless the label is at this version, or, with none, is not set.
    Expect {
        pointer: Pointer,
        version: Option<u32>,
    },
    /// Fails with `lost_race` unless this is as it was at that revision, so that the write is planned again.
    Assume {
        assumption: Assumption,
        since: u64,
    },
    Split {
        pointer: Pointer,
        shares: Vec<Share>,
    },
    Rollback(Pointer),
    /// Takes a version of the base out of every read, and removes its labels.
    Withdraw {
        name: Name,
        version: u32,
    },
    Approve(u32),
    Reject(u32),
    Erase(super::erasure::Erase),
    Rename {
        prompt: PromptAddress,
        to: Name,
    },
    Archive(PromptAddress),
    Restore(PromptAddress),
    Describe {
        prompt: PromptAddress,
        description: Option<String>,
        tags: Option<Vec<String>>,
    },
    SetDefaultLabel {
        name: Name,
        label: Label,
    },
    /// Records a file as loaded. Does nothing if it already is, with this digest.
    AcceptFile {
        file: SourceFile,
        digest: Digest,
        modified: Option<Time>,
        /// A lost race unless this is the digest that was accepted last.
        replaces: Option<Digest>,
    },
    /// Records a refusal. Does nothing if it is already recorded, with this digest and cause.
    RefuseFile {
        file: SourceFile,
        digest: Digest,
        cause: String,
    },
    ForgetFile(SourceFile),
    /// Records what a file says about an existing prompt, as the base of later merges.
    Claim {
        file: SourceFile,
        name: Name,
        scope: Scope,
        content: Packed,
        details: Option<Details>,
    },
    CreateToken {
        name: String,
        subject: String,
        secret: Digest,
        expires: Option<Time>,
        grants: Vec<Grant>,
    },
    RevokeToken(TokenId),
    // In these six, `None` removes what has the id.
    SetProject {
        id: String,
        project: Option<Object>,
    },
    SetPolicy {
        id: String,
        policy: Option<Policy>,
    },
    SetWebhook {
        id: String,
        webhook: Option<WebhookDocument>,
    },
    SetProvider {
        id: String,
        provider: Option<Provider>,
    },
    SetModel {
        id: String,
        model: Option<Model>,
    },
    SetCondensingModel(Option<String>),
    RecordRun {
        subject: RunSubject,
        run: RunRecord,
    },
    Evaluate {
        name: Name,
        scope: Scope,
        version: u32,
        evaluation: Evaluation,
    },
}

impl From<Save> for Command {
    fn from(save: Save) -> Self {
        Self::Save(Box::new(save))
    }
}

/// Commands that become one commit.
#[derive(Clone, Debug, Default)]
pub struct Write {
    pub commands: Vec<Command>,
    pub reason: Option<String>,
    /// The git commit that a push comes from.
    pub git: Option<String>,
}

impl Write {
    pub fn new(commands: impl IntoIterator<Item = Command>, reason: Option<String>) -> Self {
        Self { commands: commands.into_iter().collect(), reason, git: None }
    }

    pub fn check_limits(&self) -> Result<()> {
        limits::check_size("the reason", self.reason.as_ref().map_or(0, String::len), limits::REASON_BYTES)?;
        self.git.iter().try_for_each(|git| check_title("git commit", git))
    }
}

/// The result of a write. It is stored for retries, so new fields need defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// Of the commit or, if nothing changed, of the state that was found.
    pub revision: u64,
    pub changed: bool,
    /// One for each `Save`, in order.
    pub saved: Vec<SavedVersion>,
    pub moved: Vec<MovedLabel>,
    pub token: Option<TokenId>,
    /// The proposal that the write's promotions became.
    pub proposal: Option<u32>,
    pub warnings: Vec<Warning>,
    /// This is the answer to an earlier request with the same idempotency key.
    #[serde(skip)]
    pub repeated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedVersion {
    pub name: Name,
    pub scope: Scope,
    pub version: u32,
    /// False if a version already had this content.
    pub created: bool,
}

impl From<Outcome> for Written {
    fn from(Outcome { revision, changed, moved, warnings, proposal, .. }: Outcome) -> Self {
        Self { revision, changed, moved, warnings, proposal, needs_approval: false, affects: None, steps: None }
    }
}
