"""Logs, metrics, health routes and stopping."""

import json
import re
import signal

import httpx
import pytest
from support.daemon import ROOT, eventually, ok, refused
from support.nats import bodies, metric, places, public_events, settled

pytest_plugins = ["support.nats"]


def test_logs_are_json_lines_with_no_token_or_text(broker, start_daemon):
    daemon = settled(start_daemon("--nats", broker.url, "--nats-api", "--log", "trace,async_nats=debug"))
    daemon.api.publish("a/b", "hidden text {{ value }}", reason="hidden reason")
    request = {"ref": "a/b", "variables": {"value": "hidden value"}}
    assert b"hidden value" in broker.connect().request("promptd.api.render", request, daemon.api.token).data
    assert daemon.stop() == 0
    lines = [json.loads(line) for line in daemon.logs().splitlines()]
    assert all(line.keys() >= {"timestamp", "level", "target"} for line in lines)
    by_message = {line.get("message"): line for line in lines}
    assert by_message["ready"]["address"] == daemon.address and "stopped" in by_message
    assert by_message["connected to NATS"]["stream"] == "PROMPTD_EVENTS"
    assert "hidden" not in daemon.logs() and daemon.api.token not in daemon.logs()


def test_logs_can_be_text_and_filtered(start_daemon):
    assert re.search(r"^\S+ +INFO promptd\S+ ready address=", start_daemon("--log-format", "text").logs(), re.MULTILINE)
    assert "ready" not in start_daemon(env={"PROMPTD_LOG": "error"}).logs()


def test_metrics_exist_from_the_start_and_count(broker, start_daemon):
    def series(api):
        return {line.rsplit(" ", 1)[0] for line in api.get("/metrics").text.splitlines() if not line.startswith("#")}

    at_start = series(start_daemon().api)
    assert all(name.startswith("promptd_") for name in at_start)
    api = (daemon := start_daemon("--nats", broker.url)).api
    commits = metric(api, "commits_total")
    api.publish("a/b", "text")
    refused(api.resolve("a/missing"), 404)
    settled(daemon)
    assert series(api) == at_start
    assert (metric(api, "commits_total"), metric(api, "prompts"), metric(api, "nats_events_total")) == (
        commits + 1,
        1,
        3,
    )
    assert metric(api, 'http_requests_total{method="GET",route="/v1/resolve",status="4xx"}') == 1


def test_the_docs_name_only_metrics_that_exist(api):
    named = set(re.findall(r"`(promptd_\w+)`", (ROOT / "docs/operations.md").read_text()))
    served = set(re.findall(r"^promptd_\w+", api.get("/metrics").text, re.MULTILINE))
    assert named and {name for name in named if not {name, f"{name}_count"} & served} == set()


def test_metrics_need_their_permission(api):
    refused(httpx.get(f"{api.url}/metrics"), 401)
    refused(api.grant("prompt:read").get("/metrics"), 403)
    answer = api.grant("metrics:read", name="scraper").get("/metrics")
    assert answer.headers["content-type"].startswith("application/openmetrics-text") and answer.text.endswith("# EOF\n")


def test_health_routes_need_no_token_and_no_nats(broker, start_daemon):
    broker.kill()
    daemon = start_daemon("--nats", broker.url)
    for route in ["/healthz", "/readyz"]:
        answer = httpx.get(daemon.url + route)
        assert (answer.status_code, answer.text) == (200, "ok\n")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_with_subscribers_attached(broker, start_daemon, how):
    client = broker.connect()
    messages = client.listen("promptd.events.>")
    daemon = settled(start_daemon("--nats", broker.url))
    with daemon.api.watch() as commits:
        ok(daemon.api.save("a/b", "text", labels=[f"label-{number}" for number in range(900)]))
        next(commits)
        assert daemon.stop(how) == 0
        # A feed that was cut, and not ended, would raise here.
        assert list(commits) == []
    assert "still busy" not in daemon.logs() and '"message":"stopped"' in daemon.logs()
    assert client.state().messages == 902
    eventually(lambda: len(messages) == 902)
    assert places(bodies(messages)) == places(public_events(daemon.start().api))


def test_a_frozen_nats_does_not_keep_it_from_stopping(broker, start_daemon):
    daemon = settled(start_daemon("--nats", broker.url))
    with broker.paused():
        daemon.api.publish("a/b", "text")
        assert daemon.stop() == 0
    assert "before NATS has every event" in daemon.logs()
    settled(daemon.start())
    assert places(bodies(broker.connect().stored())) == places(public_events(daemon.api))
