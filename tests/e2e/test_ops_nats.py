"""ops/nats.conf, as it is shipped, on a real server."""

import json

import nats
import pytest
from support.daemon import ROOT, eventually
from support.nats import STREAM, bodies, metric, places, public_events, settled

pytest_plugins = ["support.nats"]
USERS = ["promptd", "operator", "agents", "search"]
PULL = f"promptd.js.CONSUMER.MSG.NEXT.{STREAM}"


@pytest.fixture
def broker(start_nats):
    env = {f"NATS_{user.upper()}_PASSWORD": f"secret-of-{user}" for user in USERS} | {"NATS_STORE": "store"}
    # The file itself turns JetStream on.
    return start_nats(jetstream=False, config=(ROOT / "ops/nats.conf").read_text(), env=env)


@pytest.fixture
def log_in(broker):
    return lambda user: broker.connect(user=user, password=f"secret-of-{user}")


@pytest.fixture
def daemon(broker, start_daemon, log_in):
    env = {"PROMPTD_NATS_USER": "promptd", "PROMPTD_NATS_PASSWORD": "secret-of-promptd"}
    daemon = start_daemon("--nats", broker.url, "--nats-api", env=env)
    daemon.api.publish("team/faq", "text")
    settled(daemon)
    operator = log_in("operator")
    for name in ["agents", "search"]:
        operator.run(operator.js.add_consumer(STREAM, durable_name=name, ack_policy="explicit"))
    return daemon


def test_a_subscriber_can_listen_ask_and_catch_up(daemon, log_in):
    agents, operator = log_in("agents"), log_in("operator")
    events, beats = agents.listen("promptd.events.team.>"), agents.listen("promptd.head")
    daemon.api.publish("team/faq", "new text")
    eventually(lambda: len(events) == 2 and beats)
    reply = agents.request("promptd.api.render", {"ref": "team/faq"}, daemon.api.token)
    assert json.loads(reply.data)["system"] == "new text"

    async def pull():
        consumer = await agents.raw.jetstream(prefix="promptd.js").pull_subscribe_bind("agents", STREAM)
        messages = await consumer.fetch(5)
        for message in messages:
            await message.ack_sync()
        return messages

    assert places(bodies(agents.run(pull()))) == places(public_events(daemon.api))
    assert operator.run(operator.js.consumer_info(STREAM, "agents")).ack_floor.stream_seq == 5
    assert agents.errors == []


def test_the_daemon_has_the_rights_to_mend_the_stream(daemon, log_in):
    operator = log_in("operator")
    operator.run(operator.js.delete_msg(STREAM, 2))
    eventually(lambda: metric(daemon.api, "nats_stream_refills_total"))
    settled(daemon).restart()
    assert places(bodies(operator.stored())) == places(public_events(daemon.api))
    assert "Violation" not in daemon.logs()


def test_a_subscriber_cannot_forge_events_or_heartbeats(daemon, log_in):
    agents, operator = log_in("agents"), log_in("operator")
    targets = ["promptd.events.team.faq", "promptd.head"]
    heard = [client.listen(subject) for client in [log_in("search"), operator] for subject in targets]

    push = json.dumps({"stream_name": STREAM, "config": {"deliver_subject": "promptd.head"}}).encode()
    create, delete = f"CONSUMER.CREATE.{STREAM}", f"STREAM.DELETE.{STREAM}"
    denied = [*targets, f"$JS.API.{create}", f"$JS.API.{delete}", "_INBOX.promptd.a", "_R_.a"]
    for subject in denied:
        agents.publish(subject, push)
    assert len(eventually(lambda: agents.errors[len(denied) - 1 :])) == 1
    assert all("permissions violation" in error for error in agents.errors)
    for subject, body in [(f"promptd.js.{create}", push), (f"promptd.js.{delete}", b""), (f"{PULL}.search", b"1")]:
        with pytest.raises(nats.errors.NoRespondersError):
            agents.request(subject, body)

    # These are allowed, and their answers go where the sender says: but only within its own account.
    own = agents.listen("promptd.events.team.faq")
    for reply in targets:
        agents.publish("promptd.api.resolve", b"{}", reply=reply)
        agents.publish(f"{PULL}.agents", b"1", reply=reply)
    eventually(lambda: any(b"missing_token" in message.data for message in own))

    beats = len(heard[1])
    eventually(lambda: len(heard[1]) > beats + 1)
    assert heard[0] == heard[2] == []
    assert all(beat.keys() == {"history", "revision"} for beat in bodies(heard[1] + heard[3]))
    assert (operator.state().last_seq, operator.state().consumer_count) == (3, 2)


def test_a_subscriber_sees_no_others_requests_or_replies(daemon, log_in):
    agents, search = log_in("agents"), log_in("search")
    denied = [">", "promptd.>", "promptd.api.*", "promptd.api.render", "_R_.>", "$JS.>"]
    heard = [search.listen(subject) for subject in [*denied, "_INBOX.>"]]
    assert len(search.errors) == len(denied)
    beats = search.listen("promptd.head")
    assert b"text" in agents.request("promptd.api.render", {"ref": "team/faq"}, daemon.api.token).data
    daemon.api.publish("team/faq", "acknowledged to the daemon's inbox")
    eventually(lambda: len(beats) > 1)
    assert not any(heard)


def test_nobody_gets_in_without_a_password(broker):
    with pytest.raises(nats.errors.Error, match="Authorization Violation"):
        broker.connect(allow_reconnect=False)
