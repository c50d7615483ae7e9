"""Nodes agree on one order, whatever becomes of a publish."""

import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support.daemon import eventually, ok, refused, run_cli
from support.nats import metric, settled
from support.nodes import LOG, standing, until_written, versions

pytest_plugins = ["support.nats", "support.nodes"]
ACK = re.compile(rb'(MSG \S+ \d+) +\d+\r\n\{"stream":"PROMPTD_LOG", ?"seq": ?\d+\}\r\n')
REFUSAL = b'{"error":{"code":400,"err_code":10071,"description":"wrong last sequence"}}'


def big_push(api, source):
    """One commit of about 2 MiB, which is twice the server's limit on a message."""
    texts = [f"{source} {n} " * 50_000 for n in range(5)]
    prompts = [
        {"file": f"{n}.md", "prompt": {"name": f"{source}/{n}", "content": {"syntax": "plain", "system": text}}}
        for n, text in enumerate(texts)
    ]
    return api.post("/v1/push", json={"source": source, "prompts": prompts})


def edit(api, section, text, **fields):
    return api.post("/v1/edits", json={"name": "p", "edits": [{"set": {"name": section, "content": text}}], **fields})


def test_writes_on_all_nodes_take_one_order_and_share_publishes(nodes):
    started = nodes.start_nodes()

    def write(client):
        return [ok(started[client % 3].api.save("p", f"{client} {n}"), 201)["version"] for n in range(10)]

    with ThreadPoolExecutor(24) as pool:
        saved = [version for mine in pool.map(write, range(24)) for version in mine]
    assert sorted(saved) == list(range(1, 241))
    assert nodes.agreed()[1] == 241
    assert sum(metric(node.api, "cluster_publishes_total") for node in started) < 240
    run_cli("verify", "--data", started[0].data)


def test_a_distant_node_gets_its_turn_while_another_never_rests(nodes):
    near, (far, link), done = nodes.node().start(), nodes.linked(), threading.Event()
    near.api.publish("p", {"system": [{"name": name, "content": "none"} for name in ["far", "a", "b", "c"]]})
    nodes.agreed()
    link.edit_out = link.edit_back = lambda data: (done.wait(0.01), data)[1]

    def flood(section):
        return [ok(edit(near.api, section, str(n))) for n, _ in enumerate(iter(done.is_set, True))]

    with ThreadPoolExecutor(3) as pool:
        floods = [pool.submit(flood, section) for section in "abc"]
        try:
            eventually(lambda: near.api.revision() > 5)
            # An edit has to win twice: the stream's next place, and the label as it read it.
            for number in range(3):
                ok(far.api.save("other", str(number)))
                ok(edit(far.api, "far", str(number)))
        finally:
            done.set()
    assert near.api.text("p").split()[1:] == [str(len(it.result()) - 1) for it in floods]
    eventually(lambda: near.api.text("p").split()[0] == "2")


def test_a_node_that_is_behind_reports_only_real_conflicts(nodes):
    first, (second, link) = nodes.node().start(), nodes.linked()
    first.api.publish("p", "one")
    nodes.agreed()
    # It hears of no commit, so only a look at the stream or a lost race can tell it of one.
    link.edit_back = lambda data: data.replace(b"stored", b"STORED")
    for version in range(2, 8, 2):
        first.api.publish("p", f"text {version}")
        refused(second.api.promote("p", version - 1, expect=version - 1), 409, "stale_label")
        first.api.publish("p", f"text {version + 1}")
        assert ok(second.api.promote("p", 1, expect=version + 1))["changed"]
        ok(first.api.promote("p", version + 1))
    ok(edit(second.api, "system", "edited", expect=7))


def test_a_key_gives_one_commit_and_one_answer_on_every_node(nodes):
    started = nodes.start_nodes()

    def send(node, key, **body):
        route = "promotions" if "moves" in body else "versions"
        return ok(node.api.post(f"/v1/{route}", json=body, headers={"Idempotency-Key": key}))

    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda it: send(it, "a", name="p", content={}, labels=["stable"]), started))
    assert answers[0]["created"] and answers == [answers[0]] * 3

    # A write that changed nothing must not change something when it comes again, on a node that was not there.
    moves = [{"name": "p", "label": "stable", "version": 1}]
    nothing = send(started[0], "b", moves=moves)
    started[1].api.publish("p", "two")
    late = nodes.node().start()
    assert not nothing["changed"] and send(late, "b", moves=moves) == nothing
    assert late.api.text("p") == "two"


