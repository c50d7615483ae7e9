"""Where an application's text comes from, and which model it runs on."""

import pytest
from support.clients import caught_up, code_of, consumers, promptd
from support.daemon import eventually, ok

pytest_plugins = ["support.clients"]

VARIABLES = {"email": "a@example.com", "name": "Guest", "tools": "none"}
SETTINGS = {"model": "own", "drivers": ["anthropic"], "max_tokens": 100}


def prompt():
    return promptd.Prompt("app/system", "Packaged {{ name }}", ref_env="REF", override_env="OVERRIDE", **SETTINGS)


def said(answer):
    return answer.source, answer.system


def test_the_registrys_version_serves_with_its_parameters(api, connect, monkeypatch):
    params = {"max_tokens": 7, "temperature": 0}
    api.publish("app/system", {"system": "Hi {{ name }}", "variables": {"name": {"type": "str"}}, "params": params})
    api.publish("app/other", "Other", label="beta")
    client = connect(api)
    answer = client.ask(prompt(), VARIABLES)
    assert (*said(answer), answer.ref, answer.warnings) == ("registry", "Hi Guest", "app/system@1", [])
    assert (answer.model, answer.max_tokens, answer.temperature) == ("own", 7, 0)
    monkeypatch.setenv("REF", "app/other@beta")
    assert ((it := client.ask(prompt())).system, it.max_tokens, it.temperature) == ("Other", 100, None)
    monkeypatch.setenv("REF", "not//valid")
    assert said(it := client.ask(prompt(), VARIABLES)) == ("packaged", "Packaged Guest")
    assert "REF" in it.warnings[0]


def test_a_missing_prompt_a_broken_edit_and_an_outage_get_the_packaged_text(daemon, connect, caplog):
    api = daemon.api
    client = connect(api)

    def fallbacks():
        return [(it["source"], it["cause"]) for consumer in consumers(api) for it in consumer["fallbacks"]]

    assert said(client.ask(prompt(), VARIABLES)) == ("packaged", "Packaged Guest")
    eventually(lambda: fallbacks() == [("packaged", "prompt_not_found")])
    api.publish("app/system", "Good")
    assert said(caught_up(client, api).ask(prompt(), VARIABLES)) == ("registry", "Good")
    eventually(lambda: fallbacks() == [])
    api.publish("app/system", {"system": "{{ nmae }}", "params": {"max_tokens": 7}})
    answer = caught_up(client, api).ask(prompt(), VARIABLES)
    assert (*said(answer), answer.ref, answer.max_tokens) == ("packaged", "Packaged Guest", None, 100)
    assert "nmae" in answer.warnings[0] and "nmae" in caplog.text
    eventually(lambda: "packaged  fallback: " in api.cli("consumers", "--behind").stdout)
    daemon.kill()
    assert said(connect(api, cache=False).ask(prompt(), VARIABLES)) == ("packaged", "Packaged Guest")
    assert said(client.ask(prompt())) == ("packaged", "Packaged {{ name }}")


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("Custom {{ email }}", ("override", "Custom a@example.com")),
        ("Custom {email}", ("override", "Custom {email}")),
        ("", ("registry", "Registry")),
        ("{{ oops", ("packaged", "Packaged Guest")),
        ("{{ unknown }}", ("packaged", "Packaged Guest")),
        ("{{ " + "-" * 50_000 + "1 }}", ("packaged", "Packaged Guest")),
    ],
    ids=lambda it: it[:20] if isinstance(it, str) else "",
)
def test_an_override_wins_and_its_failure_skips_the_registry(api, connect, monkeypatch, override, expected):
    api.publish("app/system", "Registry")
    monkeypatch.setenv("OVERRIDE", override)
    client = connect(api)
    assert said(client.ask(prompt(), VARIABLES)) == expected
    assert override == "" or client.status()["held"] == 0


def test_what_needs_a_worker_is_never_rendered_here(api, connect, monkeypatch):
    monkeypatch.setenv("OVERRIDE", "{{ name * 2 }}")
    assert said(connect(api).ask(prompt(), VARIABLES)) == ("override", "GuestGuest")
    answer = connect(api.grant("prompt:read")).ask(prompt(), VARIABLES)
    assert answer.source == "packaged" and "worker" in answer.warnings[0]
    assert code_of(promptd.Prompt, "app/system", "{{ name * 2 }}") == "needs_worker"
    assert code_of(promptd.Prompt, "app/system", '{% include "app/other" %}') == "invalid_include"


def test_the_model_rules(api, connect):
    def set_model(provider, **fields):
        ok(api.put("/v1/models/main", json={"provider": provider, "model_id": "id-1", "kind": "generative", **fields}))

    def chosen(**models):
        answer = caught_up(client, api).ask(prompt(), **models)
        assert answer.source == "registry"
        return answer.model, answer.max_tokens, len(answer.warnings)

    for driver in ("anthropic", "openai"):
        ok(api.put(f"/v1/providers/{driver}", json={"driver": driver}))
    set_model("anthropic")
    api.publish("app/system", {"system": "Text", "model": "main", "params": {"max_tokens": 7}})
    client = connect(api)
    assert chosen() == ("id-1", 7, 0)
    assert chosen(model="asked", conversation_model="first") == ("asked", 7, 0)
    assert chosen(conversation_model="id-1") == ("id-1", 7, 0)
    assert chosen(conversation_model="first") == ("first", 100, 0)
    set_model("openai")
    assert chosen() == ("own", 7, 1)
    set_model("anthropic", enabled=False)
    assert chosen() == ("own", 7, 1)
