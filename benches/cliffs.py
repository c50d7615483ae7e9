"""How long one large request keeps other callers waiting: `python benches/cliffs.py BINARY [CASE]...`.

Each case has a daemon of its own, and runs at a usual size and at ten times that.
"""

import argparse
import contextlib
import http.client
import itertools
import json
import os
import re
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

TOKEN = "benchmark-token-of-no-value"

Action = Callable[[], object]


class Daemon:
    def __init__(self, address: str, pid: int, folder: Path, stack: contextlib.ExitStack) -> None:
        self.address = address
        self.pid = pid
        self.watched = folder
        self.stack = stack

    def send(self, method: str, route: str, body: object = None, check: bool = True) -> Any:
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection:
            connection.request(method, f"/v1/{route}", json.dumps(body).encode(), {"Authorization": f"Bearer {TOKEN}"})
            answer = connection.getresponse()
            text = answer.read()
        assert answer.status < 300 or not check, text
        return json.loads(text)

    def publish(self, name: str, content: object, scope: str = "base") -> None:
        self.send("POST", "versions", {"name": name, "content": content, "scope": scope, "labels": ["stable"]})

    def push(self, prefix: str, count: int, text: str) -> None:
        prompts = [{"name": f"{prefix}/{n}", "content": {"system": f"{n} {text}"}} for n in range(count)]
        self.send("POST", "push", {"source": prefix, "prompts": [{"file": it["name"], "prompt": it} for it in prompts]})

    def move(self, name: str, **target: object) -> None:
        self.send("POST", "promotions", {"moves": [{"name": name, "label": "stable", **target}]})

    def guard(self, names: str) -> None:
        self.send("PUT", "policies/review", {"names": names, "labels": "stable", "rules": ["approval"]})

    def add_watchers(self, count: int, names: str) -> None:
        grants = [{"permissions": ["prompt:read"], "names": names}]
        token = self.send("POST", "tokens", {"name": "watcher", "grants": grants})["token"]
        host, port = self.address.split(":")
        for _ in range(count):
            connection = self.stack.enter_context(socket.create_connection((host, int(port))))
            connection.sendall(f"GET /v1/watch HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\n\r\n".encode())
            connection.recv(1)
            threading.Thread(target=drain, args=[connection], daemon=True).start()

    def wait_until_idle(self) -> None:
        """Followers do their work after the write is answered. The probes alone take under a third of a core."""

        def seconds_of_work() -> float:
            fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        while True:
            before = seconds_of_work()
            time.sleep(1)
            if seconds_of_work() - before < 0.33:
                return

    def peak_mebibytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) // 1024


