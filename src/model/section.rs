//! Sections: the named pieces of a system prompt or a message.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, DerefMut};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, value::SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Number;

use super::{Level, Object};

/// Whether a render is for a conversation or for a step of a workflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Context {
    #[default]
    Chat,
    Workflow,
}

/// Fields stay absent when not given, because an override changes only those that it gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// Ascending; 0 if absent. Ties keep their place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat_only: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow_only: Option<bool>,
    /// The stable prefix ends just before this section.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_break: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_break_reason: Option<String>,
    /// Leave the section out when this variable is absent or only whitespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_if_blank: Option<String>,
    /// The levels that may override it; `server`, `project` and `agent` if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overridable: Option<Vec<Level>>,
    /// Unknown keys of an imported file.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub extra: Object,
}

impl Section {
    pub fn new(name: impl Into<String>, content: impl Into<String>) -> Self {
        Self { name: name.into(), content: Some(content.into()), ..Self::default() }
    }

    pub fn text(&self) -> &str {
        self.content.as_deref().unwrap_or_default()
    }

    pub fn rank(&self) -> f64 {
        // Adding zero turns -0 into 0, so that the two tie.
        self.order.as_ref().and_then(Number::as_f64).unwrap_or_default() + 0.0
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    pub fn breaks_cache(&self) -> bool {
        self.cache_break == Some(true)
    }

    /// Why the section is not rendered in `context`, if it is not.
    pub fn left_out(&self, context: Context) -> Option<&'static str> {
        match context {
            _ if !self.is_enabled() => Some("disabled"),
            Context::Chat if self.workflow_only == Some(true) => Some("workflow_only"),
            Context::Workflow if self.chat_only == Some(true) => Some("chat_only"),
            _ => None,
        }
    }

    /// Takes every field that `other` gives.
    pub fn overlay(&mut self, other: &Section) {
        macro_rules! take {
            ($($field:ident),*) => {$(if other.$field.is_some() { self.$field.clone_from(&other.$field) })*};
        }
        // The two context flags exclude each other, so setting one clears the other.
        if other.chat_only == Some(true) && self.workflow_only == Some(true) {
            self.workflow_only = Some(false);
        } else if other.workflow_only == Some(true) && self.chat_only == Some(true) {
            self.chat_only = Some(false);
        }
        take!(
            content,
            order,
            enabled,
            chat_only,
            workflow_only,
            cache_break,
            cache_break_reason,
            skip_if_blank,
            overridable
        );
        self.extra.extend(other.extra.clone());
    }
}

/// A list of sections, or one string, which is a single section named `system`.
#[derive(Clone, Debug, Default)]
pub struct Sections {
    list: Vec<Section>,
    /// It came as a string, and goes out as one for as long as that loses nothing.
    bare: bool,
}

impl Sections {
    pub const BARE_NAME: &str = "system";

    /// The text, if this is written as one string.
    pub fn as_bare(&self) -> Option<&str> {
        let [section] = &self.list[..] else { return None };
        let Section { name, content, order, enabled, chat_only, workflow_only, cache_break, .. } = section;
        let plain = name == Self::BARE_NAME
            && (order, enabled, chat_only, workflow_only, cache_break) == (&None, &None, &None, &None, &None)
            && (&section.cache_break_reason, &section.skip_if_blank, &section.overridable) == (&None, &None, &None)
            && section.extra.is_empty();
        content.as_deref().filter(|_| self.bare && plain)
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn named(&self, name: &str) -> Option<&Section> {
        self.list.iter().find(|section| section.name == name)
    }

    /// In rendering order.
    pub fn sorted(&self) -> Vec<&Section> {
        let mut sorted: Vec<&Section> = self.list.iter().collect();
        sorted.sort_by(|a, b| a.rank().total_cmp(&b.rank()));
        sorted
    }
}

impl PartialEq for Sections {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

impl Deref for Sections {
    type Target = Vec<Section>;

    fn deref(&self) -> &Vec<Section> {
        &self.list
    }
}

impl DerefMut for Sections {
    fn deref_mut(&mut self) -> &mut Vec<Section> {
        &mut self.list
    }
}

impl From<Vec<Section>> for Sections {
    fn from(list: Vec<Section>) -> Self {
        Self { list, bare: false }
    }
}

impl From<String> for Sections {
    fn from(text: String) -> Self {
        Self { list: vec![Section::new(Self::BARE_NAME, text)], bare: true }
    }
}

impl From<&str> for Sections {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Serialize for Sections {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.as_bare() {
            Some(text) => serializer.serialize_str(text),
            None => self.list.serialize(serializer),
        }
    }
}

// By hand: an untagged enum would hide which field of which section is wrong.
impl<'de> Deserialize<'de> for Sections {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Sections;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list of sections")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Sections, E> {
                Ok(text.into())
            }

            fn visit_unit<E: de::Error>(self) -> Result<Sections, E> {
                Ok(Sections::default())
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Sections, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(Sections::from)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}

impl JsonSchema for Sections {
    fn schema_name() -> Cow<'static, str> {
        "Sections".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "string"}, generator.subschema_for::<Vec<Section>>()]})
    }
}
