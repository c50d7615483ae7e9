"""What subscribers get, with JetStream and without."""

from urllib.parse import unquote

import pytest
from support.daemon import eventually, ok
from support.nats import bodies, nats_status, places, public_events, settled

pytest_plugins = ["support.nats"]
both_servers = pytest.mark.parametrize("jetstream", [True, False])


@both_servers
def test_each_event_comes_once_without_text_reasons_or_users(start_nats, start_daemon, jetstream):
    broker = start_nats(jetstream=jetstream)
    messages = broker.connect().listen("promptd.events.>")
    daemon = start_daemon("--nats", broker.url)
    api = daemon.api
    section = {"name": "persona", "content": "hidden text 🙂" * 13_000, "overridable": ["user"]}
    ok(api.save("team/faq", {"system": [section]}, labels=["stable", "canary"], reason="hidden reason"))
    api.publish("team/faq", {"system": [{"name": "persona", "content": "mine"}]}, scope="user:hidden-user")
    api.publish("team/outer", '{% include "team/faq@canary" %}')
    ok(api.save("team/faq", {"system": [section | {"content": "two"}]}))
    ok(api.promote("team/faq", 2, "canary"))
    ok(api.promote("team/faq", None))
    expected = public_events(api)

    eventually(lambda: len(messages) >= len(expected))
    events = bodies(messages)
    assert places(events) == places(expected)
    assert all(event.items() <= whole.items() for event, whole in zip(events, expected, strict=True))
    assert not any(b"hidden" in message.data or "hidden" in str(message.headers) for message in messages)
    moves = [(it["label"], it["version"], it["affects"]) for it in events if "label" in it and it["name"] == "team/faq"]
    assert sorted(moves[:2]) == [("canary", 1, []), ("stable", 1, [])]
    assert moves[2] == ("canary", 2, ["team/outer"]) and moves[3][:2] == ("stable", None)
    assert nats_status(settled(daemon)) == {
        "connected": True,
        "stream": "PROMPTD_EVENTS" if jetstream else None,
        "revision": api.revision(),
        "lag": 0,
        "error": None,
    }


def test_any_name_gives_one_token_for_each_segment(broker, start_daemon):
    subjects = {
        "team/faq": "team.faq",
        "templates/novel-writer_2": "templates.novel-writer_2",
        "my v1.2": "my%20v1%2E2",
        "my%20v1%2E2": "my%2520v1%252E2",
        "a/*": "a.%2A",
        "a/>": "a.%3E",
        "校对/a\u00a0b": "%E6%A0%A1%E5%AF%B9.a%C2%A0b",
        "é" * 128: "%C3%A9" * 128,
        "/".join("a" * 128): ".".join("a" * 128),
    }
    daemon = start_daemon("--nats", broker.url)
    for name in subjects:
        ok(daemon.api.save(name, "text"))
    settled(daemon)
    messages = broker.connect().stored()
    found = {event["name"]: it.subject for it, event in zip(messages, bodies(messages), strict=True)}
    assert found == {name: f"promptd.events.{tokens}" for name, tokens in subjects.items()}
    assert ["/".join(map(unquote, subject.split(".")[2:])) for subject in found.values()] == list(subjects)


@both_servers
def test_the_heartbeat_follows_the_head(start_nats, start_daemon, jetstream):
    broker = start_nats(jetstream=jetstream)
    beats = broker.connect().listen("promptd.head")
    api = start_daemon("--nats", broker.url).api
    api.grant("prompt:read")
    status = ok(api.read("status"))
    eventually(lambda: bodies(beats).count({"history": status["history"], "revision": status["revision"]}) >= 2)


def test_without_jetstream_an_outage_and_a_restart_repeat_nothing(start_nats, start_daemon):
    broker = start_nats(jetstream=False)
    messages = broker.connect().listen("promptd.events.>")
    daemon = start_daemon("--nats", broker.url)
    daemon.api.publish("a/before", "text")
    eventually(lambda: len(messages) == 3)
    broker.kill()
    eventually(lambda: not nats_status(daemon)["connected"])
    daemon.api.publish("a/during", "text")
    broker.start()
    settled(daemon).restart().api.publish("a/after", "text")
    eventually(lambda: len(messages) >= 9)
    assert places(bodies(messages)) == places(public_events(daemon.api))


def test_an_account_without_jetstream_still_gets_events(start_nats, start_daemon):
    broker = start_nats(config="accounts { A { users: [{user: a, password: pw}] } }")
    messages = broker.connect(user="a", password="pw").listen("promptd.events.>")
    daemon = start_daemon("--nats", broker.url, "--nats-user", "a", "--nats-password", "pw")
    for name in ["a/one", "a/two"]:
        daemon.api.publish(name, "text")
        eventually(lambda: places(bodies(messages)) == places(public_events(daemon.api)))
    assert "PROMPTD_EVENTS" in nats_status(daemon)["error"]


@both_servers
def test_an_event_too_large_for_the_server_is_cut_and_says_so(start_nats, start_daemon, jetstream):
    broker = start_nats(jetstream=jetstream, config="max_payload: 4096")
    messages = broker.connect().listen("promptd.events.shared.>")
    api = start_daemon("--nats", broker.url).api
    api.publish("shared/persona", "one")
    users = [f"users/{number:0200}" for number in range(40)]
    for name in users:
        api.publish(name, '{% include "shared/persona@stable" %}')
    api.publish("shared/persona", "two")
    api.publish("shared/next", "text")
    eventually(lambda: len(messages) == 8)
    moved, last = bodies(messages)[4], bodies(messages)[-1]
    assert moved["affects_truncated"] and set() < set(moved["affects"]) < set(users)
    assert last["name"] == "shared/next" and "affects_truncated" not in last


def test_two_registries_share_a_server_by_prefix(broker, start_daemon):
    first = start_daemon("--nats", broker.url)
    second = start_daemon(env={"PROMPTD_NATS": broker.url, "PROMPTD_NATS_PREFIX": "team-b"})
    client = broker.connect()
    for daemon, prefix, stream in [(first, "promptd", "PROMPTD_EVENTS"), (second, "team-b", "TEAM-B_EVENTS")]:
        daemon.api.publish("a/b", prefix)
        settled(daemon)
        messages = client.stored(stream)
        assert places(bodies(messages)) == places(public_events(daemon.api))
        assert {message.subject for message in messages} == {f"{prefix}.events.a.b"}


def test_a_second_registry_on_one_prefix_leaves_the_first_alone(broker, start_daemon):
    first, client = start_daemon("--nats", broker.url), broker.connect()
    first.api.publish("a/first", "text")
    settled(first)
    beats = client.listen("promptd.head")
    second = start_daemon("--nats", broker.url)
    second.api.publish("a/second", "text")
    eventually(lambda: "--nats-prefix" in (nats_status(second)["error"] or ""))
    assert places(bodies(client.stored())) == places(public_events(first.api))
    assert client.state().first_seq == 1
    assert {beat["history"] for beat in bodies(beats)} == {ok(first.api.read("status"))["history"]}
