//! A `body`: one template whose marker lines start messages.
//!
//! Markers are found in the template, before any value is in it, and wrapped in a secret mark. The output is
//! then cut at that mark. So a marker may sit in a loop, and no value can forge one.

use std::hash::{BuildHasher, RandomState};

use serde_json::Value;

use super::Unit;
use crate::model::{Code, Error, Object, ROLES, Result, is_key};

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
            Some(parts) => {
                marked.push_str(before);
                parts.iter().for_each(|part| marked.extend([mark, part, mark]));
                marked.push_str(after);
            }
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

/// What goes between pairs of marks: `+` and each attribute, then `=` and the role; or `@` and the name of a thread.
fn marker(line: &str, unit: &Unit) -> Option<Vec<String>> {
    if let Some(name) = expression(line).filter(|name| unit.declaration(name).is_some_and(|variable| variable.thread)) {
        return Some(vec![format!("@{name}")]);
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
    let parts = || split_attributes(attributes).into_iter().map(|it| format!("+{it}")).chain([format!("={role}")]);
    (is_role && is_list).then(|| parts().collect())
}

/// Each `key=value` of a list in brackets, without its quotes. This reads the template, so no value can add one.
fn split_attributes(list: &str) -> Vec<String> {
    let mut attributes = Vec::new();
    let mut current = String::new();
    let mut quote = None;
    let mut rest = list.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or_default();
    while let Some(character) = rest.chars().next() {
        let tag = [("{{", "}}"), ("{%", "%}")].into_iter().find(|(open, _)| rest.starts_with(open));
        let length = tag.map_or(character.len_utf8(), |(_, close)| rest.find(close).map_or(rest.len(), |at| at + 2));
        match character {
            _ if quote == Some(character) => quote = None,
            '"' | '\'' if quote.is_none() && current.trim_end().ends_with('=') => quote = Some(character),
            ',' if quote.is_none() => attributes.push(std::mem::take(&mut current)),
            _ => current.push_str(&rest[..length]),
        }
        rest = &rest[length..];
    }
    attributes.extend((!current.is_empty()).then_some(current));
    attributes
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
    let mut role = "system";
    let mut attributes = Object::new();
    let mut is_marked = false;
    while let Some(text) = chunks.next().map(without_blank_lines) {
        if is_marked || !text.is_empty() {
            pieces.push(Piece::Message { role, attributes: std::mem::take(&mut attributes), text });
        }
        let Some(marker) = chunks.next() else { break };
        is_marked = marker.starts_with('=');
        match marker.split_at_checked(1).unwrap_or_default() {
            ("@", thread) => pieces.push(Piece::Thread(thread)),
            ("+", attribute) => attributes.extend(read_attribute(attribute)),
            (_, written) => role = read_role(written)?,
        }
    }
    Ok(pieces)
}

fn read_role(written: &str) -> Result<&'static str> {
    ROLES.into_iter().find(|known| known.eq_ignore_ascii_case(written.trim())).ok_or_else(|| {
        let message = format!("a marker line took its role from a value that is not one of {}", ROLES.join(", "));
        Error::new(Code::UnknownRole, message)
    })
}

fn read_attribute(written: &str) -> Option<(String, Value)> {
    let (key, value) = written.split_once('=').map(|(key, value)| (key.trim(), value.trim()))?;
    (is_key(key) && !matches!(key, "role" | "content")).then(|| (key.into(), value.into()))
}

/// Drops blank lines at both ends, and keeps the first line's indent and the last line's trailing spaces.
fn without_blank_lines(text: &str) -> &str {
    let first = text.len() - text.trim_start().len();
    let last = text.trim_end().len();
    if last == 0 {
        return "";
    }
    let start = text[..first].rfind('\n').map_or(0, |newline| newline + 1);
    let end = text[last..].find(['\r', '\n']).map_or(text.len(), |newline| last + newline);
    &text[start..end]
}
