"""From one daemon to a cluster and back, and streams that are lost or are another's."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.cluster import ADMIN_TOKEN
from support.daemon import Api, Daemon, eventually, free_port, ok, refused, run_cli
from support.nats import metric
from support.nodes import LOG, standing, until_written

pytest_plugins = ["support.nats", "support.nodes"]


def alone(node, text):
    """Writes to a stopped node's folder as a single daemon."""
    daemon = Daemon(node.data.parent, env=node.env).start()
    try:
        daemon.api.publish("p", text)
        return ok(daemon.api.read("status"))
    finally:
        daemon.stop()


def test_a_daemons_data_starts_a_cluster_and_a_nodes_data_a_daemon(nodes):
    first = nodes.node()
    before = alone(first, "from one daemon " * 30_000)
    assert before["cluster"] is None
    first.start()
    second = nodes.node().start()
    assert nodes.agreed() == (before["history"], before["revision"], before["head"])
    second.api.publish("p", "from the cluster")
    history, revision, _ = nodes.agreed()

    second.stop()
    assert "PROMPTD_ADMIN_TOKEN" in run_cli("token", "reset", "--data", second.data, check=False).stderr
    after = alone(second, "alone again")
    assert (after["history"], after["revision"]) == (history, revision + 1)


def test_only_the_first_node_makes_an_admin_token(nodes):
    first, second = nodes.node(), nodes.node()
    first.env = {}
    second.env = {"PROMPTD_ADMIN_TOKEN": first.start().api.token}
    assert second.start().api.revision() == 1
    assert not (second.data / "admin.token").exists()


def test_a_node_is_not_ready_until_it_has_caught_up(nodes):
    first = nodes.node().start()
    for number in range(100):
        first.api.publish("p", str(number))
    # This link stalls in the middle of the stream.
    link = nodes.link()
    link.edit_out = lambda data: (b'{"seq":60,' in data and link.hold(), data)[1]
    late = nodes.node(via=[link])
    late.address = f"127.0.0.1:{free_port()}"
    api = Api(f"http://{late.address}", ADMIN_TOKEN)

    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(late.start)
        eventually(lambda: not link.out.is_set())
        refused(api.get("/readyz"), 503, "not_ready", "catching up")
        refused(api.resolve("p"), 503, "not_ready")
        assert api.get("/healthz").status_code == 200
        link.edit_out = bytes
        link.mend()
        starting.result()
    assert api.get("/readyz").status_code == 200 and api.text("p") == "99"


def test_the_node_that_has_the_most_refills_a_lost_stream(nodes):
    behind, ahead = nodes.start_nodes(count=2)
    behind.stop()
    ahead.api.publish("p", "only one node has this")
    nodes.broker.kill()
    shutil.rmtree(nodes.broker.store)
    nodes.broker.start()
    empty = nodes.node()
    with ThreadPoolExecutor(2) as pool:
        eventually(lambda: nodes.nats.state(LOG))
        list(pool.map(Daemon.start, [behind, empty]))
    assert ok(until_written(lambda: behind.api.save("p", "next")))["version"] == 2
    assert nodes.agreed()[1] == 3 and empty.api.text("p") == "only one node has this"


def test_a_node_that_is_ahead_adds_what_the_stream_lost(nodes, tmp_path):
    behind, ahead = nodes.start_nodes(count=2)
    behind.stop()
    with nodes.broker.paused():
        shutil.copytree(nodes.broker.store, tmp_path / "older")
    ahead.api.publish("p", "acknowledged " * 30_000)
    ahead.stop()
    # As after a power cut, with files that were not synced.
    nodes.broker.kill()
    shutil.rmtree(nodes.broker.store)
    shutil.move(tmp_path / "older", nodes.broker.store)
    nodes.broker.start()

    assert behind.start().api.revision() == 1
    ahead.start()
    assert nodes.agreed()[1] == 2 and behind.api.text("p").startswith("acknowledged")


def test_a_node_halts_at_what_a_newer_one_wrote(nodes):
    node = nodes.node().start()
    node.api.publish("p", "one")
    # MessagePack for {"promptd": 2}.
    nodes.nats.run(nodes.nats.js.publish("promptd.log", b"\x81\xa7promptd\x02"))
    eventually(lambda: standing(node)["state"] == "halted")
    refused(node.api.save("p", "two"), 503, "upgrade")
    assert node.api.text("p") == "one"


@pytest.mark.parametrize("harm", ["a deletion", "a purge", "a stranger's message"])
def test_an_empty_node_can_join_a_stream_that_was_harmed(nodes, harm):
    node, js = nodes.node().start(), nodes.nats.js
    for number in range(3):
        node.api.publish("p", str(number))
    acts = {
        "a deletion": lambda: js.delete_msg(LOG, 2),
        "a purge": lambda: js.purge_stream(LOG, seq=3),
        "a stranger's message": lambda: js.publish("promptd.log", b"hello"),
    }
    nodes.nats.run(acts[harm]())
    late = nodes.node().start()
    assert ok(until_written(lambda: late.api.save("p", "next")))["version"] == 4
    assert nodes.agreed()[1] == 5


@pytest.mark.parametrize("case", ["another history", "a fork", "further"])
def test_a_node_whose_history_differs_stops_writing_and_overwrites_nothing(nodes, case):
    good, odd = nodes.node().start(), nodes.node()
    if case != "another history":
        odd.start().stop()
    own = alone(odd, "its own")
    if case != "further":
        good.api.publish("p", "the cluster's")
    stream, revision = nodes.nats.state(LOG), good.api.revision()

    odd.start()
    refused(odd.api.save("p", "more"), 503, "history_differs", "empty data folder")
    refused(odd.api.get("/readyz"), 503, "history_differs")
    assert standing(odd)["state"] == "halted" and metric(odd.api, "cluster_halted") == 1
    assert "history differs" in odd.api.cli("status").stdout and "history differs" in odd.logs()
    assert odd.api.text("p") == "its own" and ok(odd.api.read("status"))["head"] == own["head"]
    assert nodes.nats.state(LOG) == stream
    assert good.api.publish("q", "goes on")["revision"] == revision + 1
