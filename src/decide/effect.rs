//! The one answer to "what does this commit change for consumers?"
//!
//! A reference, a set of scopes and a key give one selection. Rights, links, policies, proposals and dry runs all
//! need to know for which of these a commit changes it, and they all read it here.
//!
//! There are too many combinations of scopes to try each. But take any reader whose answer changes, and follow their
//! selection from the top down to the first line that differs. The scopes of the lines on that way are enough to get
//! there, so the answer also changes for a reader who names only those. `dependants` finds every such audience, and
//! each is a `Case`. So no change is missed, though a narrower audience than a case's is not listed apart.

use std::cell::OnceCell;

use crate::model::{Digest, DocumentKind, Error, ErrorKind, Event, Label, Name, PromptId, Reference, Scope};
use crate::render::dependants::{Audience, OrderedSet, Reach, Served, dependants, labelled};
use crate::render::{Selection, Variant, View};
use crate::state::{About, NOW, Prompt, State};

pub struct Effect<'a> {
    pub before: &'a State,
    pub after: &'a State,
    events: &'a [Event],
    /// The lines that the commit itself moves. Renaming or archiving a prompt moves its own line.
    moved: OrderedSet<(PromptId, &'a Scope)>,
    /// The projects that it sets or removes.
    projects: Vec<&'a str>,
    candidates: Vec<Candidate<'a>>,
}

/// Selecting is most of the cost, so it waits until a rule asks about this reference, and is done once.
struct Candidate<'a> {
    served: Served,
    case: OnceCell<Case<'a>>,
}

/// One reference for one audience, before the commit and after.
pub struct Case<'a> {
    pub served: Served,
    pub before: Serving<'a>,
    pub after: Serving<'a>,
    pub is_changed: bool,
}

/// What a reference gives to every key.
pub struct Serving<'a> {
    /// The label at the top, or `None` if the reference leads nowhere. It is there also if a link below is broken.
    pub label: Option<&'a Label>,
    pub variants: Vec<Variant<'a>>,
}

/// A label that a commit moves, or takes something away from that consumers could still name by number.
pub struct NamedLabel<'a> {
    pub prompt: &'a Prompt,
    pub name: &'a Name,
    pub scope: &'a Scope,
    pub label: &'a Label,
    /// Whether anything was served under it before.
    pub was_set: bool,
}

impl<'a> Serving<'a> {
    fn new(state: &'a State, served: &Served) -> Self {
        let variants = served.variants(state, NOW);
        let root = match &variants[0].selection {
            Ok(selection) => Some(*selection.root().own()),
            Err(error) if error.kind == ErrorKind::NotFound => None,
            Err(_) => {
                View { state, at: NOW, scopes: &served.audience.scopes() }.pick_root(&served.reference, None).ok()
            }
        };
        Self { label: root.and_then(|root| root.label), variants }
    }

    pub fn selections(&self) -> impl Iterator<Item = &Selection<'a>> {
        self.variants.iter().flat_map(|variant| &variant.selection)
    }

    /// Why some key gets no answer although the label is set.
    pub fn fault(&self) -> Option<&Error> {
        self.variants.iter().find_map(|variant| variant.selection.as_ref().err()).filter(|_| self.label.is_some())
    }

    fn version_ids(&self) -> impl Iterator<Item = &Digest> {
        self.selections().flat_map(Selection::picks).map(|pick| &pick.version.id)
    }

    /// Equal if every key gets the same version with the same text around it.
    fn fingerprint(&self) -> impl PartialEq {
        let of_selection = |selection: &Selection| {
            let own = selection.root().own();
            (own.prompt_id(), own.version.number, selection.key())
        };
        let variants =
            self.variants.iter().map(|variant| (&variant.buckets, variant.selection.as_ref().ok().map(of_selection)));
        // The label counts too: leaving a guarded default label is a change even while both are at one version.
        (self.label, variants.collect::<Vec<_>>())
    }
}

impl<'a> Effect<'a> {
    pub fn new(before: &'a State, after: &'a State, events: &'a [Event], reach: Reach) -> Self {
        let promotions = events.iter().filter(|event| event.is_promotion());
        let moved = promotions
            .filter_map(|event| after.about(event, NOW))
            .filter_map(|about| Some((about.prompt.id, about.scope?)))
            .collect();
        let projects = events.iter().filter_map(Event::project).collect();
        let mut effect = Self { before, after, events, moved, projects, candidates: Vec::new() };
        let candidates = effect.find_candidates(reach).into_iter();
        effect.candidates = candidates.map(|served| Candidate { served, case: OnceCell::new() }).collect();
        effect
    }

