//! Label policies.
//!
//! A policy is not checked against commands, of which there are many, but against their effect: what each guarded
//! label serves before and after. So no layer, include, project, rename or file is a way around it.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use indexmap::IndexSet;

use super::effect::Serving;
use super::inputs::Inputs;
use super::{Case, Effect, Transaction};
use crate::model::{
    Code, Error, Evaluation, Event, Label, Mention, Name, PromptId, Reference, Result, Rule, Scope, Selector, Store,
    Verdict, decode, unless_erased,
};
use crate::render::dependants::Served;
use crate::render::{Pick, Selection};
use crate::state::{NOW, Position};

/// A version, wherever it is.
type VersionAddress<'a> = (PromptId, &'a Scope, u32);

fn address<'a>(pick: &Pick<'a>) -> VersionAddress<'a> {
    (pick.prompt_id(), pick.scope, pick.version.number)
}

impl Transaction<'_> {
    /// Fails on a lock or a missing evaluation. Otherwise says whether the commit needs approval.
    pub(super) fn check_policies(&self, effect: &Effect) -> Result<bool> {
        if self.state.policies().is_empty() {
            return Ok(false);
        }
        self.check_locks(effect)?;
        if self.is_free_undo(effect) {
            return Ok(false);
        }
        self.check_evaluations(effect)?;
        let names_one = effect.named_labels().any(|named| self.demands(Rule::Approval, named.name, named.label));
        Ok(names_one || self.guarded_changes(effect, Rule::Approval).next().is_some())
    }

    fn demands(&self, rule: Rule, name: &Name, label: &Label) -> bool {
        self.state.policies().values().any(|policy| policy.rules.contains(&rule) && policy.guards(name, label))
    }

    /// A bare name is under the policies of its label before the commit, and of its label after.
    fn guarded_changes<'e, 's>(&'e self, effect: &'e Effect<'s>, rule: Rule) -> impl Iterator<Item = &'e Case<'s>> {
        let may_be_guarded = move |Served { reference, .. }: &Served| match &reference.selector {
            Selector::Label(label) => self.demands(rule, &reference.name, label),
            _ => true,
        };
        effect.changes(may_be_guarded).filter(move |case| {
            let mut labels = case.before.label.into_iter().chain(case.after.label);
            labels.any(|label| self.demands(rule, &case.served.reference.name, label))
        })
    }

    fn check_locks(&self, effect: &Effect) -> Result<()> {
        let named =
            effect.named_labels().find(|named| named.was_set && self.demands(Rule::Locked, named.name, named.label));
        if let Some(named) = named {
            return Err(locked(named.scope.describe(Reference::label(named.name, named.label))));
        }
        let was_locked = |case: &&Case| {
            case.before.label.is_some_and(|label| self.demands(Rule::Locked, &case.served.reference.name, label))
        };
        match self.guarded_changes(effect, Rule::Locked).find(was_locked).filter(|_| !effect.only_adds_projects()) {
            Some(case) => Err(locked(&case.served).concealed(case.served.mentions(), locked(HIDDEN).message.clone())),
            None => Ok(()),
        }
    }

    /// Taking an approved move back needs no second person, as long as nobody gets anything new by it. Each guarded
    /// reference has to return to what it served just before the approval.
    fn is_free_undo(&self, effect: &Effect) -> bool {
        let mut approvals = BTreeSet::new();
        for event in self.events.iter().filter(|event| event.is_promotion()) {
            let Event::LabelMoved { label, undo: true, .. } = event else { return false };
            approvals.extend(self.before.state.about(event, NOW).and_then(|about| about.line()?.last_move(label, NOW)));
        }
        if approvals.is_empty() || self.missing_right.get().is_some() {
            return false;
        }
        let mut earlier: Vec<Inputs> =
            approvals.iter().map(|approval| Inputs::new(&self.state, [approval - 1, NOW])).collect();
        let mut guarded =
            [Rule::Approval, Rule::Evaluation].into_iter().flat_map(|rule| self.guarded_changes(effect, rule));
        guarded.all(|case| earlier.iter_mut().any(|inputs| inputs.are_same(&case.served)))
    }

    fn check_evaluations(&self, effect: &Effect) -> Result<()> {
        let mut newly_served = IndexSet::new();
        for named in effect.named_labels().filter(|named| self.demands(Rule::Evaluation, named.name, named.label)) {
            let line = named.prompt.line(named.scope).expect("a label was named on this line");
            let [before, after] = [effect.before.revision(), NOW]
                .map(|at| line.position(named.label, at).map(Position::versions).unwrap_or_default());
            let new = after.into_iter().filter(|number| !before.contains(number));
            newly_served.extend(new.map(|number| (named.prompt.id, named.scope, number)));
        }
        let moved: HashSet<PromptId> = effect.moved().map(|(prompt, _)| prompt.id).collect();
        for case in self.guarded_changes(effect, Rule::Evaluation) {
            // Taking a label away serves no new version.
            if case.after.label.is_none() {
                continue;
            }
            if case.after.fault().is_some() && case.before.fault().is_none() {
                return Err(
                    unrenderable(&case.served).concealed(case.served.mentions(), unrenderable(HIDDEN).message.clone())
                );
            }
            let known: HashSet<VersionAddress> = versions_in(&case.before).collect();
            let tops: HashSet<VersionAddress> = case.after.selections().map(|it| address(it.root().own())).collect();
            // What a newly served version includes was a part of that version's own evaluation.
            let counts = |version: &VersionAddress| tops.contains(version) || moved.contains(&version.0);
            newly_served.extend(versions_in(&case.after).filter(|version| !known.contains(version)).filter(counts));
        }
        newly_served.into_iter().try_for_each(|version| self.require_pass(version))
    }

    fn require_pass(&self, (prompt, scope, number): VersionAddress) -> Result<()> {
        let prompt = self.state.prompt(prompt);
        let latest = prompt.line(scope).and_then(|line| line.version(number)?.evaluations.as_ref());
        let bytes = latest.map(|history| unless_erased(self.store().blob(history.now()))).transpose()?.flatten();
        let has = match bytes.map(|bytes| decode::<Evaluation>(&bytes)).transpose()? {
            Some(evaluation) if evaluation.verdict == Verdict::Pass => return Ok(()),
            Some(_) => "its latest did not pass",
            None => "it has none",
        };
        let what = scope.describe(Reference::version(prompt.name(), number));
        let mention = Mention { name: prompt.name().clone(), scope: scope.clone() };
        Err(Error::new(Code::EvaluationNeeded, format!("a policy asks for a passing evaluation of {what}, and {has}"))
            .concealed([mention], format!("a policy asks for a passing evaluation of a version of {HIDDEN}"))
            .hint("save it as a draft, record an evaluation, then promote it"))
    }
}

/// Stands for a name in a refusal.
pub(super) const HIDDEN: &str = "a prompt or layer that this token may not read";

fn versions_in<'s>(serving: &Serving<'s>) -> impl Iterator<Item = VersionAddress<'s>> {
    serving.selections().flat_map(Selection::picks).map(address)
}

fn locked(what: impl fmt::Display) -> Error {
    Error::new(Code::LabelLocked, format!("{what} is locked by a policy, and this would change what it serves"))
}

fn unrenderable(what: impl fmt::Display) -> Error {
    Error::new(
        Code::EvaluationNeeded,
        format!("a policy asks for a passing evaluation of {what}, and this would break it"),
    )
}
