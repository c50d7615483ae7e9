"""One campaign, from the first start to the verdict."""

import contextlib
import json
import time
from dataclasses import dataclass, field

import nats.errors
from support.daemon import eventually, run_cli
from support.nats import bodies, public_events

from campaign import checks
from campaign.faults import SIZE, LinkedCluster
from campaign.load import FIXED, Load

# A fault that stops writes for this long is mended, so that the campaign can go on.
PATIENCE = 25


@dataclass
class Result:
    violations: list = field(default_factory=list)
    # Each fault that lasted, with the seconds until every node that it spared had written, or None if one had not.
    pauses: list = field(default_factory=list)
    # Of NATS servers that did not catch up.
    restarts: int = 0
    writes: list = field(default_factory=list)
    commits: int = 0
    # These three leave out a node while it is killed or paused.
    reads: int = 0
    failed_reads: int = 0
    slowest_read: float = 0


def suffer(cluster, load, fault):
    """Gives the pause in writes, and the times between which the fault held."""
    spared = [node for node in range(SIZE) if node != fault.node or not fault.kind.endswith(" node")]
    context, start = cluster.inflict(fault), time.monotonic()
    with context:
        pause = None if fault.is_brief else load.time_to_write(spared, PATIENCE)
        time.sleep(fault.seconds)
    span = (start, time.monotonic())
    assert load.time_to_write(range(SIZE), 120), f"writes did not resume after: {fault}\n{load.violations}"
    return pause, span


def restart_stuck_servers(cluster):
    """Waits for full replication, or the next fault would be a second one. A server that was started again can follow
    its leader and yet never answer it. As the runbook says, that takes another restart."""
    deadline = time.monotonic() + PATIENCE
    while lagging := cluster.lagging():
        if time.monotonic() > deadline:
            lagging[0].kill()
            yield lagging[0].start()
            deadline = time.monotonic() + PATIENCE
        time.sleep(0.05)


def stored(listener):
    """`None` while the servers are still electing a leader, without which no reader can be made."""
    with contextlib.suppress(nats.errors.Error):
        return listener.stored()


def judge(cluster, load):
    _, head, _ = cluster.agreed(120)
    api = cluster.nodes[0].api
    events, public = api.events(), public_events(api)
    history = checks.recorded(load.writes, events)
    (cluster.folder / "writes.json").write_text(json.dumps(history))
    yield from load.violations
    yield from checks.log_has_no_gap(events, head)
    yield from checks.acknowledged_writes_are_in_the_log_once(load.writes, events)
    yield from checks.writes_are_linearizable(history)

    listener = cluster.servers[0].connect()
    # What has not arrived by then is reported below.
    with contextlib.suppress(AssertionError):
        eventually(lambda: all(feed and feed[-1]["revision"] == head for feed in load.feeds), 60)
        eventually(lambda: (state := listener.state()) and state.messages >= len(public), 60)
    for number, feed in enumerate(load.feeds):
        yield from checks.feed_is_the_log(f"feed {number}", [it for commit in feed for it in commit["events"]], events)
    yield from checks.feed_is_the_log("PROMPTD_EVENTS", bodies(eventually(lambda: stored(listener), 120)), public)

    # The stream itself has lost nothing if an empty node gets the same hash from it.
    cluster.node().start()
    cluster.agreed(120)
    for node in cluster.nodes:
        run_cli("verify", "--data", node.data)


def run(folder, faults, seed, period, say=lambda _: None):
    result, outages = Result(), [[] for _ in range(SIZE)]
    with LinkedCluster(folder) as cluster:
        cluster.start().nodes[0].api.publish(FIXED, "It never changes.")
        cluster.agreed()
        with Load([node.url for node in cluster.nodes], seed, period) as load:
            assert load.time_to_write(range(SIZE), 120), load.violations
            for number, fault in enumerate(faults, 1):
                say(f"{time.strftime('%H:%M:%S', time.gmtime())} {number:3} {fault}")
                pause, span = suffer(cluster, load, fault)
                for server in restart_stuck_servers(cluster):
                    result.restarts += 1
                    say(f"{'':12} {server.name} did not catch up, and was restarted")
                if fault.kind in ("kill node", "pause node"):
                    outages[fault.node].append(span)
                if not fault.is_brief:
                    result.pauses.append((fault, pause))
                    say(f"{'':12} writes " + ("did not resume" if pause is None else f"resumed in {pause:.1f} s"))
            load.finish_writes()
            result.violations = list(judge(cluster, load))
            result.writes, result.commits = load.writes, cluster.nodes[0].api.revision()

    for reads, spans in zip(load.reads, outages, strict=True):
        result.reads += reads.count
        result.failed_reads += len(apart(reads.failed, spans))
        result.slowest_read = max([result.slowest_read, *(end - start for start, end in apart(reads.slow, spans))])
    return result


def apart(spans, others):
    return [(start, end) for start, end in spans if not any(start <= to and since <= end for since, to in others)]
