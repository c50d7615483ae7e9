//! A sectioned template as the section API and the agent tools see it: `templates/<key>` at one label.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::api::edits::{EditPrompt, Edited};
use crate::formats::sectioned::TEMPLATES;
use crate::model::name::quoted;
use crate::model::{Code, Content, Error, Label, Name, Result, Scope, Warning};
use crate::query::{Reader, Version, VisibleLine};

/// The template of a request that names none.
pub const MAIN: &str = "main";

pub struct Template<'a> {
    pub line: VisibleLine<'a>,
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
/// file. Without a watched file it is the default label.
fn label_of(line: VisibleLine<'_>) -> &Label {
    line.watched_label().unwrap_or(line.default_label())
}

/// The keys of the live templates that the caller may read, in order.
pub fn keys(reader: Reader) -> Vec<String> {
    let readable =
        reader.lines(Scope::default(), TEMPLATES, "").filter(|line| !line.is_archived() && line.has_readable_text());
    readable
        .filter(|line| line.labelled(label_of(*line)).is_ok())
        .map(|line| line.name()[TEMPLATES.len()..].into())
        .collect()
}

pub fn read<'a>(reader: Reader<'a>, key: &str) -> Result<Template<'a>> {
    let line = reader.live_base(&name_of(key)?)?;
    let (label, version) = line.labelled(label_of(line))?;
    Ok(Template { line, label, version, content: line.content(version)? })
}

/// A request to edit the template, with no edits yet. The history shows `what` if there is no `reason`.
pub fn edit(reader: Reader, key: &str, reason: Option<String>, what: &str) -> Result<EditPrompt> {
    let name = name_of(key)?;
    let label = reader.line(&name, &Scope::default()).ok().map(|line| label_of(line).clone());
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
