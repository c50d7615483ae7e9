"""Decision prompts: their rules, their rendering, their files, and their answers."""

import json

import pytest
import yaml
from support.daemon import ok, refused
from support.providers import ANSWERS, QUESTIONS, chat, completion, decision, message, run, system_one

pytest_plugins = ["support.providers"]


def asking(**question):
    return {"state": "x", "questions": {"q": {"instructions": "Well?"} | question}}


def options(count):
    return {f"o{n}": None for n in range(count)}


def test_questions_keep_to_their_bounds(api):
    for content in [
        {"state": "x", "questions": {"bad id": QUESTIONS["urgent"]}},
        *(asking(type="choice", criteria=options(count)) for count in [0, 256]),
        *(asking(type="score", criteria=["level"] * count) for count in [1, 11]),
        asking(type="noul", instructions=" "),
        asking(type="noul", criteria={"true": "only one"}),
        asking(type="other"),
        asking(type="noul", instructions="{{ broken"),
    ]:
        refused(api.save("d", content), 422, "questions")
    refused(api.save("d", asking(type="noul") | {"system": "text"}), 422, "no `system`")
    refused(api.save("d", asking(type="noul", instructions="x" * 600_000)), 413)
    for count in [1, 255]:
        ok(api.save("d", asking(type="choice", criteria=options(count))), 201)
    for count in [2, 10]:
        ok(api.save("d", asking(type="score", criteria=["level"] * count)), 201)
    refused(api.save("d", "now generative"), 422, "wrong_kind")


def test_the_state_is_json_only_if_it_is_an_object_or_array(api):
    for text, state in [("[1, 2]", [1, 2]), ('{"a": 1}', {"a": 1}), ("42", "42"), ('"s"', '"s"'), ("{no", "{no")]:
        assert ok(api.draft(asking(type="noul") | {"state": "{{ s }}"}, {"s": text}))["state"] == state


def test_instructions_and_criteria_are_templates_and_option_names_are_not(api):
    api.publish("shared/policy", "the policy")
    criteria = {"{{ a }}": "is {{ a }}", "none": None}
    api.publish("d", asking(type="choice", instructions='By {% include "shared/policy" %}?', criteria=criteria))
    expected = {"type": "choice", "instructions": "By the policy?", "criteria": {"{{ a }}": "is A", "none": None}}
    assert ok(api.render("d", {"a": "A"}))["questions"] == {"q": expected}
    refused(api.draft(asking(type="noul", instructions="{{ a }}"), {"a": ""}), 422, "instructions are empty")


def test_a_new_order_of_options_is_a_new_version_with_a_diff(api):
    api.publish("d", asking(type="choice", criteria={"a": None, "b": None}))
    assert api.publish("d", asking(type="choice", criteria={"b": None, "a": None}))["version"] == 2
    changes = ok(api.read("diff", **{"from": "d@1", "to": "d@2"}))["changes"]
    assert changes and all(change["field"].startswith("questions") for change in changes)


@pytest.mark.parametrize(
    ("name", "dump"), [("d.json", json.dumps), ("d.yaml", lambda it: yaml.dump(it, sort_keys=False))]
)
def test_files_carry_decisions_in_and_out(api, tmp_path, name, dump):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / name).write_text(dump(decision("jev")))
    api.cli("save", "team/d", tmp_path / "in" / name, "--label", "stable")
    resolved = ok(api.resolve("team/d"))
    assert resolved["kind"] == "decision" and resolved["content"] == decision("jev")
    api.cli("export", tmp_path / "out")
    [exported] = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    api.cli("save", "team/copy", exported, "--label", "stable")
    assert ok(api.resolve("team/copy"))["content"] == decision("jev")


