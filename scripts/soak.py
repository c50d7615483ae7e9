#!/usr/bin/env python3
"""Runs a daemon under a mixed load, and reports its memory and open files over time.

It fails if an answer is wrong, or if the last third of the run takes more than the third before it.
"""

import argparse
import collections
import contextlib
import http.client
import itertools
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

# What counts as growth. The log's index grows with each write, and a sample can catch connections that are open.
MEMORY_SLACK, FILES_SLACK = 1.05, 3
NAMES = 20
TEXT = "You answer the customers of a shop. " * 100
RUNAWAYS = [
    "{% set r = range(1000) %}" + "{% for i in r %}" * 4 + "{% endfor %}" * 4,
    "{% set s = namespace(v='x') %}{% for i in range(64) %}{% set s.v = s.v ~ s.v %}{% endfor %}",
    "{{ " + "-" * 50_000 + "1 }}",
    "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
]
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "soak", "version": "1"}}


class Load:
    """Each kind of work is a method that takes the number of its turn."""

    def __init__(self, address: str, token: str, files: Path) -> None:
        self.address, self.token, self.files = address, token, files

    @contextlib.contextmanager
    def open(self, route: str, body: object = None, **headers: str) -> Iterator[http.client.HTTPResponse]:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        method, path = route.split()
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
            with connection.getresponse() as response:
                yield response

    def ask(self, route: str, body: object = None, statuses: tuple[int, ...] = (200, 201), **headers: str) -> str:
        with self.open(route, body, **headers) as response:
            text = response.read().decode()
            assert response.status in statuses, f"{route}: {response.status} {text[:300]}"
            return text

    def fill_page_cache(self) -> None:
        """The log keeps 8 MiB of its pages. This load would take the whole run to fill them, and that is no leak."""
        for turn in range(300):
            self.ask("POST /v1/versions", {"name": "filler", "content": {"system": f"{turn} {TEXT * 10}"}})

    def read(self, turn: int) -> None:
        name = f"soak/{turn % NAMES}"
        self.ask(f"GET /v1/resolve?ref={name}")
        assert f"user {turn}." in self.ask("POST /v1/render", {"ref": name, "variables": {"user": f"user {turn}."}})
        self.ask(f"GET /v1/resolve?ref=missing/{turn}", statuses=(404,))

    def render_in_a_worker(self, turn: int) -> None:
        self.ask("POST /v1/render", {"draft": {"system": f"{{{{ range(9) | sum }}}} {turn} {TEXT}"}}, (200, 429))

    def save(self, turn: int) -> None:
        version = {"name": f"soak/{turn % NAMES}", "content": {"system": f"{{{{ user }}}} {turn} {TEXT}"}}
        self.ask("POST /v1/versions", version | {"labels": ["stable"]})

    def reload(self, turn: int) -> None:
        is_broken = turn % 4 == 3
        (self.files / ".new").write_text(f"{turn} {TEXT}" + "{% if" * is_broken)
        (self.files / ".new").replace(self.files / "watched.j2")
        self.ask("POST /v1/reload", {}, (422,) if is_broken else (200, 201))

    def run_away(self, turn: int) -> None:
        self.ask("POST /v1/render", {"draft": {"system": RUNAWAYS[turn % len(RUNAWAYS)]}}, (422, 429))

    def follow(self, turn: int) -> None:
        wants = {"wants": [[{"ref": f"soak/{turn % NAMES}"}, None]]}
        with self.open("GET /v1/watch") as watch, self.open("POST /v1/subscribe", wants) as updates:
            assert (watch.status, updates.status) == (200, 200) and watch.readline() and updates.readline()

    def use_mcp(self, turn: int) -> None:
        hello = {"jsonrpc": "2.0", "id": turn, "method": "initialize", "params": HELLO}
        with self.open("POST /mcp", hello, Accept="application/json, text/event-stream") as response:
            self.ask("DELETE /mcp", statuses=(204,), Mcp_Session_Id=response.headers["mcp-session-id"])

    def hang_up(self, turn: int) -> None:
        host, _, port = self.address.rpartition(":")
        head = f"POST /v1/render HTTP/1.1\r\nAuthorization: Bearer {self.token}\r\nContent-Length: 1000000\r\n\r\n"
        with socket.create_connection((host, int(port))) as connection:
            connection.sendall((head + " " * 200_000)[: [10, len(head), 200_000][turn % 3]].encode())

    def look(self, _: int) -> None:
        for path in ["/metrics", "/v1/status", "/v1/prompts", "/v1/events?reverse=true&limit=20"]:
            self.ask(f"GET {path}")

    def mix(self) -> dict[Callable[[int], None], float]:
        """How often each is done in a second."""
        return {
            self.read: 10,
            self.render_in_a_worker: 2,
            self.save: 1,
            self.reload: 0.5,
            self.run_away: 0.1,
            self.follow: 2,
            self.use_mcp: 0.5,
            self.hang_up: 1,
            self.look: 0.2,
        }


