//! No write gets around a grant or a policy, however the features are combined.
//!
//! Random histories go through `decide`. Around each commit, every reference is rendered for every reader and key, and
//! an oracle that shares no logic with the guards judges the difference.
//!
//! | Variable | Effect |
//! |---|---|
//! | `PROMPTD_SEEDS=FROM..TO` | Runs those seeds in place of the short run's |
//! | `PROMPTD_SURVEY=1` | Goes on after a violation, and lists each sort with its count and first seed |
//! | `PROMPTD_SURVEY=histories` | Also prints a shrunk history for each sort |

mod access;
mod action;
mod adapter;
mod generator;
mod oracle;
mod run;
mod snapshot;
mod universe;
mod violation;
mod world;

use std::collections::BTreeMap;
use std::env;
use std::ops::Range;

use run::{Failure, Tally};
use violation::Signature;

const SHORT_RUN: Range<u64> = 0..200;

/// Fewer seeds than this may miss a rare outcome by chance.
const ENOUGH_SEEDS: usize = 50;

#[test]
fn no_write_gets_around_a_guard() {
    let seeds = seeds();
    let survey = env::var("PROMPTD_SURVEY").ok();
    let mut tally = Tally::default();
    let mut found: BTreeMap<Signature, (usize, Failure)> = BTreeMap::new();
    for seed in seeds.clone() {
        for failure in run::run(seed, &mut tally) {
            assert!(survey.is_some(), "{}", explain(&failure));
            found.entry(failure.signature).or_insert((0, failure)).0 += 1;
        }
    }
    println!("seeds {seeds:?}: {tally:?}");
    for (signature, (count, first)) in &found {
        println!("{signature:<50} {count:>5} times, first with seed {} in {} steps", first.seed, first.history.len());
    }
    if survey.as_deref() == Some("histories") {
        found.values().for_each(|(_, first)| println!("\n{}", explain(first)));
    }
    assert!(found.is_empty(), "{} sorts of violation", found.len());
    check_not_vacuous(&tally, seeds.count());
}

fn seeds() -> Range<u64> {
    let Ok(range) = env::var("PROMPTD_SEEDS") else { return SHORT_RUN };
    let parse = || {
        let (from, to) = range.split_once("..")?;
        Some(from.parse().ok()?..to.parse().ok()?)
    };
    parse().expect("PROMPTD_SEEDS has the form FROM..TO")
}

fn explain(Failure { seed, signature, universe, history }: &Failure) -> String {
    let shrunk = world::shrink(universe, history.clone(), *signature);
    let story = world::narrate(universe, &shrunk, *signature);
    format!("{signature}: seed {seed}, {} steps, shrunk to {}\n{story}", history.len(), shrunk.len())
}

/// The oracle accepts every refusal, so code that refused everything would pass without this. Each floor is well under
/// half of what is usual, to leave room for stricter guards.
fn check_not_vacuous(tally: &Tally, seeds: usize) {
    if seeds < ENOUGH_SEEDS {
        return;
    }
    let floors_per_ten_seeds = [
        ("commits", tally.commits, 200),
        ("commits that changed a text", tally.changed_text, 100),
        ("proposals", tally.proposals, 15),
        ("approvals", tally.approvals, 15),
        ("stale approvals", tally.stale_approvals, 5),
        ("free undos", tally.free_undos, 2),
        ("locks met", tally.locks_met, 5),
        ("evaluations needed", tally.evaluations_needed, 5),
    ];
    for (what, count, floor) in floors_per_ten_seeds {
        assert!(count * 10 >= floor * seeds, "only {count} {what} in {seeds} seeds");
    }
}
