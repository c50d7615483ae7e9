"""The clients. They speak plain HTTP, and record what they asked and were told."""

import contextlib
import itertools
import json
import threading
import time
import traceback
from dataclasses import dataclass, field
from random import Random

import httpx
from support.cluster import ADMIN_TOKEN
from support.daemon import Api

FIXED = "campaign/fixed"
RACERS = 4
# The checker's work grows with the square of one prompt's writes.
WRITES_PER_PROMPT = 120
# A node answers a write within 10 s. Racers give up sooner, which leaves their write in flight while they retry.
WRITE_TIMEOUT, RACER_TIMEOUT, READ_TIMEOUT = 15, 3, 10


@dataclass
class Write:
    """One request, with all its retries. Its `id` is its idempotency key, its reason and its text."""

    id: str
    name: str
    # As linearizable.rs reads it.
    request: dict
    start: float
    end: float = 0
    # The body of a success, or None for a conflict.
    answer: dict | None = None
    # Tries whose outcome the client never learned.
    doubts: int = 0

    def http(self):
        expect = self.request["expect"]
        if self.request["type"] == "save":
            body = {"name": self.name, "content": {"system": self.id}, "expect_latest": expect}
            return "/v1/versions", body | {"labels": ["stable"] * self.request["promote"], "reason": self.id}
        move = {"name": self.name, "label": "stable", "version": self.request["version"]}
        return "/v1/promotions", {"moves": [move | ({} if expect is None else {"expect": expect})], "reason": self.id}


@dataclass
class Reads:
    """Of one node."""

    count: int = 0
    # The start and the end of each one that failed, and of each that was slow.
    failed: list = field(default_factory=list)
    slow: list = field(default_factory=list)


