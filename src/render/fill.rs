//! The second step of a render: filling a compiled plan with one turn's values.
//!
//! A value is written once and never read again, so it cannot hold a placeholder, an include or a role.

use std::cell::{Cell, OnceCell, RefCell};
use std::slice;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::body::{self, Piece};
use super::plain::text_of;
use super::program::{Slot, Template};
use super::values::{Values, size_of};
use super::{Part, PlannedMessage, Program, Unit, jinja};
use crate::model::{Code, Error, Object, Question, Result, json, limits};

const SEPARATOR: &str = "\n\n";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Input {
    pub variables: Object,
    /// Fail instead of leaving a placeholder unresolved.
    pub strict: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub system: String,
    /// Where in `system` a section with `cache_break` starts.
    pub cuts: Vec<usize>,
    pub messages: Vec<Value>,
    /// The same for messages: the index of one, and an offset into its content.
    pub message_cuts: Vec<(usize, usize)>,
    /// Null unless this is a decision.
    pub state: Value,
    pub questions: IndexMap<String, Question>,
    pub unresolved: IndexSet<String>,
    /// Sections left out because their variable was blank, as the prompt's name and the section's.
    pub skipped: Vec<(String, String)>,
}

impl Output {
    /// The system text cut at its cache breaks. Put together with nothing between, the blocks give it back.
    pub fn blocks(&self) -> Vec<&str> {
        let starts = [0].into_iter().chain(self.cuts.iter().copied());
        let ends = self.cuts.iter().copied().chain([self.system.len()]);
        starts
            .zip(ends)
            .filter_map(|(start, end)| self.system.get(start..end))
            .filter(|block| !block.is_empty())
            .collect()
    }
}

impl Program {
    pub fn render(&self, input: &Input, project: Option<&jinja::ProjectLookup>) -> Result<Output> {
        let top = self.units.len() - 1;
        let render = Render {
            program: self,
            input,
            project,
            budget: jinja::Budget::default(),
            included: vec![OnceCell::new(); top],
            room_for_includes: Cell::new(limits::OUTPUT_BYTES),
            of_includes: RefCell::default(),
        };
        let mut output = Output::default();
        Filler::new(&render, top, limits::OUTPUT_BYTES)?.fill(&mut output)?;
        let (mut unresolved, mut skipped) = render.of_includes.take();
        unresolved.append(&mut output.unresolved);
        skipped.append(&mut output.skipped);
        Ok(Output { unresolved, skipped, ..output })
    }
}

/// The names that stayed unresolved, and the sections that were skipped.
type Notes = (IndexSet<String>, Vec<(String, String)>);

/// What the units of one render share.
struct Render<'a> {
    program: &'a Program,
    input: &'a Input,
    project: Option<&'a jinja::ProjectLookup>,
    budget: jinja::Budget,
    /// The text of each unit but the top one, once an include has reached it.
    included: Vec<OnceCell<Result<Arc<str>>>>,
    room_for_includes: Cell<usize>,
    of_includes: RefCell<Notes>,
}

impl Render<'_> {
    /// The text of the unit `index`, for the unit `from`. It is rendered once, and not at all if nothing reaches it.
    fn include(&self, from: usize, index: usize) -> Result<Arc<str>> {
        // A plan can come from a file. Its units are in order, which rules out a cycle.
        if index >= from {
            return Err(Error::corrupt("the plan's includes are out of order"));
        }
        let render = || {
            let mut output = Output::default();
            Filler::new(self, index, self.room_for_includes.get())?.fill(&mut output)?;
            // A chain of includes holds the same text at each level, so together they get several limits' worth.
            let used = output.system.len() / (limits::INCLUDE_DEPTH + 1);
            self.room_for_includes.update(|room| room.saturating_sub(used));
            let (unresolved, skipped) = &mut *self.of_includes.borrow_mut();
            unresolved.append(&mut output.unresolved);
            skipped.append(&mut output.skipped);
            Ok(output.system.into())
        };
        self.included[index].get_or_init(render).clone()
    }
}

