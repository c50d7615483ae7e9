//! Langfuse's requests and answers. Unknown fields are ignored, as there, so that a newer SDK still works.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::Time;

/// The label that Langfuse computes: it is always on the newest version.
pub const LATEST: &str = "latest";
/// The label of a fetch that names none.
pub const PRODUCTION: &str = "production";
/// The id and name of the only project.
pub const PROJECT: &str = "promptd";
/// The most rows that a page of a list holds.
pub const PAGE: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "LangfuseType")]
pub enum Type {
    Text,
    Chat,
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text, or a list of messages (`role` and text as `content`) and placeholders")]
#[schemars(rename = "LangfuseTemplate")]
pub enum Template {
    Text(String),
    Chat(Vec<Entry>),
}

impl Template {
    pub fn kind(&self) -> Type {
        match self {
            Self::Text(_) => Type::Text,
            Self::Chat(_) => Type::Chat,
        }
    }

    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Text(text) => vec![text],
            Self::Chat(entries) => entries.iter_mut().filter_map(Entry::text_mut).collect(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "LangfuseEntry")]
pub enum Entry {
    Placeholder {
        #[serde(rename = "type")]
        tag: PlaceholderTag,
        name: String,
    },
    Message {
        role: String,
        content: String,
    },
}

impl Entry {
    fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Message { content, .. } => Some(content),
            Self::Placeholder { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum PlaceholderTag {
    Placeholder,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "LangfuseCreate")]
pub struct Create {
    pub name: String,
    /// `text` if absent.
    #[serde(rename = "type")]
    pub kind: Option<Type>,
    pub prompt: Template,
    pub config: Option<Value>,
    pub labels: Option<Vec<String>>,
    /// Replaces the prompt's tags; null keeps them.
    pub tags: Option<Vec<String>>,
    pub commit_message: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "LangfuseRelabel")]
pub struct Relabel {
    pub new_labels: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Which {
    pub version: Option<u32>,
    pub label: Option<String>,
    /// In a fetch, false leaves references as they were written.
    pub resolve: Option<bool>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "LangfusePrompt")]
pub struct Prompt {
    pub id: String,
    pub project_id: &'static str,
    pub name: String,
    pub version: u32,
    #[serde(rename = "type")]
    pub kind: Type,
    pub prompt: Template,
    pub config: Value,
    pub labels: Vec<String>,
    pub tags: Vec<String>,
    /// Whether it holds `production`.
    pub is_active: bool,
    pub commit_message: Option<String>,
    pub created_by: String,
    pub created_at: Time,
    pub updated_at: Time,
    /// Null unless references were resolved.
    pub resolution_graph: Option<Value>,
    /// Not Langfuse's. After a write: its labels move once this proposal is approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<u32>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct List {
    pub name: Option<String>,
    pub label: Option<String>,
    pub tag: Option<String>,
    pub version: Option<u32>,
    pub from_updated_at: Option<Time>,
    pub to_updated_at: Option<Time>,
    /// A JSON list of conditions, in place of the other filters.
    pub filter: Option<String>,
    /// From 1 to 100; 10 if absent.
    pub limit: Option<usize>,
    /// In v2, from 1.
    pub page: Option<usize>,
    /// In v3, the `meta.cursor` of the page before.
    pub cursor: Option<String>,
}