class Sample(NamedTuple):
    daemon_mib: float
    workers_mib: float
    files: int
    threads: int


def sample(process: int) -> Sample:
    def own_mib(process: int | str) -> float:
        """Without the pages of the binary, which the kernel can drop. A worker may have just ended."""
        with contextlib.suppress(OSError):
            if found := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process}/status").read_text()):
                return int(found[1]) / 1024
        return 0

    threads, workers = list(Path(f"/proc/{process}/task").iterdir()), []
    for thread in threads:
        with contextlib.suppress(OSError):
            workers += (thread / "children").read_text().split()
    return Sample(own_mib(process), sum(map(own_mib, workers)), len(os.listdir(f"/proc/{process}/fd")), len(threads))


def typical(samples: list[Sample]) -> Sample:
    return Sample(*map(statistics.median_low, zip(*samples, strict=True)))


def soak(load: Load, process: int, seconds: int, rate: float) -> list[str]:
    """Gives the faults."""
    stop, done, faults = threading.Event(), collections.Counter[str](), list[str]()

    def repeat(work: Callable[[int], None], pause: float) -> None:
        for turn in itertools.takewhile(lambda _: not stop.wait(pause), itertools.count(NAMES)):
            work(turn)
            done[work.__name__] += 1

    def fail(thrown: threading.ExceptHookArgs) -> None:
        faults.append("".join(traceback.format_exception(thrown.exc_value)))
        stop.set()

    threading.excepthook = fail
    load.fill_page_cache()
    for turn in range(NAMES):
        load.save(turn)
    threads = [threading.Thread(target=repeat, args=(work, 1 / (rate * times))) for work, times in load.mix().items()]
    samples, step = list[Sample](), max(1, seconds // 20)
    print("seconds  daemon MiB  workers MiB  open files  threads", flush=True)
    try:
        for thread in threads:
            thread.start()
        while len(samples) < seconds and not stop.wait(1):
            samples.append(sample(process))
            if len(samples) % step == 0:
                print(
                    "{:7}  {:10.1f}  {:11.1f}  {:10}  {:7}".format(len(samples), *typical(samples[-step:])), flush=True
                )
    finally:
        stop.set()
    for thread in threads:
        thread.join()
    print("Done:", ", ".join(f"{name} {count}" for name, count in done.items()))
    if faults:
        return faults
    middle, last = typical(samples[seconds // 3 : -seconds // 3]), typical(samples[-seconds // 3 :])
    memory = [it.daemon_mib + it.workers_mib for it in (middle, last)]
    print(f"Middle third to last: {memory[0]:.1f} to {memory[1]:.1f} MiB, {middle.files} to {last.files} open files")
    grown = {"memory": memory[1] > memory[0] * MEMORY_SLACK, "open files": last.files > middle.files + FILES_SLACK}
    return [f"{what} grew" for what, has_grown in grown.items() if has_grown]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=1, help="times the usual load of about 50 requests a second")
    parser.add_argument("binary", type=Path)
    parser.add_argument("seconds", type=int, help="at least 10")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="more for `promptd serve`, such as --nats URL")
    args = parser.parse_args()
    if args.seconds < 10:
        parser.error("a run takes at least 10 seconds")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PROMPTD_")}
    with tempfile.TemporaryDirectory() as folder:
        data, files = Path(folder, "data"), Path(folder, "files")
        files.mkdir()
        command = [args.binary.resolve(), "serve", "--listen", "127.0.0.1:0", "--data", data, "--watch", files]
        command += ["--log", "off", *args.flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as daemon:
            try:
                ready = daemon.stdout and re.search(r"http://(\S+)\. ", daemon.stdout.readline())
                assert ready, "the daemon did not start"
                load = Load(ready[1], (data / "admin.token").read_text().strip(), files)
                faults = soak(load, daemon.pid, args.seconds, args.rate)
            finally:
                daemon.terminate()
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
