"""The daemon against real Jinja2: the same bytes, or a failure on both sides."""

import os
import random

from support.daemon import ok, refused
from support.jinja_kinds import FAILING, SAME
from support.jinja_oracle import VARIABLES, expected, random_expression, random_statements

SEED = int(os.environ.get("PROMPTD_FUZZ_SEED", "1"))
FAILURES = {"template_syntax", "template_error", "undefined_variable"}


def outcome(api, template):
    """The text, None for a failure that Jinja2 must share, or the problem itself for any other."""
    response = api.draft(template, VARIABLES)
    if response.status_code == 200:
        return response.json()["system"]
    problem = refused(response, 422)
    return None if problem["code"] in FAILURES else problem


def test_each_kind_of_difference_gives_the_bytes_of_jinja2(api):
    for template in SAME:
        assert ok(api.draft(template, VARIABLES))["system"] == expected(template, VARIABLES), template


def test_what_fails_in_jinja2_fails_here(api):
    for template in FAILING:
        assert (outcome(api, template), expected(template, VARIABLES)) == (None, None), template


def test_random_templates_never_give_other_text(api):
    rng = random.Random(SEED)
    templates = {random_expression(rng) for _ in range(2500)} | {random_statements(rng) for _ in range(300)}
    rendered = unsupported = 0
    for template in sorted(templates):
        ours, theirs = outcome(api, template), expected(template, VARIABLES)
        if isinstance(ours, dict):
            assert ours["code"] == "unsupported", template
            unsupported += theirs is not None
        else:
            assert ours == theirs, template
            rendered += ours is not None
    assert rendered > len(templates) / 2 and unsupported < len(templates) / 100


def test_json_and_latex_are_text(api):
    text = 'Use {"a":{"b":1}} or {} or \\frac{a}{b} for '
    api.publish("docs/braces", {"system": text + "{{ q }}", "variables": {"q": {"type": "str"}}})
    assert api.text("docs/braces", {"q": "x"}) == text + "x"


def test_text_that_looks_like_a_tag_gets_a_line_and_a_hint(api):
    for text in ['{{"a": 1}}', "${#arr[@]}"]:
        refused(api.save("docs/braces", f"one\n{text}\nthree"), 422, "template_syntax", "line 2", "{% raw %}")
        assert ok(api.draft("{% raw %}" + text + "{% endraw %}"))["system"] == text


def test_tojson_escapes_only_what_json_must_and_keeps_key_order(api):
    answer = ok(api.draft("{{ x|tojson }}", {"x": {"z": "it's <b> é\n", "a": 1.0}}))
    assert answer["system"] == '{"z": "it\'s <b> é\\n", "a": 1.0}'


def test_a_missing_variable_is_named_and_no_value_is_shown(api):
    api.publish("docs/hello", "{{ usr|length }}\nHi {{ user }}")
    problem = refused(api.render("docs/hello", {"usr": "hunter2"}), 422, "`user`", "docs/hello", "line 2")
    assert "hunter2" not in str(problem)


def test_a_variable_may_have_the_name_of_a_function(api):
    answer = ok(api.draft("{{ range }} in {{ namespace }}", {"range": "1-5", "namespace": "prod"}))
    assert answer["system"] == "1-5 in prod"


def test_an_integer_is_printed_exactly_or_refused(api):
    for value in [2**64 - 1, -(2**63), 1e30, 0.1234567890123456, 1.5e-300, "9" * 40, '"' + "9" * 40]:
        assert ok(api.draft("{{ n }}", {"n": value}))["system"] == str(value)
    for padding in range(10):
        for value in [2**64, -(2**63) - 1, [10**40]]:
            refused(api.draft("{{ n }}", {"pad": " " * padding, "n": value}), 422, "integer_too_large", "as a string")
    decision = {"state": "[{{ n }}]", "questions": {"q": {"type": "noul", "instructions": "?"}}}
    refused(api.draft(decision, {"n": "9" * 40}), 422, "integer_too_large", "state")
    assert ok(api.draft(decision | {"state": "{{ n }}"}, {"n": "9" * 40}))["state"] == "9" * 40
