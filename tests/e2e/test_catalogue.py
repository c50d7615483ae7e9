"""Providers, models and their keys."""

import base64

import pytest
from support.daemon import eventually, ok, refused, run_cli
from support.nats import settled
from support.providers import KEY, Reply, chat, completion, decision, run

pytest_plugins = ["support.nats", "support.providers"]


def set_model(api, slug="openai", **fields):
    return api.put(
        f"/v1/models/{slug}", json={"provider": "openai", "model_id": "openai-1", "kind": "generative"} | fields
    )


def set_provider(api, mock, slug="openai", headers=None, **fields):
    return api.put(f"/v1/providers/{slug}", json={"driver": "openai", "base_url": mock.url} | fields, headers=headers)


def status_of(answer):
    return answer["model_id"], answer["model_driver"], answer["model_usable"]


def test_only_administrators_change_it_or_see_providers(stocked, mock):
    other = stocked.grant("prompt:read", "prompt:create", "prompt:update", "prompt:promote", "prompt:delete")
    for api in [other, stocked.grant("admin", names="team/**")]:
        refused(set_provider(api, mock, api_key="x"), 403)
        refused(set_model(api), 403)
        refused(api.delete("/v1/models/openai"), 403)
        refused(api.put("/v1/settings/condensing_model", json={"value": "openai"}), 403)
        refused(api.read("providers"), 403)
    assert len(ok(other.read("models"))["models"]) == 7
    assert {(event["type"], event["actor"], event.get("id")) for event in other.events()} == {
        ("catalogue.changed", None, None)
    }
    document = {"driver": "typesafe", "base_url": mock.url, "enabled": True}
    assert stocked.events(type="provider.set")[0]["document"] == document


def test_bad_entries_are_refused_and_change_nothing(stocked, mock):
    revision = stocked.revision()
    for address in ["ftp://127.0.0.1/v1", "127.0.0.1:1", "http://me:hunter2@127.0.0.1/v1", f"{mock.url}?key=hunter2"]:
        assert "hunter2" not in str(refused(set_provider(stocked, mock, base_url=address), 422, "base_url"))
    refused(set_provider(stocked, mock, "new", driver="openai_compatible", base_url=None), 422, "needs an address")
    refused(set_provider(stocked, mock, api_key="two\nlines"), 422, "api_key")
    refused(set_provider(stocked, mock, driver="typesafe", api_key=KEY), 409, "would not fit")
    refused(set_model(stocked, provider="nobody"), 422, "unknown_provider")
    refused(set_model(stocked, provider="typesafe"), 422, "only decision models")
    refused(set_model(stocked, kind="decision"), 422, "structured_output")
    refused(stocked.delete("/v1/providers/openai"), 409, "has the model")
    refused(stocked.put("/v1/settings/condensing_model", json={"value": "typesafe"}), 422, "wrong_kind")
    refused(stocked.put("/v1/settings/other", json={"value": "openai"}), 404)
    ok(set_provider(stocked, mock, api_key=KEY, base_url=mock.url + "/"))
    assert stocked.revision() == revision


def test_a_version_needs_an_enabled_model_of_its_kind_once_the_name_is_known(stocked):
    refused(stocked.save("a", chat("typesafe")), 422, "wrong_kind")
    refused(stocked.save("a", decision("openai")), 422, "wrong_kind")
    assert "unknown_model" in [warning["code"] for warning in ok(stocked.save("a", chat("later")))["warnings"]]
    ok(set_model(stocked, "later", enabled=False))
    refused(stocked.promote("a", 1), 422, "model_disabled")
    refused(stocked.save("b", chat("later")), 422, "model_disabled")
    ok(set_model(stocked, "later"))
    ok(stocked.promote("a", 1))
    ok(stocked.save("child", {"extends": "a"}))
    ok(set_model(stocked, "later", enabled=False))
    refused(stocked.promote("child", 1), 422, "model_disabled")


def test_reads_follow_the_catalogue(daemon, stocked, mock):
    stocked.publish("plain", "no model")
    assert "model_usable" not in ok(stocked.resolve("plain")) | ok(stocked.render("plain"))
    start = stocked.publish("a", chat("mine"))["revision"]
    stocked.publish("child", {"extends": "a"})
    tags = set()

    def check(*expected):
        for name in ["a", "child"]:
            assert status_of(ok(stocked.resolve(name))) == status_of(ok(stocked.render(name, {"q": ""}))) == expected
        tags.add(stocked.resolve("a").headers["etag"])

    check(None, None, False)
    ok(set_model(stocked, "mine"))
    check("openai-1", "openai", True)
    ok(set_model(stocked, "mine", model_id="openai-2"))
    check("openai-2", "openai", True)
    assert ok(stocked.render("a", {"q": "?"}, format="openai"))["request"]["model"] == "openai-2"
    ok(set_provider(stocked, mock, enabled=False))
    daemon.restart()
    check("openai-2", "openai", False)
    assert len(tags) == 4 and status_of(ok(stocked.resolve("a", at=start))) == (None, None, False)


def test_a_model_in_use_can_be_disabled_but_not_removed_or_made_the_other_kind(stocked):
    stocked.publish("a", chat("openai"))
    stocked.publish("child", {"extends": "a@1"})
    refused(stocked.delete("/v1/models/openai"), 409, "a@stable")
    refused(set_model(stocked, kind="decision", structured_output=True), 409, "a@stable")
    stocked.publish("a", chat("anthropic"))
    refused(stocked.delete("/v1/models/openai"), 409, "child@stable")
    ok(set_model(stocked, enabled=False))
    stocked.publish("child", {"extends": "a"})
    ok(stocked.delete("/v1/models/openai"))
    refused(stocked.read("models/openai"), 404)
    ok(stocked.put("/v1/settings/condensing_model", json={"value": "openai_compatible"}))
    refused(stocked.delete("/v1/models/openai_compatible"), 409, "condensing_model")


