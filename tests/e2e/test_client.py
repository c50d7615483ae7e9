"""The local copy: freshness, turns and outages. The Python client is the Rust one with a binding."""

import asyncio
import contextlib
import datetime
import signal
import stat
import sys
import threading

import pytest
from support.clients import caught_up, code_of, consumers, promptd, reported
from support.daemon import eventually, ok

pytest_plugins = ["support.clients", "support.nats"]

NEEDS_WORKER = "{% for i in range(n) %}{{ i }}{% endfor %}"


def requests_to(api, route):
    lines = [line for line in api.get("/metrics").text.splitlines() if line.startswith("promptd_http_requests_total")]
    return sum(int(line.split()[-1]) for line in lines if f'route="/v1/{route}"' in line)


@contextlib.contextmanager
def paused(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_a_render_is_the_daemons_and_needs_no_request(api, connect):
    api.publish("team/persona", "Be kind.")
    content = {
        "system": [{"name": "persona", "content": '{% include "team/persona" %} {{ user.name }} {{ extra }}'}],
        "messages": [{"placeholder": "history"}, {"role": "user", "content": "{{ question }}"}],
        "params": {"temperature": 0.2, "max_tokens": 9},
    }
    api.publish("team/chat", content)
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    variables = {"user": {"name": "Åda"}, "extra": [1, 2.5, None, True, 2**63], "history": history, "question": "Why?"}
    expected, client = ok(api.render("team/chat", variables, blocks=True)), connect(api)
    for _ in range(20):
        result = client.render("team/chat", variables, blocks=True)
        assert result.to_dict() == expected
    assert {name: getattr(result, name) for name in expected} == expected
    assert (result.revision, result.stale) == (api.revision(), False)
    assert (requests_to(api, "refresh"), requests_to(api, "batch")) == (1, 0)


def test_every_kind_of_change_arrives(api, connect):
    def sections(text):
        return {"system": [{"name": "main", "content": text}]}

    api.publish("team/part", sections("one"))
    api.publish("team/a", '{% include "team/part" %}')
    client, shop = connect(api), {"scopes": {"project": "shop"}}

    def texts():
        return [caught_up(client, api).render("team/a", **options).system for options in ({}, shop)]

    assert texts() == ["one", "one"]
    api.publish("team/part", sections("two"))
    assert texts() == ["two", "two"]
    api.publish("team/part", sections("ours"), scope="project:shop")
    assert texts() == ["two", "ours"]
    api.publish("team/a", {"system": '{% include "team/part" %}', "params": {"temperature": 0.7}})
    assert caught_up(client, api).render("team/a").params == {"temperature": 0.7}
    assert code_of(client.render, "team/later") == "prompt_not_found"
    api.publish("team/later", "here")
    assert caught_up(client, api).render("team/later").system == "here"


def test_a_key_gets_the_daemons_share_and_a_receipt_reproduces_it(api, connect):
    api.publish("team/a", "old {{ x }}")
    ok(api.save("team/a", "new {{ x }}"))
    client = connect(api)
    for percent in (20, 60):
        split = [{"version": 1, "percent": 100 - percent}, {"version": 2, "percent": percent}]
        ok(api.post("/v1/promotions", json={"moves": [{"name": "team/a", "label": "stable", "split": split}]}))
        client.render("team/a", {"x": 1})
        api.publish("team/unrelated", str(percent))
        keys = [None, *map(str, range(30))]
        results = [caught_up(client, api).render("team/a", {"x": 1}, key=key) for key in keys]
        assert [it.system for it in results] == [api.text("team/a", {"x": 1}, key=key) for key in keys]
        assert {it.version for it in results} == {1, 2}
        for result in results:
            assert api.text(None, {"x": 1}, receipt=result.receipt) == result.system


def test_a_turn_keeps_its_revision_also_for_what_it_has_not_read_yet(api, connect):
    for name in ("held", "unread"):
        api.publish(name, "old")
    api.publish("worker", "old" + NEEDS_WORKER)
    client = connect(api)
    client.render("held")
    with caught_up(client, api).turn() as turn:
        revision = api.revision()
        for name in ("held", "unread", "worker", "made"):
            api.publish(name, "new")
        caught_up(client, api)
        assert [turn.render(name, {"n": 0}).system for name in ("held", "unread", "worker")] == ["old"] * 3
        assert (code_of(turn.render, "made"), turn.revision) == ("prompt_not_found", revision)
    assert [client.render(name).system for name in ("held", "unread", "worker", "made")] == ["new"] * 4


@pytest.mark.parametrize("kind", ["python", "nats", "rust", "batch"])
def test_no_turn_sees_half_of_a_flip(kind, start_daemon, broker, connect, start_program):
    api = start_daemon("--nats", broker.url).api
    for text in ("1", "2"):
        for name in ("a", "b"):
            api.publish(name, text)
        api.publish("worker", text + NEEDS_WORKER)
    writer, done = api.grant("prompt:promote"), threading.Event()

    def flip():
        while not done.is_set():
            for version in (1, 2):
                moves = [{"name": name, "label": "stable", "version": version} for name in ("a", "b", "worker")]
                ok(writer.post("/v1/promotions", json={"moves": moves}))

    def read(requests):
        if kind == "batch":
            items = ok(api.post("/v1/batch", json={"items": [{"render": it} for it in requests]}))["items"]
            return {item["render"]["system"] for item in items}
        if kind == "rust":
            return {answer["system"] for answer in client.turn(*requests)}
        turn = client.turn()
        return {turn.render(**request).system for request in requests}

    nats = promptd.Nats(broker.url) if kind == "nats" else None
    client = start_program(api) if kind == "rust" else connect(api, nats=nats)
    thread = threading.Thread(target=flip)
    thread.start()
    try:
        turns, flips, last = 0, 0, None
        while turns < 200 or flips < 20:
            assert thread.is_alive()
            turns += 1
            # A new user is a miss, and the one before was added to the copy between two flips.
            misses = [{"ref": "b", "scopes": {"user": str(turns % 150 - back)}} for back in (0, 1)]
            seen = read([{"ref": "a"}, {"ref": "b"}, *misses, {"ref": "worker", "variables": {"n": 0}}])
            assert seen in ({"1"}, {"2"})
            flips, last = flips + (seen != last), seen
    finally:
        done.set()
        thread.join()


def test_a_runaway_template_fails_in_the_daemon(api, connect):
    api.publish("loop", "{% for a in range(n) %}{% for b in range(n) %}{% endfor %}{% endfor %}done")
    client = connect(api, timeout=30)
    assert client.render("loop", {"n": 2}).system == "done"
    assert code_of(client.render, "loop", {"n": 100_000}) == ok(api.render("loop", {"n": 100_000}), 422)["code"]
    assert requests_to(api, "batch") == 2


def test_the_copy_serves_through_an_outage_and_a_restart_and_then_heals(daemon, connect, tmp_path):
    api = daemon.api
    api.publish("team/a", "v1")
    first = connect(api)
    first.render("team/a")
    reported(api)
    daemon.kill()
    assert eventually(lambda: (it := first.render("team/a")).stale and it).system == "v1"
    with pytest.raises(promptd.Unavailable):
        first.render("team/unread")

    (file,) = (tmp_path / "cache").iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]
    assert api.token.encode() not in file.read_bytes()
    restarted = connect(api)
    assert ((it := restarted.render("team/a")).system, it.stale) == ("v1", True)
    assert "no answer" in restarted.status()["error"]

    # On another port, so that both clients miss these.
    address, daemon.address = daemon.address, "127.0.0.1:0"
    daemon.start()
    for text in ("v2", "v3", "v4"):
        daemon.api.publish("team/a", text)
    daemon.address = address
    daemon.restart()
    for client in (first, restarted):
        assert ((it := caught_up(client, daemon.api).render("team/a")).system, it.stale) == ("v4", False)
    reported(daemon.api, 2)


