"""Request-reply."""

import asyncio
import json

import nats
import pytest
from support.daemon import eventually, ok
from support.nats import metric, settled

pytest_plugins = ["support.nats"]


@pytest.fixture
def daemon(broker, start_daemon):
    daemon = start_daemon("--nats", broker.url, "--nats-api")
    daemon.api.publish("team/hello", "Hello {{ who }}")
    return settled(daemon)


def test_it_is_off_by_default(broker, start_daemon):
    api = settled(start_daemon("--nats", broker.url)).api
    with pytest.raises(nats.errors.NoRespondersError):
        broker.connect().request("promptd.api.resolve", {"ref": "a/b"}, api.token)


def test_answers_and_problems_are_those_of_http(api, broker):
    client, outsider = broker.connect(), api.grant("prompt:read", names="other/**")
    hello = {"ref": "team/hello", "variables": {"who": "校对"}}
    cases = [
        (200, "resolve", {"ref": "team/hello"}, api.token),
        (200, "render", hello, api.token),
        (401, "render", hello, None),
        (401, "resolve", {"ref": "team/hello"}, "wrong"),
        (403, "render", hello, outsider.token),
        (404, "resolve", {"ref": "team/hello@nowhere"}, api.token),
        (422, "render", {"ref": "team/hello"}, api.token),
        (422, "render", hello | {"unknown": 1}, api.token),
        (400, "render", b"{", api.token),
    ]
    for status, route, body, token in cases:
        headers = {"Authorization": f"Bearer {token}" if token else ""}
        if route == "resolve":
            expected = api.get("/v1/resolve", params=body, headers=headers)
        else:
            expected = api.post("/v1/render", content=body if status == 400 else json.dumps(body), headers=headers)
        reply = client.request(f"promptd.api.{route}", body, token)
        assert (expected.status_code, reply.data) == (status, expected.content)
        assert reply.headers == {
            "Promptd-Status": str(status),
            "Promptd-Revision": expected.headers["promptd-revision"],
            "Content-Type": expected.headers["content-type"],
        }
    assert json.loads(client.request("promptd.api.save", {}, api.token).data)["code"] == "no_route"
    assert metric(api, 'nats_requests_total{status="2xx"}') == 2


def test_an_answer_over_the_payload_limit_is_a_problem(api, broker):
    api.publish("team/long", "{{ text }}" * 20)
    request = {"ref": "team/long", "variables": {"text": "x" * 100_000}}
    assert len(ok(api.post("/v1/render", json=request))["system"]) == 2_000_000
    problem = json.loads(broker.connect().request("promptd.api.render", request, api.token).data)
    assert problem["status"] == 413 and "1048576" in problem["detail"] and "HTTP" in problem["hint"]


def test_many_requests_at_once_each_get_their_own_answer(api, broker):
    client, headers = broker.connect(), {"authorization": f"Bearer {api.token}"}

    async def ask(number):
        body = json.dumps({"ref": "team/hello", "variables": {"who": number}}).encode()
        return json.loads((await client.raw.request("promptd.api.render", body, 30, headers=headers)).data)["system"]

    async def ask_all():
        return await asyncio.gather(*map(ask, range(1000)))

    assert client.run(ask_all()) == [f"Hello {number}" for number in range(1000)]


def test_no_answer_goes_to_a_registrys_or_the_servers_subjects(api, broker):
    client = broker.connect()
    before, seen = client.state(), client.listen(">")
    refused = ["promptd.events.a", "promptd.head", "other.events.a", "$JS.API.STREAM.PURGE.X", "_INBOX.promptd.a"]
    for reply in [*refused, "my.inbox"]:
        client.publish("promptd.api.resolve", b"{}", reply=reply)

    def answered():
        return [it.subject for it in seen if "Promptd-Status" in (it.headers or {})]

    assert eventually(answered) == ["my.inbox"]
    assert client.state().last_seq == before.last_seq


def test_past_the_bound_on_waiting_requests_the_answer_is_429(broker, start_daemon):
    api = settled(start_daemon("--nats", broker.url, "--nats-api", "--workers", 1)).api
    slow = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"
    body = json.dumps({"draft": {"system": slow}}).encode() + b" " * 1_000_000
    client = broker.connect()
    replies = client.listen("replies")
    for _ in range(120):
        client.publish("promptd.api.render", body, reply="replies", headers={"Authorization": f"Bearer {api.token}"})
    (reply, *_) = eventually(lambda: [it for it in replies if b"over NATS" in it.data])
    assert reply.headers["Promptd-Status"] == "429"
