//! A plan: a prompt with every label, layer, include and static value fixed. Only variables are left.
//!
//! A plan is plain data. It needs no registry, so it can be cached, sent to a worker, or kept by a consumer.

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ModelStatus;
use crate::model::{Kind, Label, Name, Object, Place, Question, Receipt, Syntax, Variable, bucket_of};

/// A plan as a consumer fetches it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Planned {
    pub name: Name,
    pub version: u32,
    pub label: Option<Label>,
    pub plan: Plan,
    /// What the catalogue says of the plan's model.
    #[serde(flatten)]
    pub model_status: Option<ModelStatus>,
    /// For every render of this plan.
    pub receipt: Receipt,
    /// If a label is split: the buckets of the keys that get this plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buckets: Option<Vec<u8>>,
    /// Whether a read with no key gets this plan.
    pub keyless: bool,
}

impl Planned {
    pub fn serves(&self, key: Option<&str>) -> bool {
        self.buckets.as_ref().zip(key).map_or(self.keyless, |(buckets, key)| buckets.contains(&bucket_of(key)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub kind: Kind,
    /// Each after all that it includes, so the prompt itself is last.
    pub units: Vec<Unit>,
    pub model: Option<String>,
    pub params: Object,
    pub tools: Vec<Value>,
    /// The real name of each renamed tool, by the name that the model sees.
    pub tool_names: IndexMap<String, String>,
    pub settings: Object,
    pub config: Option<Value>,
}

/// The templates of one prompt. An included one keeps only what makes its system text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unit {
    pub name: String,
    pub declared: Option<IndexMap<String, Variable>>,
    /// Variables that its templates use, declared or not.
    pub used: IndexSet<String>,
    /// Its `values` and settings.
    pub fixed: Object,
    /// The index of the unit for each reference that it includes.
    pub includes: IndexMap<String, usize>,
    pub system: Vec<Part>,
    pub messages: Vec<PlannedMessage>,
    pub body: Option<Part>,
    pub state: Option<Part>,
    /// Each with its templates, in the order of `Question::templates`.
    pub questions: IndexMap<String, (Question, Vec<Part>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PlannedMessage {
    Text { role: String, parts: Vec<Part> },
    Placeholder(String),
}

/// One template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    pub place: Place,
    pub syntax: Syntax,
    pub text: String,
    pub cache_break: bool,
    pub skip_if_blank: Option<String>,
}
