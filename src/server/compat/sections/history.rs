//! A template's cache and history. Both are read from the log, so they cannot disagree with what is served.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::template::Template;
use crate::api::page_size;
use crate::model::diff::{Change, diff};
use crate::model::{Content, Result, Section, Time, encode, limits, unless_erased};
use crate::query::{LabelMove, Version};

#[derive(Serialize, JsonSchema)]
pub struct TemplateCache {
    /// The enabled sections, joined and unrendered.
    prompt: String,
    version: u32,
    last_modified: Time,
}

#[derive(Deserialize, JsonSchema)]
pub struct Page {
    /// The `next` of the page before.
    after: Option<u64>,
    /// How many moves of the label a page covers.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct TemplateHistory {
    /// Oldest first.
    history: Vec<HistoryEntry>,
    next: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct HistoryEntry {
    /// The version that went live; null if the label was removed.
    version: Option<u32>,
    #[serde(flatten)]
    step: Step,
    reason: String,
    timestamp: Time,
    /// Who made it live.
    actor: String,
    /// Who saved the version.
    author: Option<String>,
    rollback: bool,
    revision: u64,
}

#[derive(Serialize, JsonSchema)]
struct Step {
    action: &'static str,
    section_name: String,
    old_content: String,
    new_content: String,
    /// What changed apart from a section's text.
    changes: Vec<Change>,
}

pub fn cache(template: &Template) -> Result<TemplateCache> {
    let sorted = template.content.system.sorted();
    let texts: Vec<&str> = sorted.into_iter().filter(|section| section.is_enabled()).map(Section::text).collect();
    let moved = template.line.moves(template.label).next().expect("the label is set");
    let last_modified = template.line.time_of(moved.revision)?;
    Ok(TemplateCache { prompt: texts.join("\n\n"), version: template.version.number, last_modified })
}

pub fn history(Template { line, label, .. }: &Template, page: &Page) -> Result<TemplateHistory> {
    let content = |version: Option<&Version>| unless_erased(version.map(|version| line.content(version)).transpose());
    let later: Vec<_> = line.moves(label).take_while(|it| it.revision > page.after.unwrap_or(0)).collect();
    let mut history = Vec::new();
    let mut bytes = 0;
    for (count, label_move) in later.iter().rev().enumerate() {
        let LabelMove { revision, before, after, is_rollback } = *label_move;
        if count == page_size(page.limit) || bytes > limits::REQUEST_BYTES {
            return Ok(TemplateHistory { history, next: Some(revision - 1) });
        }
        let moved = line.moved(label_move)?;
        let saved = after.map(|version| line.saved(version)).transpose()?;
        // A draft that is promoted without a reason goes live for the one that it was saved with.
        let reason = moved.reason.or_else(|| saved.as_ref().filter(|_| !is_rollback)?.reason.clone());
        for step in content(before)?.zip(content(after)?).map_or_else(erased_steps, |(old, new)| steps(old, new)) {
            let generated = || if is_rollback { "rollback".into() } else { step.action.replace('_', " ") };
            let entry = HistoryEntry {
                version: after.map(|version| version.number),
                reason: reason.clone().unwrap_or_else(generated),
                step,
                timestamp: moved.time,
                actor: moved.actor.clone(),
                author: saved.as_ref().map(|saved| saved.actor.clone()),
                rollback: is_rollback,
                revision,
            };
            bytes += encode(&entry).len();
            history.push(entry);
        }
    }
    Ok(TemplateHistory { history, next: None })
}

fn erased_steps() -> Vec<Step> {
    vec![Step {
        action: "erased",
        section_name: "all".into(),
        old_content: Default::default(),
        new_content: Default::default(),
        changes: Default::default(),
    }]
}

/// One step for each section that changed, then one for the template as a whole, unless one section says it all.
fn steps(old: Option<Arc<Content>>, new: Option<Arc<Content>>) -> Vec<Step> {
    let count = |content: &Option<Arc<Content>>| content.as_ref().map_or(0, |content| content.system.len());
    let whole = |action, changes| Step {
        action,
        section_name: "all".into(),
        old_content: format!("{} sections", count(&old)),
        new_content: format!("{} sections", count(&new)),
        changes,
    };
    let (Some(before), Some(after)) = (&old, &new) else {
        return vec![whole(if new.is_some() { "create_template" } else { "delete_template" }, Vec::new())];
    };
    let (in_sections, others): (Vec<_>, Vec<_>) = diff(before, after).into_iter().partition(|it| it.section.is_some());
    let by_section = in_sections.chunk_by(|a, b| a.section == b.section);
    let mut steps: Vec<Step> = by_section.map(|changes| section_step(before, after, changes)).collect();
    if let [added, removed] = &steps[..]
        && (added.action, removed.action) == ("create_section", "delete_section")
        && added.new_content == removed.old_content
    {
        let from = removed.section_name.clone();
        let to = added.section_name.clone();
        let action = "rename_section";
        let section_name = from.clone();
        steps = vec![Step { action, section_name, old_content: from, new_content: to, changes: Vec::new() }];
    }
    if steps.len() > 1 || others.iter().any(|change| change.field == "system") {
        steps.push(whole("update_sections", others));
    } else if !others.is_empty() || steps.is_empty() {
        let only_variables = !others.is_empty() && others.iter().all(|change| change.field.starts_with("variables"));
        steps.push(whole(if only_variables { "update_variables" } else { "update_template" }, others));
    }
    steps
}

fn section_step(before: &Content, after: &Content, changes: &[Change]) -> Step {
    let name = changes[0].section.clone().unwrap_or_default();
    let text = |content: &Content| content.sections().find(|it| it.name == name).map(|it| it.text().to_owned());
    let old = text(before);
    let new = text(after);
    let action = match (&old, &new) {
        (None, _) => "create_section",
        (_, None) => "delete_section",
        _ => "update_section",
    };
    Step {
        action,
        section_name: name,
        old_content: old.unwrap_or_default(),
        new_content: new.unwrap_or_default(),
        changes: changes.iter().filter(|change| change.field != "content").cloned().collect(),
    }
}
