use promptd::render::jinja::{Include, analyse};

#[test]
fn free_variables_follow_the_scopes_of_jinja2() {
    // A `?` marks an optional variable.
    let cases = [
        (r#"Use {"a":{"b":1}} or {} for {{ q }}"#, "q"),
        ("{{ s[:n] }}{{ d[k].name }}", "s n d k"),
        ("{% set x = x ~ y %}{{ x }}", "x y"),
        ("{% set x = 1 %}{{ x }}", ""),
        ("{% with x = x, y = 1 %}{{ x }}{{ y }}{{ z }}{% endwith %}{{ y }}", "x z y"),
        ("{% filter indent(width) %}{{ a }}{% endfilter %}", "a width"),
        ("{% for i in items if i > least %}{{ loop.index }}{{ i }}{% else %}{{ i }}{% endfor %}", "items least? i?"),
        ("{% for i in items %}{% set x = 1 %}{% endfor %}{{ x }}{{ loop }}", "items x loop"),
        ("{% if c %}{% set x = 1 %}{% else %}{% set x = 2 %}{% endif %}{{ x }}", "c"),
        ("{% if c %}{% set x = 1 %}{% elif d %}{% set x = 2 %}{% endif %}{{ x }}", "c d? x?"),
        ("{% macro a(p, q=p ~ r) %}{{ b(late, varargs, caller) }}{% endmacro %}{% set b, late = 1, 2 %}", "r?"),
        ("{{ a|default(b) }}{{ c is defined }}{{ d.e|default(1) }}{{ f or g }}{{ h if i }}", "a? b? c? d f g? i h?"),
        ("{{ a|default(1) }}{{ a }}", "a"),
        ("{% set ns = namespace(a=range(n)) %}{% set ns.a = project(id) %}", "n id"),
        ("{{ range }} {{ namespace.name }} {{ project|upper }}", "range namespace project"),
        ("{% if bad %}{{ raise_exception('no') }}{% endif %}", "bad"),
    ];
    for (source, expected) in cases {
        let found = analyse(source).unwrap().variables.into_iter();
        let found: Vec<_> = found.map(|used| used.name + if used.optional { "?" } else { "" }).collect();
        assert_eq!(found.join(" "), expected, "{source}");
    }
}

#[test]
fn uses_and_includes_have_lines() {
    let analysis = analyse("a\r\n{% if x %}\r{% include 'ns/a@prod' %}{% endif %}\n{{\ny }}{{ x }}").unwrap();
    assert_eq!(analysis.variables.iter().map(|used| used.line).collect::<Vec<_>>(), [2, 5]);
    assert_eq!(analysis.includes, [Include { target: "ns/a@prod".into(), line: 3 }]);
}

#[test]
fn mistakes_come_with_a_line_and_a_hint() {
    let cases = [
        (r#"{{"a": 1}}"#, "template_syntax", "{% raw %}"),
        ("${#arr[@]}\n\nmore", "template_syntax", "{% raw %}"),
        ("Hello {{ name ", "template_syntax", "end of variable block"),
        ("{% if a %}", "template_syntax", "{% endif %}"),
        ("{% if a %}{% endfor %}", "template_syntax", "its own end tag"),
        ("{{ a|uper }}", "unknown_filter", "did you mean `upper`?"),
        ("{% if false %}{{ a|to_yaml }}{% endif %}", "unknown_filter", "`to_yaml`"),
        ("{{ a|map('trimm') }}", "unknown_filter", "did you mean `trim`?"),
        ("{{ a is defind }}", "unknown_test", "did you mean `defined`?"),
        ("{{ a|reject('od') }}", "unknown_test", "did you mean `odd`?"),
        ("{{ a|selectattr('b', 'match', 'c') }}", "unknown_test", "`match`"),
        ("{{ rang(3) }}", "undefined_variable", "did you mean `range`?"),
        ("{% include name %}", "unsupported", "one quoted name"),
        ("{% include 'a' without context %}", "unsupported", "without context"),
        ("{% extends 'a' %}", "unsupported", "`extends`"),
        ("{% import 'a' as b %}", "unsupported", "`import`"),
        ("{% from 'a' import b %}", "unsupported", "`from"),
        ("{{ a|random }}", "unsupported", "`random`"),
        ("{{ lipsum(1) }}", "unsupported", "`lipsum`"),
        ("{% autoescape true %}{{ a ~ b }}{% endautoescape %}", "unsupported", "autoescape"),
    ];
    for (source, code, words) in cases {
        let error = analyse(&format!("one\n{source}")).unwrap_err();
        assert_eq!((&*error.code, error.place.line), (code, Some(2)), "{source}");
        assert!(error.hint.is_some() && error.to_string().contains(words), "{source}: {error}");
    }
}