def test_a_decision_model_gets_the_state_and_questions(stocked, mock):
    ran = ok(run(stocked, decision("typesafe"), 'say "hi"'))
    request = {"model": "typesafe-1", "state": {"ticket": 'say "hi"'}, "questions": QUESTIONS}
    assert ran["request"] == mock.seen[0].body == request and mock.seen[0].path == "/v1/systemone"
    assert ran["answers"] == ANSWERS and "output" not in ran and "structured_output" not in ran
    assert (ran["answered_by"], ran["usage"]) == ("answering-1", {"input_tokens": 90, "output_tokens": 9})
    refused(run(stocked, {"state": "x", "model": "typesafe"}), 422, "no_questions")
    refused(run(stocked, chat("typesafe")), 422, "wrong_kind")


def test_answers_that_do_not_fit_their_questions_are_refused(stocked, mock):
    for id, change in [
        ("urgent", {"noul": 1.2}),
        ("urgent", ANSWERS["team"]),
        ("team", {"choice": "sales"}),
        ("team", {"confidence": -1}),
        ("team", {"probabilities": {"sales": 1}}),
        ("harm", {"score": 1.5}),
        ("harm", {"probabilities": {"2": 1}}),
    ]:
        mock.script = [system_one(ANSWERS | {id: ANSWERS[id] | change})]
        refused(run(stocked, decision("typesafe")), 502, "reply_malformed", f"`{id}`")
    mock.script = [system_one({"urgent": ANSWERS["urgent"]}), system_one(ANSWERS | {"more": ANSWERS["urgent"]})]
    refused(run(stocked, decision("typesafe")), 502, "`team` has no answer")
    refused(run(stocked, decision("typesafe")), 502, "not asked")


@pytest.mark.parametrize(
    ("driver", "reply"), [("anthropic", message), ("openai", completion), ("openai_compatible", completion)]
)
def test_a_generative_model_decides_without_invented_probabilities(stocked, mock, driver, reply):
    good = {"urgent": False, "team": "other", "harm": 1}
    mock.script = [reply(json.dumps(good))]
    ran = ok(run(stocked, decision(f"{driver}-judge")))
    assert ran["structured_output"] and ran["answers"] == {
        "urgent": {"type": "noul", "noul": 0},
        "team": {"type": "choice", "choice": "other"},
        "harm": {"type": "score", "score": 1, "legend": {"0": "Low", "1": "High"}},
    }
    body = mock.seen[0].body
    wanted = body["output_config"]["format"] if driver == "anthropic" else body["response_format"]["json_schema"]
    assert wanted["schema"]["properties"]["team"]["enum"] == ["ops", "other"]
    assert body["messages"][-1] == {"role": "user", "content": '{"ticket":"Why?"}'} and "Outages" in json.dumps(body)
    for text in ["Sure!", *(json.dumps(good | bad) for bad in [{"urgent": 0.7}, {"team": "sales"}, {"harm": 2}])]:
        mock.script = [reply(text)]
        refused(run(stocked, decision(f"{driver}-judge")), 502, "reply_malformed")


def test_the_organisation_route(stocked):
    def post(**body):
        return stocked.post("/api/organizations/acme/prompts/run", json={"variables": {"q": "Down"}} | body)

    stocked.publish("support/triage", decision("typesafe"))
    ran = ok(post(ref="support/triage"))
    assert (ran["ref"], ran["n"], ran["model"], ran["model_id"]) == ("support/triage@1", 1, "typesafe", "typesafe-1")
    assert ran["request"] == {"state": {"ticket": "Down"}, "questions": QUESTIONS} and ran["answers"] == ANSWERS
    unused = {"system": "", "messages": [], "tools": [], "params": {"max_tokens": None, "stop_sequences": []}}
    schema = {"q": {"type": "str", "required": True, "description": None}}
    draft = {
        "namespace": "support",
        "slug": "triage",
        "version": decision("typesafe", variable_schema=schema, **unused),
    }
    assert ok(post(draft=draft)) == ran | {"ref": "support/triage (draft)", "n": None}
    assert "`q`" in ok(post(draft=draft, variables={"q": 1}), 422)["detail"]
    ok(post(), 422)
    ok(post(ref="support/triage", draft=draft), 422)
