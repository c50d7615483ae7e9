//! Running a version on its model, and recording how it did.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Budget, Render, Summary};
use crate::model::{Evaluation, Label, Metric, Name, Scope, Time, Usage, Verdict};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    #[serde(flatten)]
    pub render: Render,
    /// Answer with server-sent events: `delta` for each piece of text, then `done` or `error`.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub stream: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Ran {
    /// Null for a draft with no name.
    pub name: Option<Name>,
    /// Null for a draft.
    pub version: Option<u32>,
    pub label: Option<Label>,
    /// The version's model, by its name in the catalogue.
    pub model: String,
    /// What the provider was asked for.
    pub model_id: String,
    /// The model that answered, as the provider names it.
    pub answered_by: Option<String>,
    /// For a generative prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The tools that the model asked for. None is called.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// For a decision: one for each question, in their order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answers: Option<IndexMap<String, Answer>>,
    /// A generative model gave the answers, so none holds a probability.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub structured_output: bool,
    pub usage: Usage,
    /// The provider's time, retries included.
    pub duration_ms: f64,
    /// The body that was sent to the provider.
    pub request: Value,
    /// Placeholders that were sent as text.
    pub unresolved: Vec<String>,
    /// With `budget`, as in a render.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// The daemon condensed earlier turns, and this answer already uses the result. Pass it back on later turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// Of the run's record. Null if the log could not be written.
    pub revision: Option<u64>,
}

/// The data of a `delta` event.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Delta {
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub id: String,
    /// The tool's real name, also if a layer renamed it.
    pub name: String,
    pub arguments: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Answer {
    Noul {
        /// The probability of yes. With `structured_output` it is only 1 for yes or 0 for no.
        noul: f64,
    },
    Choice {
        choice: String,
        #[serde(flatten)]
        odds: Odds,
    },
    Score {
        /// A position among the levels, from 0.
        score: f64,
        /// The text of each level, by its number.
        #[serde(default)]
        legend: IndexMap<String, Value>,
        #[serde(flatten)]
        odds: Odds,
    },
}

/// Present only if the provider gave them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Odds {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    /// By option, or by the number of a level.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probabilities: Option<IndexMap<String, f64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evaluate {
    pub name: Name,
    pub version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    pub verdict: Verdict,
    #[serde(default)]
    pub metrics: Vec<Metric>,
    #[serde(default)]
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EvaluationDetails {
    #[serde(flatten)]
    pub evaluation: Evaluation,
    pub revision: u64,
    pub time: Time,
    pub actor: String,
}
