//! The typed questions of a decision prompt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Code, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum QuestionType {
    /// The probability of yes.
    Noul,
    /// One of the named options.
    Choice,
    /// A position on ordered levels.
    Score,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    #[serde(rename = "type")]
    pub kind: QuestionType,
    pub instructions: String,
    /// `noul`: none, or `{"true": text, "false": text}`. `choice`: 1 to 255 options, each name to
    /// text or null. `score`: a list of 2 to 10 texts, lowest first.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub criteria: Value,
}

impl Question {
    /// The templates with their paths, in the order of `templates_mut`.
    pub fn templates(&self) -> Vec<(String, &str)> {
        let criteria: Vec<(String, &Value)> = match &self.criteria {
            Value::Object(options) => options.iter().map(|(name, text)| (format!("criteria.{name}"), text)).collect(),
            Value::Array(levels) => {
                levels.iter().enumerate().map(|(i, text)| (format!("criteria[{i}]"), text)).collect()
            }
            _ => Vec::new(),
        };
        let texts = criteria.into_iter().filter_map(|(path, text)| Some((path, text.as_str()?)));
        [("instructions".into(), self.instructions.as_str())].into_iter().chain(texts).collect()
    }

    pub fn templates_mut(&mut self) -> Vec<&mut String> {
        let criteria: Vec<&mut Value> = match &mut self.criteria {
            Value::Object(options) => options.values_mut().collect(),
            Value::Array(levels) => levels.iter_mut().collect(),
            _ => Vec::new(),
        };
        let texts =
            criteria.into_iter().filter_map(|text| if let Value::String(text) = text { Some(text) } else { None });
        [&mut self.instructions].into_iter().chain(texts).collect()
    }

    pub fn validate(&self) -> Result<()> {
        let criteria = &self.criteria;
        let (valid, rule) = match self.kind {
            _ if self.instructions.trim().is_empty() => (false, "the instructions are empty"),
            QuestionType::Noul => (
                criteria.is_null()
                    || criteria.as_object().is_some_and(|both| both.len() == 2)
                        && criteria["true"].is_string()
                        && criteria["false"].is_string(),
                "a `noul` takes no criteria, or a text for both `true` and `false`",
            ),
            QuestionType::Choice => (
                criteria.as_object().is_some_and(|options| {
                    (1..=255).contains(&options.len())
                        && options.iter().all(|(name, text)| !name.is_empty() && (text.is_string() || text.is_null()))
                }),
                "a `choice` takes 1 to 255 options, each a name with a text or null",
            ),
            QuestionType::Score => (
                criteria
                    .as_array()
                    .is_some_and(|levels| (2..=10).contains(&levels.len()) && levels.iter().all(Value::is_string)),
                "a `score` takes a list of 2 to 10 texts, lowest first",
            ),
        };
        if valid { Ok(()) } else { Err(Error::new(Code::InvalidContent, rule)) }
    }
}
