"""What a node refuses to start on, who may touch the log's stream, and three real replicas."""

import json

import nats
import pytest
from support.cluster import ADMIN_TOKEN
from support.daemon import ROOT, eventually, ok, run_cli
from support.nats import STREAM, metric, settled
from support.nodes import LOG, standing, until_written

pytest_plugins = ["support.nats", "support.nodes", "support.cluster"]


def refusal(tmp_path, *args):
    done = run_cli("serve", "--data", tmp_path, "--listen", "127.0.0.1:0", "--cluster", *args, check=False, timeout=60)
    assert done.returncode and "ready at" not in done.stdout
    return done.stderr


def test_three_replicas_are_the_default_and_need_a_server_that_keeps_them(broker, start_nats, tmp_path):
    assert "needs --nats" in refusal(tmp_path)
    assert "needs JetStream" in refusal(tmp_path, "--nats", start_nats(jetstream=False).url)
    client = broker.connect()
    version = client.raw.connected_server_version
    is_old = (version.major, version.minor, version.patch) < (2, 10, 27)
    said = refusal(tmp_path, "--nats", broker.url)
    assert ("3 replicas need nats-server 2.10.27" if is_old else "cannot keep 3 replicas") in said
    assert "--cluster-replicas 1" in said and client.state(LOG) is None


def test_a_stream_that_would_drop_commits_is_refused_and_left_alone(broker, tmp_path):
    client = broker.connect()
    limits = {"max_msgs": 1000, "max_bytes": 1 << 30, "max_age": 86400, "max_msgs_per_subject": 10}
    for name, value in (limits | {"retention": "interest", "storage": "memory"}).items():
        made = client.run(client.js.add_stream(name=LOG, subjects=["promptd.log"], **{name: value}))
        said = refusal(tmp_path, "--nats", broker.url, "--cluster-replicas", 1)
        assert f"`{name}`" in said and "would drop commits" in said
        found = client.run(client.js.stream_info(LOG))
        assert (found.config, found.state.last_seq) == (made.config, 0)
        client.run(client.js.delete_stream(LOG))


def test_a_limit_that_is_set_later_stops_writes_until_it_is_lifted(nodes):
    js = nodes.nats.js
    config = nodes.nats.run(
        js.add_stream(name=LOG, subjects=["promptd.log", "promptd.log.>"], max_msg_size=4096)
    ).config
    node = nodes.node().start()
    nodes.nats.run(js.update_stream(config.evolve(max_age=3600)))
    eventually(lambda: standing(node)["state"] == "halted")
    assert ok(node.api.save("p", "text"), 503)["code"] == "unfit_stream"
    nodes.nats.run(js.update_stream(config))
    ok(until_written(lambda: node.api.save("p", "text " * 5000)), 201)


def test_a_subscriber_can_neither_read_nor_write_the_log(start_nats, start_daemon):
    users = ["promptd", "operator", "agents", "search"]
    env = {f"NATS_{user.upper()}_PASSWORD": f"secret-of-{user}" for user in users} | {"NATS_STORE": "store"}
    broker = start_nats(jetstream=False, config=(ROOT / "ops/nats.conf").read_text(), env=env)
    agents, operator = (broker.connect(user=user, password=f"secret-of-{user}") for user in ["agents", "operator"])
    closed = [">", "promptd.>", "promptd.log", "promptd.log.>", "promptd.cluster", "$JS.>"]
    heard = [agents.listen(subject) for subject in [*closed, "_INBOX.>"]]
    assert len(agents.errors) == len(closed)
    events = agents.listen("promptd.events.>")

    env = {"PROMPTD_NATS_USER": "promptd", "PROMPTD_NATS_PASSWORD": "secret-of-promptd"}
    args = ("--cluster", "--cluster-replicas", 1, "--nats", broker.url, "--nats-api")
    first, second = (start_daemon(*args, env=env | {"PROMPTD_ADMIN_TOKEN": ADMIN_TOKEN}) for _ in range(2))
    ok(first.api.save("draft", "a leaked secret"))
    ok(second.api.post("/v1/erasures", json={"text": "leaked secret"}))
    first.api.publish("p", "private text")
    settled(first)
    eventually(lambda: events)
    assert not any(heard) and all("Violation" not in node.logs() for node in [first, second])

    before, talk = operator.state(LOG).last_seq, operator.listen("promptd.cluster")
    calls = [f"STREAM.MSG.GET.{LOG}", f"DIRECT.GET.{LOG}", f"CONSUMER.CREATE.{LOG}", f"STREAM.PURGE.{LOG}"]
    denied = ["promptd.log", "promptd.log.a", "promptd.cluster", *(f"$JS.API.{call}" for call in calls)]
    for subject in denied:
        agents.publish(subject, b"forged")
    eventually(lambda: len(agents.errors) == len(closed) + len(denied))
    asker = broker.connect(user="agents", password="secret-of-agents")
    for call in calls:
        with pytest.raises(nats.errors.NoRespondersError):
            asker.request(f"promptd.js.{call}", {"seq": before})

    # Nor through an answer, which the node publishes with its own rights.
    own = agents.listen("_INBOX.own")
    for reply in ["promptd.log", "promptd.cluster", "_INBOX.own"]:
        agents.publish("promptd.api.resolve", b"{}", reply=reply)
    eventually(lambda: own)
    assert operator.state(LOG).last_seq == before and not any(b"missing_token" in it.data for it in talk)


def test_both_streams_have_three_replicas_and_the_status_shows_one_that_lags(servers):
    node = servers.node().start()
    node.api.publish("p", "one")
    client = servers.servers[0].connect()
    settled(node)
    assert [client.run(client.js.stream_info(name)).config.num_replicas for name in [LOG, STREAM]] == [3, 3]

    leader = eventually(servers.stream_leader)
    lost = next(server for server in servers.servers if server is not leader)
    lost.kill()
    for number in range(3):
        ok(until_written(lambda: node.api.save("p", str(number))))  # noqa: B023

    def replica():
        return next(it for it in standing(node)["stream"]["replicas"] if it["server"] == lost.name)

    eventually(lambda: replica()["lag"] >= 3 and not replica()["current"])
    assert metric(node.api, f'cluster_replica_lag_messages{{server="{lost.name}"}}') >= 3
    assert len(json.loads(node.api.cli("status", "--json").stdout)["cluster"]["stream"]["replicas"]) == 3
    assert node.api.cli("status").stdout.count("Replica:") == 3
