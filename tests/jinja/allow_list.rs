//! Whatever the allow-list admits must end on a small stack, in bounded memory, and leave nothing behind.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use promptd::render::jinja::{analyse, needs_worker};
use serde_json::{Value, json};

use super::{inputs, plain_inputs, render};

/// Half of what a thread of the daemon has.
const STACK: usize = 1 << 20;
const MEMORY: isize = 192 << 20;

thread_local! {
    /// The bytes that this thread holds, and their peak.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    let (held, peak) = HELD.get();
    HELD.set((held + bytes, peak.max(held + bytes)));
}

// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn on_small_stack(test: fn()) {
    std::thread::Builder::new().stack_size(STACK).spawn(test).unwrap().join().unwrap();
}

fn variables(size: usize) -> Value {
    let deep = (0..63).fold(json!([]), |inner, _| json!([inner]));
    json!({"s": "é a\n".repeat(size), "l": vec!["ab"; size], "d": {"k": [1.5, null]}, "n": 9_999_999, "deep": deep})
}

/// Runs an admitted template from its text on, and gives the code of its error, or `ok`.
fn outcome(source: &str, variables: &Value) -> String {
    let start = format!("{source:.200}");
    assert_eq!(needs_worker(source), None, "{start}");
    let inputs = inputs(variables, crate::Included::new(), Some(Arc::new(|_| panic!("a lookup outside a worker"))));
    HELD.set((0, 0));
    let code =
        analyse(source).and_then(|_| render(source, &inputs)).map_or_else(|e| e.code.to_string(), |_| "ok".into());
    let (held, peak) = HELD.get();
    assert!(peak < MEMORY && held < 1024, "{held} bytes left of {peak}: {start}");
    code
}

#[test]
fn the_first_construct_that_needs_a_worker_is_named() {
    let cases = [
        ("{% macro m() %}{% endmacro %}", "the statement `macro`"),
        ("{% for a in b %}{% for c in a %}{% endfor %}{% endfor %}", "a loop inside a loop"),
        ("{% for a in b recursive %}{% endfor %}", "a recursive loop"),
        ("{% set x %}{% endset %}", "a `set` block"),
        ("{% set in = s.format %}{{ in(1) }}", "plain names"),
        ("{% set f = s.format %}{{ f(1) }}", "a call of `f`"),
        ("{{ s['format'](1) }}", "a computed value"),
        ("{{ {'get': s.format}.get(1) }}", "a dict literal"),
        ("{{ not project(1) }}", "a call of `project`"),
        ("{{ l.append(l) }}", "the method `append`"),
        ("{{ l|map('center', n) }}", "`map` with a filter"),
        ("{{ s|center(n) }}", "the filter `center`"),
        ("{{\u{a0}s * n }}", "the operator `*`"),
        ("{{ s % n }}", "the operator `%`"),
        ("{# {% raw %} #}{{ '}}' * 2 }}", "the operator `*`"),
        ("{% raw %}{#{% endraw %}{{ 2 * 2 }}#}", "the operator `*`"),
        (&format!("{{{{ {}", "-".repeat(5000)), "128 tokens"),
        (&"{% if x %}".repeat(17), "16 nested blocks"),
        (&("{% if x %}".to_owned() + &"{% elif x %}".repeat(64)), "64 branches"),
        (&"{% set a = [a] %}".repeat(65), "this many assignments"),
    ];
    for (source, words) in cases {
        let found = needs_worker(&format!("{{a}} {{{{ b }}}}\r{source}")).expect(source);
        assert!(found.line == 2 && found.construct.contains(words), "{source}: {found:?}");
    }
}

#[test]
fn the_deepest_admitted_templates_fit_the_stack() {
    on_small_stack(|| {
        let tags = [
            format!("{{{{ {}1 }}}}", "-".repeat(126)),
            format!("{{{{ {}1 }}}}", "not ".repeat(126)),
            format!("{{{{ s{} }}}}", "|d".repeat(63)),
            format!("{{{{ a{}|list|length }}}}", "|select".repeat(60)),
            format!("{{{{ {}a == a{} }}}}", "s|d(".repeat(8), ")".repeat(8)),
            "{{ a|list|tojson }}{{ a|list }}{{ a|list < a|list }}".into(),
        ];
        for wrap in ["{% set a = [a] %}", "{% set a = a|select %}"] {
            for tag in &tags {
                let open = "{% if 0 %}{% elif 0 %}{% elif 0 %}{% elif s %}".repeat(16);
                let close = "{% endif %}".repeat(16);
                let source = format!("{{% set a = deep %}}{}{open}{tag}{close}", wrap.repeat(64));
                assert_eq!(outcome(&source, &variables(1)), "ok", "{tag}");
            }
        }
    });
}