    /// Each reference that may have changed, of those that pass `is_wanted`.
    pub fn cases(&self, is_wanted: impl Fn(&Served) -> bool) -> impl Iterator<Item = &Case<'a>> {
        let wanted = self.candidates.iter().filter(move |candidate| is_wanted(&candidate.served));
        wanted.map(|candidate| candidate.case.get_or_init(|| self.compare(&candidate.served)))
    }

    /// Each reference that has changed, of those that pass `is_wanted`.
    pub fn changes(&self, is_wanted: impl Fn(&Served) -> bool) -> impl Iterator<Item = &Case<'a>> {
        self.cases(is_wanted).filter(|case| case.is_changed)
    }

    pub fn moved(&self) -> impl Iterator<Item = (&'a Prompt, &'a Scope)> {
        self.moved.iter().map(|(id, scope)| (self.after.prompt(*id), *scope))
    }

    /// The names that a prompt has before the commit and after.
    pub fn names_of(&self, prompt: &'a Prompt) -> [&'a Name; 2] {
        [prompt.name_at(self.before.revision()), prompt.name()]
    }

    /// Whether the selection may look up a project that the commit changes.
    pub fn reads_changed_project(&self, selection: &Selection) -> bool {
        self.projects.iter().any(|project| selection.picks().any(|pick| pick.version.facts.may_look_up(project)))
    }

    /// No render could use a new project before, so nothing that worked changes.
    pub fn only_adds_projects(&self) -> bool {
        let is_new = |id: &&str| self.before.document(DocumentKind::Project, id, NOW).is_none();
        self.moved.is_empty() && self.projects.iter().all(is_new)
    }

    /// These count whether or not a reference changes now. Otherwise text could be put at a layer's guarded label
    /// before the base has that label, and a released version could be taken from those who name it by number.
    pub fn named_labels(&self) -> impl Iterator<Item = NamedLabel<'a>> {
        self.events.iter().flat_map(|event| named_labels(self.after, event))
    }

    fn compare(&self, served: &Served) -> Case<'a> {
        let before = Serving::new(self.before, served);
        let after = Serving::new(self.after, served);
        // Most changes show in the versions, which are quicker to compare.
        let is_changed = before.version_ids().ne(after.version_ids())
            || before.fingerprint() != after.fingerprint()
            || after.selections().any(|selection| self.reads_changed_project(selection));
        Case { served: served.clone(), before, after, is_changed }
    }

    /// Dependants come first, so that a refusal names the prompt that would break before the one that was moved.
    fn find_candidates(&self, reach: Reach) -> OrderedSet<Served> {
        let origins = self.origins(reach);
        let mut targets = OrderedSet::default();
        for (id, audience) in &origins {
            let prompt = self.after.prompt(*id);
            if prompt.owner.is_none() {
                targets.extend(self.names_of(prompt).map(|name| (name, audience.clone())));
            }
        }
        let mut prompts = dependants(self.after, NOW, targets, reach);
        prompts.extend(origins);
        let mut candidates = OrderedSet::default();
        candidates.reserve(prompts.len());
        for (id, audience) in prompts {
            candidates.extend(self.references(id).map(|reference| Served { reference, audience: audience.clone() }));
        }
        candidates
    }

    /// The prompts that change themselves, each with the readers to whom the changed line applies.
    fn origins(&self, reach: Reach) -> OrderedSet<(PromptId, Audience)> {
        let origin = |prompt: &Prompt, scope: &Scope| (prompt.id, Audience::of(scope));
        let mut origins: OrderedSet<_> = self.moved().map(|(prompt, scope)| origin(prompt, scope)).collect();
        for event in self.events {
            // Every layer falls back to the default label.
            if let Event::DefaultChanged { prompt, .. } = event {
                let prompt = self.after.prompt(*prompt);
                origins.extend(prompt.layers().map(|line| origin(prompt, &line.scope)));
            }
        }
        if reach == Reach::Shared {
            return origins;
        }
        // A shared prompt that gains or loses a label covers or uncovers the templates of its name.
        for (prompt, _) in self.moved().filter(|(_, scope)| scope.is_base()) {
            let templates = self.names_of(prompt).into_iter().flat_map(|name| self.after.templates(name, NOW));
            origins.extend(templates.map(|template| origin(template, &template.base.scope)));
        }
        for project in &self.projects {
            for prompt in self.after.prompts() {
                // Not only the labelled versions: another prompt may include any of them by number.
                let reading =
                    prompt.lines().filter(|line| line.versions.iter().any(|it| it.facts.may_look_up(project)));
                origins.extend(reading.map(|line| origin(prompt, &line.scope)));
            }
        }
        origins
    }

    /// All that a prompt answers to, before the commit or after.
    fn references(&self, id: PromptId) -> impl Iterator<Item = Reference> {
        let prompt = self.after.prompt(id);
        let moments = [NOW, self.before.revision()];
        let [after, before] = moments.map(|at| prompt.header.at(at).map(|header| &header.default_label));
        // A bare name is its default label, unless that changes, or it can lead to either of two prompts.
        let has_bare_case = before.is_some_and(|before| Some(before) != after) || prompt.owner.is_some();
        let bare = self.names_of(prompt).into_iter().filter(move |_| has_bare_case).map(|name| name.clone().into());
        let is_in_commit = prompt.revisions.back().is_some_and(|last| *last > self.before.revision());
        let earlier = is_in_commit.then(|| labelled(prompt, self.before.revision()));
        labelled(prompt, NOW).chain(earlier.into_iter().flatten()).chain(bare)
    }
}

/// See `Effect::named_labels`.
pub(super) fn named_labels<'a>(state: &'a State, event: &'a Event) -> Vec<NamedLabel<'a>> {
    let Some(About { prompt, scope: Some(scope) }) = state.about(event, NOW).filter(|_| event.is_promotion()) else {
        return Vec::new();
    };
    let named = |name, label, was_set| NamedLabel { prompt, name, scope, label, was_set };
    let ever = |name, number, was_set| prompt.base.labels_ever(number).map(move |label| named(name, label, was_set));
    match event {
        Event::LabelMoved { label, from, .. } => vec![named(prompt.name(), label, from.is_some())],
        Event::DefaultChanged { label, .. } => vec![named(prompt.name(), label, false)],
        Event::VersionWithdrawn { version, .. } => ever(prompt.name(), Some(*version), true).collect(),
        Event::PromptRenamed { from, name, .. } => ever(from, None, true).chain(ever(name, None, false)).collect(),
        Event::PromptRestored { .. } => ever(prompt.name(), None, false).collect(),
        // Archiving, and any promotion that is added later, counts for all the labels.
        _ => ever(prompt.name(), None, true).collect(),
    }
}
