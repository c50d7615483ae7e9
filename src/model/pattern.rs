//! Patterns over names, labels and scopes.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::name::{check_title, nfc, quoted};
use super::{Code, Error, Result};

/// `*` stays within a segment. `**`, at the end, matches everything below.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Patterns(Vec<String>);

impl Patterns {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let checked = patterns.into_iter().map(|pattern| {
            let pattern = pattern.as_ref();
            check_title("pattern", pattern)?;
            if pattern.strip_suffix('*').unwrap_or(pattern).contains("**") {
                return Err(Error::new(
                    Code::InvalidPattern,
                    format!("in {}, `**` may only stand at the end", quoted(pattern)),
                ));
            }
            Ok(nfc(pattern).to_string())
        });
        checked.collect::<Result<_>>().map(Self)
    }

    pub fn everything() -> Self {
        Self(vec!["**".into()])
    }

    pub fn is_everything(&self) -> bool {
        self.iter().any(|pattern| pattern == "**")
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn matches(&self, text: &str) -> bool {
        self.iter().any(|pattern| matches(pattern, text))
    }

    /// Whether it matches something below `segment`.
    pub fn reaches_below(&self, segment: &str) -> bool {
        self.iter().filter_map(|pattern| pattern.split_once('/')).any(|(first, _)| matches_segment(first, segment))
    }

    /// `project:P/**` takes in `project:P` itself: whoever runs a project's agents runs the project.
    pub fn matches_scope(&self, scope: &str) -> bool {
        self.matches(scope)
            || self.iter().filter_map(|pattern| pattern.strip_suffix("/**")).any(|top| matches(top, scope))
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let mut segments = text.split('/');
    pattern == "**"
        || pattern.split('/').all(|part| segments.next().is_some_and(|segment| matches_segment(part, segment)))
            && (pattern.ends_with("**") || segments.next().is_none())
}

fn matches_segment(pattern: &str, text: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let between = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    between.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a pattern or a list of patterns")]
        enum Written {
            One(String),
            Many(Vec<String>),
        }
        match Written::deserialize(deserializer)? {
            Written::One(pattern) => Self::new([pattern]),
            Written::Many(patterns) => Self::new(patterns),
        }
        .map_err(de::Error::custom)
    }
}

impl JsonSchema for Patterns {
    fn schema_name() -> Cow<'static, str> {
        "Patterns".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "`*` stays within a segment. `**`, at the end, matches everything below.",
            "anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}],
        })
    }
}
