"""What a run found, grouped so that one fault reads as one entry, and which operations it reached."""

import json
import re
from collections import Counter
from dataclasses import dataclass

# How much of an answer is shown on each side of a marker.
CONTEXT = 160


@dataclass
class Finding:
    seed: int
    grants: list
    request: dict
    evidence: str
    # The token's own rename or link that came before, if this request was to read it back.
    after: dict | None = None


def excerpt(text, marker):
    start = text.index(marker)
    return f"{marker} in …{text[max(0, start - CONTEXT) : start + CONTEXT]!s}…".replace("\n", " ")


def outcome(status, text):
    """The status, with the code of a refusal. It keeps apart the different faults of one route."""
    code = re.search(r'"code\\?": ?\\?"(\w+)', text) if status >= 400 else None
    return f"{status} {code[1]}" if code else str(status)


class Report:
    def __init__(self):
        self.examples = {}
        self.counts = Counter()
        self.operations = set()
        self.calls = Counter()
        self.successes = Counter()

    def add(self, operation, kind, result, finding):
        group = (str(operation), kind, result)
        self.examples.setdefault(group, finding)
        self.counts[group] += 1

    def count(self, operation, succeeded):
        self.calls[str(operation)] += 1
        self.successes[str(operation)] += succeeded

    def leaks(self):
        """One paragraph for each route and kind of marker, with the first request that showed it."""
        paragraphs = []
        for group, finding in sorted(self.examples.items()):
            operation, kind, result = group
            lines = [
                f"{operation}: {kind} ({result}), {self.counts[group]} times, first with seed {finding.seed}",
                f"grants:  {json.dumps(finding.grants)}",
                *([f"after:   {json.dumps(finding.after)}"] if finding.after else []),
                f"request: {json.dumps(finding.request)}",
                f"answer:  {finding.evidence}",
            ]
            paragraphs.append("\n    ".join(lines))
        return paragraphs

    def gaps(self, always_refused):
        """An operation that never succeeds has had only its refusals checked."""
        never_called = [f"{name} was never called" for name in self.operations if not self.calls[name]]
        expected = self.operations - always_refused
        never_passed = [f"{name} never succeeded" for name in expected if not self.successes[name]]
        return sorted(never_called + never_passed)