#[test]
fn the_budget_ends_heavy_work() {
    let doubling = |step: &str| format!("{{% set a = s %}}{}", step.repeat(40));
    let sources = [
        doubling("{% set a = a ~ a %}"),
        format!("{{% set a = l %}}{}{{{{ a }}}}", "{% set a = a, a %}".repeat(40)),
        format!("{{% set a = l %}}{}{{{{ a == a }}}}", "{% set a = a, a %}".repeat(40)),
        (0..30).map(|name| format!("{{% set a{name} = s|list %}}")).collect(),
        "{{ l|join(s) }}".into(),
        "{{ s|replace('', s) }}".into(),
        "{{ s|indent(n) }}".into(),
        "{{ deep|tojson(n) }}".into(),
        "{{ s.strip(l|join ~ s) }}".into(),
        "{{ l|select('in', s)|list }}".into(),
        "{% for i in l %}{% if s|upper %}{% endif %}{% endfor %}".into(),
    ];
    for source in sources {
        let code = outcome(&source, &variables(100_000));
        assert!(code == "too_much_work" || code == "template_error", "{code}: {source:.99}");
    }
}

#[test]
fn cycles_that_a_worker_builds_are_freed() {
    let source = "{% set n = namespace(s=s * 99) %}{% set n.a = n %}{% do l.append(l|select) %}\
                  {% set big = s * 99 %}{% macro m() %}{% endmacro %}";
    let variables = variables(100);
    HELD.set((0, 0));
    render(source, &plain_inputs(&variables)).unwrap();
    assert!(HELD.get().0 < 1024);
}

/// An expression that is mostly admitted, with now and then a piece that must not be.
fn expression(random: &mut fastrand::Rng, depth: usize) -> String {
    const LEAVES: &str =
        "s;l;d;n;deep;a;b;loop;1;-2.5;'a';'%9999999999d';'{:9999999999}';none;missing;range;project;{}";
    const FORMS: &str = "@ ~ @;@ + @;[@, @];(@, @);@[@];@[@:@];@ in @;@ == @;@ < @;(@ if @ else @);@ or @;not @;@.k;\
        @|join(@);@|replace(@, @);@|indent(@);@|tojson(@);@|tojson;@|list;@|string;@|title;@|trim(@);@|default(@);@|e;\
        @|round(@);@|int;@|items;@|reverse;@|first;@|last;@|truncate(@);@|select;@|reject(@, @);@|selectattr(@, 'in', @);\
        @|map(attribute=@);@ is divisibleby(@);@ is in(@);@.split(@);@.join(@);@.get(@, @);@.items();@.format;@.append;\
        @(@);in(@);@ is not(@);@|map(@);@ % @";
    let choices: Vec<_> = if depth == 0 { LEAVES } else { FORMS }.split(';').collect();
    let mut parts = random.choice(choices).unwrap().split('@');
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |text, part| {
        let depth = random.usize(..depth);
        text + &expression(random, depth) + part
    })
}

#[test]
fn random_admitted_templates_are_bounded() {
    const STATEMENTS: [&str; 6] = [
        "{{ @ }}",
        "{% set a = @ %}",
        "{% set b = @ %}{% set a = a ~ b %}",
        "{% if @ %}x{% endif %}",
        "{% for b in l %}{% set a = @ %}{% endfor %}",
        "{% for a in @ %}{{ loop.length }}{% endfor %}",
    ];
    const DAMAGE: [&str; 12] =
        ["{{", "}}", "{%", "-%}", "{#", "#}", "{% raw %}", "{% endraw %}", "'", "\\", "(", "é\r\u{a0}"];
    on_small_stack(|| {
        let seed = std::env::var("PROMPTD_FUZZ_SEED").map_or(1, |seed| seed.parse().unwrap());
        let mut random = fastrand::Rng::with_seed(seed);
        let variables = variables(100);
        let mut rendered = 0;
        for _ in 0..4000 {
            let mut source = String::from("{% set a = s %}{% set b = l %}");
            for _ in 0..random.usize(1..4) {
                source += &random.choice(STATEMENTS).unwrap().replace('@', &expression(&mut random, 3));
            }
            if random.u8(..4) == 0 {
                source.insert_str(random.usize(..=source.len()), random.choice(DAMAGE).unwrap());
            }
            rendered += usize::from(needs_worker(&source).is_none() && outcome(&source, &variables) == "ok");
        }
        assert!(rendered > 200, "only {rendered} templates rendered");
    });
}
