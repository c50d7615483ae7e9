"""Which markers a token may read. These are the rules of docs/rights.md, written without the daemon's code.

Where the exact answer would need the state at each revision, the oracle allows too much and never too little. For
example, a link by label counts as a link to every released version of its target.
"""

from support.secrecy.grants import (
    AGENT_WRITE,
    ANY_SCOPE,
    AUDIT,
    CREATE,
    DELETE,
    METRICS,
    PROJECT_READ,
    PROMOTE,
    READ,
    UPDATE,
    has,
    matches,
)
from support.secrecy.markers import markers_in

SEES = (READ, UPDATE, AUDIT)
# A token that may move a prompt's labels may be told its name, though no list shows it the prompt.
IS_TOLD = (*SEES, PROMOTE, AGENT_WRITE)


class Oracle:
    """One token's view of the registry, at the model's present revision."""

    def __init__(self, world, rights, subject):
        self.world = world
        self.model = world.model
        self.rights = rights
        self.subject = subject

        self.readable = self._texts() | self._rendered() | self._notes(SEES) | self._names(SEES) | self._documents()
        # More may be said in a refusal, in the answer to a write, and in a proposal.
        self.tellable = self.readable | self._names(IS_TOLD) | self._proposals()
        # What one route shows besides, by its path.
        self.only_at = {
            "/v1/policies": self._names_in_policies(),
            "/v1/changes": self._names_in_policies(),
            "/v1/status": self._files_of_bases(),
            "/metrics": self._names_in_metrics(),
        }

    def _reads_drafts(self, name, scope):
        holds = self.rights.holds
        return holds([UPDATE], name, scope) or (holds([READ], name, scope) and holds([PROMOTE], name, scope))

    def _texts(self):
        """Versions as they were saved."""
        found = set()
        for layer in self.model.layers():
            for number, version in layer.versions.items():
                for name in layer.prompt.names_since(version.revision):
                    is_released = number in layer.released and self.rights.holds([READ], name, layer.scope)
                    if is_released or self._reads_drafts(name, layer.scope):
                        found |= version.markers
        return found

    def _renders_at(self, name, scope):
        """Whether the layers at `scope` apply to some render of `name` that the token may make."""
        if scope in ("base", "server"):
            # An editor renders unsaved drafts, and the server's layer applies to those too.
            return self.rights.holds([READ], name) or self.rights.holds([UPDATE], name, "base")
        if "/tool:" in scope:
            return self._renders_at(name, scope.rpartition("/")[0])
        if self.rights.holds([READ], name, scope):
            return True
        # Whoever reads below a project gets the project's layer too.
        patterns = [it for grant in self.rights.on(name) if has(grant, [READ]) for it in grant.get("scopes", [])]
        return any("/" in pattern and matches(pattern.split("/")[0], scope) for pattern in patterns)

    def _rendered(self):
        """Whatever reaches a render that the token may make."""
        found = set()
        for prompt in self.model.prompts:
            for name in prompt.names_since(0):
                if self._renders_at(name, prompt.home):
                    found |= self._rendered_as(prompt, name)
        return found

    def _rendered_as(self, root, name):
        scopes = {scope for scope in self.world.scopes if self._renders_at(name, scope)}
        found = set()
        links = []
        for layer in root.layers.values():
            with_drafts = layer.scope == root.home and self._reads_drafts(name, layer.scope)
            for number, version in layer.versions.items():
                is_served = layer.scope in scopes and (with_drafts or number in layer.released)
                if is_served and name in root.names_since(version.revision):
                    found |= version.markers | markers_in(layer.scope)
                    # To save a link, its author must be able to read the target wherever it reads this prompt. So
                    # its own links can bring it nothing new, and whatever they do bring is a leak.
                    links += [(it, it.extends) for it in version.links if layer.linked_by[it.name] != self.subject]

        followed = set()
        while links:
            link, is_whole = step = links.pop()
            if step in followed:
                continue
            followed.add(step)
            for layer, version in self._targets(link, scopes):
                found |= (version.markers if is_whole else version.system) | markers_in(layer.scope)
                links += [(it, is_whole and it.extends) for it in version.links]
        return found

    def _targets(self, link, scopes):
        """The versions that a link can bring into a render. Nothing can link to a personal template."""
        for prompt in self.model.prompts:
            if prompt.home != "base" or link.name not in prompt.names_since(0):
                continue
            for layer in prompt.layers.values():
                is_pinned = layer.scope == "base" and link.selector.isdigit()
                numbers = {int(link.selector)} if is_pinned else layer.released
                if layer.scope in scopes:
                    yield from ((layer, version) for number, version in layer.versions.items() if number in numbers)

    def _is_private(self, layer, note):
        """Whether a note is about a draft or a proposal, and not about something that was released."""
        if note.versions:
            return not note.versions & layer.released
        return note.proposal is not None and self.model.proposals[note.proposal] != "approved"

    def _notes(self, permissions):
        """Reasons, evaluations, paths of files, and descriptions."""
        found = set()
        # The packaged prompts have no markers, but the reason for seeding them has.
        for layer in [layer for prompt in self.model.prompts for layer in prompt.layers.values()]:
            for note in layer.notes:
                # A rename is also shown under the name before it, and a proposal under the name that it began with.
                for name in layer.prompt.names_since(0 if note.proposal else note.revision - 1):
                    if self._is_private(layer, note):
                        is_auditor = self.rights.holds([AUDIT], name, layer.scope)
                        may_read = is_auditor or self._reads_drafts(name, layer.scope)
                    else:
                        may_read = self.rights.holds(permissions if note.proposal else SEES, name, layer.scope)
                    if may_read:
                        found |= note.markers
        for prompt in self.model.prompts:
            scope = ANY_SCOPE if prompt.home == "base" else prompt.home
            for note in prompt.descriptions:
                if any(self.rights.holds(SEES, name, scope) for name in prompt.names_since(note.revision)):
                    found |= note.markers
        return found

    def _names(self, permissions):
        """The names of prompts, and the ids in scopes."""
        homes = {}
        for prompt in self.model.prompts:
            for name in prompt.names_since(0):
                # The name of a personal template is its owner's secret.
                homes.setdefault(name, []).append(ANY_SCOPE if prompt.home == "base" else prompt.home)
        found = set()
        for marker, name in self.world.markers.names.items():
            if any(self.rights.holds(permissions, name, scope) for scope in homes.get(name, [ANY_SCOPE])):
                found.add(marker)
        for scope in self.world.scopes:
            if any(self.rights.holds(permissions, name, scope) for name in homes):
                found |= markers_in(scope)
        return found

    def _documents(self):
        """Projects, and what only an auditor of everything sees."""
        found = set(self.model.administration) if self.rights.holds_everywhere([AUDIT]) else set()
        for project, markers in self.model.projects.items():
            if self.rights.holds([PROJECT_READ], project):
                found |= markers
        return found

    def _proposals(self):
        found = self._notes(IS_TOLD)
        # A change to a project is reviewed with rights on every name. Promote alone shows none of it.
        holds = self.rights.holds_everywhere
        if holds([UPDATE]) or (holds([READ]) and holds([PROMOTE])):
            found = found.union(*self.model.projects.values())
        return found

    def _names_in_policies(self):
        """A policy is listed to whoever has a right that it could get in the way of."""
        names = self.world.markers.names
        return {marker for marker, name in names.items() if self.rights.holds((*IS_TOLD, CREATE, DELETE), name)}

    def _files_of_bases(self):
        """A reader of every name gets every base, whichever scopes it reads at."""
        if not self.rights.holds_everywhere([READ]):
            return set()
        notes = [note for layer in self.model.layers() if layer.scope == "base" for note in layer.notes]
        return {marker for note in notes for marker in note.markers if self.world.markers.kinds[marker] == "file"}

    def _names_in_metrics(self):
        """The uses of a canary are counted by the name of its prompt."""
        if not self.rights.holds_everywhere([METRICS]):
            return set()
        return markers_in([prompt.names for prompt in self.model.prompts if prompt.home == "base"])
