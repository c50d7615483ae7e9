//! What a version's templates use. This is the only parsing that a save does.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::jinja;
use super::plain::{self, Tag};
use crate::model::{Code, Content, Error, Facts, Place, Reference, Result, SYSTEM_VARIABLES, Syntax, limits};

/// A variable, at its first use in one template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Use {
    pub name: String,
    pub place: Place,
    /// Whether a render can succeed without a value.
    pub optional: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    pub uses: Vec<Use>,
    pub includes: Vec<(Reference, Place)>,
    /// What keeps each template that needs a worker from rendering in process.
    pub unbounded: Vec<(String, Place)>,
    /// As in `Facts`.
    pub projects: IndexSet<Option<String>>,
}

/// Whether `analyse` has to run in a worker. Safe on any content.
pub fn needs_worker(content: &Content) -> bool {
    content.syntax() == Syntax::Jinja && content.templates().iter().any(|(_, text)| jinja::needs_worker(text).is_some())
}

pub fn analyse(content: &Content) -> Result<Findings> {
    let mut findings = Findings::default();
    for (place, text) in content.templates() {
        match content.syntax() {
            Syntax::Plain => findings.add_plain(text, &place),
            Syntax::Jinja => findings.add_jinja(text, &place).map_err(|error| error.at(&place))?,
        }
    }
    let different: IndexSet<&str> = findings.uses.iter().map(|found| found.name.as_str()).collect();
    limits::check_count("different variables", different.len(), limits::VARIABLES)?;
    Ok(findings)
}

fn on_line(place: &Place, line: usize) -> Place {
    Place { line: Some(line), ..place.clone() }
}

impl Findings {
    fn add_plain(&mut self, text: &str, place: &Place) {
        let mut line = 1;
        let mut counted = 0;
        let mut seen = IndexSet::new();
        for (span, tag) in plain::tags(text) {
            line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..span.start]).count();
            counted = span.start;
            match tag {
                _ if !seen.insert(&text[span]) => {}
                Tag::Variable(name) => {
                    self.uses.push(Use { name: name.into(), place: on_line(place, line), optional: true })
                }
                Tag::Include(reference) => self.includes.push((reference, on_line(place, line))),
            }
        }
    }

    fn add_jinja(&mut self, text: &str, place: &Place) -> Result<()> {
        let analysis = jinja::analyse(text)?;
        let uses = analysis.variables.into_iter();
        self.uses.extend(uses.map(|found| Use {
            name: found.name,
            place: on_line(place, found.line),
            optional: found.optional,
        }));
        for jinja::Include { target, line } in analysis.includes {
            let reference: Reference = target.parse().map_err(|error: Error| error.on_line(line))?;
            // A render finds the text by the target as written.
            if reference.to_string() != target {
                return Err(
                    Error::new(Code::InvalidInclude, format!("write this include as `{reference}`")).on_line(line)
                );
            }
            self.includes.push((reference, on_line(place, line)));
        }
        // A bounded template calls no function, so there `project` is only a variable.
        if let Some(found) = jinja::needs_worker(text) {
            self.unbounded.push((found.construct, on_line(place, found.line)));
            self.projects.extend(analysis.projects);
        }
        Ok(())
    }

    /// What the log keeps of this.
    pub fn facts(&self, content: &Content) -> Facts {
        let declared = content.variables.as_ref();
        let is_variable = |found: &&Use| {
            content.syntax() == Syntax::Jinja || declared.is_none() || SYSTEM_VARIABLES.contains(&found.name.as_str())
        };
        let used = self.uses.iter().filter(is_variable).map(|found| &found.name);
        let placeholders = content.messages.iter().filter_map(|message| message.placeholder.as_ref());
        let variables: IndexSet<&String> =
            declared.iter().flat_map(|it| it.keys()).chain(used).chain(placeholders).collect();

        let always_read: IndexSet<&String> =
            self.uses.iter().filter(|found| !found.optional).map(|found| &found.name).collect();
        let is_needed = |name: &&&String| match declared.and_then(|declared| declared.get(**name)) {
            Some(variable) => {
                variable.default.is_none() && (variable.required || !variable.thread && always_read.contains(**name))
            }
            None => always_read.contains(**name),
        };
        Facts {
            analyser: jinja::ANALYSER,
            kind: content.kind(),
            declares: declared.is_some(),
            needs: variables.iter().filter(is_needed).map(|name| name.to_string()).collect(),
            variables: variables.into_iter().cloned().collect(),
            fixes: content.values.keys().chain(content.settings.keys()).cloned().collect(),
            includes: self
                .includes
                .iter()
                .map(|(reference, _)| reference.clone())
                .collect::<IndexSet<_>>()
                .into_iter()
                .collect(),
            extends: content.extends.clone(),
            model: content.model.clone(),
            projects: self.projects.iter().cloned().collect(),
        }
    }
}
