//! Plans, explanations, token budgets and the packaged prompts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Rendered;
use crate::model::{At, Context, Label, Level, Name, Reference, Scope, Time};

/// Fix a prompt's labels, layers, includes and settings, and leave its variables open.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FetchPlan {
    #[serde(rename = "ref")]
    pub reference: Reference,
    #[serde(default)]
    pub context: Context,
    /// Chooses among the versions of a split label. The same key always gets the same share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
}

/// What stands for the oldest turns of a conversation.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Summary {
    pub text: String,
    /// How many messages at the start of the history it replaces: the `replaces` of an earlier answer, or 0
    /// if the caller has dropped them itself.
    pub replaces: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Budget {
    pub limit: usize,
    /// An estimate for the system text, messages and tools of this answer, from which nothing was dropped.
    pub used: usize,
    /// Null if it is within the limit, or has no earlier turn to condense.
    pub condense: Option<Condense>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Condense {
    /// How many messages at the start of the history, as it was sent, the summary will replace.
    pub replaces: usize,
    /// The turns among them that no summary covers yet.
    pub turns: usize,
    /// False if the request will be over the limit even then.
    pub enough: bool,
    /// Send this to a model, and pass its answer back as `summary`.
    pub prompt: Box<Rendered>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PartKind {
    Section,
    Tool,
    /// A tool's parameter, named `tool.parameter`.
    Parameter,
    Setting,
}

/// Where one section, tool or setting came from.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Explained {
    /// The prompt that was rendered, or one that it includes.
    pub prompt: Name,
    pub kind: PartKind,
    pub name: String,
    /// Null if only ignored layers name it.
    pub winner: Option<Origin>,
    /// Narrowest first.
    pub overrode: Vec<Origin>,
    /// Live layers whose override the base does not allow.
    pub ignored: Vec<Origin>,
    /// Why it is not in the render: `disabled`, `chat_only`, `workflow_only`, or a blank variable.
    pub left_out: Option<String>,
    /// After layers: a section's template, a setting's value, a parameter's description, or a tool's `name` and
    /// `description`. Null for a part that is left out, unless the token may read each version that had a say.
    pub value: Value,
    /// The levels that may override it.
    pub open: Vec<Level>,
}

/// A prompt after its layers, part by part.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub name: Name,
    pub version: u32,
    pub label: Option<Label>,
    /// The prompt's own, with its sections in rendering order, then those of what it includes.
    pub parts: Vec<Explained>,
}

/// A version that had a say. Who, when and why are null if the token may not read it by itself.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// Differs from the explained prompt if that extends this one.
    pub prompt: Name,
    pub scope: Scope,
    pub version: u32,
    pub label: Option<Label>,
    /// The fields that it set.
    pub fields: Vec<String>,
    /// The commit that saved it.
    pub saved: Option<Authorship>,
    /// The commit that moved the label to it.
    pub promoted: Option<Authorship>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Authorship {
    pub revision: u64,
    pub time: Time,
    pub actor: String,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Seeded {
    pub revision: u64,
    /// Now at version 1, with `stable`.
    pub created: Vec<Name>,
    /// These existed, and were left alone.
    pub kept: Vec<Name>,
    /// The labels wait for this proposal to be approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<u32>,
}
