use promptd::formats::{merge, merge_forced};
use serde_json::{Value, json};

use super::{assert_mentions, content};

/// `a=1 b=2` as sections with those names and texts.
fn sections(list: &str) -> Value {
    let pairs = list.split_whitespace().filter_map(|pair| pair.split_once('='));
    json!({"system": pairs.map(|(name, text)| json!({"name": name, "content": text})).collect::<Value>()})
}

fn merged(sides: [Value; 3]) -> Result<Value, String> {
    let [base, file, live] = sides.map(content);
    merge(&base, &file, &live).map(|content| json!(content)).map_err(|error| error.to_string())
}

#[test]
fn edits_of_different_sections_are_all_kept() {
    for (base, file, live, expected) in [
        ("a=1 b=1", "a=2 b=1", "a=1 b=2", "a=2 b=2"),
        ("a=1 b=1", "a=2 b=1", "a=2 b=2", "a=2 b=2"),
        ("a=1 b=1", "b=1", "a=1 b=2", "b=2"),
        ("a=1 b=1", "x=1 a=1 y=1 b=1", "a=1 b=1 z=1", "x=1 a=1 y=1 b=1 z=1"),
        ("a=1 b=1", "b=1 a=1", "a=2 b=1", "b=1 a=2"),
        ("a=1 b=1", "a=2 b=1", "b=1 a=1", "b=1 a=2"),
    ] {
        assert_eq!(merged([base, file, live].map(sections)), Ok(sections(expected)));
    }
}

#[test]
fn a_conflict_names_the_section_and_both_sides() {
    let cases: [([&str; 3], &[&str]); 4] = [
        (["a=1", "a=mine", "a=yours"], &["section `a`", "file has \"mine\"", "live version has \"yours\"", "--force"]),
        (["a=1 b=1", "b=1", "a=2 b=1"], &["section `a`", "file removed it"]),
        (["a=1", "a=1 b=2", "a=1 b=3"], &["section `b`", "added"]),
        (["a=1 b=1 c=1", "b=1 a=1 c=1", "a=1 c=1 b=1"], &["`system`"]),
    ];
    for (sides, parts) in cases {
        assert_mentions(merged(sides.map(sections)).unwrap_err(), parts);
    }
    let long = |end| json!({"system": format!("{}{end}", "same ".repeat(99))});
    assert_mentions(merged(["", "mine", "yours"].map(long)).unwrap_err(), &["mine", "yours"]);
}

#[test]
fn fields_merge_by_key() {
    let base = json!({"system": "Hi", "tools": [{"name": "f"}], "variables": {}});
    let file = json!({"system": "Hello", "params": {"top_p": 1}, "variables": {"a": {}},
        "tools": [{"name": "f", "description": "d"}]});
    let live = json!({"system": "Hi", "params": {"temperature": 1}, "variables": {"b": {}}, "model": "m",
        "tools": [{"name": "f"}, {"name": "g"}]});
    let both = json!({"system": "Hello", "params": {"top_p": 1, "temperature": 1}, "variables": {"a": {}, "b": {}},
        "model": "m", "tools": [{"name": "f", "description": "d"}, {"name": "g"}]});
    assert_eq!(content(merged([base, file, live]).unwrap()), content(both));
}

#[test]
fn flags_merge_unless_they_contradict() {
    let with = |flags: Value| json!({"system": [flags]});
    let base = with(json!({"name": "a"}));
    let off = with(json!({"name": "a", "enabled": false}));
    let on = with(json!({"name": "a", "enabled": true}));
    assert_eq!(merged([base.clone(), off.clone(), on]), Ok(off));
    let chat = json!({"name": "a", "chat_only": true});
    let workflow = json!({"name": "a", "workflow_only": true});
    assert_mentions(merged([base, with(chat), with(workflow)]).unwrap_err(), &["section `a`", "--force"]);
}

#[test]
fn force_settles_only_what_conflicts() {
    let [base, file, live] = ["a=1 b=1", "a=file b=1", "a=live b=live"].map(sections).map(content);
    assert_eq!(json!(merge_forced(&base, &file, &live)), sections("a=file b=live"));
}
