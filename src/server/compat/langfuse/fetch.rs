//! Fetching one prompt. An answer is built once, and then costs a selection and a lookup.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};

use super::flatten;
use super::versions::{Versions, name_in_path, require_read};
use super::wire::{PRODUCTION, PROJECT, Prompt, Template, Which};
use crate::model::{Code, Context, Error, ErrorKind, Label, Object, Reference, Result, Time};
use crate::registry::{Call, Registry, Stored};
use crate::render::{Node, Plan, Selection, View};
use crate::state::{NOW, Position, Timeline, Version};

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

pub fn fetch(registry: &Registry, call: &Call, name: &str, request: &Which) -> Result<Answer> {
    request.check()?;
    let name = name_in_path(name)?;
    require_read(&call.caller, &name)?;
    let versions = Versions::of(&call.state, &name, NOW)?;
    let (label, version) = match request.version {
        Some(number) => (None, versions.numbered(number)?),
        None => versions.labelled(&call.caller, request.label.as_deref().unwrap_or(PRODUCTION))?,
    };
    versions.require_readable(&call.caller, version)?;
    let resolve = request.resolve != Some(false);
    with_selection(versions, label, version, |selection| {
        let key = key(versions, version, selection, resolve);
        registry.cached_answer(&key, || read(&registry.stored, versions, version, selection, resolve)).map(Answer)
    })
}

/// It names all that the answer depends on.
fn key(versions: Versions, version: &Version, selection: &Selection, resolve: bool) -> Vec<u8> {
    let mut key = selection.key();
    // No key of a native answer starts with this.
    key.insert(0, u8::MAX);
    let described = selection.root().own().prompt.header.entry(NOW).map_or(0, |(revision, _)| *revision);
    for number in [u64::from(resolve), described, versions.updated(version)] {
        key.extend(number.to_le_bytes());
    }
    for own in selection.nodes.iter().map(Node::own) {
        key.extend(own.version.number.to_le_bytes());
        key.extend(own.label.map_or("", |label| label).bytes().chain([0]));
    }
    versions.labels(version).for_each(|label| key.extend(label.bytes().chain([0])));
    key
}

/// A prompt that never had a label resolves nowhere else, so its draft is selected in a copy of the state where it had.
pub fn with_selection<T>(
    versions: Versions,
    label: Option<&Label>,
    version: &Version,
    answer: impl FnOnce(&Selection) -> Result<T>,
) -> Result<T> {
    let name = &versions.header.name;
    let mut state = Cow::Borrowed(versions.state);
    if !versions.line.was_released(NOW) {
        let index = state.get(name, NOW)?.0.id.0 as usize;
        let removed = (Label::default(), Timeline::new(0, Position::default()));
        Arc::make_mut(&mut state.to_mut().prompts[index]).base.labels.push(removed);
    }
    let reference = label.map_or_else(|| Reference::version(name, version.number), |it| Reference::label(name, it));
    answer(&View { state: &state, at: NOW, scopes: &[] }.select(&reference)?)
}

pub fn read(
    stored: &Stored,
    versions: Versions,
    version: &Version,
    selection: &Selection,
    resolve: bool,
) -> Result<Prompt> {
    let plan = Plan::new(selection, Context::Chat, stored)?;
    let template = flatten::template(selection, &plan, resolve)?;
    let commit = stored.commit(version.revision)?;
    Ok(Prompt {
        commit_message: stored.reason(&commit)?,
        updated_at: stored.commit(versions.updated(version))?.time(),
        resolution_graph: (resolve && selection.nodes.len() > 1).then(|| graph(selection)),
        ..Prompt::new(versions, version, template, config(plan), &commit.actor.subject, commit.time())
    })
}

impl Prompt {
    pub fn new(
        versions: Versions,
        version: &Version,
        prompt: Template,
        config: Value,
        author: &str,
        saved: Time,
    ) -> Self {
        let mut answer = Self {
            id: versions.id(version),
            project_id: PROJECT,
            name: versions.header.name.to_string(),
            version: version.number,
            kind: prompt.kind(),
            prompt,
            config,
            labels: Vec::new(),
            tags: versions.header.details.tags.clone(),
            is_active: false,
            commit_message: None,
            created_by: author.into(),
            created_at: saved,
            updated_at: saved,
            resolution_graph: None,
            proposal: None,
        };
        answer.set_labels(versions, version);
        answer
    }

    pub fn set_labels(&mut self, versions: Versions, version: &Version) {
        self.labels = versions.labels(version).map(Into::into).collect();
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
