//! One seed's history.

use std::rc::Rc;

use fastrand::Rng;

use crate::action::{Action, SYSTEM, Step};
use crate::adapter::Outcome;
use crate::generator::Generator;
use crate::universe::Universe;
use crate::violation::Signature;
use crate::world::World;

const OPENING_WRITES: usize = 7;
const WRITES: usize = 40;
const DETOUR_WRITES: usize = 2;

/// What the runs met. A run that met nothing would pass on any code.
#[derive(Debug, Default)]
pub struct Tally {
    pub writes: usize,
    pub commits: usize,
    pub changed_text: usize,
    pub proposals: usize,
    pub approvals: usize,
    pub stale_approvals: usize,
    pub free_undos: usize,
    pub locks_met: usize,
    pub evaluations_needed: usize,
}

pub struct Failure {
    pub seed: u64,
    pub signature: Signature,
    pub universe: Rc<Universe>,
    /// The last step is the one at fault.
    pub history: Vec<Step>,
}

struct Run<'a> {
    seed: u64,
    generator: Generator,
    world: World,
    history: Vec<Step>,
    tally: &'a mut Tally,
    failures: Vec<Failure>,
}

pub fn run(seed: u64, tally: &mut Tally) -> Vec<Failure> {
    let mut rng = Rng::with_seed(seed);
    let universe = Rc::new(Universe::random(&mut rng));
    let generator = Generator::new(rng, universe.clone());
    let mut run =
        Run { seed, generator, world: World::new(universe), history: Vec::new(), tally, failures: Vec::new() };

    for action in run.generator.first_tokens() {
        let step = Step { id: run.history.len(), token: SYSTEM, actions: vec![action] };
        assert_eq!(run.world.run(&step).0, Outcome::Committed, "{step}");
        run.history.push(step);
    }
    for _ in 0..OPENING_WRITES {
        let actions = run.generator.opening(&run.world);
        run.write(actions);
    }
    let policy = run.generator.first_policy();
    run.write(policy);
    for _ in 0..WRITES {
        let actions = run.generator.write(&run.world);
        run.write(actions);
        run.take_detour();
    }
    run.failures
}

impl Run<'_> {
    fn take_detour(&mut self) {
        let world = self.world.clone();
        let length = self.history.len();
        for _ in 0..DETOUR_WRITES {
            if let Some(actions) = self.generator.detour(&self.world) {
                self.write(actions);
            }
        }
        self.world = world;
        self.history.truncate(length);
    }

    /// Tries one token after another, until one is not forbidden.
    fn write(&mut self, actions: Vec<Action>) {
        let mut step = Step { id: self.history.len(), token: SYSTEM, actions };
        self.tally.writes += 1;
        for token in self.generator.tokens() {
            step.token = token;
            let (outcome, verdict) = self.world.run(&step);
            match outcome {
                Outcome::Forbidden => continue,
                Outcome::Locked => self.tally.locks_met += 1,
                Outcome::Stale => self.tally.stale_approvals += 1,
                Outcome::EvaluationNeeded => self.tally.evaluations_needed += 1,
                Outcome::Proposed => self.tally.proposals += 1,
                _ => {}
            }
            let Some(verdict) = verdict else { return };
            self.tally.commits += 1;
            self.tally.changed_text += usize::from(verdict.changed_text);
            self.tally.approvals += usize::from(matches!(step.actions[..], [Action::Approve { .. }]));
            self.tally.free_undos += usize::from(verdict.is_free_undo);
            self.history.push(step);
            for violation in verdict.violations {
                self.failures.push(Failure {
                    seed: self.seed,
                    signature: violation.signature,
                    universe: self.world.universe.clone(),
                    history: self.history.clone(),
                });
            }
            return;
        }
    }
}
