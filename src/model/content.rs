//! What a version holds: text, model and parameters as one unit.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Level, Object, Place, Question, Reference, Section, Sections, Tool};

/// The `plain` syntax knows these without a declaration.
pub const SYSTEM_VARIABLES: [&str; 11] = [
    "session_meta",
    "tools_section",
    "skills_section",
    "rules_section",
    "rules_reminder",
    "workflow_overview",
    "workflow_structure",
    "workflow_definition_json",
    "extra_tools",
    AGENT_TEXT,
    "upstream_summary",
];

/// The one fixed value that a caller adds to: the agent's text comes first, then the caller's.
pub const AGENT_TEXT: &str = "custom_append";

/// The setting that keeps only questions and answers of earlier turns. Only a project may change it.
pub const DISABLE_EXTENDED_CONTEXT: &str = "disable-extended-context";

pub const ROLES: [&str; 6] = ["system", "developer", "user", "assistant", "tool", "function"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Generative,
    Decision,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Syntax {
    #[default]
    Jinja,
    Plain,
}

/// `==` ignores the order of keys. Two versions are the same when their `Packed::id`s are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Content {
    /// `jinja` if absent. A layer, and a prompt that extends another, take the syntax of their base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub syntax: Option<Syntax>,
    /// Inherit all that this version does not set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extends: Option<Reference>,
    /// Variables that this version fixes.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub values: Object,
    #[serde(skip_serializing_if = "Sections::is_empty")]
    pub system: Sections,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Message>,
    /// One template with role markers, in place of `system` and `messages`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// A decision's state: sent as JSON if it renders to an object or array, else as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub questions: IndexMap<String, Question>,
    /// Inferred from the templates if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variables: Option<IndexMap<String, Variable>>,
    /// Values that layers may override. Templates read them like variables; callers cannot set them.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub settings: IndexMap<String, Setting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub params: Object,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    /// Any JSON, for the consumer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Value>,
    /// Stored and returned, never rendered.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub preambles: Object,
    /// Unknown keys of an imported file.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub extra: Object,
}

/// Either `role` with `content`, or `placeholder` alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Message {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    #[serde(skip_serializing_if = "Sections::is_empty")]
    pub content: Sections,
    /// The variable whose list of messages goes here, untouched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placeholder: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Variable {
    #[serde(rename = "type")]
    pub kind: VariableType,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub default: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// A list of messages: in a `body`, a line that holds only this variable expands to them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub thread: bool,
    /// Unknown keys of an imported file.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub extra: Object,
}

/// Tells a field that is null from one that is absent.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum VariableType {
    Str,
    Int,
    Float,
    Bool,
    List,
    Object,
    #[default]
    Any,
}

impl VariableType {
    pub fn accepts(self, value: &Value) -> bool {
        match self {
            Self::Str => value.is_string(),
            Self::Int => value.is_i64() || value.is_u64(),
            Self::Float => value.is_number(),
            Self::Bool => value.is_boolean(),
            Self::List => value.is_array(),
            Self::Object => value.is_object(),
            Self::Any => true,
        }
    }

    /// What to call a value's type in an error, which must not print the value.
    pub fn name_of(value: &Value) -> String {
        let types = [Self::Str, Self::Int, Self::Float, Self::Bool, Self::List, Self::Object];
        types.into_iter().find(|kind| kind.accepts(value)).map_or("null".into(), |kind| kind.to_string())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    pub value: Value,
    /// The levels that may override it; `server`, `project` and `agent` if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overridable: Option<Vec<Level>>,
}

/// What people say about a prompt. It is not part of any version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Details {
    pub description: String,
    pub tags: Vec<String>,
}

impl Content {
    pub fn syntax(&self) -> Syntax {
        self.syntax.unwrap_or_default()
    }

    pub fn kind(&self) -> Kind {
        if self.state.is_some() || !self.questions.is_empty() { Kind::Decision } else { Kind::Generative }
    }

    /// The kind, unless the content could be of either.
    pub fn evident_kind(&self) -> Option<Kind> {
        (self.kind() == Kind::Decision || self.has_generative_fields()).then(|| self.kind())
    }

    pub(super) fn has_generative_fields(&self) -> bool {
        !(self.system.is_empty() && self.messages.is_empty() && self.tools.is_empty() && self.params.is_empty())
            || self.body.is_some()
    }

    /// Whether `name` is a declared variable, a fixed value or a setting.
    pub fn knows(&self, name: &str) -> bool {
        self.variables.as_ref().is_some_and(|declared| declared.contains_key(name))
            || self.values.contains_key(name)
            || self.settings.contains_key(name)
    }

    /// The sections that have a name of their own: all but messages written as one string.
    pub fn sections(&self) -> impl Iterator<Item = &Section> {
        let listed = self.messages.iter().filter(|message| message.content.as_bare().is_none());
        self.system.iter().chain(listed.flat_map(|message| message.content.iter()))
    }

    /// Every template, with its place.
    pub fn templates(&self) -> Vec<(Place, &str)> {
        let field = |path: String| Place { field: Some(path), ..Place::default() };
        let mut templates = Vec::new();
        let messages = self.messages.iter().enumerate().map(|(index, message)| (Some(index), &message.content));
        for (message, sections) in [(None, &self.system)].into_iter().chain(messages) {
            templates
                .extend(sections.iter().map(|section| (section_place(message, sections, section), section.text())));
        }
        templates.extend(self.body.iter().map(|body| (field("body".into()), body.as_str())));
        templates.extend(self.state.iter().map(|state| (field("state".into()), state.as_str())));
        for (id, question) in &self.questions {
            let texts = question.templates().into_iter();
            templates.extend(texts.map(|(path, text)| (field(format!("questions.{id}.{path}")), text)));
        }
        templates
    }
}

/// The place of `section`, one of the `sections` of a message or of the system prompt.
pub fn section_place(message: Option<usize>, sections: &Sections, section: &Section) -> Place {
    let unnamed = message.is_some() && sections.as_bare().is_some();
    Place {
        section: (!unnamed).then(|| section.name.clone()),
        field: message.map(|index| format!("messages[{index}]")),
        ..Place::default()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for VariableType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
