//! The value of each variable in one render: fixed, sent or default, and of the declared type.

use std::borrow::Cow;

use indexmap::IndexSet;
use serde_json::Value;

use super::Unit;
use super::plain::text_of;
use crate::model::{AGENT_TEXT, Code, Error, Object, Result, VariableType, suggestion};

pub struct Values<'a> {
    names: &'a IndexSet<String>,
    /// In the order of `names`.
    values: Vec<Option<Cow<'a, Value>>>,
}

impl<'a> Values<'a> {
    /// An included prompt also sees what the prompt at the top fixes or gives a default.
    pub fn bind(names: &'a IndexSet<String>, unit: &'a Unit, top: &'a Unit, sent: &'a Object) -> Result<Self> {
        let values =
            names.iter().map(|name| value_of(name, unit, top, sent).map_err(|error| error.in_prompt(&unit.name)));
        Ok(Self { names, values: values.collect::<Result<_>>()? })
    }

    pub fn at(&self, index: usize) -> Option<&Value> {
        self.values[index].as_deref()
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.at(self.names.get_index_of(name)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &Value)> {
        self.names.iter().zip(&self.values).filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)))
    }
}

fn value_of<'a>(name: &str, unit: &'a Unit, top: &'a Unit, sent: &'a Object) -> Result<Option<Cow<'a, Value>>> {
    let declaration = unit.declaration(name);
    let default = || top.declaration(name).and_then(|it| it.default.as_ref()).or_else(|| declaration?.default.as_ref());
    let value = match (unit.fixed.get(name).or_else(|| top.fixed.get(name)), sent.get(name)) {
        (Some(fixed), Some(sent)) if name == AGENT_TEXT => {
            let texts: Vec<_> =
                [text_of(fixed), text_of(sent)].into_iter().filter(|text| !text.trim().is_empty()).collect();
            Some(Cow::Owned(texts.join("\n\n").into()))
        }
        (fixed, sent) => fixed.or(sent).or_else(default).map(Cow::Borrowed),
    };
    match (declaration, &value) {
        (Some(variable), None) if variable.required => {
            let error = Error::new(Code::MissingVariable, format!("the variable `{name}` is required"));
            let near = sent.keys().find(|key| suggestion(key, [name]).is_some());
            Err(near.map_or(error.clone(), |key| error.hint(format!("`{key}` was sent"))))
        }
        (Some(variable), Some(value)) if !variable.kind.accepts(value) => {
            let message =
                format!("the variable `{name}` must be `{}`, not `{}`", variable.kind, VariableType::name_of(value));
            Err(Error::new(Code::WrongType, message))
        }
        _ => Ok(value),
    }
}

/// About the bytes that a value takes as JSON, without writing it.
pub fn size_of(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => 2 + items.iter().map(size_of).sum::<usize>(),
        Value::Object(fields) => 2 + fields.iter().map(|(key, value)| key.len() + 4 + size_of(value)).sum::<usize>(),
        _ => 4,
    }
}