def test_a_restarted_client_asks_the_daemon_before_it_trusts_its_file(api, connect):
    api.publish("team/a", "old")
    with connect(api) as client:
        client.render("team/a")
    api.publish("team/a", "new")
    assert connect(api).turn().render("team/a").system == "new"
    assert code_of(client.render, "team/a") == "closed"


def test_a_daemon_that_hangs_is_an_outage(daemon, connect):
    daemon.api.publish("team/a", "text")
    client = connect(daemon.api)
    client.render("team/a")
    with paused(daemon.process):
        assert eventually(lambda: (it := client.render("team/a")).stale and it).system == "text"
        assert code_of(client.render, "team/unread") == "timed_out"
    eventually(lambda: not client.render("team/a").stale)


@pytest.mark.parametrize("damage", [lambda old: old.replace(b"text", b"evil"), lambda old: old[:40], lambda old: b""])
def test_a_damaged_file_is_never_served_and_is_replaced(daemon, connect, tmp_path, damage):
    daemon.api.publish("team/a", "text")
    with connect(daemon.api) as client:
        client.render("team/a")
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    daemon.stop()
    client = connect(daemon.api)
    assert code_of(client.render, "team/a") == "unreachable"
    assert "damaged" in client.status()["cache_error"]
    daemon.start()
    assert client.render("team/a").system == "text"
    eventually(lambda: b"text" in file.read_bytes() and not client.status()["cache_error"])


