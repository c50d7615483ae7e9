//! A `body`: one template whose marker lines start messages.
//!
//! Markers are found in the template, before any value is in it, and wrapped in a secret mark. The output is
//! then cut at that mark. So a marker may sit in a loop, and no value can forge one.

use std::hash::{BuildHasher, RandomState};

use serde_json::Value;

use super::Unit;
use crate::model::{Error, Object, ROLES, Result, is_key};

/// 128 bits that no caller can know. They never reach the output, so rendering stays repeatable.
pub fn secret_mark() -> String {
    let keys = RandomState::new();
    format!("{:020}{:020}", keys.hash_one(0), keys.hash_one(1))
}

/// Wraps each marker of `text` in `mark`, keeping every line where it is.
pub fn mark(text: &str, mark: &str, unit: &Unit) -> String {
    let mut marked = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let (before, middle, after) = around_statements(line);
        match marker(middle, unit) {
            Some(marker) => marked.extend([before, mark, &marker, mark, after]),
            None => marked.push_str(line),
        }
    }
    marked
}

/// Cuts off the blanks and `{% ... %}` tags at both ends of a line, which print nothing.
fn around_statements(line: &str) -> (&str, &str, &str) {
    let mut middle = line.trim_start();
    while let Some((_, rest)) = middle.strip_prefix("{%").and_then(|rest| rest.split_once("%}")) {
        middle = rest.trim_start();
    }
    let start = line.len() - middle.len();
    middle = middle.trim_end();
    while let Some((rest, _)) = middle.strip_suffix("%}").and_then(|rest| rest.rsplit_once("{%")) {
        middle = rest.trim_end();
    }
    (&line[..start], middle, &line[start + middle.len()..])
}

fn expression(text: &str) -> Option<&str> {
    text.strip_prefix("{{")?.strip_suffix("}}").filter(|inner| !inner.contains("}}")).map(str::trim)
}

/// What goes between the marks: `=` and a role with its attributes, or `@` and the name of a thread.
fn marker(line: &str, unit: &Unit) -> Option<String> {
    if let Some(name) = expression(line).filter(|name| unit.declaration(name).is_some_and(|variable| variable.thread)) {
        return Some(format!("@{name}"));
    }
    let head = line.strip_prefix('#').unwrap_or(line).strip_suffix(':')?.trim();
    let role = match head.find("}}") {
        Some(end) if head.starts_with("{{") => &head[..end + 2],
        _ => head.split('[').next()?.trim_end(),
    };
    let attributes = head[role.len()..].trim_start();
    // A heading such as `{{ title }}:` must stay text whatever its value, so the expression has to say "role".
    let is_role = ROLES.iter().any(|known| known.eq_ignore_ascii_case(role))
        || expression(role).is_some_and(|source| source.to_ascii_lowercase().contains("role"));
    let is_list = attributes.is_empty() || attributes.starts_with('[') && attributes.ends_with(']');
    (is_role && is_list).then(|| format!("={role}\u{1f}{attributes}"))
}

pub enum Piece<'a> {
    Message { role: &'static str, attributes: Object, text: &'a str },
    Thread(&'a str),
}

/// Cuts rendered text at its marks. Text before the first marker is a system message, and text after a thread
/// goes on in the role before it.
pub fn split<'a>(rendered: &'a str, mark: &str) -> Result<Vec<Piece<'a>>> {
    let mut pieces = Vec::new();
    let mut chunks = rendered.split(mark);
    let (mut role, mut attributes, mut is_marked) = ("system", Object::new(), false);
    while let Some(text) = chunks.next().map(without_blank_lines) {
        if is_marked || !text.is_empty() {
            pieces.push(Piece::Message { role, attributes: std::mem::take(&mut attributes), text });
        }
        let Some(marker) = chunks.next() else { break };
        is_marked = !marker.starts_with('@');
        match marker.strip_prefix('@') {
            Some(thread) => pieces.push(Piece::Thread(thread)),
            None => (role, attributes) = read_marker(marker)?,
        }
    }
    Ok(pieces)
}

fn read_marker(marker: &str) -> Result<(&'static str, Object)> {
    let (role, list) = marker.strip_prefix('=').and_then(|rest| rest.rsplit_once('\u{1f}')).unwrap_or_default();
    let role = ROLES.into_iter().find(|known| known.eq_ignore_ascii_case(role.trim())).ok_or_else(|| {
        Error::refused(
            "unknown_role",
            format!("a marker line took its role from a value that is not one of {}", ROLES.join(", ")),
        )
    })?;
    let pairs = list.trim_matches(['[', ']']).split(',').filter_map(|pair| pair.split_once('='));
    let attributes = pairs
        .map(|(key, value)| (key.trim(), value.trim().trim_matches(['"', '\''])))
        .filter(|(key, _)| is_key(key) && !matches!(*key, "role" | "content"))
        .map(|(key, value)| (key.to_owned(), Value::from(value)));
    Ok((role, attributes.collect()))
}

/// Drops blank lines at both ends, and keeps the first line's indent and the last line's trailing spaces.
fn without_blank_lines(text: &str) -> &str {
    let (first, last) = (text.len() - text.trim_start().len(), text.trim_end().len());
    if last == 0 {
        return "";
    }
    let start = text[..first].rfind('\n').map_or(0, |newline| newline + 1);
    let end = text[last..].find(['\r', '\n']).map_or(text.len(), |newline| last + newline);
    &text[start..end]
}
