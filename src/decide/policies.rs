//! Label policies.
//!
//! A policy is not checked against commands, of which there are many, but against their effect: what each guarded
//! label serves before and after. So no layer, include, project, rename or file is a way around it.

use indexmap::IndexSet;
use serde_json::Value;

use super::Step;
use super::links::reach_both;
use super::projects::looked_up;
use crate::model::{
    Code, Digest, Error, Evaluation, Event, Label, Name, Policy, PromptId, Reference, Result, Rule, Scope, Selector,
    Store, Verdict, decode, encode, limits,
};
use crate::render::View;
use crate::render::usage::Served;
use crate::state::{NOW, State};

/// A version, wherever it is.
type Place = (PromptId, Scope, u32);

/// A label whose answer this commit changes.
pub(super) struct Shift {
    served: Served,
    /// The labels that guard it: its own or, for a bare name, the default label before and after.
    labels: Vec<Label>,
    /// `None` where it does not resolve.
    before: Option<Serving>,
    after: Option<Serving>,
}

struct Serving {
    /// Equal if every key gets the same version with the same text around it, and the same projects.
    print: Digest,
    own: IndexSet<Place>,
    all: IndexSet<Place>,
}

fn serving(view: View, reference: &Reference, events: &[Event]) -> Option<Serving> {
    let mut marks = Vec::new();
    let mut own = IndexSet::new();
    let mut all = IndexSet::new();
    for (buckets, selection) in view.variants(reference).ok()? {
        let place = |pick: &crate::render::Pick| (pick.prompt.id, pick.scope.clone(), pick.version.number);
        marks.extend(encode(&(
            buckets,
            selection.root().own().version.number,
            serde_bytes::Bytes::new(&selection.key()),
        )));
        looked_up(view.state, &selection, events).iter().for_each(|project| marks.extend(encode(project)));
        own.insert(place(selection.root().own()));
        all.extend(selection.picks().map(place));
    }
    Some(Serving { print: Digest::of(marks), own, all })
}

/// What a reviewer is shown, as one digest.
pub(super) fn basis(shifts: &[Shift]) -> Digest {
    let print = |serving: &Option<Serving>| serving.as_ref().map(|serving| serving.print);
    let mut marks: Vec<_> =
        shifts.iter().map(|it| (&it.served.reference, &it.served.scope, print(&it.before), print(&it.after))).collect();
    marks.sort();
    Digest::of(encode(&marks))
}

