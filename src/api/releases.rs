//! Policies and proposals.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Affected, Authorship};
use crate::model::diff::Change;
use crate::model::{At, Label, Name, Patterns, Policy, Rule, Scope, Share, Warning};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetPolicy {
    pub names: Patterns,
    pub labels: Patterns,
    pub rules: Vec<Rule>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// Fields that are absent stay as they are. A new policy needs all three.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChangePolicy {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<Patterns>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<Patterns>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<Vec<Rule>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// For a read that takes only a moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AsOf {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Policies {
    /// By id. There are at most 1,000. A token gets those that can match a name on which it has a right.
    pub policies: BTreeMap<String, Policy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProposalStatus {
    Pending,
    Approved,
    Rejected,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListProposals {
    /// All if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<ProposalStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
    /// The `next` of the page before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Proposals {
    /// Oldest first, without diffs.
    pub proposals: Vec<ProposalDetails>,
    pub next: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProposalDetails {
    pub id: u32,
    pub status: ProposalStatus,
    pub proposed: Authorship,
    /// Who approved or rejected it.
    pub closed: Option<Authorship>,
    pub steps: Vec<ProposedStep>,
    /// If it changes a project, and then it has no `steps`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<ProposedProject>,
    /// Of one proposal: what its author was warned of, for a token that may read its drafts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    /// Of one pending proposal: each prompt that would render differently.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affects: Option<Vec<Affected>>,
    /// Of one pending proposal: why an approval would fail now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked: Option<String>,
    /// Of one pending proposal: why this token may not approve it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cannot_approve: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cannot_reject: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProposedStep {
    /// The type of the event that an approval commits.
    #[serde(rename = "type")]
    pub kind: String,
    pub name: Name,
    pub scope: Scope,
    /// The label that moves, or that becomes the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    pub from: Option<u32>,
    pub to: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Vec<Share>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_name: Option<Name>,
    /// From what is served now to each other version that would be. For a layer, inherited text stands in where one
    /// side has no override. A rename or restore gives each labelled version in full.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub diffs: BTreeMap<u32, Vec<Change>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProposedProject {
    pub id: String,
    pub removed: bool,
    /// Of one proposal, for a token that may read the project, or may read and promote everything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
}
