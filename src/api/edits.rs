//! Edits of single sections.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::edit::Edit;
use crate::model::{Label, Name, Scope, Warning};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditPrompt {
    pub name: Name,
    /// Applied in order, all or none.
    pub edits: Vec<Edit>,
    /// The label to start from and to move; the prompt's default label if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    /// Edit the layer at this scope, which is created if need be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// Refuse with 409 unless the label is at this version; 0 if it must not be set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<u32>,
    /// Start from this version instead. The label then need not exist yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<u32>,
    /// Save a draft even if the token may move the label.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub draft: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl EditPrompt {
    pub fn new(name: Name, edits: Vec<Edit>) -> Self {
        Self { name, edits, label: None, scope: None, expect: None, from: None, draft: false, reason: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Edited {
    pub name: Name,
    pub scope: Scope,
    pub label: Label,
    /// The version that holds the edit.
    pub version: u32,
    /// The version that it was made from.
    pub parent: Option<u32>,
    /// False if that version already had this content.
    pub created: bool,
    /// Whether the label points at it. If not, consumers get nothing new until it is promoted.
    pub live: bool,
    /// The label moves once this proposal is approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<u32>,
    pub revision: u64,
    pub warnings: Vec<Warning>,
}

impl Edited {
    /// What became of the edit, in a sentence.
    pub fn summary(&self) -> String {
        let Self { version, label, .. } = self;
        let what = format!("version {version} of {}", self.scope.describe(&self.name));
        if let Some(proposal) = self.proposal {
            return format!(
                "Proposed {what} for `{label}`. It is not live until someone approves proposal {proposal}."
            );
        }
        match (self.created, self.live) {
            (true, true) => format!("Saved {what}, which is live as `{label}`."),
            (false, true) => format!("No new version: {what} has this content, and is live as `{label}`."),
            (true, false) => format!("Saved {what} as a draft. It is not live until it is promoted to `{label}`."),
            (false, false) => format!("No new version: {what} has this content. It is not live as `{label}`."),
        }
    }
}
