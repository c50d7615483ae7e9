"""What a single daemon does, a cluster does across its nodes."""

import json
import os
import shutil

import pytest
from support.daemon import Api, eventually, ok, refused, run_cli
from support.nats import bodies, places, public_events, settled
from support.nodes import LOG, deliverer, standing, until_written, versions
from support.releases import approve, guard, releaser
from support.server import serving

pytest_plugins = ["support.nats", "support.nodes"]
SECRET = "sk-live-4f9a1c77e2"
PROVIDER = {"driver": "openai_compatible", "base_url": "http://127.0.0.1:9/v1"}


@pytest.fixture
def key_file(tmp_path):
    (tmp_path / "key").write_text("0123456789abcdef" * 4)
    return tmp_path / "key"


def holding(text, *folders):
    """A running process can remove a file between the listing and the read."""

    def holds(file):
        try:
            return text.encode() in file.read_bytes()
        except (FileNotFoundError, IsADirectoryError):
            return False

    return [file for folder in folders for file in folder.rglob("*") if holds(file)]


def test_tokens_approvals_consumers_and_backups_span_the_nodes(nodes, tmp_path):
    first, second = nodes.start_nodes(count=2)
    first.api.publish("p", "one")
    guard(first.api, "approval")
    author = releaser(first.api)
    nodes.agreed()
    elsewhere = Api(second.url, author.token)
    proposal = ok(elsewhere.save("p", "two", labels=["stable"]), 202)["proposal"]
    ok(approve(first.api, proposal))
    eventually(lambda: elsewhere.text("p") == "two")

    # It takes more than one message.
    holds = [{"want": {"ref": f"{'long-name/' * 24}{n}"}, "tag": "old", "versions": [1]} for n in range(1000)]
    ok(first.api.put("/v1/consumers/app-1", json={"name": "app", "holds": holds}))
    (seen,) = eventually(lambda: ok(second.api.read("consumers"))["consumers"])
    assert (seen["id"], len(seen["holds"])) == ("app-1", 1000)
    ok(second.api.delete("/v1/consumers/app-1"))
    eventually(lambda: not ok(first.api.read("consumers"))["consumers"])

    ok(first.api.delete("/v1/tokens/1"))
    refused(elsewhere.save("q", "a write is judged by the newest state"), 401, "token_revoked")
    refused(elsewhere.resolve("p"), 401, "token_revoked")

    run_cli("backup", "--data", second.data, tmp_path / "backup")
    restored = json.loads(run_cli("restore", "--json", "--data", tmp_path / "restored", tmp_path / "backup").stdout)
    assert restored["head"] == nodes.agreed()[2]


def test_an_erasure_reaches_every_node_and_the_stream(nodes):
    eraser, running, stopped = nodes.start_nodes()
    eraser.api.publish("p", f"Use {SECRET}.")
    nodes.agreed()
    stopped.stop()
    assert SECRET in running.api.text("p@1")
    eraser.api.publish("p", "Use the vault.")
    assert holding(SECRET, nodes.broker.store) and holding(SECRET, stopped.data)

    assert ok(eraser.api.post("/v1/erasures", json={"text": SECRET}))["changed"]
    assert not any(SECRET.encode() in message.data for message in nodes.nats.stored(LOG))
    eventually(lambda: not holding(SECRET, nodes.broker.store))
    stopped.start()
    nodes.node().start().api.publish("q", "an empty node has joined")
    nodes.agreed()
    for node in nodes.nodes:
        refused(node.api.render("p@1"), 404, "erased")
        assert node.api.text("p") == "Use the vault."
        assert not holding(SECRET, node.data.parent)
        run_cli("verify", "--data", node.data)


def test_another_node_finishes_an_erasure_whose_node_died(nodes):
    other, (eraser, link) = nodes.node().start(), nodes.linked()
    ok(eraser.api.save("p", f"Use {SECRET}."))
    link.edit_out = lambda data: (eraser.process.kill(), b"")[1] if b"padding" in data else data
    assert eraser.api.cli("erase", "--text-from", "-", input=SECRET, check=False).returncode
    assert eraser.process.wait(30) == -9
    eventually(lambda: not holding(SECRET, other.data, nodes.broker.store))
    assert ok(until_written(lambda: other.api.save("p", "next")))["revision"] == 4


