//! The section API's queries, bodies and answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use super::template::{Done, MAIN};
use crate::model::{Object, Section};

#[derive(Deserialize, JsonSchema)]
pub struct Ignored {}

#[derive(Deserialize, JsonSchema)]
pub struct Of {
    /// The template; `t` is the prompt `templates/t`.
    #[serde(default = "main")]
    pub prompt_type: String,
}

fn main() -> String {
    MAIN.into()
}

#[derive(Deserialize, JsonSchema)]
pub struct Why {
    pub reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Detail {
    /// `true` gives each section's text and order instead of a preview.
    pub include_content: Option<String>,
}

/// Null leaves a field as it is.
#[derive(Deserialize, JsonSchema)]
pub struct SectionFields {
    /// Needed to add a section, and ignored otherwise.
    pub name: Option<String>,
    pub content: Option<String>,
    pub enabled: Option<bool>,
    pub order: Option<Number>,
    pub cache_break: Option<bool>,
    pub cache_break_reason: Option<String>,
    pub workflow_only: Option<bool>,
    pub chat_only: Option<bool>,
    /// Only for the path `template-variables`. Without it, that path is the section of that name.
    pub template_variables: Option<Vec<Object>>,
    pub reason: Option<String>,
}

impl SectionFields {
    pub fn split(self, name: String) -> (Section, Option<String>) {
        let Self { content, enabled, order, cache_break, cache_break_reason, workflow_only, chat_only, .. } = self;
        let flags = Section { enabled, cache_break, workflow_only, chat_only, ..Section::default() };
        (Section { name, content, order, cache_break_reason, ..flags }, self.reason)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct ReplaceSections {
    pub sections: Vec<Object>,
    /// The `prompt_version` that was read. If it is no longer live, the answer is 409.
    #[serde(alias = "expect", alias = "expected_version")]
    pub prompt_version: Option<u32>,
    pub reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct RenameSection {
    pub new_name: String,
    pub reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct TemplateList {
    pub templates: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct SectionList {
    pub sections: Vec<Object>,
    pub total_token_estimate: usize,
    pub sections_count: usize,
    pub priority_in_use: String,
    pub prompt_version: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct TemplateConfig {
    pub config: Object,
    pub has_config: bool,
    pub template_variables: Vec<Value>,
}

#[derive(Serialize, JsonSchema)]
pub struct VariablesDeclared {
    #[serde(flatten)]
    pub done: Done,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_variables: Option<Vec<Value>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Acknowledged {
    pub success: bool,
    pub message: String,
    /// The changes are not live until these are approved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proposals: Vec<u32>,
}