impl Step<'_> {
    pub(super) fn check_policy(&self, id: &str, body: Option<&Value>) -> Result<()> {
        self.caller.require_admin()?;
        let Some(body) = body else { return Ok(()) };
        let policy: Policy =
            serde::Deserialize::deserialize(body).map_err(|error| Error::new(Code::InvalidField, error))?;
        if policy.names.is_empty() || policy.labels.is_empty() || policy.rules.is_empty() {
            return Err(Error::new(Code::InvalidPolicy, "a policy needs a name pattern, a label pattern and a rule"));
        }
        let count = self.state.policies.len() + usize::from(!self.state.policies.contains_key(id));
        limits::check_count("policies", count, limits::POLICIES)
    }

    pub(super) fn shifts(&self) -> Vec<Shift> {
        let before = self.before.state;
        let after = &self.state;
        let labelled = reach_both(before, after, &self.touched, &self.events).into_iter().filter_map(|served| {
            match &served.reference.selector {
                Selector::Label(label) => Some((vec![label.clone()], served)),
                _ => None,
            }
        });
        let bare = self.events.iter().filter_map(|event| {
            let Event::DefaultChanged { prompt, label } = event else { return None };
            let old = after.prompt(*prompt).header.at(before.revision)?;
            let served = Served { reference: after.prompt(*prompt).name().clone().into(), scope: Scope::default() };
            Some((vec![old.default_label.clone(), label.clone()], served))
        });
        let shift = |(labels, served): (Vec<Label>, Served)| {
            let read =
                |state: &State| served.with_view(state, NOW, |view| serving(view, &served.reference, &self.events));
            let before = read(before);
            let after = read(after);
            // Leaving a guarded default label counts even while both labels are at one version.
            let differs = labels.len() > 1 || before.as_ref().map(|it| it.print) != after.as_ref().map(|it| it.print);
            differs.then_some(Shift { served, labels, before, after })
        };
        labelled.chain(bare).filter_map(shift).collect()
    }

    /// Fails on a lock or a missing evaluation. Otherwise says whether the commit needs approval.
    pub(super) fn check_policies(&self, shifts: &[Shift]) -> Result<bool> {
        let demands = |rule, name: &Name, label: &Label| {
            self.state.policies.values().any(|policy| policy.demands(rule, name, label))
        };
        let is_undo = self.unpromotable.get().is_none()
            && self
                .events
                .iter()
                .filter(|event| event.is_promotion() || event.project().is_some())
                .all(|event| matches!(event, Event::LabelMoved { undo: true, .. }));
        let mut needs_approval = false;
        let mut moved_to = IndexSet::new();
        let mut to_evaluate = IndexSet::new();

        // A guarded label of a layer counts even while the base lacks it, or text could be put there in advance.
        for moved in &self.outcome.moved {
            let guards = |rule| demands(rule, &moved.name, &moved.label);
            if guards(Rule::Locked) && moved.from.is_some() {
                return Err(locked(&moved.scope.describe(Reference::label(&moved.name, &moved.label))));
            }
            needs_approval |= guards(Rule::Approval);
            let prompt = self.state.find(&moved.name, NOW).or_else(|| self.before.state.find(&moved.name, NOW));
            let versions = moved.to.into_iter().chain(moved.split.iter().flatten().map(|share| share.version));
            let places: Vec<Place> =
                versions.filter_map(|version| Some((prompt?.id, moved.scope.clone(), version))).collect();
            let was_served = |place: &Place| {
                let position = || {
                    self.before.state.prompts.get(place.0.0 as usize)?.line(&moved.scope)?.position(&moved.label, NOW)
                };
                position().is_some_and(|position| position.versions().contains(&place.2))
            };
            to_evaluate.extend(places.iter().filter(|place| guards(Rule::Evaluation) && !was_served(place)).cloned());
            moved_to.extend(places);
        }
        for Shift { served, labels, before, after } in shifts {
            let guards = |rule| labels.iter().any(|label| demands(rule, &served.reference.name, label));
            let is_bare = served.reference.selector == Selector::Default;
            if guards(Rule::Locked)
                && before.is_some()
                && !self.only_adds_projects()
                && (!is_bare || demands(Rule::Locked, &served.reference.name, &labels[0]))
            {
                return Err(locked(&served.scope.describe(&served.reference)));
            }
            needs_approval |= guards(Rule::Approval);
            if let Some(after) = after.as_ref().filter(|_| guards(Rule::Evaluation)) {
                let is_new = |place: &&Place| before.as_ref().is_none_or(|before| !before.all.contains(*place));
                // What a newly served version includes was part of that version's own evaluation.
                let is_same_top = before.as_ref().is_some_and(|before| before.own == after.own);
                let counts = |place: &&Place| {
                    is_same_top && moved_to.is_empty() || after.own.contains(*place) || moved_to.contains(*place)
                };
                to_evaluate.extend(after.all.iter().filter(is_new).filter(counts).cloned());
            }
        }
        if !is_undo {
            to_evaluate.iter().try_for_each(|place| self.require_pass(place))?;
        }
        Ok(needs_approval && !is_undo)
    }

    fn require_pass(&self, (prompt, scope, version): &Place) -> Result<()> {
        let latest =
            self.state.scope_id(scope).and_then(|scope| self.state.evaluations.get(&(*prompt, scope, *version)));
        let evaluation = latest.map(|history| decode::<Evaluation>(&self.store().blob(history.now())?)).transpose()?;
        let has = match evaluation {
            Some(evaluation) if evaluation.verdict == Verdict::Pass => return Ok(()),
            Some(_) => "its latest did not pass",
            None => "it has none",
        };
        let what = scope.describe(Reference::version(self.state.prompt(*prompt).name(), *version));
        Err(Error::new(Code::EvaluationNeeded, format!("a policy asks for a passing evaluation of {what}, and {has}"))
            .hint("save it as a draft, record an evaluation, then promote it"))
    }
}

fn locked(what: &str) -> Error {
    Error::new(Code::LabelLocked, format!("{what} is locked by a policy, and this would change what it serves"))
}
