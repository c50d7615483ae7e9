"""Running generative prompts, what is recorded of it, and condensing."""

import json

import pytest
from support.daemon import ok, refused
from support.providers import (
    KEY,
    TEXT,
    WORDS,
    Reply,
    chat,
    completion,
    completion_events,
    decision,
    events_of,
    message,
    message_events,
    run,
)

pytest_plugins = ["support.providers"]

USAGE = {"input_tokens": 12, "output_tokens": 3}
DRIVERS = ["anthropic", "openai", "openai_compatible"]


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_run_gives_the_text_and_what_was_sent(stocked, mock, driver):
    params = {"max_tokens": 50, "temperature": 0.5, "stream": True, "extra_body": {"model": "dearer"}}
    stocked.publish("faq", chat(driver, params=params))
    for _ in range(2):
        ran = ok(stocked.post("/v1/run", json={"ref": "faq", "variables": {"q": "Why?"}}))
    assert (ran["name"], ran["version"], ran["label"], ran["model"]) == ("faq", 1, "stable", driver)
    assert (ran["output"], ran["answered_by"], ran["usage"]) == (TEXT, "answering-1", USAGE) and ran["duration_ms"] > 0
    first, seen = mock.seen
    assert first.port == seen.port, "the connection is used again"
    assert seen.body == ran["request"] and seen.body["messages"][-1] == {"role": "user", "content": "Why?"}
    most = "max_completion_tokens" if driver == "openai" else "max_tokens"
    assert (seen.body["model"], seen.body[most], seen.body["temperature"]) == (f"{driver}-1", 50, 0.5)
    if driver == "anthropic":
        assert (seen.headers["x-api-key"], seen.headers["anthropic-version"]) == (KEY, "2023-06-01")
    else:
        assert seen.headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_stream_gives_each_piece_and_then_the_whole(stocked, driver):
    *deltas, (last, ran) = events_of(run(stocked, chat(driver), stream=True))
    assert deltas == [("delta", {"text": word}) for word in WORDS]
    assert (last, ran["output"], ran["usage"], ran["answered_by"]) == ("done", TEXT, USAGE, "answering-1")
    assert [name for name, _ in events_of(run(stocked, decision("typesafe"), stream=True))] == ["done"]


def test_tool_calls_are_returned_whole(stocked, mock):
    tools = [{"name": "search", "input_schema": {"type": "object"}}]
    call, pieces = {"id": "call_1", "name": "search", "arguments": {"q": "x"}}, ['{"q"', ': "x"}']
    function = {"name": "search", "arguments": "".join(pieces)}
    mock.script = [
        message("", "tool_use", [{"type": "tool_use", "id": "call_1", "name": "search", "input": {"q": "x"}}]),
        message_events("tool_use", pieces),
        completion(None, "tool_calls", tool_calls=[{"id": "call_1", "type": "function", "function": function}]),
        completion_events("tool_calls", pieces),
    ]
    for driver in ["anthropic", "openai"]:
        assert ok(run(stocked, chat(driver, tools=tools)))["tool_calls"] == [call]
        assert events_of(run(stocked, chat(driver, tools=tools), stream=True))[-1][1]["tool_calls"] == [call]


def test_running_needs_the_right_to_update(stocked, mock):
    stocked.publish("team/faq", chat("openai"))
    reader, editor = stocked.grant("prompt:read"), stocked.grant("prompt:read", "prompt:update", names="team/*")
    for name in ["team/faq", "missing"]:
        refused(reader.post("/v1/run", json={"ref": name}), 403, "prompt:update")
    refused(reader.post("/api/organizations/acme/prompts/run", json={"ref": "team/faq"}), 403)
    refused(run(editor, chat("openai")), 403)
    refused(run(editor, chat("openai"), name="other/faq"), 403)
    assert not mock.seen
    ok(run(editor, chat("openai"), name="team/faq"))


def test_what_cannot_be_run_is_refused_before_any_call(stocked, mock):
    model = {"provider": "openai", "model_id": "x", "kind": "generative", "enabled": False}
    ok(stocked.put("/v1/models/off", json=model))
    ok(stocked.put("/v1/providers/anthropic", json={"driver": "anthropic", "base_url": mock.url, "enabled": False}))
    revision = stocked.revision()
    refused(run(stocked, chat(None)), 422, "no_model")
    refused(run(stocked, chat("opnai")), 422, "unknown_model", "did you mean `openai`")
    refused(run(stocked, chat("off")), 422, "model_disabled")
    refused(run(stocked, chat("anthropic")), 422, "provider_disabled")
    refused(run(stocked, chat("openai", system="{{ absent }}")), 422, "absent")
    refused(run(stocked, chat("openai"), steam=True), 422, "steam")
    refused(run(stocked, {"model": "openai"}), 422, "no_messages")
    assert not mock.seen and stocked.revision() == revision


