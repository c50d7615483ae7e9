//! A registry together with the oracle that watches it, and the shrinking of a history that fails.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::action::{Action, Pointer, Step};
use crate::adapter::{Outcome, Registry};
use crate::oracle::{Commit, Oracle, Review, Verdict};
use crate::snapshot::Snapshot;
use crate::universe::Universe;
use crate::violation::Signature;

/// A clone is cheap, and goes its own way.
#[derive(Clone)]
pub struct World {
    pub universe: Rc<Universe>,
    pub snapshot: Rc<Snapshot>,
    /// The open ones, by the step that made them.
    pub proposals: BTreeMap<usize, Rc<Proposal>>,
    /// Each label that a commit was asked to move, oldest first.
    pub moved: Vec<Pointer>,
    registry: Registry,
    oracle: Oracle,
}

pub struct Proposal {
    step: Step,
    /// The registry just after it was made.
    registry: Registry,
}

impl World {
    pub fn new(universe: Rc<Universe>) -> Self {
        let registry = Registry::new(universe.clone());
        let snapshot = Rc::new(Snapshot::take(&registry, &universe));
        Self { universe, snapshot, proposals: BTreeMap::new(), moved: Vec::new(), registry, oracle: Oracle::new() }
    }

    /// There is a verdict if anything was written.
    pub fn run(&mut self, step: &Step) -> (Outcome, Option<Verdict>) {
        let outcome = self.registry.write(step);
        let mut approved = None;
        match (&outcome, &step.actions[..]) {
            (Outcome::Committed, [Action::Approve { step }]) => approved = self.proposals.remove(step),
            (Outcome::Committed, [Action::Reject { step }]) => drop(self.proposals.remove(step)),
            (Outcome::Committed | Outcome::ProposedAgain, _) => {}
            (Outcome::Proposed, _) => {
                let proposal = Proposal { step: step.clone(), registry: self.registry.clone() };
                self.proposals.insert(step.id, Rc::new(proposal));
            }
            _ => return (outcome, None),
        }
        let applied = match &approved {
            Some(proposal) => &proposal.step.actions[..],
            None if outcome == Outcome::Committed => &step.actions[..],
            None => &[],
        };
        self.moved.extend(applied.iter().flat_map(Action::pointers));
        let review = approved.as_ref().map(|proposal| self.review(proposal));
        let after = Snapshot::take(&self.registry, &self.universe);
        let commit = Commit { step, applied, review, before: &self.snapshot, after: &after };
        let verdict = self.oracle.judge(&commit, &self.universe);
        self.snapshot = Rc::new(after);
        (outcome, Some(verdict))
    }

    fn review(&self, proposal: &Proposal) -> Review {
        let mut registry = proposal.registry.clone();
        let is_approved = registry.approve_as_reviewer(proposal.step.id) == Outcome::Committed;
        Review {
            proposer: self.oracle.subject(proposal.step.token),
            served: is_approved.then(|| Snapshot::take(&registry, &self.universe)),
        }
    }

    /// Whether the last of `steps` commits a violation with this signature.
    fn fails(&self, steps: &[Step], signature: Signature) -> bool {
        let mut world = self.clone();
        let verdict = steps.iter().fold(None, |_, step| world.run(step).1);
        verdict.is_some_and(|verdict| verdict.violations.iter().any(|it| it.signature == signature))
    }
}

/// Drops steps, and then single actions, for as long as the last step still fails in the same way.
pub fn shrink(universe: &Rc<Universe>, mut steps: Vec<Step>, signature: Signature) -> Vec<Step> {
    let start = World::new(universe.clone());
    let mut length = steps.len().div_ceil(4);
    loop {
        let count = steps.len();
        let mut end = count - 1;
        while end > 0 {
            let first = end.saturating_sub(length);
            let shorter = [&steps[..first], &steps[end..]].concat();
            if start.fails(&shorter, signature) {
                steps = shorter;
            }
            end = first;
        }
        if length == 1 && steps.len() == count && !drop_an_action(&start, &mut steps, signature) {
            return steps;
        }
        length = length.div_ceil(2);
    }
}

fn drop_an_action(start: &World, steps: &mut Vec<Step>, signature: Signature) -> bool {
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.actions.len() > 1) {
        for action in 0..step.actions.len() {
            let mut simpler = steps.clone();
            simpler[index].actions.remove(action);
            if start.fails(&simpler, signature) {
                *steps = simpler;
                return true;
            }
        }
    }
    false
}

/// Each step with its outcome, and then what was wrong with the last.
pub fn narrate(universe: &Rc<Universe>, steps: &[Step], signature: Signature) -> String {
    let mut world = World::new(universe.clone());
    let mut lines = Vec::new();
    let mut violations = Vec::new();
    for step in steps {
        let (outcome, verdict) = world.run(step);
        lines.push(format!("  {step} => {outcome:?}"));
        violations = verdict.map_or(Vec::new(), |verdict| verdict.violations);
    }
    lines.extend(violations.iter().filter(|it| it.signature == signature).map(|it| format!("  ! {}", it.detail)));
    lines.join("\n")
}
