"""Three NATS servers that replicate, and daemons on them. `pytest_plugins` brings in the fixtures."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, build_opener

import pytest

from support.daemon import ROOT, Daemon, eventually, free_port, ok
from support.nats import Server

NEW_NATS = ROOT / ".tools/nats/nats-server"
ADMIN_TOKEN = "the-admin-token-of-a-cluster-under-test"


class Replica(Server):
    """One server of a NATS cluster. It dials its peers at `routes`, and is dialled at `route_port`."""

    def __init__(self, folder, name, route_port, routes, config="", routing=""):
        self.name, self.route_port, self.monitor_port = name, route_port, free_port()
        peers = ", ".join(f'"nats://127.0.0.1:{port}"' for port in routes)
        config += f"""
            server_name: {name}
            http: 127.0.0.1:{self.monitor_port}
            cluster {{
              name: test, listen: 127.0.0.1:{route_port}, routes: [{peers}]
              {routing}
            }}
        """
        super().__init__(folder, config=config)
        assert NEW_NATS.exists(), "run scripts/fetch-nats"
        self.program = NEW_NATS

    def monitor(self, page):
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self.monitor_port}/{page}", timeout=30) as answer:
            return json.load(answer)

    def has_leader(self):
        return bool(self.monitor("jsz").get("meta_cluster", {}).get("leader"))


class Cluster:
    """It starts nothing until it is asked to. `servers` are NATS, and `nodes` are daemons."""

    def __init__(self, folder):
        self.folder, self.servers, self.nodes = folder, [], []

    def _new_folder(self, name):
        (self.folder / name).mkdir(parents=True)
        return self.folder / name

    def start_servers(self, count=3, config="", routing="", via=lambda _from, _to, port: port):
        """`config` and `routing` are more lines for the file and for its `cluster` block. `via` gives the port
        at which one server dials another, so that a link can go through a proxy."""
        ports = [free_port() for _ in range(count)]
        for index, port in enumerate(ports):
            routes = [via(index, other, ports[other]) for other in range(count) if other != index]
            name = f"nats-{index}"
            self.servers.append(Replica(self._new_folder(name), name, port, routes, config, routing))
            self.servers[-1].start()
        while not self._all_have_joined():
            for server in self.servers:
                server.kill()
                shutil.rmtree(server.folder / "store")
            for server in self.servers:
                server.start()
        return self

    def _all_have_joined(self):
        """About once in 200 starts, two NATS servers elect a leader that never takes the third into its group."""
        eventually(lambda: all(server.has_leader() for server in self.servers), 120)
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline:
            groups = [server.monitor("jsz")["meta_cluster"] for server in self.servers]
            if any(len(group.get("replicas", [])) == len(self.servers) - 1 for group in groups):
                return True
            time.sleep(0.05)
        return False

    def urls(self, first=0):
        """Every server, beginning with that one."""
        count = len(self.servers)
        return ",".join(self.servers[(first + step) % count].url for step in range(count))

    def node(self, *args, nats=None, env=None, **options):
        """One more daemon, not yet started. All have the same admin token."""
        index = len(self.nodes)
        args = ("--cluster", "--nats", nats or self.urls(index), *args)
        env = {"PROMPTD_ADMIN_TOKEN": ADMIN_TOKEN} | (env or {})
        self.nodes.append(Daemon(self._new_folder(f"node-{index}"), *args, env=env, **options))
        self.nodes[-1].address = f"127.0.0.1:{free_port()}"
        return self.nodes[-1]

    def start_nodes(self, *args, count=3, **options):
        """All at once, as a deployment starts them."""
        nodes = [self.node(*args, **options) for _ in range(count)]
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(Daemon.start, nodes))

    def stream_leader(self, stream="PROMPTD_LOG"):
        """The running server that leads the stream, if one does."""
        for server in filter(is_running, self.servers):
            for account in server.monitor("jsz?streams=true").get("account_details", []):
                for detail in account.get("stream_detail", []):
                    if detail["name"] == stream and detail.get("cluster", {}).get("leader") == server.name:
                        return server

    def agreed(self, seconds=60):
        """Waits until the running nodes have one history, revision and hash, and gives those."""

        def place():
            statuses = [ok(node.api.read("status")) for node in filter(is_running, self.nodes)]
            places = {(status["history"], status["revision"], status["head"]) for status in statuses}
            return len(places) == 1 and places.pop()

        return eventually(place, seconds)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self.servers:
            for client in server.clients:
                client.close()
        for part in self.nodes + self.servers:
            part.kill()
        for node in self.nodes:
            assert not node.process or "panicked" not in node.logs(), node.logs()


def is_running(part):
    return part.process is not None and part.process.poll() is None


@pytest.fixture
def servers(tmp_path_factory):
    """A cluster with its three NATS servers running, and no node."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster.start_servers()


@pytest.fixture
def cluster(servers):
    """Three NATS servers and three nodes."""
    servers.start_nodes()
    return servers
