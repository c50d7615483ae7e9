"""The clients and the command line on two real nodes, one of which falls behind."""

import contextlib
import json

import pytest
from support.cli import failure
from support.clients import caught_up
from support.cluster import ADMIN_TOKEN, Cluster
from support.daemon import BINARY, Api, eventually, ok, run_cli
from support.links import Link

pytest_plugins = ["support.nats", "support.clients"]


@pytest.fixture
def link(broker):
    with contextlib.closing(Link(broker.port)) as link:
        yield link


@pytest.fixture
def nodes(broker, link, tmp_path):
    """The second reaches NATS through `link`. Both serve `team/faq` as "old"."""
    with Cluster(tmp_path) as cluster:
        for port in [broker.port, link.port]:
            cluster.node("--cluster-replicas", 1, nats=f"nats://127.0.0.1:{port}").start()
        write(cluster.nodes[0], "old")
        cluster.agreed()
        yield cluster.nodes


def write(node, text):
    return eventually(lambda: (it := node.api.save("team/faq", text, labels=["stable"])).is_success and it.json())


def at(*nodes, token=ADMIN_TOKEN):
    api = Api(nodes[0].url, token)
    api.url = ",".join(node.url for node in nodes)
    return api


def test_a_command_never_sees_less_than_those_before_it(nodes, link, tmp_path):
    (ahead, behind), mine = nodes, {"env": {"PROMPTD_CACHE": str(tmp_path / "mine")}}
    link.hold()
    at(ahead).cli("save", "team/faq", "-", "--as", "md", "--label", "stable", input="new", **mine)
    assert "not yet at" in failure(at(behind), "render", "team/faq", **mine)
    assert at(behind, ahead).cli("render", "team/faq", **mine).stdout == "new"

    # Someone who has seen nothing newer gets what the node has, and is told.
    def other(*nodes):
        return at(*nodes).cli("render", "team/faq", env={"PROMPTD_CACHE": str(tmp_path / "other")})

    assert eventually(lambda: "cut off" in (done := other(behind)).stderr and done.stdout) == "old"
    eventually(lambda: other(behind, ahead).stdout == "new")
    link.mend()
    assert eventually(lambda: at(behind).cli("render", "team/faq", check=False, **mine).stdout) == "new"


def test_watch_goes_on_at_the_next_node(nodes, start_program):
    first, second = nodes
    revision = first.api.revision()
    watch = start_program(at(first, second), BINARY, "watch", "--json", "--after", str(revision))
    ok(first.api.save("team/faq", "a draft"))
    assert json.loads(watch.read())["revision"] == revision + 1
    first.kill()
    write(second, "new")
    assert json.loads(watch.read())["revision"] == revision + 2


def test_a_token_works_before_it_has_reached_every_node(nodes, link, connect):
    ahead, behind = nodes
    link.hold()
    token = ahead.api.grant("prompt:read").token
    assert connect(at(behind, ahead, token=token), timeout=30).render("team/faq").system == "old"


def test_a_client_leaves_a_node_that_is_cut_off_and_never_goes_back(nodes, link, connect, tmp_path):
    ahead, behind = nodes
    client, captive = connect(at(behind, ahead), timeout=30), connect(at(behind), timeout=30)
    assert [caught_up(it, ahead.api).render("team/faq").system for it in (client, captive)] == ["old", "old"]
    run_cli("backup", "--data", ahead.data, tmp_path / "backup")

    link.hold()
    write(ahead, "new")
    eventually(lambda: client.render("team/faq").system == "new")
    eventually(lambda: captive.render("team/faq").stale and "cut off" in (captive.status()["error"] or ""))

    ahead.kill()
    eventually(lambda: "not yet at" in (client.status()["error"] or ""))
    client.close()
    restarted = connect(at(behind, ahead), timeout=30)
    assert (served := restarted.render("team/faq")).system == "new" and served.stale

    # An older revision of another history is not the past, but a restore.
    behind.kill()
    behind.data, behind.args = tmp_path / "restored", []
    run_cli("restore", "--data", behind.data, tmp_path / "backup")
    behind.start()
    eventually(lambda: (served := restarted.render("team/faq")).system == "old" and not served.stale)


def test_mcp_reads_its_own_write_on_the_next_node_or_not_at_all(nodes, link, start_program):
    ahead, behind = nodes
    server = start_program(at(ahead, behind), BINARY, "mcp")

    def ask(method, **params):
        line = server.say(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
        while "id" not in json.loads(line):
            line = server.read()
        return json.loads(line)["result"]

    def call(tool, **arguments):
        return json.loads(ask("tools/call", name=tool, arguments=arguments)["content"][0]["text"])

    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"})
    print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.process.stdin, flush=True)
    link.hold()
    # On a slow machine a try can go to the other node, and fail.
    eventually(lambda: call("save", name="team/faq", content={"system": "new"}, labels=["stable"]).get("live"))
    ahead.kill()
    assert call("render", ref="team/faq")["code"] == "behind"
    link.mend()
    assert eventually(lambda: call("render", ref="team/faq").get("system")) == "new"
    eventually(lambda: call("save", name="team/faq", content={"system": "newer"}, labels=["stable"]).get("live"))
    assert ok(behind.api.render("team/faq"))["system"] == "newer"
