"""The long campaign. `scripts/campaign` starts it."""

import argparse
import random
import shutil
import signal
import statistics
import sys
import tempfile
from pathlib import Path

from campaign.faults import KINDS, PROCESS_LOSSES, plan
from campaign.run import PATIENCE, run

RESUME_GOAL = 15


def report(result):
    """Prints the figures, and gives the goals that were missed."""
    print(
        f"\n| Fault | Held until writes resumed | Median pause | Longest | Over {PATIENCE} s |\n|---|---|---|---|---|"
    )
    for kind in KINDS:
        if held := [pause for fault, pause in result.pauses if fault.kind == kind]:
            ended = [pause for pause in held if pause is not None]
            figures = f"{statistics.median(ended):.1f} s | {max(ended):.1f} s" if ended else " | "
            print(f"| {kind} | {len(held)} | {figures} | {len(held) - len(ended)} |")
    conflicts, retried = sum(not it.answer for it in result.writes), sum(it.doubts > 0 for it in result.writes)
    print(f"\n{len(result.writes)} writes: {conflicts} conflicts, {retried} retried after an unknown outcome.")
    print(f"{result.commits} commits. {result.reads} reads. On running nodes, {result.failed_reads} failed", end="")
    print(f" and the slowest took {result.slowest_read:.2f} s.")
    print(f"{result.restarts} NATS servers were restarted, as they were still behind {PATIENCE} s after a fault.")
    missed = [
        f"writes did not resume within {RESUME_GOAL} s of: {fault}"
        for fault, pause in result.pauses
        if fault.kind in PROCESS_LOSSES and (pause is None or pause > RESUME_GOAL)
    ]
    return missed + ["reads failed on a running node"] * (result.failed_reads > 0)


def main():
    parser = argparse.ArgumentParser("scripts/campaign", description="Breaks a cluster under load, and checks it.")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="fixes the faults, not their timing")
    parser.add_argument("--period", type=float, default=0.25, help="seconds between bursts of writes")
    parser.add_argument("--only", action="append", choices=KINDS, help="leave out the other kinds of fault")
    options = parser.parse_args()
    if options.faults < 1 or options.period <= 0:
        parser.error("--faults and --period must be over 0")
    # So that the servers are stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    sys.stdout.reconfigure(line_buffering=True)

    folder = Path(tempfile.mkdtemp(prefix="promptd-campaign-"))
    print(f"Seed {options.seed}. Logs and data are in {folder}, which is removed if all is well.")
    faults = plan(random.Random(options.seed), options.faults, options.only)
    result = run(folder, faults, options.seed, options.period, print)
    missed = report(result)
    for title, lines in [("VIOLATION", result.violations), ("MISSED", missed)]:
        print(*(f"{title}: {line}\n" for line in lines[:50]), sep="", end="")
    print(f"{len(faults)} faults, {len(result.violations)} violations, {len(missed)} missed goals.")
    if result.violations or missed:
        sys.exit(1)
    shutil.rmtree(folder)


main()
