"""At each limit the daemon turns callers away with the cause, holds no more, and recovers."""

import contextlib
import json
import resource

import httpx
import pytest
from support.daemon import eventually, ok, refused
from support.nats import metric
from support.sockets import answer, dial, head, post, read_until_closed
from support.workers import SPIN, wait_until_busy

MIB = 1 << 20


@pytest.fixture
def keep():
    """Keeps a connection open until the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


def overloads(api, limit):
    return metric(api, f'http_overloads_total{{limit="{limit}"}}')


def test_connections_past_the_limit_get_503_and_open_ones_go_on(start_daemon, keep):
    daemon = start_daemon("--max-connections", 4)
    own = keep(dial(daemon))
    idle = [keep(dial(daemon)) for _ in range(3)]
    response = daemon.api.save("a/b", "x" * 400_000)
    refused(response, 503, "overloaded", "4 connections")
    assert response.headers["retry-after"] == "1"
    assert [httpx.get(daemon.url + route).status_code for route in ["/healthz", "/readyz"]] == [200, 503]
    own.sendall(head(daemon, "GET /v1/prompts"))
    assert json.load(answer(own))["prompts"] == []
    idle[0].close()
    eventually(lambda: daemon.api.read("status").status_code == 200)
    assert overloads(daemon.api, "connections") >= 3


def test_connections_leave_open_files_for_the_rest(start_daemon, keep):
    daemon = start_daemon(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 400)))
    own = keep(dial(daemon))
    for _ in range(199):
        keep(dial(daemon))
    refused(daemon.api.read("status"), 503, "200 connections")
    for _ in range(300):
        keep(dial(daemon))
    own.sendall(post(daemon, "/v1/render", {"draft": {"system": "{{ range(3) | sum }}"}}))
    assert json.load(answer(own))["system"] == "3"
    assert "cannot accept" not in daemon.logs()


def test_feeds_leave_connections_for_requests(start_daemon, keep):
    daemon = start_daemon("--max-connections", 8)
    watch, subscribe = head(daemon, "GET /v1/watch"), post(daemon, "/v1/subscribe", {"wants": []})
    feeds = [keep(dial(daemon)) for _ in range(6)]
    for feed, request in zip(feeds, [watch, subscribe] * 3, strict=True):
        feed.sendall(request)
        assert answer(feed).status == 200
    refused(daemon.api.read("watch"), 429, "6 watchers and subscribers")
    refused(daemon.api.post("/v1/subscribe", json={"wants": []}), 429, "6 watchers and subscribers")
    daemon.api.publish("a/b", "text")
    assert (metric(daemon.api, "http_feeds"), overloads(daemon.api, "feeds")) == (6, 2)
    for feed in feeds:
        feed.close()
    eventually(lambda: metric(daemon.api, "http_feeds") == 0)
    with daemon.api.watch():
        pass


def test_large_bodies_share_a_limit_that_small_ones_do_not_feel(daemon, keep):
    api, before = daemon.api, daemon.resident_bytes()
    uploads = [keep(dial(daemon)) for _ in range(48)]
    for upload, path in zip(uploads, ["/v1/render", "/mcp"] * 24, strict=True):
        upload.sendall(head(daemon, f"POST {path}", f"Content-Length: {8 * MIB}"))
        # One that was refused is read for a while only.
        with contextlib.suppress(ConnectionError):
            upload.sendall(b" " * (8 * MIB - 1))
    assert metric(api, "http_held_request_bytes") == 128 * MIB and overloads(api, "bodies") == 32
    assert daemon.resident_bytes() - before < 200 * MIB
    refused(api.save("a/large", "x" * 100_000), 429, "128 MiB")
    refused(api.post("/v1/render", content=(b" " * 20_000 for _ in range(5))), 429, "128 MiB")
    api.publish("a/small", "x" * 10_000)
    for upload in uploads:
        upload.close()
    eventually(lambda: metric(api, "http_held_request_bytes") == 0)
    api.publish("a/large", "x" * 100_000)


def test_a_body_of_many_values_counts_for_what_it_takes_when_parsed(start_daemon, keep):
    daemon = start_daemon("--worker-timeout-ms", 600_000)
    daemon.api.publish("a/slow", SPIN)
    request = {"ref": "a/slow", "variables": {"turns": 1000, "digits": [0] * 900_000}}
    keep(dial(daemon)).sendall(post(daemon, "/v1/render", request))
    wait_until_busy(daemon.api, 1)
    refused(daemon.api.post("/v1/render", json=request), 429, "128 MiB")
    daemon.api.publish("a/large", "Words, and more words. " * 20_000)


def test_a_body_in_chunks_arrives_whole_and_has_the_same_limit(api):
    body = json.dumps({"draft": {"syntax": "plain", "system": "abcdefg" * 20_000}}).encode()
    chunks = (body[start : start + 9999] for start in range(0, len(body), 9999))
    assert ok(api.post("/v1/render", content=chunks))["system"] == "abcdefg" * 20_000
    refused(api.post("/v1/render", content=(b" " * MIB for _ in range(9))), 413, "8 MiB")


def test_huge_headers_are_refused(daemon, keep):
    (connection := keep(dial(daemon))).sendall(head(daemon, "GET /v1/status", "Cookie: " + "x" * 70_000))
    assert answer(connection).status == 431


def large_answers(daemon, count):
    """Requests for 3 MB each, as JSON spells this character. Two are more than the kernel's buffers take."""
    daemon.api.publish("a/big", {"syntax": "plain", "system": "\x01" * 500_000})
    return head(daemon, "GET /v1/resolve?ref=a/big") * count


def test_idle_and_slow_connections_are_closed_and_a_quiet_feed_is_not(start_daemon, keep):
    daemon = start_daemon("--idle-timeout", 2)
    # A connection that is kept could be closed just as it is used again.
    daemon.api.headers["Connection"] = "close"
    requests = large_answers(daemon, 8)
    with daemon.api.watch() as commits:
        keep(dial(daemon, 4096)).sendall(requests)
        (idle := keep(dial(daemon))).sendall(head(daemon, "GET /healthz"))
        (halting := keep(dial(daemon))).sendall(b"GET /v1/status HTTP/1.1\r\nHost: pro")
        for connection in [keep(dial(daemon)), idle, halting]:
            read_until_closed(connection)
        eventually(lambda: metric(daemon.api, "http_connections") == 2)
        assert metric(daemon.api, "http_held_answer_bytes") == 0
        revision = daemon.api.publish("a/b", "text")["revision"]
        assert next(commits)[1]["revision"] == revision


def test_answers_that_nobody_reads_share_a_limit(daemon, keep):
    api, requests, deaf = daemon.api, large_answers(daemon, 2), []
    while not overloads(api, "answers"):
        assert len(deaf) < 400
        deaf.append(keep(dial(daemon, 4096)))
        deaf[-1].sendall(requests)
        deaf[-1].recv(1)
    assert 200 * MIB < metric(api, "http_held_answer_bytes") <= 256 * MIB
    api.publish("a/b", "text")
    for connection in deaf:
        connection.close()
    eventually(lambda: metric(api, "http_held_answer_bytes") == 0)
