//! Workflow references in a caller's values: the one place where a value is expanded.

use std::collections::HashMap;

use serde_json::Value;

use super::plain::text_of;
use crate::model::{Code, Error, Object, Result, SYSTEM_VARIABLES, is_key, is_key_character, json, limits};

const DEPTH: usize = 10;
/// Bytes that one request may scan and build, however its variables refer to each other.
const WORK: usize = 8 * limits::OUTPUT_BYTES;

/// Replaces `{{name}}`, `{{list[0]}}` and `{{object.key}}` in each string of `values`. System variables carry
/// model output and tool text, so they are left alone.
pub fn expand(values: &mut Object, workflow: &Object) -> Result<()> {
    let mut expander = Expander { workflow, path: Vec::new(), parsed: HashMap::new(), work: 0 };
    for (name, value) in values.iter_mut().filter(|(name, _)| !SYSTEM_VARIABLES.contains(&name.as_str())) {
        if let Value::String(text) = value {
            let mut out = String::new();
            expander.expand(text, &mut out).map_err(|error| error.in_field(format!("variables.{name}")))?;
            *text = out;
        }
    }
    Ok(())
}

struct Expander<'a> {
    workflow: &'a Object,
    /// The variables being expanded. A reference to one of them is a cycle, and stays as text.
    path: Vec<&'a str>,
    /// Strings that have been indexed, as JSON or as their lines.
    parsed: HashMap<&'a str, Value>,
    work: usize,
}

impl<'a> Expander<'a> {
    fn expand(&mut self, mut text: &str, out: &mut String) -> Result<()> {
        self.work += text.len() + 16;
        if self.work > WORK || out.len() > limits::OUTPUT_BYTES {
            return Err(limits::output_too_large());
        }
        while let Some(start) = text.find("{{") {
            let inner = &text[start + 2..];
            let length = inner.find(|c| !is_key_character(c) && !matches!(c, '.' | '[' | ']')).unwrap_or(inner.len());
            let closed = inner[length..].starts_with("}}");
            match if closed { self.lookup(&inner[..length])? } else { None } {
                Some((variable, value)) => {
                    out.push_str(&text[..start]);
                    self.path.push(variable);
                    self.expand(&value, out)?;
                    self.path.pop();
                    text = &inner[length + 2..];
                }
                None => {
                    out.push_str(&text[..=start]);
                    text = &text[start + 1..];
                }
            }
        }
        out.push_str(text);
        Ok(())
    }

    /// The variable that `reference` reads and the text that it gives, or `None` to leave it as it is.
    fn lookup(&mut self, reference: &str) -> Result<Option<(&'a str, String)>> {
        let workflow = self.workflow;
        let find = |name: &str| {
            let (name, value) = workflow.get_key_value(name)?;
            (self.path.len() <= DEPTH && !self.path.contains(&name.as_str())).then_some((name.as_str(), value))
        };
        let invalid = |cause: String| Error::new(Code::WorkflowReference, format!("`{{{{{reference}}}}}`: {cause}"));
        if let Some((name, value)) = find(reference) {
            return Ok(Some((name, text_of(value).into())));
        }
        if let Some((list, index)) = reference.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            let Some((name, value)) = find(list) else { return Ok(None) };
            let position = index.parse().ok().or_else(|| text_of(workflow.get(index)?).trim().parse::<usize>().ok());
            let position = position
                .ok_or_else(|| invalid(format!("`{index}` is not a whole number, or a variable that holds one")))?;
            let items =
                self.structure(name, value)?.as_array().ok_or_else(|| invalid(format!("`{name}` is not a list")))?;
            let item = items.get(position).ok_or_else(|| invalid(format!("`{name}` has {} items", items.len())))?;
            return Ok(Some((name, text_of(item).into())));
        }
        let Some((object, key)) = reference.split_once('.').filter(|(_, key)| is_key(key)) else { return Ok(None) };
        let Some((name, value)) = find(object) else { return Ok(None) };
        let fields =
            self.structure(name, value)?.as_object().ok_or_else(|| invalid(format!("`{name}` is not an object")))?;
        Ok(Some((name, fields.get(key).map(text_of).unwrap_or_default().into())))
    }

    /// A string counts as the JSON that it holds or, if it has several lines, as a list of those that are not blank.
    fn structure(&mut self, name: &'a str, value: &'a Value) -> Result<&Value> {
        let Value::String(text) = value else { return Ok(value) };
        if !self.parsed.contains_key(name) {
            let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
            let parsed = json::structured(text)?.or_else(|| text.contains('\n').then(lines));
            self.parsed.insert(name, parsed.unwrap_or_default());
        }
        Ok(&self.parsed[name])
    }
}
