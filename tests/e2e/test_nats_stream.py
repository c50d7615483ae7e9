"""Whatever happens to either side, the stream again holds every event once, in order."""

import contextlib
import itertools
import shutil
import threading

import httpx
import pytest
from support.daemon import Api, eventually, ok
from support.nats import STREAM, bodies, metric, nats_status, places, public_events, settled

pytest_plugins = ["support.nats"]


def assert_whole(daemon, client):
    expected = places(public_events(daemon.api))

    def is_whole():
        state = client.state()
        return state and state.messages == len(expected) and places(bodies(client.stored())) == expected

    eventually(is_whole)
    assert nats_status(settled(daemon))["lag"] == 0


@contextlib.contextmanager
def writing(daemon):
    """Saves from three clients for as long as the block runs."""
    done, numbers = threading.Event(), itertools.count()

    def write():
        with Api(daemon.url, daemon.api.token) as api:
            while not done.wait(0.01):
                with contextlib.suppress(httpx.TransportError):
                    api.publish("load/prompt", {"syntax": "plain", "system": str(next(numbers))})

    threads = [threading.Thread(target=write) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def let_it_write(daemon):
    revision = settled(daemon).api.revision()
    eventually(lambda: daemon.api.revision() > revision + 10)


@pytest.fixture
def client(broker):
    return broker.connect()


@pytest.fixture
def daemon(broker, start_daemon):
    daemon = start_daemon("--nats", broker.url)
    for name in ["a/one", "a/two", "a/three"]:
        daemon.api.publish(name, "text")
    return settled(daemon)


def replace_stream(client):
    client.run(client.js.delete_stream(STREAM))
    client.run(client.js.add_stream(name=STREAM, subjects=["promptd.events.>"], duplicate_window=600))


DAMAGE = {
    "deleted": lambda client: client.run(client.js.delete_stream(STREAM)),
    "replaced": replace_stream,
    "purged": lambda client: client.run(client.js.purge_stream(STREAM)),
    "one subject purged": lambda client: client.run(client.js.purge_stream(STREAM, subject="promptd.events.a.two")),
    "last removed": lambda client: client.run(client.js.delete_msg(STREAM, client.state().last_seq)),
    "stray message": lambda client: client.publish("promptd.events.a.one", b'{"history":"","revision":0,"index":0}'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_while_idle_is_mended(daemon, client, damage):
    DAMAGE[damage](client)
    assert_whole(daemon, client)
    assert metric(daemon.api, "nats_stream_refills_total") == 1


def test_damage_under_load_is_mended(daemon, client):
    with writing(daemon):
        for number, damage in enumerate(["deleted", "purged", "stray message"], 1):
            let_it_write(daemon)
            DAMAGE[damage](client)
            eventually(lambda least=number: metric(daemon.api, "nats_stream_refills_total") >= least)
    assert_whole(daemon, client)


@pytest.mark.parametrize("window", [0.1, 600])
def test_kills_of_either_side_lose_and_repeat_nothing(broker, client, start_daemon, window):
    client.run(client.js.add_stream(name=STREAM, subjects=["promptd.events.>"], duplicate_window=window))
    daemon = start_daemon("--nats", broker.url)
    with writing(daemon):
        for victim in [daemon, broker] * 3:
            let_it_write(daemon)
            victim.kill()
            victim.start()
    assert_whole(daemon, client)
    assert client.state().first_seq == 1
    client.run(client.js.purge_stream(STREAM))
    assert_whole(daemon, client)


def test_a_restart_sends_nothing_again(daemon, client):
    messages = client.listen("promptd.events.>")
    daemon.restart().api.publish("a/later", "text")
    eventually(lambda: len(messages) >= 3)
    assert [event["name"] for event in bodies(messages)] == ["a/later"] * 3


def test_a_server_that_lost_its_store_is_filled_again(daemon, broker, client):
    broker.kill()
    shutil.rmtree(broker.store)
    broker.start()
    assert_whole(daemon, client)


def test_the_daemon_starts_and_writes_with_the_server_down(broker, start_daemon):
    broker.kill()
    daemon = start_daemon("--nats", broker.url)
    assert daemon.api.get("/readyz").status_code == 200
    for number in range(5):
        daemon.api.publish("a/one", str(number))
    status = eventually(lambda: (it := nats_status(daemon))["lag"] == 5 and it["error"] and it)
    assert not status["connected"] and "cannot connect" in status["error"]
    assert (metric(daemon.api, "nats_connected"), metric(daemon.api, "nats_lag_commits")) == (0, 5)
    assert_whole(daemon.restart(), broker.start().connect())
    assert (metric(daemon.api, "nats_connected"), metric(daemon.api, "nats_lag_commits")) == (1, 0)


def test_a_frozen_server_holds_up_no_write(daemon, broker, client):
    with broker.paused():
        for number in range(40):
            ok(daemon.api.save("a/one", str(number), labels=[f"label-{it}" for it in range(50)]))
        eventually(lambda: not nats_status(daemon)["connected"])
        assert nats_status(daemon)["lag"] >= 40
    assert_whole(daemon, client)


def test_a_long_backlog_arrives_whole(daemon, broker, client):
    broker.kill()
    for number in range(600):
        ok(daemon.api.promote("a/one", None if number % 2 else 1, "canary"))
    broker.start()
    assert_whole(daemon, client)


def test_a_stream_of_another_history_is_taken_over(daemon, broker, client, start_daemon):
    daemon.kill()
    other = start_daemon("--nats", broker.url)
    for name in ["b/one", "b/two", "b/three", "b/four"]:
        other.api.publish(name, "text")
    assert_whole(other, client)


def test_a_data_folder_copied_back_replaces_the_events_that_it_lacks(daemon, broker, client, tmp_path):
    daemon.stop()
    shutil.copytree(daemon.data, tmp_path / "copy")
    daemon.start().api.publish("a/lost", "text")
    settled(daemon).stop()
    broker.kill()
    shutil.copytree(tmp_path / "copy", daemon.data, dirs_exist_ok=True)
    daemon.start().api.publish("a/instead", "text")
    broker.start()
    eventually(lambda: metric(daemon.api, "nats_stream_refills_total"))
    assert_whole(daemon, client)
    assert bodies(client.stored())[-1]["name"] == "a/instead"


def test_an_operators_limit_is_respected(broker, client, start_daemon):
    client.run(client.js.add_stream(name=STREAM, subjects=["promptd.events.>"], max_msgs=4))
    daemon = start_daemon("--nats", broker.url)
    for name in ["a/one", "a/two", "a/three"]:
        daemon.api.publish(name, "text")
        settled(daemon).restart()
    settled(daemon)
    assert places(bodies(client.stored())) == places(public_events(daemon.api))[-4:]
    assert client.state().last_seq == 9


def test_a_full_stream_is_reported_and_plain_subscribers_go_on(broker, client, start_daemon):
    config = {"name": STREAM, "subjects": ["promptd.events.>"]}
    client.run(client.js.add_stream(**config, max_msgs=4, discard="new"))
    messages = client.listen("promptd.events.a.last")
    daemon = start_daemon("--nats", broker.url)
    for name in ["a/one", "a/two"]:
        daemon.api.publish(name, "text")
    eventually(lambda: metric(daemon.api, "nats_failures_total") >= 2)
    assert "maximum messages" in nats_status(daemon)["error"]
    daemon.api.publish("a/last", "text")
    eventually(lambda: len(messages) >= 3)
    client.run(client.js.update_stream(**config))
    assert_whole(daemon, client)
    assert client.state().first_seq == 1