def test_a_key_goes_only_to_the_address_that_it_was_given_for(stocked, mock):
    refused(set_provider(stocked, mock, base_url=mock.url + "/elsewhere"), 422, "key_needed")
    refused(set_provider(stocked, mock, driver="openai_compatible"), 422, "key_needed")
    ok(set_provider(stocked, mock, enabled=False))
    ok(set_provider(stocked, mock))
    ok(run(stocked, chat("openai")))
    assert mock.seen[0].headers["authorization"] == f"Bearer {KEY}"
    ok(set_provider(stocked, mock, api_key=None))
    refused(run(stocked, chat("openai")), 409, "no_key")
    ok(set_provider(stocked, mock, "openai_compatible", driver="openai_compatible", api_key=None))
    ok(run(stocked, chat("openai_compatible")))
    assert "authorization" not in mock.seen[1].headers


def test_a_key_opens_only_under_its_key_file(daemon, stocked, mock, tmp_path):
    assert (daemon.data / "secret.key").stat().st_mode & 0o777 == 0o600
    other = tmp_path / "other.key"
    serve = ["serve", "--data", tmp_path / "data", "--listen", "127.0.0.1:0", "--secret-key-file", other]
    assert "other.key" in run_cli(*serve, check=False, timeout=60).stderr
    other.write_text("short")
    assert "shorter than 32" in run_cli(*serve, check=False, timeout=60).stderr
    other.write_text("ab" * 32)
    daemon.args = ["--secret-key-file", str(other)]
    api = daemon.restart().api
    assert ok(api.read("providers/openai"))["key_status"] == "unreadable"
    refused(run(api, chat("openai")), 409, "key_unreadable")
    ok(set_provider(api, mock, api_key=KEY))
    ok(run(api, chat("openai")))


def test_a_stored_key_is_found_nowhere(start_daemon, mock, broker, tmp_path):
    messages = (listener := broker.connect()).listen("promptd.>")
    daemon, heard = start_daemon("--log", "trace", "--nats", broker.url), []
    api = daemon.api
    api.event_hooks = {"response": [lambda response: heard.append(response.read() + repr(response.headers).encode())]}
    mock.install(api)
    for _ in range(2):
        ok(set_provider(api, mock, "again", api_key=KEY, headers={"Idempotency-Key": "once"}))
    for wrong in [{"enabled": KEY}, {"base_url": KEY}, {"api_key": [KEY]}, {"api_key": f"{KEY} {KEY}"}]:
        refused(set_provider(api, mock, **{"api_key": KEY} | wrong), 422)
    echo = {"error": {"message": "x" * 570 + f"{KEY} is wrong"}}
    mock.script = [
        Reply(echo, 401),
        Reply(echo, 400),
        echo,
        KEY.encode(),
        completion(KEY),
        completion(None, refusal=KEY),
    ]
    assert [run(api, chat("openai")).status_code for _ in range(7)] == [502, 502, 502, 502, 200, 502, 200]
    mock.script = [[echo]]
    refused(run(api, chat("openai"), stream=True), 502)
    for route in ["providers", "providers/openai", "models", "settings", "events", "status"]:
        ok(api.read(route))
    api.get("/metrics").raise_for_status()
    heard += [api.cli(*command).stdout.encode() for command in [["provider", "list"], ["log"], ["log", "--json"]]]
    api.publish("faq", chat("openai"))
    ok(api.post("/v1/run", json={"ref": "faq", "variables": {"q": "?"}}))
    run_cli("backup", "--data", settled(daemon).data, tmp_path / "backup")
    heard.append((tmp_path / "backup").read_bytes())
    assert b"openai_compatible-1" in heard[-1]
    eventually(lambda: any(b"run.recorded" in message.data for message in messages))
    heard += [repr((it.subject, it.headers, it.data)).encode() for it in messages + listener.stored()]
    assert daemon.stop() == 0
    heard += [file.read_bytes() for file in daemon.data.parent.rglob("*") if file.is_file()]
    assert any(b"openai_compatible-1" in file.read_bytes() for file in daemon.data.iterdir() if file.is_file())
    for form in [
        KEY[:14].encode(),
        KEY[-12:].encode(),
        KEY.encode().hex().encode(),
        base64.b64encode(KEY.encode())[:-4],
    ]:
        assert not [found[:200] for found in heard if form in found]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_the_commands(api, mock, flags):
    api.cli(
        "provider", "set", "p", "--driver", "anthropic", "--base-url", mock.url, "--key-file", "-", input=KEY + "\n"
    )
    api.cli("model", "set", "m", "--provider", "p", "--model-id", "claude-x", *flags)
    api.cli("model", "condense-with", "m", *flags)
    ok(run(api, chat("m")))
    assert mock.seen[0].headers["x-api-key"] == KEY
    assert mock.url in api.cli("provider", "list", *flags).stdout
    assert "claude-x" in api.cli("model", "list", *flags).stdout
    assert "condensing_model" in api.cli("model", "remove", "m", *flags, check=False).stderr
    for command in [["model", "condense-with", "--none"], ["model", "remove", "m"], ["provider", "remove", "p"]]:
        api.cli(*command, *flags)
    assert ok(api.read("providers")) == {"providers": []}
