//! Whether all that a reference is made of was the same at two revisions.
//!
//! An approval must serve what was reviewed, and a free undo what was served before. That has to hold for every
//! reader, not only for the widest audience that an `Effect` lists. So this follows a reference as it is now through
//! the layers of every narrower scope too, and compares each name, label and project that it meets. It does not ask
//! whether two layers on one way can apply together, which errs on the safe side.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::{DocumentKind, Label, Reference, Scope, Selector};
use crate::render::View;
use crate::render::dependants::{Audience, Served};
use crate::state::{Line, NOW, Position, Prompt, State};

pub(super) struct Inputs<'a> {
    state: &'a State,
    revisions: [u64; 2],
    /// Many references share their includes.
    known: HashMap<(Reference, Audience), bool>,
}

impl<'a> Inputs<'a> {
    pub fn new(state: &'a State, revisions: [u64; 2]) -> Self {
        Self { state, revisions, known: HashMap::new() }
    }

    pub fn are_same(&mut self, Served { reference, audience }: &Served) -> bool {
        let state = self.state;
        // Where no shared prompt answers, each user gets their own template, also one that has gone since.
        let is_uncovered = || View::new(state, NOW).pick(reference, &Scope::default()).is_err();
        let owners: Vec<&Scope> = match &audience.user {
            Some(user) => vec![user],
            None if is_uncovered() => {
                state.ever_named(&reference.name).map(|it| &it.base.scope).filter(|scope| !scope.is_base()).collect()
            }
            None => Vec::new(),
        };
        let is_same_template = |owner: &Scope| {
            let Some(audience) = audience.narrowed_to(owner) else { return true };
            self.is_same_holder(|at| state.template(&reference.name, owner, at), &reference.selector, &audience)
        };
        owners.into_iter().all(is_same_template) && self.is_same_shared(reference, audience)
    }

    fn is_same<T: PartialEq>(&self, read: impl Fn(u64) -> T) -> bool {
        read(self.revisions[0]) == read(self.revisions[1])
    }

    fn is_same_shared(&mut self, reference: &Reference, audience: &Audience) -> bool {
        let key = (reference.clone(), audience.clone());
        if let Some(known) = self.known.get(&key) {
            return *known;
        }
        // Layers that never apply together can link in a circle. The visit that is under way then has the last word.
        self.known.insert(key.clone(), true);
        let state = self.state;
        let is_same = self.is_same_holder(|at| state.shared(&reference.name, at), &reference.selector, audience);
        if !is_same {
            // What was found inside such a circle rested on the guess above.
            self.known.clear();
        }
        self.known.insert(key, is_same);
        is_same
    }

    fn is_same_holder(
        &mut self,
        holder: impl Fn(u64) -> Option<&'a Prompt>,
        selector: &Selector,
        audience: &Audience,
    ) -> bool {
        let live = |at| holder(at).and_then(|prompt| Some((prompt.id, &prompt.live_header(at)?.default_label)));
        if !self.is_same(|at| live(at).map(|(id, _)| id)) {
            return false;
        }
        let Some((id, default)) = live(NOW) else { return true };
        let prompt = self.state.prompt(id);
        let label = match selector {
            Selector::Default => Some(default),
            Selector::Label(label) => Some(label),
            Selector::Version(_) => None,
        };
        // The default label matters only where something falls back to it.
        let is_same_default = self.is_same(|at| prompt.header.at(at).map(|header| &header.default_label));
        if !is_same_default && (*selector == Selector::Default || prompt.layers().next().is_some()) {
            return false;
        }
        let numbers = match (label, selector) {
            (Some(label), _) if self.is_same_position(&prompt.base, label) => {
                prompt.base.position(label, NOW).map(Position::versions).unwrap_or_default()
            }
            (None, Selector::Version(number)) if self.is_same(|at| prompt.base.version_at(*number, at).is_some()) => {
                vec![*number]
            }
            _ => return false,
        };
        // With no version at the top, no layer applies.
        numbers.is_empty()
            || self.are_same_versions(&prompt.base, &numbers, audience)
                && self.are_same_layers(prompt, label, default, audience)
    }

    fn are_same_layers(
        &mut self,
        prompt: &'a Prompt,
        label: Option<&Label>,
        default: &Label,
        audience: &Audience,
    ) -> bool {
        let of_users: Vec<&Line> = match &audience.user {
            Some(user) => prompt.users.get(user).into_iter().map(Arc::as_ref).collect(),
            // There can be very many. If no commit in between was about the prompt, none of their labels has moved.
            None if !self.is_touched(prompt) => self.state.user_layers_with_inputs(prompt).collect(),
            None => prompt.users.values().map(Arc::as_ref).collect(),
        };
        let shared = prompt.shared.values().map(Arc::as_ref).filter(|line| audience.overlaps(&line.scope));
        shared.chain(of_users).all(|line| {
            let used = line.held_or_default(label, default, NOW);
            let falls_back = used.is_none_or(|(used, _)| Some(used) != label);
            let numbers = used.map(|(_, position)| position.versions()).unwrap_or_default();
            let mut consulted = label.into_iter().chain(falls_back.then_some(default));
            consulted.all(|label| self.is_same_position(line, label))
                && self.are_same_versions(line, &numbers, audience)
        })
    }

    fn is_touched(&self, prompt: &Prompt) -> bool {
        let [earlier, later] = self.revisions;
        let latest = prompt.revisions.iter().rev().find(|revision| **revision <= later);
        latest.is_some_and(|revision| *revision > earlier)
    }

    fn is_same_position(&self, line: &Line, label: &Label) -> bool {
        self.is_same(|at| line.position(label, at).map(|position| (position.version, &position.split)))
    }

    /// A version never changes, but what it links to and looks up does. A project whose id is computed is left out, or
    /// any project's change would count for every such prompt.
    fn are_same_versions(&mut self, line: &Line, numbers: &[u32], audience: &Audience) -> bool {
        numbers.iter().filter_map(|number| line.version(*number)).all(|version| {
            let mut projects = version.facts.projects.iter().flatten();
            projects.all(|id| self.is_same(|at| self.state.document(DocumentKind::Project, id, at)))
                && version.facts.links().all(|link| self.is_same_shared(link, audience))
        })
    }
}
