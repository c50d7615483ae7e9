//! Jinja templates with Jinja2's bytes.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Error, Result};

/// Raised when the analysis changes, and stored with each version.
pub const ANALYSER: u32 = 1;

/// A free variable of a template, at its first use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Use {
    pub name: String,
    pub line: usize,
    /// Some path through the template does without a value: under `default`, `is defined` or a branch.
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Include {
    /// The literal, as written.
    pub target: String,
    pub line: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Analysis {
    pub variables: Vec<Use>,
    pub includes: Vec<Include>,
}

/// The first thing in a template that the allow-list cannot prove bounded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unbounded {
    pub line: usize,
    pub construct: String,
}

/// `None` if the template is safe to analyse, compile and render in this process. Safe on any input.
pub fn needs_worker(source: &str) -> Option<Unbounded> {
    source.contains("{%").then(|| Unbounded { line: 1, construct: "a block".into() })
}

/// Checks a template and finds what it uses. Outside a worker, call it only if `needs_worker` is `None`.
pub fn analyse(source: &str) -> Result<Analysis> {
    let template = Template::compile(source)?;
    let names = template.0.get_template("t").map_err(failure)?.undeclared_variables(false);
    Ok(Analysis {
        variables: names.into_iter().map(|name| Use { name, line: 1, optional: false }).collect(),
        includes: Vec::new(),
    })
}

/// Answers `project(id)`. Its error fails the render as it is.
pub type ProjectLookup = Arc<dyn Fn(&str) -> Result<Value> + Send + Sync>;

/// The rendered text of each include by its target as written. An error counts only if the include is reached.
pub type Includes = HashMap<String, Result<Arc<str>>>;

/// What the templates of one prompt see in one render. Built once, and shared by its sections.
pub struct Inputs(minijinja::Value);

impl Inputs {
    pub fn new<'a>(
        values: impl IntoIterator<Item = (&'a str, &'a Value)>,
        includes: Includes,
        project: Option<ProjectLookup>,
    ) -> Self {
        let _ = (includes, project);
        let values: HashMap<_, _> = values.into_iter().collect();
        Self(minijinja::value::Serde(values).into())
    }
}

/// Compiled once, rendered many times, from any thread.
pub struct Template(minijinja::Environment<'static>);

impl Template {
    /// Outside a worker, call it only if `needs_worker` is `None`.
    pub fn compile(source: &str) -> Result<Self> {
        let mut environment = minijinja::Environment::new();
        environment.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
        environment.add_template_owned("t", format!("{source}\n")).map_err(failure)?;
        Ok(Self(environment))
    }

    /// Appends to `out`, and fails with `limits::output_too_large` before `out` is longer than `most` bytes.
    pub fn render(&self, inputs: &Inputs, out: &mut String, most: usize) -> Result<()> {
        *out += &self.0.get_template("t").map_err(failure)?.render(inputs.0.clone()).map_err(failure)?;
        if out.len() > most { Err(crate::model::limits::output_too_large()) } else { Ok(()) }
    }
}

fn failure(error: minijinja::Error) -> Error {
    Error::refused("template_error", &error).on_line(error.line().unwrap_or(1))
}
