"""Providers that fail, stall or answer badly."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import httpx
import pytest
from support.daemon import eventually, free_port, ok, refused
from support.providers import (
    TEXT,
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

PROMPTS = [chat("anthropic"), chat("openai"), decision("typesafe")]
AT_ONCE = {"retry-after-ms": "1"}


def failure(status, headers=AT_ONCE, **error):
    return Reply({"type": "error", "error": {"type": "some_error", "message": "the reason", **error}}, status, headers)


def outcomes(api):
    return [event["run"]["outcome"] for event in api.events(type="run")]


def test_passing_faults_are_retried_twice(stocked, mock):
    for content in PROMPTS:
        for status in [408, 429, 500, 529]:
            mock.script = [failure(status)] * 2
            ok(run(stocked, content))
        mock.script = [failure(503)] * 4
        refused(run(stocked, content), 502, "provider_error", "503", "the reason")
        assert len(mock.script) == 1
    mock.script = [Reply(cut=True), failure(400, AT_ONCE | {"x-should-retry": "true"})]
    assert ok(run(stocked, chat("openai")))["output"] == TEXT


def test_lasting_faults_are_not_retried(stocked, mock):
    invalid = {"detail": [{"loc": ["body", "state"], "msg": "Field required", "type": "missing"}]}
    for reply, words in [
        (failure(400), ["provider_error", "400", "the reason"]),
        (failure(401), ["provider_denied", "401"]),
        (Reply(b"<html>", 404), ["provider_error", "404"]),
        (Reply(invalid, 422), ["Field required"]),
        (failure(429, code="insufficient_quota"), ["provider_rate_limited"]),
        (failure(500, {"x-should-retry": "false"}), ["500"]),
        (failure(429, {"retry-after": "3600"}), ["provider_rate_limited", "3600 s"]),
        (failure(429, {"retry-after": "1e300"}), ["provider_rate_limited"]),
        (failure(503, {"retry-after": formatdate(time.time() + 3600, usegmt=True)}), ["asks for a wait"]),
        (Reply(b"", 307, {"location": f"{mock.url}/chat/completions"}), ["provider_redirect"]),
    ]:
        mock.script, before = [reply], len(mock.seen)
        refused(run(stocked, chat("openai")), 502, "the provider `openai`", *words)
        assert len(mock.seen) == before + 1


def test_a_retry_waits_as_long_as_it_is_told(stocked, mock):
    mock.script = [failure(429, {"retry-after": "1"})]
    ok(run(stocked, chat("anthropic")))
    assert mock.seen[1].time - mock.seen[0].time >= 1


def test_a_provider_that_is_down(stocked):
    down = {"driver": "openai", "base_url": f"http://127.0.0.1:{free_port()}/v1", "api_key": "unused"}
    ok(stocked.put("/v1/providers/openai", json=down))
    refused(run(stocked, chat("openai")), 502, "provider_unreachable", "refused")


def test_a_bad_body_names_its_fault(stocked, mock):
    for content in PROMPTS:
        for reply, code in [
            (b"", "reply_empty"),
            (b'{"choices": [', "reply_malformed"),
            (b"\xff", "reply_malformed"),
            (b"[" * 100_000, "reply_malformed"),
            ({"unexpected": 1}, "reply_malformed"),
            (failure(200), "provider_error"),
            (Reply(b'{"choices": [', cut=True), "reply_cut_off"),
            (b" " * (4 << 20) + b"{}", "reply_too_large"),
        ]:
            mock.script = [reply]
            refused(run(stocked, content), 502, code)


def test_an_answer_that_the_model_did_not_finish(stocked, mock):
    broken = [{"id": "c", "type": "function", "function": {"name": "search", "arguments": '{"q'}}]
    for driver, reply, code in [
        ("anthropic", message(""), "reply_empty"),
        ("anthropic", message(stop="max_tokens"), "reply_cut_off"),
        ("anthropic", message(stop="refusal"), "model_refused"),
        ("openai", completion(" "), "reply_empty"),
        ("openai", completion() | {"choices": []}, "reply_empty"),
        ("openai", completion(stop="length"), "reply_cut_off"),
        ("openai", completion(stop="content_filter"), "model_refused"),
        ("openai", completion(None, refusal="I cannot"), "model_refused"),
        ("openai", completion(None, "tool_calls", tool_calls=broken), "reply_malformed"),
    ]:
        mock.script = [reply]
        refused(run(stocked, chat(driver)), 502, code)
        assert outcomes(stocked)[-1] == code


@pytest.mark.parametrize(("driver", "events"), [("anthropic", message_events), ("openai", completion_events)])
def test_a_stream_that_fails_ends_with_the_cause(stocked, mock, driver, events):
    begun = events()[: 4 if driver == "anthropic" else 1]
    for reply, code in [
        (begun, "reply_cut_off"),
        (Reply(begun, cut=True), "reply_cut_off"),
        (events("max_tokens" if driver == "anthropic" else "length"), "reply_cut_off"),
        ([*begun, "{oops"], "reply_malformed"),
        ([*begun, failure(529).body], "provider_error"),
        ([*begun, "x" * (33 << 20)], "reply_too_large"),
    ]:
        mock.script = [reply]
        first, *_, (last, problem) = events_of(run(stocked, chat(driver), stream=True))
        assert (first[0], last, problem["status"], problem["code"]) == ("delta", "error", 502, code)
    mock.script = [failure(400)]
    refused(run(stocked, chat(driver), stream=True), 502, "the reason")


def test_one_deadline_covers_the_headers_the_body_and_a_stream(start_daemon, mock):
    api = mock.install(start_daemon("--run-timeout", 1).api)
    mock.script = [Reply(hang=True), Reply(b"{", hang=True), Reply(completion_events()[:1], hang=True)]
    for _ in range(2):
        refused(run(api, chat("openai")), 502, "provider_timeout", "1 s")
    assert events_of(run(api, chat("openai"), stream=True))[-1][1]["code"] == "provider_timeout"
    eventually(lambda: len(mock.abandoned) == 3)


def test_a_caller_that_leaves_cancels_the_call_and_frees_its_place(start_daemon, mock):
    api = mock.install(start_daemon("--runs-per-token", 1).api)
    request = {"draft": chat("openai"), "variables": {"q": "?"}}
    mock.script = [Reply(hang=True), Reply(completion_events()[:1], hang=True)]
    with pytest.raises(httpx.ReadTimeout):
        api.post("/v1/run", json=request, timeout=httpx.Timeout(30, read=1))
    eventually(lambda: len(mock.abandoned) == 1 and outcomes(api) == ["cancelled"])
    with api.stream("POST", "/v1/run", json=request | {"stream": True}) as response:
        data = next(line for line in response.iter_lines() if line.startswith("data:"))
        assert json.loads(data[5:]) == {"text": "It "}
    eventually(lambda: len(mock.abandoned) == 2 and outcomes(api) == ["cancelled"] * 2)
    ok(run(api, chat("openai")))


def test_stalled_runs_hold_up_only_their_own_token(daemon, stocked, mock):
    editor = stocked.grant("prompt:update", name="ann")
    mock.script = [Reply(hang=True)] * 8
    with ThreadPoolExecutor(8) as pool:
        stalled = [pool.submit(run, editor, chat("openai")) for _ in range(8)]
        eventually(lambda: len(mock.seen) == 8 and not mock.script)
        refused(run(editor, chat("openai")), 429, "8 runs")
        stocked.publish("a", "text")
        assert stocked.text("a") == "text" and ok(run(stocked, chat("openai")))["output"] == TEXT
        assert not any(future.done() for future in stalled)
        daemon.kill()


def test_a_run_is_recorded_though_its_token_is_revoked_meanwhile(stocked, mock):
    editor = stocked.grant("prompt:update", name="ann")

    def answer(*_):
        ok(editor.delete(f"/v1/tokens/{ok(editor.read('tokens'))['tokens'][0]['id']}"))
        return completion()

    mock.answer = answer
    assert ok(run(editor, chat("openai")))["revision"] == stocked.events(type="run", actor="ann")[0]["revision"]
