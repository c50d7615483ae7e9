"""A real nats-server, and the official client made blocking. `pytest_plugins` brings in the fixtures."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import subprocess
import threading

import nats
import pytest
from nats.js.api import ConsumerConfig

from support.daemon import eventually, free_port, ok

STREAM = "PROMPTD_EVENTS"


class Client:
    """A connection whose event loop runs in a thread. `errors` collects what the server complains of."""

    def __init__(self, url, **options):
        self.loop, self.errors = asyncio.new_event_loop(), []
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

        async def note(error):
            self.errors.append(str(error))

        options = {"error_cb": note, "reconnect_time_wait": 0.05, "max_reconnect_attempts": -1} | options
        self.raw = self.run(nats.connect(url, **options))
        self.js = self.raw.jetstream()

    def run(self, call):
        return asyncio.run_coroutine_threadsafe(call, self.loop).result(60)

    def flush(self):
        # The client writes a ping ahead of what it has buffered, so only the second is behind all of that.
        self.run(self.raw.flush())
        self.run(self.raw.flush())

    def listen(self, subject):
        """A list that grows by each message."""
        messages = []

        async def keep(message):
            messages.append(message)

        self.run(self.raw.subscribe(subject, cb=keep))
        self.flush()
        return messages

    def publish(self, subject, body=b"", **options):
        self.run(self.raw.publish(subject, body, **options))
        self.flush()

    def request(self, subject, body, token=None):
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {token}"} if token else None
        return self.run(self.raw.request(subject, payload, timeout=30, headers=headers))

    def state(self, stream=STREAM):
        """`None` while there is no such stream."""
        with contextlib.suppress(nats.errors.Error):
            return self.run(self.js.stream_info(stream)).state

    def stored(self, stream=STREAM):
        """Every message in the stream."""

        async def read():
            count = (await self.js.stream_info(stream)).state.messages
            feed = await self.js.subscribe(">", stream=stream, config=ConsumerConfig(ack_policy="none"))
            messages = [await feed.next_msg(10) for _ in range(count)]
            await feed.unsubscribe()
            return messages

        return self.run(read())

    def close(self):
        with contextlib.suppress(nats.errors.Error, OSError):
            self.run(self.raw.close())
        self.loop.call_soon_threadsafe(self.loop.stop)


class Server:
    """It keeps its port and its store across restarts."""

    def __init__(self, folder, *args, jetstream=True, config=None, env=None):
        self.program = shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin")
        assert self.program, "nats-server is not installed"
        self.folder, self.store, self.port, self.env = folder, folder / "store", free_port(), env or {}
        self.args = [*map(str, args), *(["-js", "-sd", self.store] if jetstream else [])]
        if config:
            (folder / "nats.conf").write_text(config)
            self.args += ["-c", folder / "nats.conf"]
        self.url, self.process, self.clients = f"nats://127.0.0.1:{self.port}", None, []

    def start(self):
        log = self.folder / "nats.log"
        earlier = log.stat().st_size if log.exists() else 0
        with log.open("a") as out:
            command = [self.program, "-a", "127.0.0.1", "-p", str(self.port), *self.args]
            self.process = subprocess.Popen(command, stderr=out, cwd=self.folder, env=os.environ | self.env)

        def is_ready():
            assert self.process.poll() is None, log.read_text()
            return b"Server is ready" in log.read_bytes()[earlier:]

        eventually(is_ready)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        yield
        self.process.send_signal(signal.SIGCONT)

    def connect(self, **options):
        self.clients.append(Client(self.url, **options))
        return self.clients[-1]


@pytest.fixture
def start_nats(tmp_path_factory):
    """Starts a server, with JetStream unless `jetstream=False`. All are ended after the test."""
    started = []

    def start(*args, **options):
        started.append(Server(tmp_path_factory.mktemp("nats"), *args, **options))
        return started[-1].start()

    yield start
    for server in started:
        for client in server.clients:
            client.close()
        server.kill()


@pytest.fixture
def broker(start_nats):
    return start_nats()


def nats_status(daemon):
    return ok(daemon.api.read("status"))["nats"]


def settled(daemon):
    """Waits until NATS has all that the daemon has, and gives the daemon back."""
    revision = daemon.api.revision()
    eventually(lambda: (it := nats_status(daemon))["connected"] and it["revision"] >= revision and not it["error"])
    return daemon


def bodies(messages):
    return [json.loads(message.data) for message in messages]


def places(events):
    return [(event["history"], event["revision"], event["index"]) for event in events]


def public_events(api):
    """The events that NATS should carry, as HTTP shows them."""
    return [event for event in api.events() if "name" in event and not event["scope"].startswith("user:")]


def metric(api, name):
    lines = api.get("/metrics").text.splitlines()
    (value,) = [line.rsplit(" ", 1)[1] for line in lines if line.startswith(f"promptd_{name} ")]
    return float(value)
