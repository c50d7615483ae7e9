//! The Jinja engine on its own. Its bytes are compared with real Jinja2 in `tests/e2e/test_jinja.py`.

mod allow_list;
mod analysis;
mod rendering;

use promptd::model::{Result, limits};
use promptd::render::jinja::{Includes, Inputs, ProjectLookup, Template};
use serde_json::Value;

fn inputs(variables: &Value, includes: Includes, project: Option<ProjectLookup>) -> Inputs<'_> {
    Inputs::new(variables.as_object().unwrap().iter().map(|(name, value)| (name.as_str(), value)), includes, project)
}

fn plain_inputs(variables: &Value) -> Inputs<'_> {
    inputs(variables, Includes::new(), None)
}

fn render(source: &str, inputs: &Inputs) -> Result<String> {
    let mut out = String::new();
    Template::compile(source)?.render(inputs, &mut out, limits::OUTPUT_BYTES).map(|()| out)
}
