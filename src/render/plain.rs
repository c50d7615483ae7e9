//! The `plain` syntax: `{{name}}` and `{{> reference}}`. All else is text, so no text is ever a syntax error.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use crate::model::{Reference, is_key_character, limits};

#[derive(Clone, Debug, PartialEq)]
pub enum Tag<'a> {
    Variable(&'a str),
    Include(Reference),
}

/// The tags of `text` with their spans, in one pass.
pub fn tags(text: &str) -> impl Iterator<Item = (Range<usize>, Tag<'_>)> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let start = from + memchr::memchr(b'{', &text.as_bytes()[from..])?;
            from = start + 1;
            if let Some((tag, rest)) = text[start..].strip_prefix("{{").and_then(tag) {
                from = text.len() - rest.len();
                return Some((start..from, tag));
            }
        }
    })
}

/// Reads what follows `{{`. Gives the tag and the text after it.
fn tag(text: &str) -> Option<(Tag<'_>, &str)> {
    let blank = [' ', '\t'];
    let text = text.trim_start_matches(blank);
    if let Some(text) = text.strip_prefix('>') {
        let longest = text.floor_char_boundary(2 * limits::NAME_BYTES);
        let end = text[..longest].find("}}")?;
        return Some((Tag::Include(text[..end].trim_matches(blank).parse().ok()?), &text[end + 2..]));
    }
    let (name, rest) = text.split_at(text.find(|character| !is_key_character(character))?);
    let rest = rest.trim_start_matches(blank).strip_prefix("}}")?;
    (!name.is_empty()).then_some((Tag::Variable(name), rest))
}

/// A value as text: null is empty, a string is unchanged, and the rest is compact JSON.
pub fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}