/// Renders one unit.
struct Filler<'a> {
    render: &'a Render<'a>,
    index: usize,
    unit: &'a Unit,
    values: Values<'a>,
    for_jinja: OnceCell<jinja::Inputs<'a>>,
    /// Taken in the order of `Unit::parts`.
    templates: slice::Iter<'a, Template>,
    /// Bytes that the output may still grow by.
    room: usize,
}

impl<'a> Filler<'a> {
    fn new(render: &'a Render<'a>, index: usize, room: usize) -> Result<Self> {
        let Render { program, input, .. } = render;
        let unit = &program.plan.units[index];
        let code = &program.units[index];
        let values = Values::bind(&code.names, unit, program.plan.root(), &input.variables)?;
        let templates = code.templates.iter();
        Ok(Self { render, index, unit, values, for_jinja: OnceCell::new(), templates, room })
    }

    fn fill(mut self, output: &mut Output) -> Result<()> {
        let unit = self.unit;
        (output.system, output.cuts) = self.join(&unit.system, output)?.unwrap_or_default();
        for message in &unit.messages {
            match message {
                PlannedMessage::Placeholder(name) => self.add_thread(name, output)?,
                PlannedMessage::Text { role, parts } => {
                    // A message whose sections are all left out is no message.
                    let Some((text, cuts)) = self.join(parts, output)? else { continue };
                    output.message_cuts.extend(cuts.into_iter().map(|cut| (output.messages.len(), cut)));
                    output.messages.push(message_of(role, text, Object::new()));
                }
            }
        }
        if let Some(part) = &unit.body {
            self.add_body(part, output).map_err(|error| error.at(&part.place))?;
        }
        if let Some(part) = &unit.state {
            let text = self.text(part, output)?;
            output.state =
                json::structured(&text).map_err(|error| error.at(&part.place))?.unwrap_or(Value::String(text));
        }
        for (id, (question, parts)) in &unit.questions {
            let mut question = question.clone();
            for (text, part) in question.templates_mut().into_iter().zip(parts) {
                *text = self.text(part, output)?;
            }
            question.validate().map_err(|error| error.in_field(format!("questions.{id}")).in_prompt(&unit.name))?;
            output.questions.insert(id.clone(), question);
        }
        Ok(())
    }

    /// Sections joined by a blank line, and the cache cuts among them. `None` if none is rendered.
    fn join(&mut self, parts: &[Part], output: &mut Output) -> Result<Option<(String, Vec<usize>)>> {
        let mut text = String::with_capacity(parts.iter().map(|part| part.text.len() + 256).sum());
        let mut cuts = Vec::new();
        let mut any = false;
        let mut cut_here = false;
        for part in parts {
            // The prefix ends at a cache break even on a turn that skips its section.
            cut_here |= part.cache_break;
            if part
                .skip_if_blank
                .as_ref()
                .is_some_and(|name| self.values.get(name).is_none_or(|it| text_of(it).trim().is_empty()))
            {
                self.templates.next();
                output.skipped.push((self.unit.name.clone(), part.place.section.clone().unwrap_or_default()));
                continue;
            }
            if std::mem::replace(&mut any, true) {
                self.push(&mut text, SEPARATOR)?;
            }
            cuts.extend(std::mem::take(&mut cut_here).then_some(text.len()));
            self.write(part, &mut text, &mut output.unresolved)?;
        }
        cuts.extend(cut_here.then_some(text.len()));
        Ok(any.then_some((text, cuts)))
    }

    fn text(&mut self, part: &Part, output: &mut Output) -> Result<String> {
        let mut text = String::new();
        self.write(part, &mut text, &mut output.unresolved)?;
        Ok(text)
    }

    fn write(&mut self, part: &Part, out: &mut String, unresolved: &mut IndexSet<String>) -> Result<()> {
        match self.templates.next().expect("a template was compiled for each part") {
            Template::Plain { marked, tags } => {
                self.write_plain(marked.as_deref().unwrap_or(&part.text), tags, out, unresolved)
            }
            Template::Jinja(template) => self.write_jinja(template, out),
        }
        .map_err(|error| error.at(&part.place))
    }

