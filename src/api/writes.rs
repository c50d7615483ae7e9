//! Saves, promotions and changes to a prompt as a whole.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Content, Kind, Label, Name, Reference, Scope, Share, Warning, present};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SaveVersion {
    pub name: Name,
    pub content: Content,
    /// Follows from the content if absent. Fixed when the prompt is created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// Moved to this version in the same commit. Each needs `prompt:promote`.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub labels: Vec<Label>,
    /// The version that this one was edited from; the newest if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    /// Refuse with 409 unless this is the newest version; 0 if the prompt must be new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect_latest: Option<u32>,
    /// Replaces the prompt's description in the same commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Replaces the prompt's tags in the same commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl SaveVersion {
    pub fn new(name: Name, content: Content) -> Self {
        Self {
            name,
            content,
            kind: None,
            scope: None,
            labels: Vec::new(),
            parent: None,
            expect_latest: None,
            description: None,
            tags: None,
            reason: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Saved {
    pub name: Name,
    pub version: u32,
    pub revision: u64,
    /// False if that version already had this content.
    pub created: bool,
    /// The labels did not move: they wait for this proposal to be approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<u32>,
    pub moved: Vec<MovedLabel>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Promote {
    /// All are made in one commit, or none.
    pub moves: Vec<Move>,
    /// Check everything and list what would change, but write nothing.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub dry_run: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Move {
    pub name: Name,
    pub label: Label,
    /// Null removes the label. Give this or `split`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub version: Option<Option<u32>>,
    /// Shares the label among versions, by the caller's `key`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Vec<Share>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// Refuse with 409 unless the label is at this version; null or 0 if it must not be set.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub expect: Option<Option<u32>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    pub name: Name,
    /// The prompt's default label if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// Refuse with 409 unless the label is at this version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<u32>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub dry_run: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// Fields that are absent stay as they are.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdatePrompt {
    pub name: Name,
    /// `user:U` names that user's personal template. If absent, it is the prompt of this name that the token may change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// A new name. Versions, labels and history go with the prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rename: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archived: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_label: Option<Label>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Written {
    /// Of the commit or, if nothing changed, the newest.
    pub revision: u64,
    pub changed: bool,
    /// Nothing was promoted: that waits for this proposal to be approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<u32>,
    /// After a dry run: the write would become a proposal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_approval: bool,
    pub moved: Vec<MovedLabel>,
    pub warnings: Vec<Warning>,
    /// After a dry run: each prompt that would render differently, of those that the token may see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affects: Option<Vec<Affected>>,
    /// After a dry run: what would change, as a proposal lists it. The first 20 have their diffs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<super::ProposedStep>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MovedLabel {
    pub name: Name,
    pub scope: Scope,
    pub label: Label,
    pub from: Option<u32>,
    /// With a split, the largest share.
    pub to: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Vec<Share>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Affected {
    pub name: Name,
    #[serde(rename = "ref")]
    pub reference: Reference,
    pub scope: Scope,
}

/// For a write that takes nothing else.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WithReason {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
