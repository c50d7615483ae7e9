"""What the registry holds, and where each marker is in it.

The model learns of a write from the log, which it reads as the administrator. So it keeps up with any route that
writes, also a new one. It takes only facts from there: who may read them is for `oracle` to say.

Nothing is ever taken out, because a read with `at` can go back to any revision.
"""

import itertools
import json
import re
from dataclasses import dataclass, field

from support.daemon import ok
from support.secrecy.markers import markers_in

# The section that bases keep in a message. A layer lists its override of it under `system`, like any other.
MESSAGE_SECTION = "question"
INCLUDE = re.compile(r"\{\{> ?([^\s@}]+)(?:@([^\s}]+))?")


@dataclass(frozen=True)
class Link:
    name: str
    # A label, a number, or "" for the default label.
    selector: str
    extends: bool


@dataclass
class Version:
    revision: int
    markers: set
    # The part of `markers` that an include brings along.
    system: set
    links: list


@dataclass
class Note:
    """Markers that lie beside the text: a reason, an evaluation, or the path of a file."""

    revision: int
    markers: set
    # The versions that it speaks of. It is as private as a draft while one of them is a draft.
    versions: set = field(default_factory=set)
    proposal: int | None = None


@dataclass(eq=False)
class Layer:
    """The versions of one prompt at one scope. The base counts as a layer here."""

    prompt: "Prompt"
    scope: str
    versions: dict = field(default_factory=dict)
    released: set = field(default_factory=set)
    labels: dict = field(default_factory=dict)
    notes: list = field(default_factory=list)
    # The subject who first linked this layer to each name.
    linked_by: dict = field(default_factory=dict)


@dataclass(eq=False)
class Prompt:
    # Each name that it has had, with the revision that gave it. The last is the present one.
    names: list
    # `base`, or the owner's scope for a personal template.
    home: str
    layers: dict = field(default_factory=dict)
    descriptions: list = field(default_factory=list)

    @property
    def name(self):
        return self.names[-1][1]

    def names_since(self, revision):
        """The names under which something that was written at `revision` can be asked for."""
        earlier = [name for given, name in self.names if given <= revision]
        return earlier[-1:] + [name for given, name in self.names if given > revision]


def parse_version(revision, scope, content):
    sections = content.get("system", [])
    if scope != "base" and isinstance(sections, list):
        sections = [section for section in sections if section["name"] != MESSAGE_SECTION]
    links = [Link(name, selector, False) for name, selector in INCLUDE.findall(json.dumps(content))]
    if "extends" in content:
        name, _, selector = content["extends"].partition("@")
        links.append(Link(name, selector, True))
    return Version(revision, markers_in(content), markers_in([sections, content.get("extends")]), links)


class Model:
    def __init__(self, admin):
        self.admin = admin
        self.revision = 0
        self.prompts = []
        # The status of each proposal, by its id.
        self.proposals = {}
        # The markers of each project's documents, also of those that were only proposed.
        self.projects = {}
        # The markers in events that are about no prompt: those of tokens, files, policies and the catalogue.
        self.administration = set()

    def layers(self):
        """Without those of the packaged prompts, which have no markers."""
        marked = [prompt for prompt in self.prompts if markers_in(prompt.name)]
        return [layer for prompt in marked for layer in prompt.layers.values() if layer.versions]

    def find(self, name, home="base"):
        return next((prompt for prompt in self.prompts if (prompt.name, prompt.home) == (name, home)), None)

    def layer(self, name, scope):
        """A user's scope means their layer, else their template, else a new layer, else a new template."""
        shared = self.find(name)
        prompt = shared if shared and scope in shared.layers else self.find(name, scope) or shared
        if not prompt:
            prompt = Prompt([(self.revision, name)], scope if scope.startswith("user:") else "base")
            self.prompts.append(prompt)
        return prompt.layers.setdefault(scope, Layer(prompt, scope))

    def new_commits(self):
        """The events of each commit that has not been applied."""
        events = self.admin.events(after=self.revision, limit=1000)
        return [list(commit) for _, commit in itertools.groupby(events, lambda event: event["revision"])]

    def catch_up(self):
        for commit in self.new_commits():
            self.apply(commit)

    def apply(self, commit):
        self.revision = commit[0]["revision"]
        # Every event has the name that its prompt has after the commit, so renames come first.
        for event in commit:
            if event["type"] == "prompt.renamed":
                prompt = self.layer(event["old_name"], event["scope"]).prompt
                prompt.names.append((self.revision, event["name"]))

        reasons = {}

        def reason_at(layer):
            if layer not in reasons:
                reasons[layer] = Note(self.revision, markers_in(commit[0].get("reason")))
                layer.notes.append(reasons[layer])
            return reasons[layer]

        for event in commit:
            if event["type"].startswith("proposal."):
                for layer in self._apply_proposal(event):
                    reason_at(layer).proposal = event["proposal"]
            if event.get("name") and event.get("scope"):
                layer = self.layer(event["name"], event["scope"])
                self._apply_to_layer(event, layer, reason_at(layer))
            elif event["type"] != "scope.created":
                self.administration |= markers_in(event)
                if event["type"].startswith("project."):
                    project = self.admin.read(f"projects/{event['id']}", at=self.revision).json()
                    self.projects.setdefault(event["id"], set()).update(markers_in([project, event]))

    def _apply_proposal(self, event):
        """Gives the layers that the proposal would move."""
        proposal = ok(self.admin.read(f"proposals/{event['proposal']}", at=self.revision))
        self.proposals[proposal["id"]] = proposal["status"]
        if project := proposal.get("project"):
            self.projects.setdefault(project["id"], set()).update(markers_in([project, event]))
        # A step has the name that its prompt had when it was proposed.
        return [
            layer
            for step in proposal["steps"]
            for layer in self.layers()
            if layer.scope == step["scope"] and step["name"] in layer.prompt.names_since(0)
        ]

    def _apply_to_layer(self, event, layer, reason):
        where = {"name": event["name"], "scope": event["scope"], "at": self.revision}
        number = event.get("version")
        match event["type"]:
            case "version.saved":
                [saved] = ok(self.admin.read("versions", version=number, **where))["versions"]
                layer.versions[number] = parse_version(self.revision, layer.scope, saved["content"])
                for link in layer.versions[number].links:
                    layer.linked_by.setdefault(link.name, event["actor"])
                reason.versions.add(number)
            case "version.evaluated":
                layer.notes.append(Note(self.revision, markers_in(event["evaluation"]), {number}))
                reason.versions.add(number)
            case "label.moved" if number is None:
                layer.labels.pop(event["label"], None)
            case "label.moved":
                layer.labels[event["label"]] = number
                layer.released |= {number, *(share["version"] for share in event.get("split") or [])}
            case "prompt.described":
                description = ok(self.admin.read("prompt", **where)).get("description")
                layer.prompt.descriptions.append(Note(self.revision, markers_in(description)))
            case "file.claimed":
                layer.notes.append(Note(self.revision, markers_in(event["file"])))
