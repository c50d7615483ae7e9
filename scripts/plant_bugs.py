#!/usr/bin/env python3
"""Checks that the two property tests can fail: plants one bug at a time in `src`, and expects its property to catch it.

Run it after `source scripts/setup`, with nothing else building. Each file is put back as it was.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent

BUILD = {
    "writes": "cargo test --quiet --workspace --test guards --no-run",
    "reads": "cargo build --quiet --workspace --bins",
}
TEST = {
    "writes": "cargo test --quiet --workspace --test guards",
    "reads": "pytest --quiet --timeout 0 tests/e2e/test_reads_property.py",
}
# A bug that the short run misses gets these seeds too.
MORE_SEEDS = {"writes": "200..2000", "reads": "5..20"}


class Bug(NamedTuple):
    property: str
    what: str
    file: str
    right: str
    wrong: str


BUGS = [
    Bug(
        "writes",
        "Users' links are not followed",
        "render/dependants.rs",
        "(reach == Reach::Everyone).then",
        "(reach == Reach::Everyone && false).then",
    ),
    Bug(
        "writes",
        "A project's link and a user's layer are not combined",
        "render/dependants.rs",
        "level if level > self.shared.level() =>",
        "level if level > self.shared.level() && self.user.is_none() =>",
    ),
    Bug(
        "writes",
        "Layers do not make a proposal stale",
        "decide/inputs.rs",
        "shared.chain(of_users).all(|line|",
        "shared.chain(of_users).take(0).all(|line|",
    ),
    Bug(
        "writes",
        "Every undo is free",
        "decide/policies.rs",
        "guarded.all(|case| earlier",
        "guarded.all(|case| true || earlier",
    ),
    Bug(
        "writes",
        "A label that falls back needs no grant",
        "decide/labels.rs",
        "|served| limited.contains_key(",
        "|served| false && limited.contains_key(",
    ),
    Bug(
        "writes",
        "A shared draft hides a personal template",
        "render/select.rs",
        "shared.as_ref().is_ok_and(|shared| !shared.version.is_draft(self.at))",
        "self.state.shared(&reference.name, self.at).is_some()",
    ),
    Bug(
        "writes",
        "Withdrawing a version is no promotion",
        "model/meaning.rs",
        'promotion(["version", "withdrawn"]',
        'record(["version", "withdrawn"]',
    ),
    Bug(
        "writes",
        "Only the largest share of a canary counts",
        "decide/effect.rs",
        "self.variants.iter().map(|variant| (&variant.buckets,",
        "self.variants.iter().take(1).map(|variant| (variant.buckets.len() > 100,",
    ),
    Bug(
        "reads",
        "A link needs no right to its target's layers",
        "decide/version.rs",
        "if !self.caller.renders_wherever(",
        "if false && !self.caller.renders_wherever(",
    ),
    Bug(
        "reads",
        "Refusals name everything",
        "model/error.rs",
        "|detailed| detailed.is_fit_for(caller)",
        "|_| true",
    ),
    Bug(
        "reads",
        "Anyone gets a draft's reason",
        "query/mod.rs",
        "self.may_read_version(name, scope, version) || self.caller.may(Permission::AuditRead",
        "true || self.may_read_version(name, scope, version) || self.caller.may(Permission::AuditRead",
    ),
    Bug(
        "reads",
        "Promote alone reads drafts",
        "model/rights.rs",
        "self.may(Permission::Read, name, scope) && self.may_promote_some_label(",
        "self.may_promote_some_label(",
    ),
    Bug(
        "reads",
        "A rename's event shows both names",
        "query/events.rs",
        "if notice.old_name.is_some() && scope.is_some()",
        "if false && scope.is_some()",
    ),
]


def run(command: str, seeds: str | None = None) -> int:
    environment = os.environ | ({"PROMPTD_SEEDS": seeds} if seeds else {})
    return subprocess.run(command.split(), cwd=ROOT, env=environment, capture_output=True, check=False).returncode


def verdict(bug: Bug) -> str:
    path = ROOT / "src" / bug.file
    source = path.read_text()
    if source.count(bug.right) != 1:
        return "FAILED: the code has changed"
    try:
        path.write_text(source.replace(bug.right, bug.wrong))
        if run(BUILD[bug.property]) != 0:
            return "FAILED: it does not compile"
        if run(TEST[bug.property]) != 0:
            return "In the short run"
        if run(TEST[bug.property], MORE_SEEDS[bug.property]) != 0:
            return "With more seeds"
        return "FAILED: not caught"
    finally:
        path.write_text(source)


def main() -> int:
    for name, test in TEST.items():
        if run(BUILD[name]) != 0 or run(test) != 0 or run(test, MORE_SEEDS[name]) != 0:
            sys.exit(f"The property of {name} fails with no bug planted.")
    failures = 0
    for bug in BUGS:
        result = verdict(bug)
        failures += result.startswith("FAILED")
        print(f"| {bug.property.capitalize()} | {bug.what} | {result} |", flush=True)
    # The binary in `target` still has the last bug.
    run(BUILD["reads"])
    return failures


if __name__ == "__main__":
    sys.exit(main())
