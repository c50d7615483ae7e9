"""The files in ops/prometheus and ops/grafana, against a real Prometheus."""

import json
import math
import re
import shutil
import subprocess

import httpx
import pytest
import yaml
from support.daemon import ROOT, eventually, free_port, ok
from support.nats import metric
from support.providers import chat, run
from support.releases import guard, split, versions
from support.server import serving
from support.workers import IN_WORKER

pytest_plugins = ["support.cluster", "support.providers"]

SETTINGS = ROOT / "ops/prometheus"
ALERTS = [rule for group in yaml.safe_load((SETTINGS / "alerts.yml").read_text())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((ROOT / "ops/grafana/dashboards/promptd.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]


@pytest.fixture
def start_prometheus(tmp_path):
    """Starts one on the shipped settings, but scraping sooner. Gives a function that answers a query."""
    started = []

    def start(daemon):
        folder, address = shutil.copytree(SETTINGS, tmp_path / "prometheus"), f"127.0.0.1:{free_port()}"
        (folder / "promptd.token").write_text(daemon.api.grant("metrics:read", name="prometheus").token)
        (folder / "targets.yml").write_text(json.dumps([{"targets": [daemon.address]}]))
        (folder / "prometheus.yml").write_text((SETTINGS / "prometheus.yml").read_text().replace("15s", "1s"))
        flags = {"config.file": folder / "prometheus.yml", "storage.tsdb.path": folder / "data"}
        flags |= {"web.listen-address": address}
        with (log := folder / "log").open("w") as out:
            started.append(subprocess.Popen(["prometheus", *(f"--{k}={v}" for k, v in flags.items())], stderr=out))

        def is_ready():
            assert started[-1].poll() is None, log.read_text()
            return "Server is ready" in log.read_text()

        eventually(is_ready, 120)
        client = httpx.Client(base_url=f"http://{address}/api/v1", timeout=60)
        return lambda query: ok(client.get("/query", params={"query": query}))["data"]["result"]

    yield start
    for process in started:
        process.kill()
        process.wait()


def series(api):
    return {line.rsplit(" ", 1)[0] for line in api.get("/metrics").text.splitlines() if not line.startswith("#")}


def test_every_dashboard_query_and_each_metric_of_an_alert_gives_data_under_load(
    servers, mock, start_prometheus, tmp_path
):
    (key := tmp_path / "key").write_text("k" * 64)
    daemon = servers.node("--secret-key-file", key).start()
    api, ask = mock.install(daemon.api), start_prometheus(daemon)
    versions(api, "canary", 2)
    ok(split(api, "canary", {1: 50, 2: 50}))
    waiting = [query.replace("$instance", ".*").replace("$__rate_interval", "1m") for query in QUERIES]
    assert len(waiting) > 30
    waiting += [it for alert in ALERTS for it in re.findall(r"promptd_\w+(?:\{.*?\})?", alert["expr"])]

    def all_have_data():
        api.publish("busy", f"{IN_WORKER}{api.revision()}")
        for name in ["busy", "canary"]:
            ok(api.render(name))
        ok(run(api, chat("anthropic")))
        # A quantile of no requests is NaN, which a panel shows as nothing.
        waiting[:] = [it for it in waiting if all(math.isnan(float(row["value"][1])) for row in ask(it))]
        return not waiting

    try:
        eventually(all_have_data, 120)
    finally:
        assert waiting == []
    assert ask('ALERTS{alertstate="firing"}') == []


def test_each_alert_has_a_passing_test_and_a_runbook_entry():
    subprocess.run(["promtool", "test", "rules", "alerts.test.yml"], cwd=SETTINGS, check=True)
    names = [alert["alert"] for alert in ALERTS]
    assert set(re.findall(r'alertname="(\w+)"', (SETTINGS / "alerts.test.yml").read_text())) == set(names)
    assert re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE) == names
    assert [alert["annotations"]["runbook"] for alert in ALERTS] == [f"docs/runbook.md#{it.lower()}" for it in names]


def test_prompts_users_and_tokens_add_no_series(api):
    at_start = series(api)
    for number in range(20):
        name, user = f"team/p{number}", f"u{number}"
        api.publish(name, {"system": [{"name": "tone", "content": "base", "overridable": ["user"]}]})
        for text in ["one", "two"]:
            api.publish(name, {"system": [{"name": "tone", "content": text}]}, scope=f"user:{user}")
        ok(split(api, name, {1: 50, 2: 50}, scope=f"user:{user}"))
        reader = api.grant("prompt:read", name=user, scopes="**")
        ok(reader.render(name, scopes={"user": user}))
        ok(reader.resolve(name, scope=f"user:{user}"))
        assert reader.put(f"/v1/consumers/{user}", json={"name": user}).is_success
        ok(api.put(f"/v1/projects/{user}", json={"document": {}}))
        assert api.get(f"/v1/{user}").status_code == 404
    assert series(api) == at_start


def test_canaries_get_200_series_at_most_and_give_them_back(api):
    at_start, labels = series(api), [f"l{number}" for number in range(250)]
    versions(api, "p", 2)

    def move_all(**target):
        ok(api.post("/v1/promotions", json={"moves": [{"name": "p", "label": it, **target} for it in labels]}))

    move_all(split=[{"version": 1, "percent": 60}, {"version": 2, "percent": 40}])
    for label in labels:
        ok(api.resolve(f"p@{label}"))
    assert len(series(api) - at_start) == 200
    assert metric(api, 'canary_uses_total{prompt="",label="",version=""}') == 50
    move_all(version=2)
    assert len(series(api) - at_start) == 200, "one more scrape gets their last counts"
    assert series(api) == at_start


def test_the_gauges_that_alerts_read_follow_their_faults(start_daemon, tmp_path):
    (tmp_path / "a.j2").write_text("fine")
    api = start_daemon("--watch", tmp_path).api
    names = ["files_failing", "webhook_lag_commits", "consumers_stale", "consumers_on_fallback", "proposals_pending"]
    assert [metric(api, name) for name in names] == [0] * 5 and metric(api, "resident_memory_bytes") > 2**20

    (tmp_path / "a.j2").write_text("{% if")
    eventually(lambda: metric(api, "files_failing") == 1)
    (tmp_path / "a.j2").write_text("mended")
    eventually(lambda: metric(api, "files_failing") == 0)

    for source in ["packaged", "override"]:
        report = {"name": "app", "fallbacks": [{"ref": "a", "source": source}]}
        assert api.put(f"/v1/consumers/{source}", json=report).is_success
    assert metric(api, "consumers_on_fallback") == 1
    assert api.put("/v1/consumers/old", json={"name": "app", "at": "0123456789abcdef:1"}).is_success
    assert metric(api, "consumers_stale") >= 1

    statuses = [500]
    with serving(lambda *_: (statuses[0], {}, {})) as url:
        ok(api.put("/v1/webhooks/ci", json={"url": url}))
        versions(api, "p", 3)
        assert metric(api, "webhook_lag_commits") == 3
        statuses[0] = 200
        eventually(lambda: metric(api, "webhook_lag_commits") == 0)

    guard(api, "approval")
    ok(api.promote("p", 2), 202)
    assert metric(api, "proposals_pending") == 1
