"""Nodes of a cluster on one NATS server, which is enough for all but the loss of a server."""

import pytest

from support.cluster import Cluster
from support.daemon import eventually, ok
from support.links import Link

LOG = "PROMPTD_LOG"


class Nodes(Cluster):
    """`nats` is a client of the server."""

    def __init__(self, folder, broker):
        super().__init__(folder)
        self.broker, self.nats, self.links = broker, broker.connect(), []

    def node(self, *args, via=None, **options):
        """`via` are the links or servers to list in --nats."""
        name = f"n{len(self.nodes)}"
        args = ("--cluster-replicas", 1, "--cluster-node", name, *args)
        urls = ",".join(f"nats://127.0.0.1:{it.port}" for it in via or [self.broker])
        node = super().node(*args, nats=urls, **options)
        node.name = name
        return node

    def link(self):
        self.links.append(Link(self.broker.port))
        return self.links[-1]

    def linked(self):
        """A running node, and the link through which it reaches the server."""
        link = self.link()
        return self.node(via=[link]).start(), link

    def __exit__(self, *_):
        for link in self.links:
            link.close()
        super().__exit__()


@pytest.fixture
def nodes(broker, tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("nodes"), broker) as nodes:
        yield nodes


def standing(node):
    return ok(node.api.read("status"))["cluster"]


def deliverer(nodes):
    """Waits until these all take the same one of them for the node that sends events and webhooks."""

    def named():
        names = {tuple(it["name"] for it in standing(node)["nodes"] if it["delivers"]) for node in nodes}
        return next((node for node in nodes if names == {(node.name,)}), None)

    return eventually(named)


def until_written(write):
    """Gives the first answer that is not a 503."""
    return eventually(lambda: (answer := write()).status_code != 503 and answer, 60)


def versions(api, name):
    answer = api.read("versions", name=name)
    return len(ok(answer)["versions"]) if answer.status_code != 404 else 0
