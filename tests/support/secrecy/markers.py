"""A marker is a word that is put in one text, name or id, and so can be recognised in any answer."""

import json
import re

# Letters and digits come through JSON, CSV, URLs and case folding unchanged.
MARKER = re.compile(r"zq\d{6}z")


def markers_in(value):
    return set(MARKER.findall(value if isinstance(value, str) else json.dumps(value)))


class Markers:
    def __init__(self):
        self.kinds = {}
        # Whole prompt names by their marker, also those that no prompt has yet.
        self.names = {}

    def new(self, kind):
        marker = f"zq{len(self.kinds):06}z"
        self.kinds[marker] = kind
        return marker

    def name(self, folder):
        marker = self.new("name")
        # `agent:write` applies only to names of the form `agents/<organisation>.<agent>`.
        self.names[marker] = f"agents/org.{marker}" if folder == "agents" else f"{folder}/{marker}"
        return self.names[marker]

    def text(self):
        return f"Say {self.new('text')}."
