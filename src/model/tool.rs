//! Tool definitions, kept in whichever vendor's shape the author wrote them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Level, Object};

/// `{name, description, parameters}`, Anthropic's `input_schema` form, or OpenAI's `{type, function}`.
/// `enabled` and `overridable` are for the registry, and are taken out of a render.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Tool(pub Object);

const SCHEMA_KEYS: [&str; 2] = ["parameters", "input_schema"];

impl Tool {
    /// The object that holds the name, description and parameters.
    pub fn definition(&self) -> &Object {
        self.0.get("function").and_then(Value::as_object).unwrap_or(&self.0)
    }

    pub fn definition_mut(&mut self) -> &mut Object {
        if self.0.get("function").is_some_and(Value::is_object) {
            return self.0["function"].as_object_mut().expect("checked above");
        }
        &mut self.0
    }

    pub fn name(&self) -> Option<&str> {
        self.definition().get("name")?.as_str()
    }

    /// The JSON Schema of the parameters.
    pub fn schema(&self) -> Option<&Value> {
        SCHEMA_KEYS.iter().find_map(|key| self.definition().get(*key))
    }

    pub fn parameter(&self, name: &str) -> Option<&Object> {
        self.schema()?.get("properties")?.get(name)?.as_object()
    }

    pub fn parameter_mut(&mut self, name: &str) -> Option<&mut Object> {
        let definition = self.definition_mut();
        let key = SCHEMA_KEYS.iter().find(|key| definition.contains_key(**key))?;
        definition.get_mut(*key)?.get_mut("properties")?.get_mut(name)?.as_object_mut()
    }

    pub fn is_enabled(&self) -> bool {
        self.0.get("enabled") != Some(&Value::Bool(false))
    }

    pub fn overridable(&self) -> Option<Vec<Level>> {
        Vec::deserialize(self.0.get("overridable")?).ok()
    }
}
