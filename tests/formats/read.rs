use promptd::formats;
use promptd::model::{Code, Error, Label, limits};
use serde_json::json;

use super::{assert_mentions, content, only, read};

#[test]
fn line_endings_and_a_byte_order_mark_do_not_hide_front_matter() {
    let clean = "---\nmodel: m\n---\nHi\n---\nBye\n";
    let crlf = clean.replace('\n', "\r\n");
    for text in [clean, &crlf, &format!("\u{feff}{crlf}"), &format!("\n{clean}"), &clean.replace('\n', "\r")] {
        let expected = json!({"syntax": "plain", "system": "Hi\n---\nBye\n", "model": "m"});
        assert_eq!(json!(only("a/b.md", text).content), expected);
    }
}

#[test]
fn the_path_names_the_prompt() {
    for (path, name) in [("校对.md", "校对"), ("team/my v1.2.TXT", "team/my v1.2"), ("cafe\u{301}.j2", "café")] {
        assert_eq!(&*only(path, "Hi").name, name);
    }
    let layer = only("any.md", "---\nprompt_name: team/faq\nscope: project:p\ntags: [a]\n---\nHi");
    assert_eq!((&*layer.name, &*layer.scope, layer.content.syntax), ("team/faq", "project:p", None));
    assert_eq!(layer.details.tags, ["a"]);
}

#[test]
fn unknown_keys_survive_and_slips_are_pointed_out() {
    let parsed =
        read("a.yaml", "name: A\nmodle: m\ntools: [Read]\nsystem:\n- {name: s, content: no, owner: x}").unwrap();
    let expected = json!({"system": [{"name": "s", "content": "no", "extra": {"owner": "x"}}],
        "extra": {"name": "A", "modle": "m", "tools": ["Read"]}});
    assert_eq!(json!(parsed.prompts[0].content), expected);
    assert_mentions(&parsed.warnings[0], &["a.yaml", "modle", "`model`"]);
}

#[test]
fn front_matter_as_people_type_it() {
    let short = only("a.md", "---\ntags: faq, support\nvariables: [user]\n---\n{{user}}");
    assert_eq!(short.details.tags, ["faq", "support"]);
    assert_eq!(json!(short.content.variables), json!({"user": {"type": "any"}}));
    let long = only("a.md", "---\ntags: [2026]\nvariables: {user: {type: string}}\n---\n{{user}}");
    assert_eq!(long.details.tags, ["2026"]);
    assert_eq!(json!(long.content.variables), json!({"user": {"type": "str"}}));

    assert_mentions(&read("a.md", "---\ntemperature: 0.2\n---\nHi").unwrap().warnings[0], &["temperature", "`params`"]);
    assert_mentions(read("a.md", "---\ndescription: Use when: asked\n---\nHi").unwrap_err(), &["line 2", "quotes"]);
    assert_mentions(read("a.yaml", "model:\u{a0}m\nsystem: Hi").unwrap_err(), &["no-break spaces"]);
}

