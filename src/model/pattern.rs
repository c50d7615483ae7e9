//! Patterns over names, labels and scopes.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::name::{check_title, nfc, quoted};
use super::{Code, Error, Label, Name, Result, Scope};

/// `*` stays within a segment. `**`, at the end, matches everything below.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Patterns(Vec<String>);

/// What a pattern is matched against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matched {
    Names,
    /// Names, or the ids of projects, which may hold any printable character.
    NamesOrProjects,
    Labels,
    Scopes,
}

/// The scopes that a read can name. The base and `server` apply to every read, and tools come with their agent.
const NAMED_SCOPES: [&str; 3] = ["project:*", "project:*/agent:*", "user:*"];
const OTHER_SCOPES: [&str; 3] = ["base", "server", "project:*/agent:*/tool:*"];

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
        self.scope_patterns().any(|pattern| matches(pattern, scope))
    }

    fn scope_patterns(&self) -> impl Iterator<Item = &str> {
        self.iter().chain(self.iter().filter_map(|pattern| pattern.strip_suffix("/**")))
    }

    /// Whether some text matches both this and `pattern`.
    pub fn overlaps(&self, pattern: &str) -> bool {
        self.iter().any(|own| overlap(own, pattern))
    }

    /// Only the patterns that pass `keep`.
    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|pattern| keep(pattern)).cloned().collect())
    }

    /// Whether `wider` match every scope that these match and that a read can name. In doubt it says no.
    pub fn scopes_lie_within(&self, wider: &[Self]) -> bool {
        let is_covered = |inner: &str| wider.iter().flat_map(Self::scope_patterns).any(|outer| covers(outer, inner));
        self.scope_patterns().all(|pattern| {
            is_covered(pattern) || NAMED_SCOPES.into_iter().filter(|form| overlap(form, pattern)).all(is_covered)
        })
    }

    /// An error for each that nothing can match. A policy with such a pattern would guard nothing, and say nothing.
    ///
    /// Decoding does not check this, because stored patterns have to load as they are.
    pub fn faults(&self, matched: Matched, field: &str) -> Vec<Error> {
        let (what, example) = match matched {
            Matched::Names | Matched::NamesOrProjects => ("name", "`team/**` matches everything below `team`"),
            Matched::Labels => ("label", "a label is letters, digits, `-`, `_` and `.`, as in `stable` or `v*`"),
            Matched::Scopes => ("scope", "write it as `base`, `server`, `project:shop/**` or `user:*`"),
        };
        let fault = |pattern: &str| {
            let hint = if pattern.contains(',') { "give several patterns as a list, not as one text" } else { example };
            Error::new(Code::InvalidPattern, format!("no {what} can match the pattern {}", quoted(pattern)))
                .in_field(field)
                .hint(hint)
        };
        self.iter().filter(|pattern| !can_match(pattern, matched)).map(fault).collect()
    }
}

fn can_match(pattern: &str, matched: Matched) -> bool {
    // If any text matches, so does the one that has a letter for each wildcard.
    let example = pattern.replace("**", "*").replace('*', "x");
    match matched {
        Matched::Names => example.parse::<Name>().is_ok(),
        Matched::NamesOrProjects => example.replace(Name::refuses, "x").parse::<Name>().is_ok(),
        Matched::Labels => example.parse::<Label>().is_ok(),
        Matched::Scopes => {
            let lacks_id =
                pattern.split('/').any(|segment| segment.split_once(':').is_some_and(|(_, id)| id.trim().is_empty()));
            // An id may hold a comma, but one that goes on with another scope is a list written as one text.
            let is_list = pattern.split(',').skip(1).any(|rest| rest.trim().replace('*', "x").parse::<Scope>().is_ok());
            let top = pattern.strip_suffix("/**").unwrap_or(pattern);
            !lacks_id && !is_list && NAMED_SCOPES.iter().chain(&OTHER_SCOPES).any(|form| overlap(form, top))
        }
    }
}

/// Whether every text that matches `inner` matches `outer`. Read as a text, `inner` has stars that only a wildcard takes.
fn covers(outer: &str, inner: &str) -> bool {
    matches(outer, inner) && (outer.ends_with("**") || !inner.ends_with("**"))
}

fn overlap(one: &str, other: &str) -> bool {
    let reaches =
        |pattern: &str, other: &str| pattern.ends_with("**") || pattern.split('/').count() >= other.split('/').count();
    reaches(one, other) && reaches(other, one) && one.split('/').zip(other.split('/')).all(segments_overlap)
}

fn segments_overlap((one, other): (&str, &str)) -> bool {
    match (fixed_ends(one), fixed_ends(other)) {
        // What lies between the outer wildcards of one fits into a wildcard of the other.
        (Some((start, end)), Some((other_start, other_end))) => {
            (start.starts_with(other_start) || other_start.starts_with(start))
                && (end.ends_with(other_end) || other_end.ends_with(end))
        }
        (Some(_), None) => matches_segment(one, other),
        (None, _) => matches_segment(other, one),
    }
}

/// The text before the first wildcard and after the last, if there is one.
fn fixed_ends(segment: &str) -> Option<(&str, &str)> {
    Some((segment.split_once('*')?.0, segment.rsplit_once('*')?.1))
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
