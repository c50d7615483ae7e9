//! The Jinja engine on its own. Its bytes are compared with real Jinja2 in `tests/e2e/test_jinja.py`.

mod allow_list;
mod analysis;
mod rendering;

use std::collections::HashMap;
use std::sync::Arc;

use promptd::model::{Result, limits};
use promptd::render::jinja::{Inputs, ProjectLookup, Template};
use serde_json::Value;

type Included = HashMap<String, Result<Arc<str>>>;

fn inputs(variables: &Value, included: Included, project: Option<ProjectLookup>) -> Inputs<'_> {
    let values = variables.as_object().unwrap().iter().map(|(name, value)| (name.as_str(), value));
    let budget = Box::leak(Box::default());
    Inputs::new(values, Box::new(move |target| included.get(target).cloned()), project, budget)
}

fn plain_inputs(variables: &Value) -> Inputs<'_> {
    inputs(variables, Included::new(), None)
}

fn render(source: &str, inputs: &Inputs) -> Result<String> {
    let mut out = String::new();
    Template::compile(source)?.render(inputs, &mut out, limits::OUTPUT_BYTES).map(|()| out)
}
