#!/usr/bin/env python3
"""Prints the licences of all that is compiled into promptd, as a binary's distribution must.

With --check, fails if a crate's licence is not allowed, or if a dependency is declared and never used.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PERMISSIVE = "MIT MIT-0 Apache-2.0 BSD-2-Clause BSD-3-Clause ISC Zlib BSL-1.0 Unicode-3.0 Unlicense CC0-1.0"
# The MPL covers a crate's own files, which are not changed here.
ALLOWED = {*PERMISSIVE.split(), "Apache-2.0 WITH LLVM-exception", "MPL-2.0", "MPL-2.0+"}
NOTICE = re.compile(r"licen[sc]e|copying|notice", re.IGNORECASE)

Package = dict[str, Any]


def is_allowed(expression: str) -> bool:
    """Evaluates an SPDX expression, from its innermost brackets outward."""
    while inner := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(inner[0], "MIT" if is_allowed(inner[1]) else "refused")
    choices = re.split(r" OR |/", expression)
    return any(all(name.strip() in ALLOWED for name in choice.split(" AND ")) for choice in choices)


def packages() -> list[Package]:
    command = ["cargo", "metadata", "--locked", "--format-version", "1", "--filter-platform", "host-tuple"]
    found: list[Package] = json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]
    return found


def unused(package: Package) -> list[str]:
    folder = Path(package["manifest_path"]).parent

    def code(*parts: str) -> str:
        return "".join(file.read_text() for part in parts for file in (folder / part).rglob("*.rs"))

    product, rest = code("src"), code("tests", "benches", "examples")
    return [
        it["name"]
        for it in package["dependencies"]
        if not re.search(rf"\b{it['name'].replace('-', '_')}(::|\")", product + rest if it["kind"] else product)
    ]


def check() -> None:
    faults = []
    for package in packages():
        if not is_allowed(package["license"] or ""):
            faults.append(f"{package['name']} has the licence {package['license']}, which is not allowed")
        if package["source"] is None:
            faults += [f"{package['name']} does not use {name}" for name in unused(package)]
    sys.exit("\n".join(faults) or None)


def print_notices() -> None:
    holders = defaultdict(list)
    print("The source of each crate is at https://crates.io/crates/NAME/VERSION. Some are only used to build.\n")
    for package in filter(lambda package: package["source"], packages()):
        print(f"{package['name']} {package['version']}: {package['license']}")
        for file in sorted(Path(package["manifest_path"]).parent.iterdir()):
            if file.is_file() and NOTICE.match(file.name):
                holders[file.read_text(errors="replace").strip()].append(package["name"])
    holders[(ROOT / "console/app/vendor/licences.txt").read_text()].append("the console's libraries")
    for text, names in holders.items():
        print(f"\n===== {', '.join(names)}\n\n{text}")


if __name__ == "__main__":
    check() if sys.argv[1:] == ["--check"] else print_notices()
