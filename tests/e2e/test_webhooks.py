"""Webhooks, received on a loopback port and checked with the Standard Webhooks library."""

import base64
import contextlib
import json
import threading

import pytest
from standardwebhooks import Webhook, WebhookVerificationError
from support.daemon import eventually, ok, refused
from support.server import serving


class Receiver:
    """Answers with `status`, once `open` is set, and keeps each request with the status that it got."""

    def __init__(self):
        self.status, self.headers, self.requests, self.open = 200, {}, [], threading.Event()
        self.open.set()

    def answer(self, request, body):
        status = self.status
        self.requests.append((status, dict(request.headers), body))
        self.open.wait()
        return status, self.headers, {}

    def accepted(self):
        return [json.loads(body)["data"] for status, _, body in self.requests if status == 200]

    def moves(self):
        return [(event["name"], event["version"]) for event in self.accepted() if event["type"] == "label.moved"]


@pytest.fixture
def listen():
    with contextlib.ExitStack() as stack:

        def start():
            receiver = Receiver()
            receiver.url = stack.enter_context(serving(receiver.answer)) + "/hook/path-secret"
            stack.callback(receiver.open.set)
            return receiver

        yield start


def put(api, hook, receiver, **fields):
    return api.put(f"/v1/webhooks/{hook}", json={"url": receiver.url, **fields})


def status(api, hook="ci"):
    return next(it for it in ok(api.read("status"))["webhooks"] if it["id"] == hook)


def settle(api, hook="ci"):
    eventually(lambda: status(api, hook)["behind"] == 0)


def test_events_are_signed_ordered_and_hold_no_text(api, daemon, listen):
    receiver = listen()
    api.publish("before", "Not sent")
    secret = ok(put(api, "ci", receiver, auth_header={"value": "Bearer header-secret"}), 201)["secret"]
    for number in range(20):
        api.publish("p", f"private text {number}", reason="private reason")
    api.publish("own", "mine", scope="user:ana")
    settle(api)

    assert receiver.moves() == [("p", number) for number in range(1, 21)]
    for _, headers, body in receiver.requests:
        message = Webhook(secret).verify(body, headers)
        assert message["type"] == message["data"]["type"] and message["timestamp"].endswith("Z")
        assert headers["authorization"] == "Bearer header-secret"
        assert b"private" not in body and b"user:" not in body
    assert len({headers["webhook-id"] for _, headers, _ in receiver.requests}) == len(receiver.requests) == 41
    assert "promptd_webhook_deliveries_total 41" in api.get("/metrics").text

    shown = [api.get(path).content for path in ["/v1/webhooks", "/v1/status", "/v1/events", "/metrics"]]
    shown += [daemon.logs().encode(), *(file.read_bytes() for file in daemon.data.iterdir() if file.is_file())]
    key = secret.removeprefix("whsec_")
    for hidden in [key.encode(), base64.b64decode(key), b"header-secret", b"path-secret"]:
        assert not any(hidden in place for place in shown)


def test_the_filter_takes_in_what_a_prompt_includes(api, listen):
    receiver = listen()
    api.publish("shared/tone", "Kind")
    api.publish("team/p", '{% include "shared/tone" %}')
    ok(put(api, "ci", receiver, names="team/**"))
    api.publish("other", "No")
    api.publish("shared/tone", "Brief")
    ok(api.update("team/p", rename="elsewhere"))
    settle(api)
    assert [(it["type"], it.get("affects")) for it in receiver.accepted()] == [
        ("label.moved", ["team/p"]),
        ("prompt.renamed", None),
    ]


def test_a_dead_endpoint_delays_nothing_and_catches_up_after_a_crash(daemon, listen):
    api, flaky, hung, healthy = daemon.api, listen(), listen(), listen()
    hung.open.clear()
    for hook, receiver in [("ci", flaky), ("hung", hung), ("healthy", healthy)]:
        ok(put(api, hook, receiver))
    api.publish("p", "1")
    settle(api)
    flaky.status = 500
    for text in "234":
        api.publish("p", text)
    settle(api, "healthy")
    assert (len(healthy.moves()), status(api, "hung")["behind"] >= 4) == (4, True)
    eventually(lambda: (status(api)["failure"] or {"attempts": 0})["attempts"] >= 2)
    assert "500" in status(api)["failure"]["error"] and status(api)["behind"] == 3
    assert "promptd_webhooks_failing 1" in api.get("/metrics").text
    assert "failing since" in api.cli("webhook", "list").stdout

    daemon.kill()
    flaky.status = 200
    api = daemon.start().api
    settle(api)
    assert flaky.moves() == healthy.moves() == [("p", number) for number in range(1, 5)]
    ids = [headers["webhook-id"] for _, headers, _ in flaky.requests]
    assert len({ids[index] for index, (code, _, _) in enumerate(flaky.requests) if code == 500}) == 1
    assert len(set(ids)) == len(flaky.accepted())


