//! From the ids in an event to the prompt and scope that it is about.

use super::{Line, NOW, Prompt, State};
use crate::model::{Event, PromptId, Scope, Topic};

#[derive(Clone, Copy)]
pub struct About<'a> {
    pub prompt: &'a Prompt,
    /// Of the line or, for an event about the whole prompt, of its own line. `None` if that scope was erased.
    pub scope: Option<&'a Scope>,
}

impl<'a> About<'a> {
    pub fn line(self) -> Option<&'a Line> {
        self.prompt.line(self.scope?)
    }
}

impl State {
    /// The prompt that an event of the commit `revision` is about. A proposal counts as being about its first step's.
    pub fn about(&self, event: &Event, revision: u64) -> Option<About<'_>> {
        let topic = match event.topic() {
            Topic::Proposal(id) => self.proposal(id, NOW).ok()?.held.first()?.topic(),
            topic => topic,
        };
        let prompt = self.meant(topic.prompt()?, topic.scope(), revision)?;
        let scope = match topic.scope() {
            Some(id) => self.scope(id),
            // The line of a template whose owner was erased has lost its versions.
            None => prompt.base.newest(revision).map(|_| &prompt.base.scope),
        };
        Some(About { prompt, scope })
    }

    /// The prompts in whose history an event belongs. A proposal belongs in that of all that it holds.
    pub fn prompts_of(&self, event: &Event, revision: u64) -> Vec<PromptId> {
        let events = match event.topic() {
            Topic::Proposal(id) => &self.proposals[id as usize - 1].held,
            _ => std::slice::from_ref(event),
        };
        let mut prompts = Vec::new();
        for topic in events.iter().map(Event::topic) {
            if let Some(id) = topic.prompt() {
                prompts.push(self.stored_id(id));
                prompts.extend(self.templates_meant(id, topic.scope(), revision));
            }
        }
        prompts
    }
}