    fn write_jinja(&mut self, template: &jinja::Template, out: &mut String) -> Result<()> {
        let Self { render, index, unit, .. } = *self;
        let inputs = self.for_jinja.get_or_init(|| {
            let include = move |target: &str| Some(render.include(index, *unit.includes.get(target)?));
            jinja::Inputs::new(self.values.iter(), Box::new(include), render.project.cloned(), &render.budget)
        });
        let start = out.len();
        template.render(inputs, out, start + self.room)?;
        self.spend(out.len() - start)
    }

    fn write_plain(
        &mut self,
        text: &str,
        tags: &[(std::ops::Range<usize>, Slot)],
        out: &mut String,
        unresolved: &mut IndexSet<String>,
    ) -> Result<()> {
        let mut written = 0;
        for (span, slot) in tags {
            let included;
            let value = match slot {
                Slot::Include(index) => {
                    included = self.render.include(self.index, *index)?;
                    Some((*included).into())
                }
                Slot::Known(index) => Some(self.values.at(*index).map(text_of).unwrap_or_default()),
                Slot::Inferred(index) => self.values.at(*index).map(text_of),
                Slot::Unknown => None,
            };
            let Some(value) = value else {
                let name = text[span.clone()].trim_matches(['{', '}', ' ', '\t']);
                self.check_unresolved(name)
                    .map_err(|error| error.on_line(json::line_at(text.as_bytes(), span.start)))?;
                if !unresolved.contains(name) {
                    unresolved.insert(name.into());
                }
                continue;
            };
            self.room =
                self.room.checked_sub(span.start - written + value.len()).ok_or_else(limits::output_too_large)?;
            out.extend([&text[written..span.start], &value]);
            written = span.end;
        }
        self.push(out, &text[written..])
    }

    fn check_unresolved(&self, name: &str) -> Result<()> {
        if self.render.input.variables.contains_key(name) {
            let error =
                Error::new(Code::UndeclaredVariable, format!("a value was sent for `{name}`, which is not declared"));
            return Err(error.hint("declare it in `variables`"));
        }
        if self.render.input.strict {
            return Err(Error::new(Code::UnresolvedPlaceholder, format!("the placeholder `{name}` has no value")));
        }
        Ok(())
    }

    fn add_body(&mut self, part: &Part, output: &mut Output) -> Result<()> {
        let rendered = self.text(part, output)?;
        for piece in body::split(&rendered, &self.render.program.mark)? {
            match piece {
                Piece::Thread(name) => self.add_thread(name, output)?,
                Piece::Message { role: "system", text, .. } if output.messages.is_empty() => {
                    output.system.extend([if output.system.is_empty() { "" } else { SEPARATOR }, text]);
                }
                Piece::Message { role, attributes, text } => {
                    output.messages.push(message_of(role, text.into(), attributes))
                }
            }
        }
        Ok(())
    }

    /// The caller's messages, untouched.
    fn add_thread(&mut self, name: &str, output: &mut Output) -> Result<()> {
        let Some(value) = self.values.get(name).filter(|value| !value.is_null()) else { return Ok(()) };
        let messages = value.as_array().filter(|items| items.iter().all(Value::is_object)).ok_or_else(|| {
            Error::new(Code::WrongType, format!("the variable `{name}` must be a list of messages"))
                .in_prompt(&self.unit.name)
        })?;
        self.room = self.room.checked_sub(size_of(value)).ok_or_else(limits::output_too_large)?;
        output.messages.extend_from_slice(messages);
        Ok(())
    }

    fn push(&mut self, out: &mut String, text: &str) -> Result<()> {
        self.spend(text.len()).map(|()| out.push_str(text))
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.room = self.room.checked_sub(bytes).ok_or_else(limits::output_too_large)?;
        Ok(())
    }
}

fn message_of(role: &str, text: String, attributes: Object) -> Value {
    let fields = [("role".into(), json!(role)), ("content".into(), Value::String(text))];
    Value::Object(fields.into_iter().chain(attributes).collect())
}
