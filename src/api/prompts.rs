//! Reading prompts and their versions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Affected, EvaluationDetails, ModelStatus};
use crate::model::diff::Change;
use crate::model::{At, Content, Kind, Label, Name, Reference, Scope, Share, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListPrompts {
    /// Only names that start with this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// Only prompts that have versions at this scope, with their labels there. `user:U` is a personal library.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// List archived prompts instead.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub archived: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
    /// The `next` of the page before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Prompts {
    /// In order of name.
    pub prompts: Vec<PromptSummary>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PromptSummary {
    pub name: Name,
    pub kind: Kind,
    pub labels: BTreeMap<Label, u32>,
    /// The shares of each label that is split; `labels` has the largest.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub splits: BTreeMap<Label, Vec<Share>>,
    pub default_label: Label,
    /// The newest version that the token may read.
    pub latest: Option<u32>,
    pub description: String,
    pub tags: Vec<String>,
    pub archived: bool,
    /// It is a user's own template, and not a layer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub personal: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowPrompt {
    pub name: Name,
    /// Whose labels to give; the base if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PromptDetails {
    #[serde(flatten)]
    pub summary: PromptSummary,
    /// The first 1,000 layers that the token may see. For a personal template: the libraries that have one of its name.
    pub layers: Vec<LayerSummary>,
    /// The labelled versions that include or extend this prompt, directly or not.
    pub used_by: Vec<Affected>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LayerSummary {
    pub scope: Scope,
    pub labels: BTreeMap<Label, u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListVersions {
    pub name: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// Only this version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// False leaves each version's content out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
    /// The `next` of the page before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Versions {
    /// Oldest first. Drafts are listed for `prompt:update`, and for `prompt:read` with `prompt:promote`.
    pub versions: Vec<VersionDetails>,
    pub next: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VersionDetails {
    pub version: u32,
    pub parent: Option<u32>,
    pub labels: Vec<Label>,
    /// It has never held a label.
    pub draft: bool,
    /// Some of its text was erased, so it has no `content`.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub erased: bool,
    pub revision: u64,
    pub time: Time,
    pub actor: String,
    pub reason: Option<String>,
    /// The git commit that it was pushed from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<String>,
    /// Equal for versions with equal content.
    pub digest: String,
    /// What a caller can send, the variables of included prompts too.
    pub variables: Vec<String>,
    pub includes: Vec<Reference>,
    /// The newest one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluation: Option<EvaluationDetails>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Content>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    /// Chooses among the versions of a split label. The same key always gets the same share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(rename = "ref")]
    pub reference: Reference,
    /// Read the layer at this scope instead of the base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
}

impl From<Reference> for Resolve {
    fn from(reference: Reference) -> Self {
        Self { reference, scope: None, at: None, key: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Resolved {
    pub name: Name,
    pub version: u32,
    /// Null for a reference by number.
    pub label: Option<Label>,
    pub kind: Kind,
    /// What a caller can send, the variables of included prompts too.
    pub variables: Vec<String>,
    /// Its own, or that of what it extends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(flatten)]
    pub model_status: Option<ModelStatus>,
    /// As it was saved: without layers, and with includes as written.
    pub content: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiffVersions {
    pub from: Reference,
    pub to: Reference,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// As `name@version`.
    pub from: Reference,
    pub to: Reference,
    pub changes: Vec<Change>,
}
