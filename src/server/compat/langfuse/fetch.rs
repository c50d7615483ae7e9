//! Fetching one prompt. An answer is built once, and then costs a selection and a lookup.

use bytes::Bytes;
use serde_json::{Value, json};

use super::flatten;
use super::versions::{id_of, labelled, labels_of, name_in_path};
use super::wire::{PRODUCTION, PROJECT, Prompt, Template, Which};
use crate::api::Authorship;
use crate::model::{Code, Context, Error, ErrorKind, Name, Object, Reference, Result};
use crate::query::{Selected, Version, VisibleLine};
use crate::registry::Call;
use crate::render::{Node, Plan, Selection};
use crate::server::renderer::Renderer;

/// A `Prompt` as JSON.
pub struct Answer(pub Bytes);

impl Which {
    pub fn check(&self) -> Result<()> {
        match (&self.version, &self.label) {
            (Some(_), Some(_)) => {
                Err(Error::new(Code::InvalidQuery, "give `version` or `label`, not both")
                    .with_kind(ErrorKind::Malformed))
            }
            _ => Ok(()),
        }
    }
}

pub fn fetch(renderer: &Renderer, call: &Call, name: &str, request: &Which) -> Result<Answer> {
    request.check()?;
    let line = renderer.registry.serving_reader(call).live_base(&name_in_path(name)?)?;
    let (label, version) = match request.version {
        Some(number) => (None, line.version(number)?),
        None => labelled(line, request.label.as_deref().unwrap_or(PRODUCTION))?,
    };
    let resolve = request.resolve != Some(false);
    let selected = line.select(label, version)?;
    let prepared = renderer
        .cached_answer(&key(line, version, &selected.selection, resolve), || read(line, version, &selected, resolve))?;
    Ok(Answer(prepared.json))
}

/// It names all that the answer depends on.
fn key(line: VisibleLine, version: &Version, selection: &Selection, resolve: bool) -> Vec<u8> {
    let mut key = selection.key();
    // No key of a native answer starts with this.
    key.insert(0, u8::MAX);
    for number in [u64::from(resolve), line.described(), line.updated(version)] {
        key.extend(number.to_le_bytes());
    }
    for own in selection.nodes.iter().map(Node::own) {
        key.extend(own.version.number.to_le_bytes());
        key.extend(own.label.map_or("", |label| label).bytes().chain([0]));
    }
    labels_of(line, version).for_each(|label| key.extend(label.bytes().chain([0])));
    key
}

pub fn read(line: VisibleLine, version: &Version, selected: &Selected, resolve: bool) -> Result<Prompt> {
    let selection = &selected.selection;
    let plan = selected.plan(Context::Chat)?;
    let template = flatten::template(selection, &plan, resolve)?;
    let mut prompt = Prompt::new(line.name(), version.number, template, config(plan), line.saved(version)?);
    prompt.tags.clone_from(&line.details().tags);
    prompt.updated_at = line.time_of(line.updated(version))?;
    prompt.resolution_graph = (resolve && selection.nodes.len() > 1).then(|| graph(selection));
    prompt.set_labels(labels_of(line, version));
    Ok(prompt)
}

impl Prompt {
    /// With no labels and no tags.
    pub fn new(name: &Name, version: u32, prompt: Template, config: Value, saved: Authorship) -> Self {
        Self {
            id: id_of(name, version),
            project_id: PROJECT,
            name: name.to_string(),
            version,
            kind: prompt.kind(),
            prompt,
            config,
            labels: Vec::new(),
            tags: Vec::new(),
            is_active: false,
            commit_message: saved.reason,
            created_by: saved.actor,
            created_at: saved.time,
            updated_at: saved.time,
            resolution_graph: None,
            proposal: None,
        }
    }

    pub fn set_labels<'a>(&mut self, labels: impl Iterator<Item = &'a str>) {
        self.labels = labels.map(Into::into).collect();
        self.is_active = self.labels.iter().any(|label| label == PRODUCTION);
    }
}

/// Langfuse's users keep the model and its parameters in `config`, so a version that has none gives those.
pub fn config(plan: Plan) -> Value {
    plan.config.unwrap_or_else(|| {
        let model = plan.model.map(|model| ("model".to_owned(), model.into()));
        let tools = (!plan.tools.is_empty()).then(|| ("tools".to_owned(), plan.tools.into()));
        model.into_iter().chain(plan.params).chain(tools).collect::<Object>().into()
    })
}

fn graph(selection: &Selection) -> Value {
    let id = |node: &Node| Reference::version(node.own().name, node.own().version.number).to_string();
    let entry = |node: &Node| json!({"id": id(node), "name": node.own().name, "version": node.own().version.number});
    let parents = selection.nodes.iter().rev().filter(|node| !node.includes.is_empty());
    let children = |node: &Node| node.includes.iter().map(|(_, index)| entry(&selection.nodes[*index])).collect();
    let dependencies: Object = parents.map(|node| (id(node), children(node))).collect();
    json!({"root": entry(selection.root()), "dependencies": dependencies})
}