def test_a_run_is_on_disk_when_it_is_answered_without_its_variables_or_output(daemon, stocked, mock):
    stocked.publish("faq", chat("openai"))
    editor = stocked.grant("prompt:read", "prompt:update", name="ann")
    mock.script = [completion("cut", "length")]
    refused(run(editor, chat("openai"), "a private question", name="faq"), 502)
    request = {"ref": "faq", "variables": {"q": "a private question"}}
    ran = [ok(editor.post("/v1/run", json=request, headers={"Idempotency-Key": "k"})) for _ in range(2)]
    daemon.kill()
    failed, *done = daemon.start().api.events(type="run", name="faq")
    record = {"model": "openai", "model_id": "openai-1", "usage": USAGE, "outcome": "ok"}
    assert [(it["revision"], it["actor"], it["version"], it["run"]) for it in done] == [
        (it["revision"], "ann", 1, record) for it in ran
    ]
    assert "version" not in failed and failed["run"] == record | {"outcome": "reply_cut_off"}
    stored = (daemon.data / "log.redb").read_bytes() + daemon.log_file.read_bytes()
    assert b"private question" not in stored and b"dimmable" not in stored


def test_an_evaluation_is_an_event_on_a_version(daemon, api):
    api.publish("faq", "one")
    request = {"name": "faq", "version": 1, "verdict": "fail", "metrics": [{"label": "accuracy", "value": 0.5}]}
    refused(api.grant("prompt:read").post("/v1/evaluations", json=request), 403)
    refused(api.post("/v1/evaluations", json=request | {"version": 2}), 404)
    first = ok(api.post("/v1/evaluations", json=request), 201)["revision"]
    api.cli("evaluate", "faq@1", "--verdict", "pass", "--metric", "accuracy=0.9", "--summary", "Better")
    api = daemon.restart().api
    newest = ok(api.read("versions", name="faq"))["versions"][0]["evaluation"]
    assert (newest["verdict"], newest["summary"], newest["metrics"][0]["value"]) == ("pass", "Better", 0.9)
    assert ok(api.read("versions", name="faq", at=first))["versions"][0]["evaluation"]["verdict"] == "fail"
    assert [event["evaluation"]["verdict"] for event in api.events(type="version.evaluated")] == ["fail", "pass"]


@pytest.mark.parametrize(("driver", "reply"), [("anthropic", message), ("openai", completion)])
def test_the_daemon_condenses_once_a_setting_names_a_model(stocked, mock, driver, reply):
    ok(stocked.post("/v1/seed", json={}))
    history = [
        {"role": role, "content": f"turn {n} " + "word " * 400} for n in range(6) for role in ["user", "assistant"]
    ]
    reader = stocked.grant("prompt:read")

    def render(**fields):
        return reader.render("chat/conversation", {"input": "x", "history": history}, **fields)

    asked = ok(render(budget=4000))["budget"]["condense"]
    ok(stocked.put("/v1/settings/condensing_model", json={"value": driver}))
    assert "summary" not in ok(render()) | ok(render(budget=100_000)) and not mock.seen

    mock.script = [reply("THE SUMMARY")]
    answer = ok(render(budget=4000))
    assert answer["summary"] == {"text": "THE SUMMARY", "replaces": asked["replaces"]} and "request" not in answer
    assert answer["budget"]["used"] <= 4000 and "THE SUMMARY" in json.dumps(answer["messages"])
    assert mock.seen[0].body["messages"][-1] == asked["prompt"]["messages"][-1]
    assert ok(render(budget=4000, summary=answer["summary"]))["messages"] == answer["messages"] and len(mock.seen) == 1
    assert [event["name"] for event in stocked.events(type="run")] == ["chat/summarisation"]

    mock.script = [Reply({}, 400)]
    refused(render(budget=4000), 502)
    ok(
        stocked.put(
            f"/v1/models/{driver}", json={"provider": driver, "model_id": "x", "kind": "generative", "enabled": False}
        )
    )
    assert ok(render(budget=4000))["budget"]["condense"]["replaces"] == asked["replaces"]