class Load:
    def __init__(self, urls, seed, period):
        self.urls, self.seed, self.period = urls, seed, period
        self.writes, self.violations = [], []
        self.reads = [Reads() for _ in urls]
        # The commits that each follower got. The last one moves from node to node.
        self.feeds = [[] for _ in range(len(urls) + 1)]
        # When each node's probe sent its last write that succeeded, and when they were last asked to write.
        self.wrote, self.asked = [0.0 for _ in urls], 0.0
        self.raced, self.known = itertools.count(), {}
        self.writers_stop, self.all_stop = threading.Event(), threading.Event()

    def __enter__(self):
        nodes = range(len(self.urls))
        self.writers = [self.spawn(self.race, racer) for racer in range(RACERS)]
        self.writers += [self.spawn(self.relay), *(self.spawn(self.probe, node) for node in nodes)]
        for node in nodes:
            self.spawn(self.keep_reading, node)
            self.spawn(self.follow, [node], self.feeds[node])
        self.spawn(self.follow, list(nodes), self.feeds[-1])
        return self

    def __exit__(self, *_):
        self.writers_stop.set()
        self.all_stop.set()

    def finish_writes(self):
        self.writers_stop.set()
        for writer in self.writers:
            writer.join(120)
            assert not writer.is_alive(), "a write never got an answer"

    def spawn(self, client, *args):
        def run():
            try:
                with contextlib.ExitStack() as stack:
                    client([stack.enter_context(Api(url, ADMIN_TOKEN)) for url in self.urls], *args)
            except Exception:  # noqa: BLE001
                self.violations.append(traceback.format_exc())

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def ticks(self):
        """All writers start at the same moments, so that even a low rate is full of races."""
        while not self.writers_stop.wait(self.period - time.monotonic() % self.period):
            yield

    def send(self, write, nodes, timeout):
        """Tries `nodes` in turn until one gives an answer. Gives the time at which that try was sent."""
        route, body = write.http()
        for api in itertools.takewhile(lambda _: not self.all_stop.is_set(), itertools.cycle(nodes)):
            sent = time.monotonic()
            try:
                response = api.post(route, json=body, headers={"Idempotency-Key": write.id}, timeout=timeout)
            except httpx.TransportError as error:
                write.doubts += not isinstance(error, httpx.ConnectError)
            else:
                if response.status_code != 503:
                    assert response.status_code in (200, 201, 409), f"{write}: {response.text}"
                    write.end, write.answer = time.monotonic(), response.json() if response.is_success else None
                    self.writes.append(write)
                    return sent
                write.doubts += response.json()["code"] not in ("cluster_unavailable", "not_ready")
            time.sleep(0.05)
        return 0.0

    def race(self, apis, racer):
        random = Random(f"{self.seed}/{racer}")
        # They rest half of the time. In a batch with a commit, even a careless refusal is ordered by the stream.
        for number, _ in enumerate(filter(lambda _: time.monotonic() % 4 < 2, self.ticks())):
            name = f"campaign/raced-{next(self.raced) // WRITES_PER_PROMPT}"
            known = self.known.setdefault(name, {"latest": 0, "label": 0})
            is_careful, latest = random.random() < 0.5, known["latest"]
            if random.random() < 0.5 or not latest:
                request = {"type": "save", "promote": random.random() < 0.3, "expect": latest if is_careful else None}
            else:
                version = random.randint(max(1, latest - 3), latest)
                request = {"type": "promote", "version": version, "expect": known["label"] if is_careful else None}
            write = Write(f"racer-{racer}-{number}", name, request, time.monotonic())
            self.send(write, random.sample(apis, len(apis)), RACER_TIMEOUT)
            if write.answer:
                known["latest"] = max(known["latest"], write.answer.get("version", 0))
                known["label"] = next((moved["to"] for moved in write.answer["moved"]), known["label"])
                if "version" in write.answer:
                    self.read_back(random.choice(apis), write)

    def read_back(self, api, write):
        headers = {"Promptd-Min-Revision": str(write.answer["revision"])}
        query = {"name": write.name, "version": write.answer["version"]}
        with contextlib.suppress(httpx.TransportError):
            response = api.get("/v1/versions", params=query, headers=headers, timeout=1.5)
            if response.status_code != 503 and f'"{write.id}"' not in response.text:
                self.violations.append(f"{api.url} did not read back {write}: {response.text}")

    def save_next(self, client, number):
        """The next version of a prompt that nobody else writes, so no race can excuse a conflict."""
        request = {"type": "save", "promote": False, "expect": number % WRITES_PER_PROMPT}
        return Write(
            f"{client}-{number}", f"campaign/{client}-{number // WRITES_PER_PROMPT}", request, time.monotonic()
        )

    def relay(self, apis):
        """Each write needs the one before it, which another node may have taken a moment ago."""
        random, numbers = Random(f"{self.seed}/relay"), itertools.count()
        for _ in self.ticks():
            order = random.sample(apis, len(apis))
            for first in range(len(order)):
                self.send(self.save_next("relay", next(numbers)), order[first:] + order[:first], RACER_TIMEOUT)

    def probe(self, apis, node):
        """Writes through one node, when asked."""
        for number, _ in enumerate(filter(lambda _: self.wrote[node] <= self.asked, self.ticks())):
            self.wrote[node] = self.send(self.save_next(f"probe-{node}", number), [apis[node]], WRITE_TIMEOUT)

    def time_to_write(self, nodes, limit):
        """The seconds until each of these nodes has taken a write that was sent from now on, or None."""
        self.asked = start = time.monotonic()
        while not all(self.wrote[node] > start for node in nodes):
            if time.monotonic() - start > limit:
                return None
            time.sleep(0.02)
        return time.monotonic() - start

    def keep_reading(self, apis, node):
        reads, newest = self.reads[node], 0
        while not self.all_stop.wait(self.period / 2):
            start, response = time.monotonic(), None
            with contextlib.suppress(httpx.TransportError):
                response = apis[node].get("/v1/resolve", params={"ref": FIXED}, timeout=READ_TIMEOUT)
            span = (start, time.monotonic())
            if response is None or not response.is_success:
                reads.failed.append(span)
                continue
            reads.count += 1
            reads.slow += [span] * (span[1] - start > 0.01)
            if (revision := int(response.headers["Promptd-Revision"])) < newest:
                self.violations.append(f"node {node} went back from revision {newest} to {revision}")
            newest = revision

    def follow(self, apis, nodes, commits):
        """With several nodes, it also leaves one that is well, now and then."""
        for node in itertools.takewhile(lambda _: not self.all_stop.wait(0.1), itertools.cycle(nodes)):
            after = f"{commits[-1]['history']}:{commits[-1]['revision']}" if commits else "0"
            options = {"params": {"after": after}, "headers": {"Promptd-Min-Revision": after}, "timeout": 3}
            with contextlib.suppress(httpx.TransportError), apis[node].stream("GET", "/v1/watch", **options) as feed:
                assert feed.status_code in (200, 503), feed.read()
                data = (json.loads(line[5:]) for line in feed.iter_lines() if line.startswith("data:"))
                for commit in itertools.islice(data, 200 if len(nodes) > 1 else None):
                    commits.append(commit)
