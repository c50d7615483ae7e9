//! A sectioned template as the section API and the agent tools see it: `templates/<key>` at one label.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::api::edits::{EditPrompt, Edited};
use crate::formats::sectioned::TEMPLATES;
use crate::model::name::quoted;
use crate::model::{Code, Content, Error, Label, Name, Permission, Reference, Result, Scope, Store, Warning};
use crate::registry::{Call, Registry};
use crate::render::View;
use crate::state::{NOW, Prompt, State, Version};

/// The template of a request that names none.
pub const MAIN: &str = "main";

pub struct Template<'a> {
    pub prompt: &'a Prompt,
    pub label: &'a Label,
    pub version: &'a Version,
    pub content: Arc<Content>,
}

/// The answer to an edit.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "TemplateEdited")]
pub struct Done {
    pub success: bool,
    pub message: String,
    /// False if the edit was saved as a draft.
    pub live: bool,
    /// It goes live once this proposal is approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<u32>,
    pub version: u32,
    /// False if that version already had this content.
    pub created: bool,
    pub warnings: Vec<Warning>,
}

impl From<Edited> for Done {
    fn from(edited: Edited) -> Self {
        let message = edited.summary();
        let Edited { live, proposal, version, created, warnings, .. } = edited;
        Self { success: true, message, live, proposal, version, created, warnings }
    }
}

pub fn name_of(key: &str) -> Result<Name> {
    let unknown = |_| Error::new(Code::PromptNotFound, format!("there is no template {}", quoted(key)));
    format!("{TEMPLATES}{key}").parse().map_err(unknown)
}

/// The label that the template's watched file moves, so that a reload shows in reads and an edit merges with the
/// file. Without a watched file it is the default label. Pushed files have no record of acceptance.
fn label_of<'a>(state: &State, prompt: &'a Prompt) -> &'a Label {
    let fed = prompt.base.claims.iter().filter(|claim| prompt.base.labelled(&claim.file.label, NOW).is_some());
    let watched = fed.filter_map(|claim| Some((state.files.get(&claim.file)?.accepted?.revision, &claim.file.label)));
    watched.max().map_or(&prompt.header.now().default_label, |(_, label)| label)
}

fn may_read(call: &Call, name: &Name) -> bool {
    [Permission::Read, Permission::Update].iter().any(|held| call.caller.may(*held, name, &Scope::default()))
}

/// The keys of the live templates that the caller may read, in order.
pub fn keys(call: &Call) -> Vec<String> {
    let all = call.state.prompts_from(TEMPLATES, NOW).take_while(|(_, header)| header.name.starts_with(TEMPLATES));
    all.filter(|(_, header)| !header.archived && may_read(call, &header.name))
        .filter(|(prompt, _)| prompt.base.labelled(label_of(&call.state, prompt), NOW).is_some())
        .map(|(_, header)| header.name[TEMPLATES.len()..].into())
        .collect()
}

pub fn read<'a>(registry: &Registry, call: &'a Call, key: &str) -> Result<Template<'a>> {
    let name = name_of(key)?;
    let base = Scope::default();
    if !may_read(call, &name) {
        call.caller.require(Permission::Read, &name, &base)?;
    }
    let (prompt, _) = call.state.live(&name, NOW)?;
    let label = label_of(&call.state, prompt);
    let version =
        View { state: &call.state, at: NOW, scopes: &[] }.pick(&Reference::label(&name, label), &base)?.version;
    Ok(Template { prompt, label, version, content: registry.stored.content(&version.content)? })
}

/// A request to edit the template, with no edits yet. The history shows `what` if there is no `reason`.
pub fn edit(call: &Call, key: &str, reason: Option<String>, what: &str) -> Result<EditPrompt> {
    let name = name_of(key)?;
    let label = call.state.find(&name, NOW).map(|prompt| label_of(&call.state, prompt).clone());
    let reason = reason.filter(|reason| !reason.trim().is_empty()).or_else(|| Some(what.into()));
    Ok(EditPrompt { label, reason, ..EditPrompt::new(name, Vec::new()) })
}

/// A flag that is sent as text, in any case.
pub fn truth(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Some(true),
        "false" | "0" | "no" | "off" => Some(false),
        _ => None,
    }
}
