//! Langfuse's text as `plain` content, from which `flatten` gives the same bytes back.

use std::fmt;
use std::ops::Range;

use serde_json::{Value, json};

use super::wire::{Entry, LATEST, Template};
use crate::model::name::quoted;
use crate::model::{Code, Content, Error, Message, Reference, Result, Sections, Selector, Syntax};
use crate::render::plain::{self, Tag};

const START: &str = "@@@langfusePrompt:name=";
const END: &str = "@@@";

/// `plain` has no escape, but a value is never read again. So where Langfuse's text would pass for an include,
/// this fixed value stands for its `{{`.
const BRACES: &str = "langfuse-braces";

/// A reference as Langfuse writes it.
#[derive(Clone, Debug)]
pub struct Link {
    pub name: String,
    pub target: LinkTarget,
}

#[derive(Clone, Debug)]
pub enum LinkTarget {
    Label(String),
    Version(u32),
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            LinkTarget::Label(label) => write!(f, "{START}{}|label={label}{END}", self.name),
            LinkTarget::Version(version) => write!(f, "{START}{}|version={version}{END}", self.name),
        }
    }
}

impl Link {
    /// Reads what stands between `START` and `END`.
    fn read(text: &str) -> Option<Self> {
        let (name, selector) = text.split_once('|').filter(|(name, _)| !name.is_empty() && !text.contains('\n'))?;
        let target = match selector.split_once('=')? {
            ("label", label) if !label.is_empty() && !label.contains('|') => LinkTarget::Label(label.into()),
            ("version", number) => LinkTarget::Version(number.parse().ok()?),
            _ => return None,
        };
        Some(Self { name: name.into(), target })
    }

    /// The include that means the same, and that is written as `written` when it is read back.
    fn include(&self, written: &str) -> Result<String> {
        let refuse = |cause: &str| Error::new(Code::InvalidReference, format!("in {}: {cause}", quoted(written)));
        let selector = match &self.target {
            LinkTarget::Label(label) if label == LATEST => {
                let error = refuse("a reference cannot follow `latest`, since a save would then change what is live");
                return Err(error.hint("name another label, or a version"));
            }
            LinkTarget::Label(label) => Selector::Label(label.parse().map_err(|error: Error| refuse(&error.message))?),
            LinkTarget::Version(number) => Selector::Version(*number),
        };
        let reference = Reference { name: self.name.parse().map_err(|error: Error| refuse(&error.message))?, selector };
        let target = match &reference.selector {
            Selector::Label(label) => LinkTarget::Label(label.to_string()),
            _ => self.target.clone(),
        };
        let usual = Self { name: reference.name.to_string(), target }.to_string();
        if usual != written {
            return Err(refuse(&format!("write it as `{usual}`")));
        }
        if self.name.contains("}}") {
            return Err(refuse("a name that holds `}}` cannot be included"));
        }
        Ok(format!("{{{{> {reference}}}}}"))
    }
}

/// The references of `text` with their spans. A malformed one is text.
pub fn links(text: &str) -> impl Iterator<Item = (Range<usize>, Link)> {
    let mut done = 0;
    text.match_indices(START).filter_map(move |(start, _)| {
        let (inner, _) = text[start + START.len()..].split_once(END).filter(|_| start >= done)?;
        let link = Link::read(inner)?;
        done = start + START.len() + inner.len() + END.len();
        Some((start..done, link))
    })
}

/// What a version holds for this template and configuration.
pub fn content(template: &Template, config: Option<&Value>) -> Result<Content> {
    let config = config.filter(|config| **config != json!({})).cloned();
    let mut content = Content { syntax: Some(Syntax::Plain), config, ..Content::default() };
    let mut escaped = false;
    match template {
        Template::Text(text) => content.system = as_plain(text, &mut escaped)?,
        Template::Chat(entries) => {
            for (index, entry) in entries.iter().enumerate() {
                let message = match entry {
                    Entry::Message { role, content } => as_plain(content, &mut escaped).map(|content| Message {
                        role: Some(role.clone()),
                        content,
                        placeholder: None,
                    }),
                    Entry::Placeholder { name, .. } => check_placeholder(name)
                        .map(|()| Message { placeholder: Some(name.clone()), ..Message::default() }),
                };
                content.messages.push(message.map_err(|error| error.in_field(format!("prompt[{index}]")))?);
            }
        }
    }
    content.values.extend(escaped.then(|| (BRACES.into(), "{{".into())));
    check_names_differ(&content).map(|()| content)
}

fn as_plain(text: &str, escaped: &mut bool) -> Result<Sections> {
    let mut out = String::with_capacity(text.len());
    let mut written = 0;
    for (span, link) in links(text) {
        *escaped |= push_literal(&mut out, &text[written..span.start]);
        written = span.end;
        out += &link.include(&text[span])?;
    }
    *escaped |= push_literal(&mut out, &text[written..]);
    Ok(out.into())
}

/// Says whether it needed `BRACES`.
fn push_literal(out: &mut String, text: &str) -> bool {
    let mut written = 0;
    for start in memchr::memchr_iter(b'{', text.as_bytes()) {
        let inside = text[start..].strip_prefix("{{").map(|rest| rest.trim_start_matches([' ', '\t']));
        if inside.is_some_and(|inside| inside.starts_with('>') || inside.starts_with(BRACES)) {
            out.extend([&text[written..start], "{{", BRACES, "}}"]);
            written = start + 2;
        }
    }
    out.push_str(&text[written..]);
    written > 0
}

fn check_placeholder(name: &str) -> Result<()> {
    if name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return Ok(());
    }
    let message = format!("the placeholder {} must be a letter, then letters, digits and `_`", quoted(name));
    Err(Error::new(Code::InvalidContent, message))
}

fn check_names_differ(content: &Content) -> Result<()> {
    let placeholders: std::collections::HashSet<&str> =
        content.messages.iter().filter_map(|message| message.placeholder.as_deref()).collect();
    for (_, tag) in content.templates().into_iter().flat_map(|(_, text)| plain::tags(text)) {
        if let Tag::Variable(name) = tag
            && placeholders.contains(name)
        {
            return Err(Error::new(Code::InvalidContent, format!("`{name}` is both a placeholder and a variable")));
        }
    }
    Ok(())
}
