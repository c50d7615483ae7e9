"""No answer, error, event or feed holds a marker from a text, name or id that the token may not read.

Each seed builds a random registry, and lets tokens with random grants call every operation that the daemon describes.
`PROMPTD_SEEDS=100..200` runs the seeds from 100 to 199, and `PROMPTD_SEEDS=7..8` repeats seed 7 alone.
"""

import os
from random import Random

import pytest
from support.daemon import ok
from support.secrecy.endpoint import endpoint
from support.secrecy.grants import ADMIN, random_tokens
from support.secrecy.operations import http_operations
from support.secrecy.probe import Probe
from support.secrecy.report import Report
from support.secrecy.world import World

SEEDS = range(*map(int, os.environ.get("PROMPTD_SEEDS", "2..5").split("..")))
TOKENS = 8

# promptd stores no traces or scores, and has these routes only to say so.
ALWAYS_REFUSED = {"POST /api/public/otel/v1/traces", "POST /api/public/scores", "POST /api/public/ingestion"}


def run_seed(seed, report, start_daemon, folder, url):
    world = World(Random(seed), url)
    world.write_files(folder)
    daemon = start_daemon("--watch", f"files={folder}")
    world.build(daemon.api)
    operations = list(http_operations(ok(daemon.api.get("/openapi.json"))))

    probes = []
    for index, grants in enumerate(random_tokens(world.random, world, TOKENS)):
        probes.append(Probe(world, report, seed, f"token-{index}", grants))
        probes[-1].run(operations)
    administrator = Probe(world, report, seed, "administrator", [{"permissions": [ADMIN], "names": ["**"]}])
    administrator.run_as_administrator(operations, ALWAYS_REFUSED)
    for probe in probes:
        probe.judge_feeds()
    daemon.kill()


@pytest.mark.timeout(300 * len(SEEDS))
def test_no_answer_holds_what_the_token_may_not_read(start_daemon, tmp_path_factory):
    report = Report()
    with endpoint() as url:
        for seed in SEEDS:
            run_seed(seed, report, start_daemon, tmp_path_factory.mktemp("files"), url)
    if problems := report.leaks() + report.gaps(ALWAYS_REFUSED):
        pytest.fail("\n\n".join(problems), pytrace=False)