def drain(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while connection.recv(1 << 20):
            pass


@contextlib.contextmanager
def start(binary: Path) -> Iterator[Daemon]:
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (home / "watched").mkdir()
        command = [str(binary), "serve", "--listen", "127.0.0.1:0", "--log", "error", "--watch", "watched"]
        env = {key: value for key, value in os.environ.items() if not key.startswith("PROMPTD_")}
        env["PROMPTD_ADMIN_TOKEN"] = TOKEN
        process = stack.enter_context(subprocess.Popen(command, cwd=home, env=env, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        ready = process.stdout and re.search(r"http://(\S+)\. ", process.stdout.readline().decode())
        assert ready, "the daemon did not start"
        yield Daemon(ready[1], process.pid, home / "watched", stack)


def shared_prompt(daemon: Daemon, users: int) -> None:
    for text in ("one", "two"):
        daemon.publish("tone", {"system": [{"name": "tone", "content": text, "overridable": ["user"]}]})
    daemon.push("team", users, '{% include "tone" %}')


def promotion(daemon: Daemon, size: int) -> Action:
    shared_prompt(daemon, size)
    daemon.add_watchers(50, "other/**")
    return lambda: daemon.move("tone", version=1)


def canary(daemon: Daemon, size: int) -> Action:
    shared_prompt(daemon, size)
    daemon.add_watchers(10, "other/**")
    daemon.guard("other/**")
    return lambda: daemon.move("tone", split=[{"version": 1, "percent": 10}, {"version": 2, "percent": 90}])


def layer(daemon: Daemon, size: int) -> Action:
    shared_prompt(daemon, size)
    daemon.add_watchers(20, "other/**")
    return lambda: daemon.publish("tone", {"system": [{"name": "tone", "content": "mine"}]}, "user:u")


def push(daemon: Daemon, size: int) -> Action:
    daemon.add_watchers(40, "**")
    return lambda: daemon.push("team", size, "text")


def includes(daemon: Daemon, size: int) -> Action:
    daemon.push("heavy", size, "{% for _ in times %}{{ long|upper|length }}{% endfor %}")
    tags = "".join(f'{{% include "heavy/{n}" %}}' for n in range(size))
    daemon.publish("top", {"system": f"{{% if false %}}{tags}{{% endif %}}"})
    variables = {"long": "é" * 100_000, "times": [0] * 30}
    return lambda: daemon.send("POST", "render", {"ref": "top", "variables": variables})


def tools(daemon: Daemon, size: int) -> Action:
    daemon.publish("parent", {"system": "text", "tools": [{"name": f"a{n}"} for n in range(size)]})
    return lambda: daemon.publish("child", {"extends": "parent", "tools": [{"name": f"b{n}"} for n in range(size)]})


def load_csv(daemon: Daemon, heading: str, rows: int) -> None:
    (daemon.watched / "a.csv").write_text(f"name,prompt,{heading}\n" + "".join(f"p{n},t,c\n" for n in range(rows)))
    daemon.send("POST", "reload", {}, check=False)


def heading(daemon: Daemon, size: int) -> Action:
    return lambda: load_csv(daemon, "h" * size, 2_000)


def rows(daemon: Daemon, size: int) -> Action:
    return lambda: load_csv(daemon, "note", size)


def proposals(daemon: Daemon, size: int) -> Action:
    daemon.guard("team/**")
    for n in range(size):
        daemon.publish(f"team/{n}", {"system": "text"})
    return lambda: daemon.publish("team/last", {"system": "text"})


CASES: dict[str, tuple[Callable[[Daemon, int], Action], int, str]] = {
    "promotion": (promotion, 1_000, "Promote what {:,} prompts include, with 50 watchers"),
    "canary": (canary, 1_000, "A canary on what {:,} include, with a policy and 10 watchers"),
    "layer": (layer, 1_000, "A user's layer on what {:,} include, with 20 watchers"),
    "push": (push, 1_000, "Push {:,} prompts to 40 watchers"),
    "includes": (includes, 25, "Render past {:,} heavy includes"),
    "tools": (tools, 2_000, "{0:,} tools extend {0:,}"),
    "heading": (heading, 20_000, "A watched CSV with a heading of {:,} bytes"),
    "rows": (rows, 10_000, "A watched CSV of {:,} rows"),
    "proposals": (proposals, 1_000, "Propose beside {:,} open proposals"),
}


def milliseconds(action: Action) -> float:
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1e3


def measure(daemon: Daemon, action: Action) -> list[float]:
    """The action's own time, and the longest that a read and a write waited beside it."""
    numbers = itertools.count()
    probes: list[Action] = [
        lambda: daemon.send("POST", "render", {"ref": "probe"}),
        lambda: daemon.publish("probe", {"system": f"text {next(numbers)}"}),
    ]
    probes[1]()
    longest = [0.0, 0.0]
    stop = threading.Event()

    def probe(index: int) -> None:
        while not stop.wait(0.005):
            longest[index] = max(longest[index], milliseconds(probes[index]))

    threads = [threading.Thread(target=probe, args=[index]) for index in range(len(probes))]
    for thread in threads:
        thread.start()
    try:
        own = milliseconds(action)
        daemon.wait_until_idle()
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    return [own, *longest]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    args = parser.parse_args()
    print("| Case | Itself | Another's read | Another's write | Peak memory |\n|---|---|---|---|---|")
    for name in args.cases or CASES:
        prepare, usual, title = CASES[name]
        for size in (usual, 10 * usual):
            with start(args.binary.resolve()) as daemon:
                times = " | ".join(f"{it:,.0f} ms" for it in measure(daemon, prepare(daemon, size)))
                print(f"| {title.format(size)} | {times} | {daemon.peak_mebibytes():,} MiB |", flush=True)


if __name__ == "__main__":
    main()
