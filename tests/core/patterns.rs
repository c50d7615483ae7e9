//! What is concluded about two patterns agrees with trying texts against both.

use promptd::model::{Matched, Patterns};
use proptest::prelude::*;
use proptest::sample::select;

use crate::world::seeded;

fn pattern(segments: &'static [&'static str]) -> impl Strategy<Value = String> {
    let segments = proptest::collection::vec(select(segments), 1..3);
    (segments, select(&["", "/**"][..])).prop_map(|(segments, end)| segments.join("/") + end)
}

fn name_pattern() -> impl Strategy<Value = String> {
    pattern(&["a", "b", "ab", "*", "a*", "*b", "*a*", "b*a"])
}

fn scope_pattern() -> impl Strategy<Value = String> {
    pattern(&["*", "base", "user:*", "user:a", "user:a*", "project:*", "project:a", "agent:*", "agent:a", "p*"])
}

/// Enough of them that any two of the patterns above share one, if they share any name.
fn names() -> Vec<String> {
    let segments = ["a", "b", "ab", "ba"];
    let longer = |names: &[String]| -> Vec<String> {
        names.iter().flat_map(|name| segments.map(|segment| format!("{name}/{segment}"))).collect()
    };
    let one = segments.map(String::from).to_vec();
    let two = longer(&one);
    [longer(&two), two, one].concat()
}

/// Scopes that a read can name.
const READ_SCOPES: [&str; 8] = [
    "user:a",
    "user:ab",
    "user:z",
    "project:a",
    "project:z",
    "project:a/agent:a",
    "project:a/agent:z",
    "project:z/agent:a",
];

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn patterns_overlap_exactly_where_a_name_matches_both(one in name_pattern(), other in name_pattern()) {
        let first = Patterns::new([&one]).unwrap();
        let second = Patterns::new([&other]).unwrap();
        let share_a_name = names().iter().any(|name| first.matches(name) && second.matches(name));
        prop_assert_eq!(first.overlaps(&other), share_a_name);
        prop_assert!(first.faults(Matched::Names, "names").is_empty());
    }

    #[test]
    fn scopes_said_to_lie_within_others_do(inner in scope_pattern(), outer in scope_pattern()) {
        let inner = Patterns::new([inner]).unwrap();
        let outer = [Patterns::new([outer]).unwrap()];
        let one_is_outside = READ_SCOPES.iter().any(|scope| inner.matches_scope(scope) && !outer[0].matches_scope(scope));
        prop_assert!(!(inner.scopes_lie_within(&outer) && one_is_outside));
        prop_assert!(inner.scopes_lie_within(std::slice::from_ref(&inner)));
    }
}