@pytest.mark.parametrize("fate", ["refused", "lost"])
def test_a_publish_that_was_stored_all_the_same_lands_once(nodes, fate):
    (node, link), acks = nodes.linked(), []

    def spoil(ack):
        acks.append(ack)
        return b"%s %d\r\n%s\r\n" % (ack[1], len(REFUSAL), REFUSAL) if fate == "refused" else b""

    link.edit_back = lambda data: ACK.sub(spoil, data)
    # Decided a second time, this would be a conflict with itself.
    assert ok(node.api.save("p", "once", expect_latest=0), 201)["version"] == 1
    assert acks and node.api.revision() == 2


def test_a_large_commit_lands_whole_or_not_at_all(nodes):
    other, (doomed, link), sent = nodes.node().start(), nodes.linked(), []
    before = nodes.nats.state(LOG).last_seq

    def cut_short(data):
        sent.append(len(data))
        if sum(sent) > 900_000:
            doomed.process.send_signal(signal.SIGKILL)
            return b""
        return data

    link.edit_out = cut_short
    with pytest.raises(httpx.TransportError):
        big_push(doomed.api, "half")
    assert nodes.nats.state(LOG).last_seq > before + 1

    assert ok(big_push(other.api, "whole"))["revision"] == 2
    link.edit_out = bytes
    for node in [doomed.start(), nodes.node().start()]:
        assert [it["name"] for it in ok(node.api.read("prompts"))["prompts"]] == [f"whole/{n}" for n in range(5)]
        assert node.api.text("whole/4") == "whole 4 " * 50_000


def test_without_nats_reads_go_on_and_writes_get_503(nodes):
    running, restarted = nodes.start_nodes(count=2)
    running.api.publish("p", "one")
    nodes.agreed()
    nodes.broker.kill()
    with ThreadPoolExecutor(1) as pool:
        write = pool.submit(running.api.save, "p", "lost")
        restarted.restart()
        refused(write.result(), 503)
    refused(running.api.save("q", "never sent"), 503, "cluster_unavailable", "nothing changed")
    for node in [running, restarted]:
        status = standing(node)
        assert node.api.text("p") == "one" and node.api.get("/readyz").status_code == 200
        assert status["state"] == "cut_off" and status["stale_seconds"] >= 2 and "NATS" in status["error"]
        assert metric(node.api, "cluster_stale_seconds") >= 2
    assert "s stale" in running.api.cli("status").stdout

    nodes.broker.start()
    ok(until_written(lambda: restarted.api.save("p", "two", labels=["stable"])))
    eventually(lambda: running.api.text("p") == "two" and standing(running)["state"] == "current")
    assert versions(running.api, "q") == 0


def test_the_status_shows_the_lag_of_a_node_that_has_stopped(nodes):
    first, second = nodes.start_nodes(count=2)

    def row():
        return next((it for it in standing(first)["nodes"] if it["name"] == second.name), {})

    eventually(lambda: row().get("revision") == 1)
    second.stop()
    for number in range(3):
        first.api.publish("p", str(number))
    eventually(lambda: row()["state"] == "silent")
    assert row()["lag"] == metric(first.api, 'cluster_node_lag_commits{node="n1"}') == 3
    assert re.search(r"Node: +n1 \(.*\), silent for \d+ s, 3 commits behind", first.api.cli("status").stdout)
    second.start()
    eventually(lambda: [(it["state"], it["lag"]) for it in standing(first)["nodes"]] == [("current", 0)] * 2)


def test_a_node_leaves_a_server_that_answers_only_pings(nodes):
    link = nodes.link()
    node = nodes.node(via=[link, nodes.broker]).start()
    link.edit_out = lambda data: data.replace(b"PUB $JS.", b"PUB LOST").replace(b"PUB promptd.", b"PUB lost.on.")
    ok(until_written(lambda: node.api.save("p", "text")))
    settled(node)