#[test]
fn other_files_are_skipped_with_a_warning() {
    for (path, text) in [("a.prompt", "Hi"), ("sample.json", r#"{"question": "?"}"#), ("list.yaml", "- 1")] {
        let parsed = read(path, text).unwrap();
        assert!(parsed.prompts.is_empty());
        assert_mentions(&parsed.warnings[0], &[path, "skipped"]);
    }
}

#[test]
fn errors_name_the_file_the_field_and_the_line() {
    let sections = |list: &str| format!("{{\"agents\": {{\n\"ok\": {{}},\n\"t\": {{\"sections\": [\n{list}]}}}}}}");
    let twice = sections("{\"name\": \"a\"},\n{\"name\": \"a\"}");
    let both = sections("{\"name\": \"a\", \"chat_only\": true, \"workflow_only\": true}");
    let wrong = sections("{\"name\": \"a\",\n\"order\": \"first\"}");
    let large = "x".repeat(limits::CONTENT_BYTES + 1);
    let cases: [(&str, &str, &[&str]); 22] = [
        ("p.json", "{\n\"agents\": {,}}", &["line 2", "invalid JSON"]),
        ("p.json", "{\"agents\": {\"t\": {},\n\"t\": {}}}", &["line 2", "duplicate key \"t\""]),
        ("p.json", "{\"agents\": {\n\"a@b\": {}}}", &["line 2", "invalid name"]),
        ("p.json", "{\n\"agents\": []}", &["line 2", "`agents`"]),
        ("p.json", &twice, &["templates/t", "section `a`", "line 5", "duplicate"]),
        ("p.json", &both, &["section `a`", "line 4", "chat_only"]),
        ("p.json", &wrong, &["sections[0].order", "line 5"]),
        ("a.md", "---\nmodel: m\nparams:\n  temperature: 9\n---\nHi", &["params.temperature", "line 4"]),
        ("a.md", "---\nmodel: m\nmodel: n\n---\nHi", &["line 3", "duplicate"]),
        ("a.md", "---\nmodel: m\nHi", &["line 1", "never closed"]),
        ("a.md", "---\nsystem: x\n---\nHi", &["`system`", "line 2"]),
        ("a@b.md", "Hi", &["invalid name"]),
        ("a.md", " \n", &["empty"]),
        ("a.md", &large, &["512 KiB"]),
        ("a.yaml", "model: m\nsytem: Hi", &["line 2", "did you mean `system`"]),
        ("a.yaml", "system:\n- name: a\n- name: b\n  enabled: 3", &["system[1].enabled", "line 4"]),
        ("a.prompty", "---\nname: a\ntemplate: mustache\n---\n{{#a}}{{/a}}", &["line 3", "mustache"]),
        ("a.csv", "name, text, note\na, \"one, two\"", &["line 2", "quote"]),
        ("a.csv", "a,b\n1,2", &["name column"]),
        ("a.csv", "name,text\na,\"x\ny\"\n\na,z", &["line 5", "line 2"]),
        ("a.csv", "name,text\na,one, two", &["line 2", "no heading"]),
        ("a.csv", "name,text\na,\"open\nb,\"x\"\n", &["line 2", "quote"]),
    ];
    for (path, text, parts) in cases {
        assert_mentions(read(path, text).unwrap_err(), &[&[path], parts].concat());
    }
    assert_mentions(read("a.md", b"Hi\ncaf\xe9").unwrap_err(), &["line 2", "UTF-8"]);
}

#[test]
fn an_error_in_a_template_gets_its_line_in_the_file() {
    let error = Error::new(Code::TemplateSyntax, "bad tag").in_section("system").on_line(2);
    assert_mentions(only("a.j2", "---\nmodel: m\n---\nHi\n{% x").locate("a.j2", &error), &["a.j2", "line 5: bad tag"]);
}

#[test]
fn a_sectioned_template_declares_its_variables() {
    let file = json!({"agents": {"t": {"description": "d", "owner": "o",
        "sections": [{"name": "extra_tools", "content": "x", "token_estimate": 9, "order": 1.5}],
        "template_variables": {"a": "about a", "b": {"required": true, "default": "", "name": "B"}}}}});
    let prompt = only("any.json", &file.to_string());
    let expected = json!({"syntax": "plain", "extra": {"owner": "o"},
        "system": [{"name": "extra_tools", "content": "x", "order": 1.5, "skip_if_blank": "extra_tools"}],
        "variables": {"a": {"description": "about a"}, "b": {"required": true, "extra": {"name": "B"}}}});
    assert_eq!((&*prompt.name, &*prompt.details.description), ("templates/t", "d"));
    assert_eq!(prompt.content, content(expected));
}

#[test]
fn an_agent_extends_its_template_at_the_label_of_its_source() {
    let file =
        json!({"agents": {"a": {"system_prompt_template": "Be brief.", "include_rules": false, "max_turns": 3}}});
    for (label, extends) in [("stable", "templates/subagent"), ("canary", "templates/subagent@canary")] {
        let parsed = formats::read("x.json", file.to_string().as_bytes(), &label.parse().unwrap(), &|_| None).unwrap();
        let values = json!({"custom_append": "Be brief.", "rules_section": ""});
        assert_eq!(&*parsed.prompts[0].name, "agents/a");
        assert_eq!(
            json!(parsed.prompts[0].content),
            json!({"extends": extends, "values": values, "extra": {"max_turns": 3}})
        );
    }
}

#[test]
fn both_prompty_layouts_give_the_same_version() {
    let current = "---\nmodel: {id: m, options: {maxOutputTokens: 9}}\ninputs:\n- {name: q, kind: string}\n\
        tools:\n- {name: f, kind: function, parameters: [{name: x, kind: float, required: true}]}\n---\nuser:\n{{q}}";
    let older = "---\nmodel:\n  configuration: {azure_deployment: m}\n  parameters:\n    max_tokens: 9\n    \
        tools: ${file:tools.json}\ninputs: {q: {type: string}}\n---\nuser:\n{{q}}";
    let tools = json!([{"name": "f",
        "parameters": {"type": "object", "properties": {"x": {"type": "number"}}, "required": ["x"]}}]);
    for text in [current, older] {
        let neighbour = |path: &str| (path == "tools.json").then(|| tools.to_string().into());
        let mut read = formats::read("a.prompty", text.as_bytes(), &Label::default(), &neighbour).unwrap();
        read.prompts[0].content.extra.clear();
        let expected = json!({"body": "user:\n{{q}}", "variables": {"q": {"type": "str"}}, "model": "m",
            "params": {"max_tokens": 9}, "tools": tools});
        assert_eq!(json!(read.prompts[0].content), expected);
    }
}

#[test]
fn prompty_imports_no_environment_no_key_and_no_file_from_elsewhere() {
    let text = "---\na: ${ENV:HOME}\nb: ${file:../up.txt}\nc: ${file:/root.txt}\nd: ${file:.env}\n\
        model: {connection: {apiKey: sk-1}}\n---\nHi";
    let parsed = formats::read("a.prompty", text.as_bytes(), &Label::default(), &|path| panic!("read {path}")).unwrap();
    let kept = json!({"a": "${ENV:HOME}", "b": "${file:../up.txt}", "c": "${file:/root.txt}", "d": "${file:.env}",
        "model": {"connection": {"apiKey": null}}});
    assert_eq!(json!(parsed.prompts[0].content.extra), kept);
    assert_eq!(parsed.warnings.len(), 5);
}

#[test]
fn spreadsheets_are_read_as_people_save_them() {
    let clean = "name,prompt,owner\nfaq,\"Hi, \"\"you\"\"\nBye\",me\n";
    let expected = content(json!({"syntax": "plain", "system": "Hi, \"you\"\nBye", "extra": {"owner": "me"}}));
    let semicolons = "Our prompts;;\r\n\r\nOwner ; Name;Text\r\n;;\r\nme;faq;\"Hi, \"\"you\"\"\r\nBye\"";
    for text in [clean, &semicolons.replace("Owner", "owner")] {
        assert_eq!(only("p.csv", text).content, expected);
    }
    assert_eq!(only("p.csv", "name, text\nfaq, Hi").content.system.as_bare(), Some("Hi"));
    let parsed = read("p.csv", "act,prompt\n A | B ,x\n../c,y").unwrap();
    assert_eq!(parsed.prompts.iter().map(|prompt| &*prompt.name).collect::<Vec<_>>(), ["A - B", "-/c"]);
    assert_mentions(&parsed.warnings[1], &["line 3", "../c", "-/c"]);
}