def test_a_redirect_is_not_followed_and_gone_stops_it(api, listen):
    receiver, elsewhere = listen(), listen()
    receiver.status, receiver.headers = 307, {"Location": elsewhere.url}
    ok(put(api, "ci", receiver))
    api.publish("p", "1")
    assert "redirect" in eventually(lambda: status(api)["failure"])["error"]
    receiver.status = 410
    eventually(lambda: "410" in status(api)["failure"]["error"])
    assert elsewhere.requests == []
    ok(put(api, "ci", elsewhere), 200)
    settle(api)
    assert (elsewhere.moves(), status(api)["failure"]) == ([("p", 1)], None)
    assert "promptd_webhooks_failing 0" in api.get("/metrics").text


def test_a_cursor_of_another_history_is_not_trusted(daemon, listen):
    receiver = listen()
    receiver.status = 500
    ok(put(daemon.api, "ci", receiver))
    revision = daemon.api.publish("p", "1")["revision"]
    eventually(lambda: receiver.requests)
    daemon.stop()
    [cursor] = daemon.data.glob("webhook-*.cursor")
    cursor.write_text(f"other:{revision}")
    receiver.status = 200
    settle(daemon.start().api)
    assert receiver.moves() == [("p", 1)]


def test_the_cli_sets_rotates_and_removes(api, daemon, listen):
    receiver = listen()
    auth = ["--auth-env", "KEY", "--auth-header", "X-Key"]
    first = api.cli("webhook", "set", "ci", receiver.url, *auth, env={"KEY": "k"}).stdout.strip()

    def last_delivery():
        api.publish("p", str(len(receiver.requests)))
        settle(api)
        _, headers, body = receiver.requests[-1]
        return body, headers

    assert last_delivery()[1]["x-key"] == "k"
    assert api.cli("webhook", "set", "ci", "--no-auth").stdout == ""
    assert Webhook(first).verify(*last_delivery()) and "x-key" not in last_delivery()[1]
    second = api.cli("webhook", "set", "ci", receiver.url, "--rotate-secret").stdout.strip()
    assert Webhook(second).verify(*last_delivery())
    with pytest.raises(WebhookVerificationError):
        Webhook(first).verify(*last_delivery())

    api.cli("webhook", "remove", "ci")
    eventually(lambda: not list(daemon.data.glob("webhook-*")))
    api.publish("missed", "Not sent")
    api.cli("webhook", "set", "ci", receiver.url)
    last_delivery()
    assert {event["name"] for event in receiver.accepted()} == {"p"}


def test_only_administrators_set_them_and_bad_settings_change_nothing(api, listen):
    receiver = listen()
    ok(put(api, "ci", receiver))
    others = [api.grant("prompt:promote", "prompt:update", "audit:read"), api.grant("admin", names="team/**")]
    revision = api.revision()
    for other in others:
        for response in [put(other, "x", receiver), other.delete("/v1/webhooks/ci"), other.read("webhooks")]:
            refused(response, 403)
        assert ok(other.read("status"))["webhooks"] == []
    for fields, word in [
        ({"url": "no address"}, "url"),
        ({"url": receiver.url.replace("http", "ftp")}, "url"),
        ({"url": receiver.url.replace("//", "//ana:hidden@")}, "password"),
        ({"names": []}, "names"),
        ({"auth_header": {"value": "hidden\r\nX: y"}}, "auth_header.value"),
        ({"auth_header": {"name": "Webhook-Id", "value": "hidden"}}, "auth_header.name"),
    ]:
        assert "hidden" not in refused(put(api, "x", receiver, **fields), 422, word)["detail"]
    refused(api.delete("/v1/webhooks/x"), 404)
    assert api.revision() == revision
