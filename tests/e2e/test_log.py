"""Nothing acknowledged is lost, nothing damaged is served, and the log can be followed."""

import itertools
import random
import resource
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
from support.daemon import Api, eventually, ok, refused, run_cli


def all_versions(api, name, after=0):
    page = ok(api.read("versions", name=name, after=after))
    return page["versions"] + (all_versions(api, name, page["next"]) if page["next"] else [])


def test_kill_9_loses_no_acknowledged_write_and_repeats_no_number(daemon):
    rng, counter, acknowledged = random.Random(7), itertools.count(), []

    def write(api, name, started):
        try:
            while True:
                text = f"text {next(counter)} " * 40
                acknowledged.append((name, api.publish(name, text)["version"], text))
                started.set()
        except httpx.TransportError:
            pass

    for _ in range(50):
        started = threading.Event()
        with ThreadPoolExecutor(6) as pool:
            writers = [pool.submit(write, Api(daemon.url, daemon.api.token), f"p{n % 2}", started) for n in range(6)]
            started.wait(30)
            time.sleep(rng.uniform(0, 0.05))
            daemon.kill()
        for writer in writers:
            writer.result()
        daemon.start()

    stored = {name: all_versions(daemon.api, name) for name in ("p0", "p1")}
    assert len({(name, number) for name, number, _ in acknowledged}) == len(acknowledged) >= 50
    assert all(stored[name][number - 1]["content"]["system"] == text for name, number, text in acknowledged)
    for name, versions in stored.items():
        assert [version["version"] for version in versions] == list(range(1, len(versions) + 1))
        assert ok(daemon.api.resolve(name))["version"] == len(versions), "a commit is half there"


