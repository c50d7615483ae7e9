"""A cluster whose every link goes through a proxy, and the ways to break it."""

import contextlib
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from support.cluster import Cluster
from support.daemon import Daemon, eventually
from support.links import Link

SIZE = 3
CUTS = {"silently": Link.hold, "one way": lambda link: link.hold(out=False), "with resets": Link.reset}
PROCESS_LOSSES = ["kill node", "pause node", "kill server", "pause server"]
LINK_FAULTS = ["isolate node", "isolate server", "cut node from server", "cut route", "slow node"]
KINDS = [*PROCESS_LOSSES, *LINK_FAULTS, "kill two servers"]


@dataclass(frozen=True)
class Fault:
    kind: str
    node: int
    # Counted from the stream's leader, which is 0.
    server: int
    cut: str
    # A brief fault ends after `seconds`. Any other lasts until writes have resumed, and then that much longer.
    is_brief: bool
    seconds: float

    def __str__(self):
        place = f"node {self.node}" if self.kind.endswith(" node") else f"leader+{self.server}"
        how = [self.cut] * self.kind.startswith(("cut", "isolate")) + ["briefly"] * self.is_brief
        return ", ".join([self.kind, place, *how])


def plan(random, count, only=None):
    """Each kind comes as often as any other, and the loss of one process twice as often."""
    kinds = []
    while len(kinds) < count:
        kinds += random.sample(deck := only or KINDS + PROCESS_LOSSES, len(deck))
    return [
        Fault(
            kind,
            node=random.randrange(SIZE),
            server=random.choice([0, 0, 1, 2]),
            cut=random.choice(list(CUTS)),
            is_brief=kind == "kill two servers" or random.random() < 0.25,
            seconds=random.uniform(0.05, 2),
        )
        for kind in kinds[:count]
    ]


class LinkedCluster(Cluster):
    """`routes[a, b]` is how server a dials server b, and `uplinks[n, s]` how node n reaches server s."""

    def __init__(self, folder):
        super().__init__(folder)
        self.routes, self.uplinks, self.nowhere = {}, {}, socket.socket()

    def start(self):
        def via(source, target, port):
            self.routes[source, target] = Link(port)
            return self.routes[source, target].port

        # Servers tell each other where to find a third. This port of ours refuses, so none gets round its proxy.
        self.nowhere.bind(("127.0.0.1", 0))
        routing = f'no_advertise: true, advertise: "127.0.0.1:{self.nowhere.getsockname()[1]}"'
        self.start_servers(SIZE, "jetstream { sync_interval: always }", routing, via)
        for node in range(SIZE):
            self.uplinks |= {(node, index): Link(server.port) for index, server in enumerate(self.servers)}
            self.node(nats=",".join(f"nats://127.0.0.1:{link.port}" for link in self.links_of(node)))
        with ThreadPoolExecutor(SIZE) as pool:
            list(pool.map(Daemon.start, self.nodes))
        return self

    def links_of(self, node):
        return [self.uplinks[node, (node + step) % SIZE] for step in range(SIZE)]

    def lagging(self):
        """The servers that the leader of the log's stream does not count as current."""
        leader = eventually(self.stream_leader, 120)
        streams = leader.monitor("jsz?streams=true")["account_details"][0]["stream_detail"]
        (log,) = [stream["cluster"] for stream in streams if stream["name"] == "PROMPTD_LOG"]
        current = [leader.name, *(replica["name"] for replica in log.get("replicas", []) if replica["current"])]
        return [server for server in self.servers if server.name not in current]

    def inflict(self, fault):
        """A context in which the fault holds."""
        first = (self.servers.index(eventually(self.stream_leader, 120)) + fault.server) % SIZE
        pair = {first, (first + 1) % SIZE}
        match fault.kind:
            case "kill node":
                return killed(self.nodes[fault.node])
            case "pause node":
                return paused(self.nodes[fault.node])
            case "kill server":
                return killed(self.servers[first])
            case "pause server":
                return paused(self.servers[first])
            case "kill two servers":
                return killed(*(self.servers[index] for index in pair))
            case "slow node":
                # It goes on deciding, always against a state that is a little old.
                return cut(self.links_of(fault.node), Link.slow)
            case "isolate node":
                links = self.links_of(fault.node)
            case "isolate server":
                links = [link for ends, link in self.routes.items() if first in ends]
            case "cut node from server":
                links = [self.uplinks[fault.node, first]]
            case "cut route":
                links = [link for ends, link in self.routes.items() if set(ends) == pair]
        return cut(links, CUTS[fault.cut])

    def __exit__(self, *error):
        for link in [*self.routes.values(), *self.uplinks.values()]:
            link.close()
        self.nowhere.close()
        super().__exit__(*error)


@contextlib.contextmanager
def killed(*parts):
    for part in parts:
        part.kill()
    yield
    for part in parts:
        part.start()


@contextlib.contextmanager
def paused(part):
    part.process.send_signal(signal.SIGSTOP)
    yield
    part.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def cut(links, how):
    for link in links:
        how(link)
    yield
    for link in links:
        link.mend()
