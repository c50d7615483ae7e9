//! A plan as Langfuse's SDKs compile it: text with `{{name}}` in it, and nothing else.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use super::text::{Link, LinkTarget};
use super::wire::{Entry, PlaceholderTag, Template};
use crate::model::json::line_at;
use crate::model::{Code, Error, Kind, Result, Syntax, is_identifier, limits};
use crate::render::plain::{self, Tag, text_of};
use crate::render::{Part, Plan, PlannedMessage, Selection, Unit};

const SEPARATOR: &str = "\n\n";

/// Without `resolve`, includes are written as Langfuse's references.
pub fn template(selection: &Selection, plan: &Plan, resolve: bool) -> Result<Template> {
    let top = plan.root();
    if plan.kind == Kind::Decision {
        return Err(not_portable("it is a decision, with a state and questions").in_prompt(&top.name));
    }
    if let Some(body) = &top.body {
        return Err(not_portable("its messages are cut from one `body` after rendering").at(&body.place));
    }
    let mut writer = Writer { top, included: Vec::new(), room: limits::OUTPUT_BYTES };
    for (node, unit) in selection.nodes.iter().zip(&plan.units[..plan.units.len() - 1]) {
        let own = node.own();
        let target =
            own.label.map_or(LinkTarget::Version(own.version.number), |label| LinkTarget::Label(label.to_string()));
        let text = match (resolve, &unit.body) {
            (false, _) => Ok(Link { name: own.name.to_string(), target }.to_string()),
            (true, Some(body)) => Err(not_portable("its text is cut from a `body` after rendering").at(&body.place)),
            (true, None) => writer.join(unit, &unit.system),
        };
        writer.included.push(text);
    }
    let system = (!top.system.is_empty()).then(|| writer.join(top, &top.system)).transpose()?;
    if let Some(text) = system.as_ref().filter(|_| top.messages.is_empty()) {
        return Ok(Template::Text(text.clone()));
    }
    let mut entries = Vec::from_iter(system.map(|content| Entry::Message { role: "system".into(), content }));
    for message in &top.messages {
        entries.push(match message {
            PlannedMessage::Placeholder(name) => {
                Entry::Placeholder { tag: PlaceholderTag::Placeholder, name: name.clone() }
            }
            PlannedMessage::Text { parts, .. } if parts.is_empty() => continue,
            PlannedMessage::Text { role, parts } => {
                Entry::Message { role: role.clone(), content: writer.join(top, parts)? }
            }
        });
    }
    Ok(Template::Chat(entries))
}

fn not_portable(cause: &str) -> Error {
    Error::new(Code::NotPortable, format!("Langfuse's SDKs cannot compile this prompt: {cause}"))
        .hint("render it with POST /v1/render or a promptd client")
}

struct Writer<'a> {
    top: &'a Unit,
    /// By index of unit. A failure counts only where an include reaches it.
    included: Vec<Result<String>>,
    /// Bytes that all the texts together may still grow by.
    room: usize,
}

impl Writer<'_> {
    fn join(&mut self, unit: &Unit, parts: &[Part]) -> Result<String> {
        let mut texts = Vec::new();
        for part in parts {
            let condition = part.skip_if_blank.as_ref().and_then(|name| self.fixed(unit, name));
            if condition.is_none_or(|value| !text_of(value).trim().is_empty()) {
                let text = self.text(unit, part).map_err(|error| error.at(&part.place))?;
                self.room = self.room.checked_sub(text.len()).ok_or_else(limits::output_too_large)?;
                texts.push(text);
            }
        }
        Ok(texts.join(SEPARATOR))
    }

    fn fixed<'u>(&'u self, unit: &'u Unit, name: &str) -> Option<&'u Value> {
        unit.fixed.get(name).or_else(|| self.top.fixed.get(name))
    }

    /// Fills in includes and fixed values. Every other variable stays as it was written.
    fn text(&self, unit: &Unit, part: &Part) -> Result<String> {
        let is_jinja = part.syntax == Syntax::Jinja;
        // Jinja ends every line of a template with a line feed.
        let text: Cow<str> =
            if is_jinja { part.text.replace("\r\n", "\n").replace('\r', "\n").into() } else { (&part.text).into() };
        let tags = if is_jinja { jinja_tags(&text, unit)? } else { plain::tags(&text).collect() };
        let mut out = String::with_capacity(text.len());
        let mut written = 0;
        for (span, tag) in tags {
            let value = match tag {
                Tag::Include(reference) => {
                    let index = unit.includes.get(&reference.to_string());
                    let index = index.ok_or_else(|| Error::corrupt(format!("the plan lacks `{reference}`")))?;
                    self.included[*index].as_deref().map_err(Error::clone)?.into()
                }
                Tag::Variable(name) => match self.fixed(unit, name) {
                    None => continue,
                    Some(value) if is_jinja && !(value.is_string() || value.is_i64()) => {
                        return Err(not_portable(&format!("only Jinja can print the fixed value `{name}`")));
                    }
                    Some(value) => text_of(value),
                },
            };
            out.extend([&text[written..span.start], &value]);
            written = span.end;
            if out.len() > self.room {
                return Err(limits::output_too_large());
            }
        }
        Ok(out + &text[written..])
    }
}

/// The tags of Jinja that has only `{{ name }}` and `{% include "reference" %}`. This stops at the first of any other
/// kind, so it needs no parser, which would be unsafe outside a worker.
fn jinja_tags<'a>(text: &'a str, unit: &Unit) -> Result<Vec<(Range<usize>, Tag<'a>)>> {
    let mut tags = Vec::new();
    let mut from = 0;
    while let Some(start) = text[from..].find('{').map(|offset| from + offset) {
        let inside = |end: &str| text[start + 2..].split_once(end).map(|(inside, _)| inside);
        let found = match text.as_bytes().get(start + 1) {
            Some(b'{') => inside("}}").and_then(|inside| Some((inside, variable(inside.trim(), unit)?))),
            Some(b'%') => inside("%}").and_then(|inside| Some((inside, include(inside.trim())?))),
            Some(b'#') => None,
            _ => {
                from = start + 1;
                continue;
            }
        };
        let (inside, tag) = found.ok_or_else(|| {
            not_portable("it needs Jinja logic, and they know only `{{ name }}`")
                .on_line(line_at(text.as_bytes(), start))
        })?;
        from = start + inside.len() + 4;
        tags.push((start..from, tag));
    }
    Ok(tags)
}

/// `true` and `none` look like variables, but the analysis at the save did not list them.
fn variable<'a>(name: &'a str, unit: &Unit) -> Option<Tag<'a>> {
    (is_identifier(name) && (unit.used.contains(name) || unit.fixed.contains_key(name))).then_some(Tag::Variable(name))
}

fn include(statement: &str) -> Option<Tag<'_>> {
    let literal = statement.strip_prefix("include")?.trim_start();
    let quote = literal.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
    let target = literal[1..].strip_suffix(quote).filter(|target| !target.contains([quote, '\\']))?;
    target.parse().ok().map(Tag::Include)
}
