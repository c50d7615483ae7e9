use promptd::formats::{self, Export, Prompt};
use promptd::model::{Details, Label, encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{assert_mentions, content, only, read};

fn prompt(name: &str, fields: Value) -> Prompt {
    Prompt::new(name.parse().unwrap(), content(fields), Details::default())
}

/// Exports, and checks that the files give the same prompts again.
fn export(prompts: &[Prompt], spreadsheet: bool) -> Export {
    let export = formats::export(prompts, &Label::default(), spreadsheet).unwrap();
    let identities = |prompts: &[Prompt]| {
        let mut all: Vec<_> = prompts.iter().map(|p| encode(&(&p.name, &p.scope, &p.content, &p.details))).collect();
        all.sort();
        all
    };
    let again: Vec<Prompt> = export.files.iter().flat_map(|(path, text)| read(path, text).unwrap().prompts).collect();
    assert_eq!(identities(&again), identities(prompts));
    export
}

#[test]
fn each_prompt_gets_the_friendliest_form_that_loses_nothing() {
    let sectioned = only("t.json", r#"{"agents": {"t": {"sections": [{"name": "extra_tools"}]}}}"#);
    let decision = json!({"state": "{{ s }}",
        "questions": {"q": {"type": "noul", "instructions": "?", "criteria": {"true": "y", "false": "n"}}}});
    for (prompt, path) in [
        (prompt("a/b", json!({"syntax": "plain", "system": "Hi\n"})), "a/b.md"),
        (prompt("a", json!({"system": "Hi", "model": "m"})), "a.j2"),
        (prompt("a", json!({"system": "---\nHi"})), "a.yaml"),
        (prompt("a", json!({})), "a.yaml"),
        (prompt("a", decision), "a.yaml"),
        (Prompt { scope: "project:p".parse().unwrap(), ..prompt("a", json!({"system": "Hi"})) }, "a@project-p.md"),
        (prompt("agents/a", json!({"extends": "templates/t"})), "agents_config.json"),
        (prompt("agents/a", json!({"extends": "templates/t@7"})), "agents/a.yaml"),
        (prompt("templates/t", json!({"system": [{"name": "a"}], "model": "m"})), "templates/t.yaml"),
        (sectioned, "prompts_config.json"),
    ] {
        assert_eq!(export(&[prompt], false).files[0].0, path);
    }
}

#[test]
fn awkward_names_get_safe_paths_and_are_reported() {
    let long = "n".repeat(256);
    let names = ["faq", "Team/a", "FAQ", "team/b", "..\\up", ".git/config", "C:/x", "con", "faq.j2/x", "old~", &long];
    let export = export(&names.map(|name| prompt(name, json!({"system": "Hi"}))), false);
    for (path, _) in &export.files[2..] {
        assert!(!path.contains(['/', '\\', ':']) && !formats::is_ignored(path) && path.len() < 255, "{path}");
    }
    assert_eq!(export.warnings.len(), names.len() - 2);
    assert_mentions(&export.warnings[0], &["FAQ", "`faq`", "case"]);
}

#[test]
fn a_spreadsheet_carries_no_formula() {
    let texts = ["=1+1", "+1", "-1", "@A1", " =1", "\t1", "'=1"];
    let export = export(
        &texts.map(|text| prompt(&format!("={}", hex::encode(text)), json!({"syntax": "plain", "system": text}))),
        true,
    );
    let [(_, file)] = &export.files[..] else { panic!("{export:?}") };
    let rows: Vec<_> = csv::Reader::from_reader(file.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), texts.len());
    assert!(rows.iter().flatten().all(|cell| cell.starts_with('\'')));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_survives(texts in prop::collection::vec("(---|\r|\n|[ \t\"',;:#=é\u{feff}\0]|null|no|1){0,8}", 3), csv: bool) {
        let [a, b, c] = &texts[..] else { unreachable!() };
        let sectioned = json!({"syntax": "plain", "system": [{"name": "s", "content": a}], "variables": {}, "extra": {b: c}});
        export(&[
            prompt("a", json!({"syntax": "plain", "system": a})),
            prompt("b", json!({"syntax": "plain", "system": b, "extra": {a: c}})),
            prompt("c", json!({"messages": [{"role": "user", "content": a}], "config": {b: [c]}})),
            prompt("templates/t", sectioned),
        ], csv);
    }
}
