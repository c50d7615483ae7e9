//! Jinja templates with Jinja2's bytes.
//!
//! minijinja reads a template, and `lower` turns its syntax tree into ours. `run` then evaluates that tree with
//! Python's values, because minijinja's own machine has other rules for most operators, filters and printing, cannot
//! change a list or dict, and does work that its fuel does not count.

mod abridged;
mod bounded;
mod builtins;
mod evaluate;
mod fail;
mod loops;
mod lower;
mod names;
mod objects;
mod python;
mod respell;
mod run;
mod source;
mod tree;
mod work;

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use work::Budget;

use crate::model::Result;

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
    /// For each use of the name `project`: the id, if it is a call with a literal one.
    pub projects: Vec<Option<String>>,
}

/// The first thing in a template that the allow-list cannot prove bounded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unbounded {
    pub line: usize,
    pub construct: String,
}

/// `None` if the template is safe to analyse, compile and render in this process. Safe on any input.
pub fn needs_worker(source: &str) -> Option<Unbounded> {
    bounded::check(&source::normalise(source)).err()
}

/// Checks a template and finds what it uses. Outside a worker, call it only if `needs_worker` is `None`.
pub fn analyse(source: &str) -> Result<Analysis> {
    names::find(&lower::template(&source::normalise(source))?)
}

/// Answers `project(id)`. Its error fails the render as it is.
pub type ProjectLookup = Arc<dyn Fn(&str) -> Result<Value> + Send + Sync>;

/// Renders an include when it is reached, by its target as written. `None` if the target is unknown.
pub type Includes<'a> = Box<dyn Fn(&str) -> Option<Result<Arc<str>>> + 'a>;

/// Values by name. The standard hasher would be a good part of a render.
type Names<K> = HashMap<K, python::Value, foldhash::fast::RandomState>;

/// What the templates of one prompt see in one render. Built once, and shared by its sections, one at a time.
pub struct Inputs<'a> {
    values: Names<&'a str>,
    includes: Includes<'a>,
    project: Option<ProjectLookup>,
    budget: &'a Budget,
}

impl<'a> Inputs<'a> {
    pub fn new<'v>(
        values: impl IntoIterator<Item = (&'a str, &'v Value)>,
        includes: Includes<'a>,
        project: Option<ProjectLookup>,
        budget: &'a Budget,
    ) -> Self {
        // Room for the usual number, since a filtered iterator does not tell its length.
        let mut known = Names::with_capacity_and_hasher(14, Default::default());
        known.extend(values.into_iter().map(|(name, value)| (name, value.into())));
        Self { values: known, includes, project, budget }
    }
}

/// Compiled once, rendered many times, from any thread.
pub struct Template {
    body: tree::Body,
    /// It may run outside a worker, so it pays for its work. The others have the worker's limits instead.
    metered: bool,
}

impl Template {
    /// Outside a worker, call it only if `needs_worker` is `None`.
    pub fn compile(source: &str) -> Result<Self> {
        let source = source::normalise(source);
        Ok(Self { body: lower::template(&source)?, metered: bounded::check(&source).is_ok() })
    }

    /// Appends to `out`, and fails with `limits::output_too_large` before `out` is longer than `most` bytes.
    pub fn render(&self, inputs: &Inputs, out: &mut String, most: usize) -> Result<()> {
        let mut render = || run::Run::new(inputs).template(&self.body, out, most);
        if self.metered { inputs.budget.spend(render) } else { render() }
    }
}