def test_a_removed_label_is_dropped_from_the_disk_too(daemon, connect, tmp_path):
    api = daemon.api
    api.publish("team/a", "withdrawn", label="canary")
    with connect(api) as client:
        client.render("team/a@canary")
        reported(api)
        ok(api.promote("team/a", None, label="canary"))
        with pytest.raises(promptd.NotFound):
            caught_up(client, api).render("team/a@canary")
    daemon.stop()
    assert code_of(connect(api).render, "team/a@canary") == "label_not_found"
    assert [b"withdrawn" in file.read_bytes() for file in (tmp_path / "cache").iterdir()] == [False]


@pytest.mark.parametrize("over_nats", [False, True])
def test_a_revoked_token_drops_the_copy(over_nats, start_daemon, broker, connect, tmp_path):
    daemon = start_daemon("--nats", broker.url)
    api = daemon.api
    api.publish("team/a", "text")
    client = connect(api.grant("prompt:read"), nats=promptd.Nats(broker.url) if over_nats else None)
    client.render("team/a")
    reported(api)
    ok(api.delete(f"/v1/tokens/{ok(api.read('tokens'))['tokens'][-1]['id']}"))
    eventually(lambda: not list((tmp_path / "cache").iterdir()))
    daemon.stop()
    assert (code_of(client.render, "team/a"), client.status()["held"]) == ("token_revoked", 0)


def test_another_history_replaces_the_copy(start_daemon, connect, tmp_path):
    env = {"PROMPTD_ADMIN_TOKEN": "pd_" + "a" * 40}
    first = start_daemon(env=env)
    for name, text in [("same", "same"), ("gone", "gone"), ("a", "one"), ("a", "two"), ("a", "three")]:
        first.api.publish(name, text)
    client = connect(first.api)
    for name in ("same", "gone", "a"):
        client.render(name)
    old_turn, second = client.turn(), start_daemon(env=env)
    for name, text in [("same", "same"), ("a", "restored"), ("unread", "text")]:
        second.api.publish(name, text)
    first.stop()
    second.address = first.address
    second.restart()
    eventually(lambda: client.render("a").system == "restored")
    assert code_of(client.render, "gone") == "prompt_not_found"
    assert second.api.text(None, receipt=client.render("same").receipt) == "same"
    assert (old_turn.render("a").system, code_of(old_turn.render, "unread")) == ("three", "other_history")


def test_nats_keeps_the_copy_fresh_and_its_loss_does_not_stop_that(start_daemon, broker, connect):
    daemon = start_daemon("--nats", broker.url)
    api = daemon.api
    api.publish("team/a", "v1")
    client = connect(api, nats=promptd.Nats(broker.url))
    client.render("team/a")
    for step, text in [(lambda: None, "v2"), (broker.kill, "v3"), (broker.start, "v4")]:
        step()
        api.publish("team/a", text)
        assert ((it := caught_up(client, api).render("team/a")).system, it.stale) == (text, False)
    assert requests_to(api, "subscribe") == 0
    daemon.kill()
    assert eventually(lambda: (it := client.render("team/a")).stale and it).system == "v4"


