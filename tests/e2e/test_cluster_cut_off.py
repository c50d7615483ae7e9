"""A node that is cut off cannot know which tokens have been revoked, so it serves only what labels point at."""

import json
from dataclasses import dataclass

import pytest
from support.daemon import Api, eventually, ok, refused
from support.langfuse import Routes
from support.nats import Server
from support.nodes import Nodes, standing
from support.server import serving

pytest_plugins = ["support.nats", "support.nodes"]
WANTS = {"wants": [[{"ref": "p"}, None]]}


@dataclass
class CutOff:
    """`api` reaches the node with an administrator's token that the rest of the cluster has revoked."""

    api: Api
    old_revision: int
    old_receipt: str


def cut(node, link):
    link.reset()
    eventually(lambda: standing(node)["state"] == "cut_off")


def revoke(api, token):
    [id] = [it["id"] for it in ok(api.read("tokens"))["tokens"] if it["name"] == token]
    ok(api.delete(f"/v1/tokens/{id}"))


@pytest.fixture(scope="module")
def cut_off(tmp_path_factory):
    """One node for all the tests, since each cut takes seconds to notice."""
    broker = Server(tmp_path_factory.mktemp("nats"))
    try:
        with (
            serving(lambda _request, _body: (200, {}, {})) as endpoint,
            Nodes(tmp_path_factory.mktemp("nodes"), broker.start()) as nodes,
        ):
            key = nodes.folder / "secret.key"
            key.write_text("0123456789abcdef" * 4)
            key.chmod(0o600)
            link = nodes.link()
            watched = tmp_path_factory.mktemp("watched")
            (watched / "hidden.md").write_text("text")
            api = nodes.node("--secret-key-file", key, "--watch", watched).start().api
            node = nodes.node("--secret-key-file", key, via=[link]).start()

            old_revision = api.publish("p", "hidden old text")["revision"]
            old_receipt = ok(api.render("p"))["receipt"]
            api.publish("p", "live text")
            api.publish("p", "live layer", scope="project:shop")
            ok(api.save("p", "hidden draft"))
            ok(api.put("/v1/webhooks/hidden", json={"url": endpoint}))
            token = api.grant("admin", name="leaked").token
            nodes.agreed()
            assert ok(node.api.read("status"))["files"]

            cut(node, link)
            revoke(api, "leaked")
            yield CutOff(Api(node.url, token), old_revision, old_receipt)
    finally:
        for client in broker.clients:
            client.close()
        broker.kill()


LABELLED = {
    "resolve": lambda api: api.resolve("p"),
    "render": lambda api: api.render("p@stable"),
    "render of a layer": lambda api: api.render("p", scopes={"project": "shop"}),
    "plan": lambda api: api.read("plan", ref="p"),
    "batch": lambda api: api.post("/v1/batch", json={"items": [{"render": {"ref": "p"}}]}),
    "refresh": lambda api: api.post("/v1/refresh", json=WANTS),
    "Langfuse": lambda api: Routes(api).fetch("p", label="stable"),
}
MONITORING = ["/v1/status", "/v1/rights", "/metrics", "/healthz", "/readyz"]
MOVE = {"name": "p", "label": "stable", "version": 3}
OTHERS = {
    "draft": lambda it: it.api.resolve("p@3"),
    "old version": lambda it: it.api.render("p@1"),
    "plan of a draft": lambda it: it.api.read("plan", ref="p@3"),
    "resolve in the past": lambda it: it.api.resolve("p", at=it.old_revision),
    "render in the past": lambda it: it.api.render("p", at=it.old_revision),
    "receipt": lambda it: it.api.post("/v1/render", json={"receipt": it.old_receipt}),
    "unsaved draft": lambda it: it.api.draft("text", name="p"),
    "dry run": lambda it: it.api.post("/v1/promotions", json={"moves": [MOVE], "dry_run": True}),
    "push check": lambda it: it.api.post("/v1/push", json={"source": "git", "prompts": [], "check": True}),
}
LISTS = [
    "prompts",
    "prompt?name=p",
    "versions?name=p",
    "diff?from=p@1&to=p@3",
    "blame?ref=p",
    "search",
    "events",
    "audit?format=jsonl",
    "changes?from=0",
    "export",
    "proposals",
    "policies",
    "projects",
    "providers",
    "tokens",
    "webhooks",
]


