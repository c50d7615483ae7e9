use std::sync::Arc;

use promptd::model::{Error, limits};
use promptd::render::jinja::{ProjectLookup, Template, needs_worker};
use serde_json::json;

use super::{inputs, plain_inputs, render};

#[test]
fn errors_name_the_variable_and_never_a_value() {
    let variables = json!({"usr": "SECRET", "user": {"SECRET": 1}, "users": [{"id": "SECRET"}]});
    let inputs = plain_inputs(&variables);
    let cases = [
        ("{{ name }}", "undefined_variable", "`name` is undefined"),
        ("{{ user.name }}", "undefined_variable", "`user.name` is undefined"),
        ("{{ user.name.first|default(1) }}", "undefined_variable", "`user.name` is undefined"),
        ("{{ users[0]['name']|upper }}", "undefined_variable", "`users[0]['name']` is undefined"),
        ("{{ users[0][usr] }}", "undefined_variable", "`users[0][usr]` is undefined"),
        ("{{ user[key] }}", "undefined_variable", "`key` is undefined"),
        ("{% for tag in user.tags %}{% endfor %}", "undefined_variable", "`user.tags` is undefined"),
        ("{% if user.admin %}{% endif %}", "undefined_variable", "`user.admin` is undefined"),
        ("{% set alias = name %}{{ [alias]|tojson }}", "undefined_variable", "`name` is undefined"),
        ("{{ usr|replace('a', other) }}", "undefined_variable", "`other` is undefined"),
        ("{{ users|map(attribute='name')|join }}", "undefined_variable", "the attribute `name`"),
        ("{{ users|map(attribute=usr)|join }}", "undefined_variable", "an attribute of an item"),
        ("{% macro m(a) %}{{ a }}{% endmacro %}{{ m() }}", "undefined_variable", "the argument `a` of `m`"),
        ("{{ project.name }}", "undefined_variable", "`project` is undefined"),
        ("{{ usr + 1 }}", "template_error", "`+` does not work on a string and an integer"),
        ("{{ usr|round }}", "template_error", "`round` failed: expected a number, not a string"),
        ("{{ users.index(usr) }}", "template_error", "`users.index` failed"),
        ("{{ users|map(usr)|list }}", "template_error", "does not exist"),
        ("{{ usr|indent(**user) }}", "template_error", "width, first, blank"),
        ("{{ ('{' ~ usr ~ '}').format() }}", "template_error", "no argument"),
        ("{{ ('%(' ~ usr ~ ')s') % {} }}", "template_error", "a key that the dict lacks"),
        ("{{ project(1) }}", "template_error", "cannot be looked up"),
        ("{{ usr * 10 ** 9 }}", "template_error", "32 MiB"),
        ("{{ user.items }}", "unsupported", "['items']"),
        ("{{ users|select }}", "unsupported", "|list"),
        ("{{ usr.__class__ }}", "unsupported", "special attribute"),
        ("{{ 10 ** 40 }}", "unsupported", "127 bits"),
        ("{% set n = namespace() %}{% set n.a = n %}{{ n }}", "unsupported", "levels deep"),
    ];
    for (source, code, words) in cases {
        let error = render(&format!("one\n{source}"), &inputs).unwrap_err();
        assert_eq!((&*error.code, error.place.line), (code, Some(2)), "{source}: {error}");
        assert!(error.to_string().contains(words) && !error.to_string().contains("SECRET"), "{source}: {error}");
    }
}

#[test]
fn a_value_wins_over_a_global_of_its_name() {
    let variables = json!({"range": "wide", "project": {"name": "apollo"}});
    let inputs = plain_inputs(&variables);
    assert_eq!(render("{{ range }} {{ project.name }}", &inputs).unwrap(), "wide apollo");
}

#[test]
fn includes_and_lookups_pass_their_text_and_errors_unchanged() {
    let denied = Error::forbidden("no");
    let includes = crate::Included::from([("a@1".into(), Ok("{{ x }}\r\n".into())), ("b".into(), Err(denied.clone()))]);
    let lookup: ProjectLookup =
        Arc::new(|id| if id == "7" { Ok(json!({"name": "apollo"})) } else { Err(Error::forbidden("no")) });
    let variables = json!({});
    let inputs = inputs(&variables, includes, Some(lookup));
    assert_eq!(
        render("{% include 'a@1' %}{% if false %}{% include 'b' %}{% endif %}", &inputs).unwrap(),
        "{{ x }}\r\n"
    );
    assert_eq!(render("{{ project(7).name }} {{ project('7').name }}", &inputs).unwrap(), "apollo apollo");
    for source in ["{% macro m() %}{% include 'b' %}{% endmacro %}{{ m()|upper }}", "{{ project(8).name }}"] {
        assert_eq!(render(source, &inputs), Err(denied.clone()));
    }
}

#[test]
fn a_section_does_not_see_the_changes_of_another() {
    let variables = json!({"d": {"l": [1]}});
    let inputs = plain_inputs(&variables);
    assert_eq!(
        render("{% do d.l.append(2) %}{% do d.update(k=0) %}{{ d }}", &inputs).unwrap(),
        "{'l': [1, 2], 'k': 0}"
    );
    assert!(render("{% do d.clear() %}{{ 1 / 0 }}", &inputs).is_err());
    assert_eq!(render("{{ d }}", &inputs).unwrap(), "{'l': [1]}");
}

#[test]
fn output_stops_at_the_cap() {
    let variables = json!({"s": "cd"});
    let template = Template::compile("ab{{ s }}").unwrap();
    let inputs = plain_inputs(&variables);
    let mut out = String::from(">");
    template.render(&inputs, &mut out, 5).unwrap();
    assert_eq!(out, ">abcd");
    assert_eq!(template.render(&inputs, &mut out, 8), Err(limits::output_too_large()));
    assert!(out.len() <= 8);
}

#[test]
fn ordinary_large_inputs_fit_the_budget() {
    let rows: Vec<_> =
        (0..10_000).map(|id| json!({"id": id, "role": "user", "text": " some words ", "tags": ["a"]})).collect();
    let variables = json!({"rows": rows, "many": vec![1; 100_000], "document": "wörd ".repeat(350_000)});
    let sources = [
        "{% for row in rows if row.role in ['user', 'tool'] %}{{ loop.index }}/{{ rows|length }} {{ row.text|trim|upper }}\
         {% if row.name is defined %}{{ row.name }}{% endif %} {{ row.tags|join(', ') }} {{ row|tojson }}\
         {{ document[:20] }}{{ ',' if not loop.last }}{% endfor %}",
        "{{ rows|tojson(indent=2) }}{{ rows|selectattr('id', 'odd')|map(attribute='text')|join }}",
        "{% for item in many %}- {{ item }}\n{% endfor %}",
        "{{ document|trim|lower|replace('w', 'W')|indent|tojson }} {{ document.split()|length }}",
    ];
    for source in sources {
        assert_eq!(needs_worker(source), None);
        assert!(render(source, &plain_inputs(&variables)).unwrap().len() > 100_000, "{source}");
    }
}

#[test]
fn sections_share_one_budget_and_workers_have_none() {
    let variables = json!({"s": "x".repeat(1 << 20)});
    let inputs = plain_inputs(&variables);
    let rendered = (0..1000).map_while(|_| render("{{ 'y' in s }}", &inputs).ok()).count();
    assert_eq!(rendered, 63);
    assert_eq!(render("{{ 'y' in s }}", &inputs).unwrap_err().code, "too_much_work");
    assert_eq!(render("{{ 'y' in s * 1 }}", &inputs).unwrap(), "False");
}