def test_events_and_webhooks_go_on_when_their_node_dies(nodes, key_file):
    started, received = nodes.start_nodes("--secret-key-file", key_file, "--nats-api"), []

    def receive(_, body):
        received.append(json.loads(body)["data"])
        return 200, {}, {}

    with serving(receive) as url:
        ok(started[0].api.put("/v1/webhooks/ci", json={"url": url}), 201)
        sender = deliverer(started)
        for node in started:
            node.api.publish("p", node.name)
        nodes.agreed()
        before = len(public_events(sender.api))
        eventually(lambda: all(ok(it.api.read("status"))["webhooks"][0]["behind"] == 0 for it in started))

        sender.kill()
        left = [node for node in started if node is not sender]
        for node in left:
            node.api.publish("q", node.name)
        nodes.agreed()
        expected = places(public_events(left[0].api))
        eventually(lambda: expected[-1] in places(received))
    # A change of sender can repeat a few, but no node starts from the beginning.
    assert list(dict.fromkeys(places(received))) == expected and len(received) < len(expected) + before
    settled(deliverer(left))
    assert places(bodies(nodes.nats.stored())) == expected

    replies = nodes.nats.listen("_answers")
    headers = {"Authorization": f"Bearer {sender.api.token}"}
    for ref in ["p"] * 5 + ["q"]:
        nodes.nats.publish("promptd.api.resolve", json.dumps({"ref": ref}).encode(), reply="_answers", headers=headers)
    eventually(lambda: len(replies) >= 6 and bodies(replies)[-1])
    assert sorted(it["name"] for it in bodies(replies)) == ["p"] * 5 + ["q"]


def test_a_secret_that_some_node_could_not_open_is_refused(nodes):
    first = nodes.node().start()

    def set_key(node):
        return node.api.put("/v1/providers/main", json=PROVIDER | {"api_key": SECRET})

    refused(set_key(first), 422, "key_not_shared", "--secret-key-file")
    second = nodes.node().start()
    eventually(lambda: len(standing(first)["nodes"]) == len(standing(second)["nodes"]) == 2)
    refused(set_key(first), 422, "`n1` has another secret key", "--secret-key-file")
    refused(second.api.put("/v1/webhooks/ci", json={"url": "http://127.0.0.1:9/"}), 422, "key_not_shared")
    ok(second.api.put("/v1/providers/keyless", json=PROVIDER))

    second.args += ["--secret-key-file", str(shutil.copy(first.data / "secret.key", second.data.parent))]
    second.restart()
    eventually(lambda: all(it["same_key"] for it in standing(first)["nodes"]))
    ok(set_key(first))
    nodes.agreed()
    assert ok(second.api.read("providers/main"))["key_status"] == "stored"


def test_copies_of_a_watched_file_make_one_commit_and_an_older_one_undoes_nothing(nodes, tmp_path):
    def write(index, text):
        (tmp_path / str(index)).mkdir(exist_ok=True)
        (tmp_path / str(index) / "p.md").write_text(text)
        return f"prompts={tmp_path / str(index)}"

    def reload(node, **body):
        nodes.agreed()
        return [it["code"] for it in ok(node.api.post("/v1/reload", json=body))["warnings"]]

    def loads():
        nodes.agreed()
        return len(first.api.events(type="file.accepted")), first.api.text("p")

    first, second = (nodes.node("--watch", write(index, "one")).start() for index in range(2))
    write(0, "two"), write(1, "two")
    reload(first), reload(second)
    assert loads() == (2, "two") and versions(first.api, "p") == 2

    for text in ["three", "four"]:
        write(0, text)
        reload(first)
    write(1, "three")
    assert reload(second) == ["older_copy"]
    second.restart()
    never_seen = write(2, "zero")
    os.utime(tmp_path / "2/p.md", (1e9, 1e9))
    third = nodes.node("--watch", never_seen).start()
    assert loads() == (4, "four")

    # Going back on a node that is not behind is an edit, also while it is stopped.
    first.stop()
    write(0, "one")
    first.start()
    assert loads() == (5, "one")
    reload(third, force=True)
    assert loads() == (6, "zero")
