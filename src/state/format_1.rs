//! Personal templates of format 1.
//!
//! That format had one prompt for all the users who chose a name, with no base and a line for each of them. If a base
//! was saved later, those lines became its layers. Old commits are never rewritten, so a replay gives each such line a
//! prompt of its own here, and no other code meets the old shape.
//!
//! The old prompt stays as a placeholder. It holds no name until it gets a base.

use std::sync::Arc;

use super::{Line, NOW, Prompt, State};
use crate::model::{Blobs, Event, PromptId, ScopeId};

/// The ids of these templates count from here, so that they never meet those that the log gives out. Later commits
/// refer to them, so the numbering is a part of the stored format.
const FIRST_ID: u32 = 1 << 31;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Templates {
    prompts: imbl::Vector<Arc<Prompt>>,
    /// For each of `prompts`, the placeholder that it came from.
    placeholders: imbl::Vector<PromptId>,
    /// For each placeholder, its templates, oldest first.
    of_placeholder: imbl::HashMap<PromptId, imbl::Vector<PromptId>>,
    by_owner: imbl::HashMap<(PromptId, ScopeId), PromptId>,
}

fn index(id: PromptId) -> Option<usize> {
    Some(id.0.checked_sub(FIRST_ID)? as usize)
}

impl Templates {
    pub fn get(&self, id: PromptId) -> Option<&Arc<Prompt>> {
        self.prompts.get(index(id)?)
    }

    pub fn get_mut(&mut self, id: PromptId) -> Option<&mut Arc<Prompt>> {
        self.prompts.get_mut(index(id)?)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Prompt>> {
        self.prompts.iter()
    }
}

/// The same event about another prompt.
fn redirected(event: &Event, template: PromptId) -> Event {
    let mut event = event.clone();
    match &mut event {
        Event::PromptDescribed { prompt, scope, .. } => {
            *prompt = template;
            *scope = None;
        }
        Event::PromptRenamed { prompt, .. }
        | Event::PromptArchived { prompt }
        | Event::PromptRestored { prompt }
        | Event::VersionSaved { prompt, .. }
        | Event::VersionEvaluated { prompt, .. }
        | Event::LabelMoved { prompt, .. }
        | Event::FileClaimed { prompt, .. } => *prompt = template,
        // Format 1 had no other event that changed a personal template.
        _ => {}
    }
    event
}

impl State {
    /// The id under which format 1 knew this prompt. Receipts keep it, so that a past render gives the receipt it gave.
    pub fn stored_id(&self, id: PromptId) -> PromptId {
        index(id).map_or(id, |index| self.format_1.placeholders[index])
    }

    /// The templates that an id stood for at `revision`: one user's or, with no scope, everyone's.
    pub(super) fn templates_meant(&self, id: PromptId, scope: Option<ScopeId>, revision: u64) -> Vec<PromptId> {
        if index(id).is_some() {
            return vec![id];
        }
        let all = self.format_1.of_placeholder.get(&id).filter(|_| self.prompt(id).base.newest(revision).is_none());
        match (all, scope) {
            (None, _) => Vec::new(),
            (Some(all), None) => all.iter().copied().collect(),
            (Some(_), Some(scope)) => Vec::from_iter(self.format_1.by_owner.get(&(id, scope)).copied()),
        }
    }

    /// The prompt that an id in an event or a receipt stands for. An event about several templates counts as the oldest's.
    pub fn meant(&self, id: PromptId, scope: Option<ScopeId>, revision: u64) -> Option<&Prompt> {
        let mut templates = self.templates_meant(id, scope, revision).into_iter().map(|id| self.prompt(id));
        templates.find(|template| !template.base.versions.is_empty()).or_else(|| self.try_prompt(id))
    }

    pub(super) fn apply_format_1(&mut self, event: &Event, blobs: &Blobs) {
        let topic = event.topic();
        let placeholder = topic.prompt().and_then(|id| self.try_prompt(id)).filter(|it| it.base.versions.is_empty());
        match (event, placeholder.map(|placeholder| placeholder.id)) {
            (Event::ProposalOpened { .. }, _) => self.apply(&self.with_templates_held(event), blobs),
            (_, None) => self.apply(event, blobs),
            (Event::VersionSaved { scope: ScopeId::BASE, .. }, Some(id)) => {
                self.turn_templates_into_layers(id);
                self.apply(event, blobs);
            }
            (_, Some(id)) => {
                if let Event::VersionSaved { scope, version: 1, .. } = event {
                    self.add_template(id, *scope);
                }
                for template in self.templates_meant(id, topic.scope(), NOW) {
                    self.change(&redirected(event, template), blobs);
                }
                // The placeholder keeps the name and the archiving up to date, for the next user or a base.
                if topic.scope().is_none() {
                    self.change(event, blobs);
                }
                self.hold_name(id, false);
                self.note_in_histories(event);
            }
        }
    }

    fn with_templates_held(&self, opened: &Event) -> Event {
        let mut opened = opened.clone();
        if let Event::ProposalOpened { held, .. } = &mut opened {
            let split_up = |event: Event| {
                let topic = event.topic();
                let templates =
                    topic.prompt().map(|id| self.templates_meant(id, topic.scope(), NOW)).unwrap_or_default();
                if templates.is_empty() {
                    vec![event]
                } else {
                    templates.into_iter().map(|id| redirected(&event, id)).collect()
                }
            };
            *held = std::mem::take(held).into_iter().flat_map(split_up).collect();
        }
        opened
    }

    /// Also for an owner who has been erased: an erasure must not change the ids of the others.
    fn add_template(&mut self, placeholder: PromptId, owner: ScopeId) {
        let id = PromptId(FIRST_ID + self.format_1.prompts.len() as u32);
        let template = self.new_prompt(id, self.prompt(placeholder).header.now().clone(), Some(owner));
        self.format_1.prompts.push_back(Arc::new(template));
        self.format_1.placeholders.push_back(placeholder);
        self.format_1.of_placeholder.entry(placeholder).or_default().push_back(id);
        self.format_1.by_owner.insert((placeholder, owner), id);
        self.hold_name(id, true);
    }

    /// The templates stay as they were, for reads of the past, and give up their name.
    fn turn_templates_into_layers(&mut self, placeholder: PromptId) {
        let templates = self.templates_meant(placeholder, None, NOW);
        for id in &templates {
            self.hold_name(*id, false);
            let template = self.prompt(*id);
            let layer = Line { details: Some(template.header.now().details.clone()), ..template.base.clone() };
            for version in &layer.versions {
                self.names.add_links(placeholder, &layer.scope, &version.facts);
            }
            if !layer.versions.is_empty() {
                self.prompt_mut(placeholder).users.insert(layer.scope.clone(), Arc::new(layer));
            }
        }
        if !templates.is_empty() {
            self.hold_name(placeholder, true);
        }
    }
}