@pytest.mark.parametrize("read", LABELLED)
def test_what_a_label_points_at_is_served(cut_off, read):
    assert "live " in str(ok(LABELLED[read](cut_off.api)))


@pytest.mark.parametrize("path", MONITORING)
def test_the_node_can_still_be_monitored(cut_off, path):
    assert cut_off.api.get(path).status_code == 200


def test_the_status_leaves_out_files_and_webhooks(cut_off):
    assert "hidden" not in cut_off.api.read("status").text


@pytest.mark.parametrize("read", OTHERS)
def test_drafts_and_the_past_are_refused(cut_off, read):
    refused(OTHERS[read](cut_off), 503, "cut_off")


@pytest.mark.parametrize("route", LISTS)
def test_lists_and_the_log_are_refused(cut_off, route):
    answer = cut_off.api.get(f"/v1/{route}")
    refused(answer, 503, "cut_off")
    assert "promptd-stale" in answer.headers


def test_following_the_log_is_refused(cut_off):
    with cut_off.api.stream("GET", "/v1/watch", params={"after": 0}) as answer:
        assert answer.status_code == 503


@pytest.mark.parametrize("query", [{"version": 1}, {"label": "latest"}], ids=str)
def test_langfuse_fetches_only_by_a_real_label(cut_off, query):
    assert Routes(cut_off.api).fetch("p", **query).status_code == 503


@pytest.mark.parametrize("asked", ["p@1", "p@3", "the past"])
@pytest.mark.parametrize("route", ["batch", "refresh"])
def test_several_reads_at_once_get_no_more_than_each_alone(cut_off, route, asked):
    read = {"ref": "p" if asked == "the past" else asked}
    body = {"items": [{"render": read}]} if route == "batch" else {"wants": [[read, None]]}
    if asked == "the past":
        body["at"] = cut_off.old_revision if route == "batch" else str(cut_off.old_revision)
    answer = cut_off.api.post(f"/v1/{route}", json=body)
    assert "hidden" not in answer.text
    assert "cut_off" in answer.text


def test_a_subscription_gets_only_what_labels_point_at(cut_off):
    for ref in ("p@1", "p@3"):
        refused(cut_off.api.post("/v1/subscribe", json={"wants": [[{"ref": ref}, None]]}), 503, "cut_off")
    wants = [[{"ref": "p"}, None]]
    with cut_off.api.stream("POST", "/v1/subscribe", json={"wants": wants}) as answer:
        first = next(json.loads(line[5:]) for line in answer.iter_lines() if line.startswith("data:"))
    assert "live text" in str(first)
    assert "hidden" not in str(first)
    assert "promptd-stale" in answer.headers


def test_every_answer_is_marked_as_stale(cut_off):
    answers = [read(cut_off.api) for read in LABELLED.values()]
    answers += [cut_off.api.get(path) for path in MONITORING]
    answers += [cut_off.api.resolve("missing"), Api(cut_off.api.url, "wrong").resolve("p")]
    assert [it.url.path for it in answers if "promptd-stale" not in it.headers] == []


def test_a_node_that_is_back_serves_everything_and_knows_what_was_revoked(nodes):
    api = nodes.node().start().api
    node, link = nodes.linked()
    ok(api.save("p", "a draft"))
    leaked = Api(node.url, api.grant("admin", name="leaked").token)
    nodes.agreed()
    cut(node, link)
    revoke(api, "leaked")

    link.mend()
    eventually(lambda: standing(node)["state"] == "current")
    nodes.agreed()
    refused(leaked.read("versions", name="p"), 401)
    answer = node.api.read("versions", name="p")
    assert "a draft" in answer.text
    assert "promptd-stale" not in answer.headers
