"""Warnings at save, and `promptd lint`."""

import json

import pytest
from support.daemon import ROOT, ok, run_cli


def sections(*texts, **fields):
    """A text that starts with `|` has a cache break."""
    listed = [
        {"name": f"s{index}", "content": text.removeprefix("|"), "cache_break": text.startswith("|")}
        for index, text in enumerate(texts)
    ]
    return {"system": listed, **fields}


BASES = {
    "greeting": {"system": "Hello {{ user }}"},
    "motto": {"system": "Be kind."},
    "open": {"syntax": "plain", "system": "Work. {{custom_append}}"},
    "closed": {"syntax": "plain", "system": [{"name": "own", "content": "{{custom_append}}", "enabled": False}]},
}
PLAIN = {"syntax": "plain"}
CASES = {
    "unknown": (
        PLAIN | sections("{{genre}} {{gnere}} {{session_meta}}", variables={"genre": {}}),
        "unknown_placeholder",
    ),
    "inferred": (PLAIN | sections("{{anything}}"), None),
    "unused": (sections("{topic}", variables={"topic": {}}), "unused_variable"),
    "used-below": (sections("{% include 'greeting' %}", variables={"user": {}}), None),
    "used-as-history": ({"messages": [{"placeholder": "past"}], "variables": {"past": {}}}, None),
    "static": (sections("a", "|b"), "static_cache_break"),
    "static-value": (sections("a", "|{{ b }} {% include 'motto' %}", values={"b": 1}), "static_cache_break"),
    "well-cut": (sections("{{ a }}", "|{% include 'greeting' %}", "{{ c }}", "|{{ d }}", values={"a": 1}), None),
    "early": (sections("{{ now }}", "|{{ user }}"), "value_before_cache_break"),
    "early-below": (sections("{% include 'greeting' %}", "|{{ now }}"), "value_before_cache_break"),
    "placed": ({"extends": "open", "values": {"custom_append": "Mine"}}, None),
    "unplaced": ({"extends": "closed", "values": {"custom_append": "Mine"}}, "unplaced_agent_text"),
    "worker": (sections("{% macro m() %}{% endmacro %}"), "needs_worker"),
}


@pytest.fixture
def lint(tmp_path):
    """Writes the files, and lints their folder. Gives the exit code and the report."""

    def run(files, *args):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        done = run_cli("lint", "--json", *args or ["."], cwd=tmp_path, check=False)
        return done.returncode, json.loads(done.stdout)

    return run


def places(findings):
    return [(found["file"].removeprefix("./"), found.get("line"), found["code"]) for found in findings]


def test_a_save_and_lint_find_the_same(api, lint):
    prompts = BASES | {name: content for name, (content, _) in CASES.items()}
    at_save = [warning for name, content in prompts.items() for warning in api.publish(name, content)["warnings"]]
    assert [(it["prompt"], it["code"]) for it in at_save] == [(name, code) for name, (_, code) in CASES.items() if code]
    assert "did you mean `genre`?" in at_save[0]["message"]

    code, report = lint({f"{name}.json": content for name, content in prompts.items()})
    assert (code, report["errors"]) == (0, [])
    told = [{(it["prompt"], it["code"], it["message"]) for it in found} for found in (at_save, report["warnings"])]
    assert told[0] == told[1]
    assert lint({}, ".", "--strict")[0] == 1


def test_a_layer_is_judged_with_the_cache_breaks_of_its_base(api):
    assert api.publish("p", sections("Rules", "|{{ now }}"))["warnings"] == []
    layer = api.publish("p", {"system": [{"name": "s0", "content": "\n{{ now }}"}]}, scope="server")
    assert [(it["code"], it["section"], it["line"]) for it in layer["warnings"]] == [
        ("value_before_cache_break", "s0", 2)
    ]


def test_many_warnings_of_one_kind_are_counted(api):
    warnings = ok(api.save("p", {"variables": {f"v{number}": {} for number in range(1000)}}))["warnings"]
    assert (len(warnings), warnings[-1]["message"]) == (21, "and 980 more of this kind")


def test_every_error_has_its_file_and_line(lint):
    code, report = lint(
        {
            "deep.j2": "{{ " + "-" * 500_000 + "1 }}",
            "filter.j2": "one\n{{ a|uper }}",
            "good.md": "Fine",
            "names.j2": "---\nvariables:\n  a: {}\n---\n{{ a }}\n{{ b }}\n{{ c }}",
            "sub/broken.json": '{\n"system": }',
            "twice.md": "a",
            "twice.txt": "b",
        }
    )
    assert code == 1
    assert [(file, line) for file, line, _ in places(report["errors"])] == [
        ("deep.j2", 1),
        ("filter.j2", 2),
        ("names.j2", 6),
        ("names.j2", 7),
        ("sub/broken.json", 2),
        ("twice.txt", 1),
    ]


def test_links_resolve_among_the_files_and_warn_beyond_them(lint):
    files = {
        "one/a.md": "{{> z@production}} {{> other}}",
        "one/far.j2": "---\nvariables:\n  user: {}\n---\n\n{% include 'elsewhere' %}",
        "one/heir.json": {"extends": "elsewhere", "system": "{{ not Jinja"},
        "one/z.md": "Z",
        "two/other.md": "O",
        "two/z.md": "Another source's Z",
    }
    code, report = lint(files, "one", "two")
    assert (code, report["errors"]) == (0, [])
    assert places(report["warnings"]) == [
        ("one/far.j2", 6, "unchecked_reference"),
        ("one/heir.json", 1, "unchecked_reference"),
    ]


@pytest.mark.parametrize("form", ['{"syntax": "plain", "system": "{{> %s}}"}', '{"extends": "%s"}'])
def test_a_cycle_is_an_error_with_its_path(lint, form):
    code, report = lint({"a.json": form % "b", "b.json": form % "a"})
    assert code == 1
    assert any("a → b → a" in error["message"] for error in report["errors"])


def test_tokens_are_estimated_for_each_section_and_the_whole(lint, tmp_path):
    content = sections("x" * 40, "你好世界你好", "", "y" * 400)
    content["system"][3]["enabled"] = False
    _, report = lint({"p.json": content, "q.json": {"extends": "p", "messages": [{"role": "user", "content": "Hi"}]}})
    estimates = [([it["tokens"] for it in prompt["sections"]], prompt["tokens"]) for prompt in report["prompts"]]
    assert estimates == [([11, 5, 0, 101], 16), ([11, 5, 0, 101, 1], 17)]
    assert "about 16 tokens" in run_cli("lint", tmp_path / "p.json").stdout


def test_a_path_without_prompts_fails(lint):
    code, report = lint({}, "absent", ".")
    assert (code, places(report["errors"])) == (1, [(".", None, "no_prompts"), ("absent", None, "unreadable_file")])


def test_the_packaged_prompts_are_clean():
    assert run_cli("lint", "--strict", ROOT / "prompts").stdout.endswith("0 errors, 0 warnings\n")