def test_a_message_on_nats_is_a_cue_and_nothing_more(api, broker, connect):
    api.publish("team/a", "text")
    client, other = connect(api, nats=promptd.Nats(broker.url)), broker.connect()
    client.render("team/a")

    def is_cued():
        # Without a cue it asks only every two seconds.
        before = requests_to(api, "refresh")
        for revision in range(50):
            other.publish("promptd.events.team.a", b'{"history": "made up", "revision": %d}' % revision)
        return requests_to(api, "refresh") > before + 10

    eventually(is_cued)
    assert ((it := client.render("team/a")).system, it.revision) == ("text", api.revision())


def test_the_copy_is_bounded_and_keeps_what_is_in_use(daemon, connect):
    daemon.api.publish("team/a", "text")
    client = connect(daemon.api)
    for user in range(1100):
        client.render("team/a")
        client.render("team/a", scopes={"user": str(user)})
    daemon.kill()
    assert (client.status()["held"], client.render("team/a").system) == (1000, "text")
    assert code_of(client.render, "team/a", scopes={"user": "0"}) == "unreachable"


def test_python_values_are_checked_only_where_they_are_read(api, connect):
    api.publish("team/a", "{{ x }}")
    client, loop = connect(api), []
    loop.append(loop)
    for _ in ("fetched", "held"):
        assert client.render("team/a", {"x": (1, "2"), "unused": object()}).system == "[1, '2']"
    for value in [datetime.date.min, {1: 2}, loop, float("nan"), 2**64, "\ud800", "x" * 9_000_000]:
        with pytest.raises((TypeError, ValueError), match="in `x`"):
            client.render("team/a", {"x": value})
    with pytest.raises(ValueError, match="scoeps"):
        client.render("team/a", scoeps={})
    assert code_of(client.render, "team/a") == ok(api.render("team/a"), 422)["code"]
    api.publish("team/plain", {"syntax": "plain", "system": "{{x}}", "variables": {}})
    assert code_of(client.render, "team/plain", {"x": 1}) == "undeclared_variable"


def test_asyncio_runs_on_while_a_read_waits(daemon):
    api = daemon.api
    for name in ("a", "b"):
        api.publish(name, name)

    async def main():
        async with promptd.AsyncClient("app", url=api.url, token=api.token, cache=False, timeout=60) as client:
            await client.render("a")
            await client.reached(api.revision())
            with client.turn() as turn, paused(daemon.process):
                waiting = asyncio.ensure_future(turn.render("b"))
                await asyncio.sleep(0.1)
                assert ((await turn.render("a")).system, waiting.done()) == ("a", False)
            assert (await waiting).system == "b"
            assert (await client.ask(promptd.Prompt("c", "packaged"))).system == "packaged"

    asyncio.run(main())
    assert consumers(api) == []


FORKS = """
import os, sys, promptd
client = promptd.Client("server", cache=False)
turn = client.turn()
turn.render("team/a")
client.reached(0)
print("ready", flush=True)
while line := input():
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        continue
    try:
        turn.render("team/a")
    except promptd.PromptdError as error:
        print(error.code, client.render("team/a").system, flush=True)
    if line.isdigit():
        client.reached(int(line))
        print(client.render("team/a").system, flush=True)
    sys.exit()
"""


def test_a_forked_child_follows_on_its_own_and_leaves_its_parent_alone(daemon, start_program):
    api = daemon.api
    api.publish("team/a", "v1")
    program = start_program(api, sys.executable, "-c", FORKS)
    program.read()
    (parent,) = reported(api)
    assert program.say(api.revision() + 1) == "forked v1"
    api.publish("team/a", "v2")
    assert program.read() == "v2"
    eventually(lambda: [(it["id"], it["holds"][0]["versions"]) for it in consumers(api)] == [(parent["id"], [2])])
    daemon.kill()
    assert program.say("outage") == "forked v2"
    print(file=program.process.stdin)
    program.finish()


@pytest.mark.parametrize("holder", ["client = ", ""])
def test_a_script_that_never_closes_leaves_its_file(api, start_program, tmp_path, holder):
    api.publish("team/a", "text")
    script = f"import promptd; {holder}[it := promptd.Client('script'), it.render('team/a')]; del it"
    start_program(api, sys.executable, "-c", script).finish()
    assert [b"text" in file.read_bytes() for file in (tmp_path / "cache").iterdir()] == [True]