def test_a_retry_gets_the_first_answer_also_after_a_crash(daemon):
    def save(text, key, api=None):
        body = {"name": "p", "content": {"system": text}, "labels": ["stable"]}
        return (api or daemon.api).post("/v1/versions", json=body, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor(8) as pool:
        first, *racers = pool.map(lambda _: ok(save("one", "a"), 201), range(8))
    unchanged = ok(save("one", "b"), 200)
    daemon.api.publish("p", "two")
    daemon.kill()
    daemon.start()
    assert [*racers, ok(save("one", "a"), 201)] == [first] * 8
    assert ok(save("one", "b"), 200) == unchanged
    assert daemon.api.text("p") == "two"
    refused(save("other", "a"), 422, "idempotency_key_reused")
    assert ok(save("one", "a", daemon.api.grant("admin", name="someone-else")))["version"] == 3


def test_a_repeated_token_creation_is_a_conflict(api):
    request = {
        "json": {"name": "t", "grants": [{"permissions": ["admin"], "names": "**"}]},
        "headers": {"Idempotency-Key": "k"},
    }
    ok(api.post("/v1/tokens", **request), 201)
    refused(api.post("/v1/tokens", **request), 409)
    assert len(ok(api.read("tokens"))["tokens"]) == 2


def test_text_is_stored_once(daemon):
    text = "a sentence that stands in many prompts. " * 200
    for n in range(20):
        daemon.api.publish(
            f"p{n}", {"system": [{"name": "shared", "content": text}, {"name": "own", "content": str(n)}]}
        )
    daemon.stop()
    # Pages that redb has freed can still hold older copies of the one entry, but not one for each prompt.
    assert 1 <= (daemon.data / "log.redb").read_bytes().count(text.encode()) < 10


def test_a_full_disk_fails_writes_while_reads_go_on(daemon):
    api = daemon.api
    api.publish("old", "never read before the disk fills")
    limit = (daemon.data / "log.redb").stat().st_size + (1 << 20)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    saved = 0
    while (response := api.save("p", f"{saved} " * 100_000, labels=["stable"])).status_code == 201:
        saved += 1
        assert saved < 500
    refused(response, 503, "storage_failed")
    assert api.text("old") == "never read before the disk fills"
    assert len(all_versions(api, "p")) == saved
    assert ok(api.read("status"))["storage_error"]

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert api.publish("p", "room again")["version"] == saved + 1
    assert ok(api.read("status"))["storage_error"] is None
    assert daemon.restart().api.text("p") == "room again"


def damage(daemon, old, new):
    daemon.stop()
    log = daemon.data / "log.redb"
    assert old in log.read_bytes()
    log.write_bytes(log.read_bytes().replace(old, new))


def test_damaged_text_is_reported_and_never_served(daemon):
    daemon.api.publish("p", "refund up to 100 dollars")
    daemon.api.publish("q", "intact")
    damage(daemon, b"up to 100", b"up to 900")
    refused(daemon.start().api.render("p"), 500, "damaged")
    assert daemon.api.text("q") == "intact"


def test_a_changed_commit_stops_the_start(daemon):
    revision = ok(daemon.api.grant("admin", name="first-name").save("p", "text"))["revision"] - 1
    damage(daemon, b"first-name", b"other-name")
    done = run_cli("serve", "--data", daemon.data, "--listen", "127.0.0.1:0", check=False, timeout=60)
    assert done.returncode == 1 and f"revision {revision} is damaged" in done.stderr


def test_a_second_daemon_on_the_folder_stops_with_a_clear_message(daemon):
    done = run_cli("serve", "--data", daemon.data, "--listen", "127.0.0.1:0", check=False, timeout=60)
    assert done.returncode == 1 and "already in use" in done.stderr and str(daemon.data) in done.stderr
    daemon.api.publish("p", "the first one still works")


def test_a_page_never_splits_a_commit(api):
    start = api.revision()
    for name in "ab":
        ok(api.save(name, "text", labels=["stable", "canary"]))
    page = ok(api.read("events", after=start, limit=1))
    assert [(event["index"], event["count"]) for event in page["events"]] == [(n, 4) for n in range(4)]
    assert {event["name"] for event in api.events(after=page["next"])} == {"b"}
    assert {event["name"] for event in ok(api.read("events", reverse=True, limit=1))["events"]} == {"b"}


def test_a_feed_resumes_from_its_last_id_with_no_gap(daemon):
    with daemon.api.watch() as commits:
        daemon.api.publish("p", "one")
        last_id, commit = next(commits)
        assert last_id == f"{commit['history']}:{commit['revision']}"
        assert daemon.stop() == 0
        assert list(commits) == []
    api = daemon.start().api
    missed = [api.publish("p", text)["revision"] for text in ("two", "three", "four")]
    with api.watch(headers={"Last-Event-ID": last_id}) as commits:
        assert [next(commits)[1]["revision"] for _ in missed] == missed
    for cursor in ["0123456789abcdef:1", "999"]:
        refused(api.read("watch", after=cursor), 409, "other_history")


def test_a_feed_ends_when_its_token_is_revoked(api):
    with api.grant("prompt:read").watch() as commits:
        ok(api.delete("/v1/tokens/1"))
        api.publish("p", "text")
        assert list(commits) == []


def test_a_subscriber_that_never_reads_holds_up_nothing(daemon):
    api, stalled = daemon.api, []
    for _ in range(8):
        stalled.append(socket.socket())
        stalled[-1].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled[-1].connect(("127.0.0.1", int(daemon.address.split(":")[1])))
        stalled[-1].sendall(f"GET /v1/watch HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {api.token}\r\n\r\n".encode())
    before = daemon.resident_bytes()
    # Each commit is over 400 KB of events, so queueing them would take 200 MB.
    last = [
        ok(api.save("p", str(n), labels=[f"l{i}" for i in range(200)], reason="r" * 2000))["revision"]
        for n in range(60)
    ][-1]
    with api.watch(after=last - 1) as commits:
        eventually(lambda: next(commits)[1]["revision"] == last)
    assert daemon.resident_bytes() - before < 80 << 20
    for connection in stalled:
        connection.close()
