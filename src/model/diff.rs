//! What differs between two versions, by section and field.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::TextDiff;

use super::{Content, Object, Section, Sections};

/// Matching lines is quadratic at worst. Past this many that differ, a patch replaces them all.
const MATCHED_LINES: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Removed,
    Changed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub change: ChangeKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// A field of the section if there is one, else of the content: `enabled`, `params.temperature`.
    pub field: String,
    pub before: Value,
    pub after: Value,
    /// For a template's text: the hunks of a unified diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
}

pub fn diff(before: &Content, after: &Content) -> Vec<Change> {
    let mut changes = Vec::new();
    let old = by_name(before);
    let new = by_name(after);
    let removed = before.sections().filter(|section| !new.contains_key(section.name.as_str()));
    for name in after.sections().chain(removed).map(|section| section.name.as_str()) {
        let fields = |sections: &HashMap<&str, &Section>| {
            let mut fields = sections.get(name).map(object).unwrap_or_default();
            if fields.shift_remove("name").is_some() {
                fields.entry("content").or_insert(json!(""));
            }
            fields
        };
        compare_fields(Some(name), "", &fields(&old), &fields(&new), &mut changes);
    }
    let shared_order = |content: &Content, other: &HashMap<&str, &Section>| {
        json!(
            content
                .system
                .iter()
                .map(|section| &section.name)
                .filter(|name| other.contains_key(name.as_str()))
                .collect::<Vec<_>>()
        )
    };
    compare(None, "system", Some(&shared_order(before, &new)), Some(&shared_order(after, &old)), &mut changes);
    compare_fields(None, "", &other_fields(before), &other_fields(after), &mut changes);
    changes
}

/// The same for two JSON documents.
pub fn diff_documents<T: Serialize>(before: &T, after: &T) -> Vec<Change> {
    let mut changes = Vec::new();
    compare_fields(None, "", &object(before), &object(after), &mut changes);
    changes
}

fn by_name(content: &Content) -> HashMap<&str, &Section> {
    content.sections().map(|section| (section.name.as_str(), section)).collect()
}

fn object(value: &impl Serialize) -> Object {
    if let Value::Object(fields) = json!(value) { fields } else { Object::new() }
}

/// All but the named sections, which a message is left to list by name.
fn other_fields(content: &Content) -> Object {
    let mut fields = object(&Content { system: Sections::default(), messages: Vec::new(), ..content.clone() });
    for (index, message) in content.messages.iter().enumerate() {
        let mut value = json!(message);
        if message.content.as_bare().is_none() && !message.content.is_empty() {
            value["content"] = message.content.iter().map(|section| section.name.as_str()).collect();
        }
        fields.insert(format!("messages[{index}]"), value);
    }
    fields
}

fn compare_fields(section: Option<&str>, prefix: &str, before: &Object, after: &Object, changes: &mut Vec<Change>) {
    for key in after.keys().chain(before.keys().filter(|key| !after.contains_key(*key))) {
        compare(section, &format!("{prefix}{key}"), before.get(key), after.get(key), changes);
    }
}

fn compare(
    section: Option<&str>,
    field: &str,
    before: Option<&Value>,
    after: Option<&Value>,
    changes: &mut Vec<Change>,
) {
    let change = match (before, after) {
        // As text, because a new order of keys is a change.
        _ if before.map(Value::to_string) == after.map(Value::to_string) => return,
        (Some(Value::Object(old)), Some(Value::Object(new))) if old != new => {
            return compare_fields(section, &format!("{field}."), old, new, changes);
        }
        (None, _) => ChangeKind::Added,
        (_, None) => ChangeKind::Removed,
        _ => ChangeKind::Changed,
    };
    let is_template = matches!(field.rsplit('.').next(), Some("content" | "body" | "state" | "instructions"));
    let old = before.map_or(Some(""), Value::as_str);
    let new = after.map_or(Some(""), Value::as_str);
    changes.push(Change {
        change,
        section: section.map(Into::into),
        field: field.into(),
        before: before.cloned().unwrap_or_default(),
        after: after.cloned().unwrap_or_default(),
        patch: old.zip(new).filter(|_| is_template).map(|(old, new)| patch(old, new)),
    });
}

fn patch(before: &str, after: &str) -> String {
    let old: Vec<&str> = before.lines().collect();
    let new: Vec<&str> = after.lines().collect();
    let same_start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let same_end = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    if old.len().max(new.len()).saturating_sub(same_start + same_end) <= MATCHED_LINES {
        return TextDiff::from_lines(before, after).unified_diff().missing_newline_hint(false).to_string();
    }
    let signed = old.iter().map(|line| format!("-{line}\n")).chain(new.iter().map(|line| format!("+{line}\n")));
    format!("@@ -1,{} +1,{} @@\n{}", old.len(), new.len(), signed.collect::<String>())
}
