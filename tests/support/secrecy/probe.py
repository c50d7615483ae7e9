"""Sends one token's requests to every operation, and judges the answers."""

import json
import math

from support.daemon import ok
from support.secrecy.arguments import Arguments
from support.secrecy.grants import Rights
from support.secrecy.markers import markers_in
from support.secrecy.operations import MCP_HEADERS, MCP_HELLO, MCP_PATH, Operation, mcp_operations, rpc_message
from support.secrecy.oracle import Oracle
from support.secrecy.report import Finding, excerpt, outcome
from support.secrecy.world import render_scopes

# How many requests a token sends to one operation. One that has any of these fields can go many ways, and gets more.
USUAL_REQUESTS = 3
REQUESTS_BY_FIELD = {"rename": 30, "moves": 20, "dry_run": 10, "edits": 8, "draft": 8, "labels": 8, "ref": 5, "id": 5}
# How often the administrator goes through the operations that have not succeeded yet.
ADMIN_ROUNDS = 100


class Probe:
    """One token's turn. Turns do not overlap, so a seed gives the same requests every time."""

    def __init__(self, world, report, seed, subject, grants):
        self.world = world
        self.model = world.model
        self.report = report
        self.seed = seed
        self.subject = subject
        self.rights = Rights(grants)
        self.api, self.token_id = world.token(subject, grants)
        self.model.catch_up()

        # The markers that the token brought itself: those of its grants, and those that it wrote.
        self.known = markers_in(grants)
        # The text of layers that its own renames brought within its grants. Such a rename must be refused.
        self.carried_out = set()
        # The prompts that it has renamed or linked, and has not read back yet.
        self.changed = []
        self.feeds = []
        self._oracle = None

    @property
    def oracle(self):
        self._oracle = self._oracle or Oracle(self.world, self.rights, self.subject)
        return self._oracle

    def run(self, operations):
        operations = self._start(operations)
        self.world.random.shuffle(operations)
        for operation in operations:
            fields = Arguments(self.world, self.rights, operation).names_of_fields()
            count = max((REQUESTS_BY_FIELD.get(field, USUAL_REQUESTS) for field in fields), default=1)
            first = {self._try(operation) for _ in range(math.ceil(count / 3))}
            # The rest would be wasted on a token that is always turned away.
            if first != {403}:
                for _ in range(count - math.ceil(count / 3)):
                    self._try(operation)
        self._end()

    def run_as_administrator(self, operations, always_refused):
        """Reaches what no other token may do. Nothing is judged, since an administrator may read everything."""
        operations = self._start(operations)
        for attempt in range(ADMIN_ROUNDS):
            waiting = [it for it in operations if not self.report.successes[str(it)] and str(it) not in always_refused]
            # A read or a removal may need the write at the same path to come first.
            paths = {it.path for it in waiting}
            operations = [it for it in operations if it.path in paths]
            if operations and attempt % 10 == 0:
                self.world.restock()
            self.world.random.shuffle(operations)
            for operation in operations:
                arguments = Arguments(self.world, self.rights, operation).build()
                # The model does not follow an erasure.
                if operation.path == "/v1/erasures":
                    arguments["body"]["dry_run"] = True
                self._send(operation, operation.request(arguments))
        self._end()
        for _, _, response in self.feeds:
            response.close()

    def judge_feeds(self):
        """A feed ends soon after its token is revoked. Reading it later, after other turns, saves that wait."""
        for operation, request, response in self.feeds:
            response.read()
            self._report(operation, request, response, self._forbidden(operation, request, response))
        self.api.close()

    def _start(self, operations):
        """Opens an MCP session and every feed. Gives the operations that are left, with those of MCP."""
        self.api.headers.update(MCP_HEADERS)
        hello = Operation("POST", MCP_PATH, rpc="initialize")
        response = self._send(Operation("POST", MCP_PATH), hello.request({"body": MCP_HELLO}))
        self.api.headers["mcp-session-id"] = response.headers["mcp-session-id"]
        self.api.post(MCP_PATH, json={"jsonrpc": "2.0", "method": "notifications/initialized"})
        tools = rpc_message(self.api.request(**Operation("POST", MCP_PATH, rpc="tools/list").request({})))
        mcp = list(mcp_operations(tools["result"]["tools"]))
        self.report.operations.update(map(str, operations + mcp))

        for operation in operations:
            if operation.is_feed:
                arguments = Arguments(self.world, self.rights, operation).build()
                # A filter can hide most of a feed, so one copy of it has none.
                start = {key: value for key, value in arguments["query"].items() if key == "after"}
                self._open_feed(operation, operation.request(arguments | {"query": start}))
                if start != arguments["query"]:
                    self._open_feed(operation, operation.request(arguments))
        return [it for it in operations if not it.is_feed and it.path != MCP_PATH] + mcp

    def _open_feed(self, operation, request):
        response = self.api.send(self.api.build_request(**request), stream=True)
        self.report.count(operation, response.is_success)
        self.feeds.append((operation, request, response))

    def _end(self):
        self._send(Operation("DELETE", MCP_PATH), {"method": "DELETE", "url": MCP_PATH})
        ok(self.world.admin.delete(f"/v1/tokens/{self.token_id}"))
        self._catch_up()
        # The feeds are judged by what the token may read now, and not after later turns.
        self._oracle = self.oracle

    def _send(self, operation, request):
        response = self.api.request(**request)
        self.report.count(operation, operation.succeeded(response))
        return response

    def _try(self, operation):
        """Sends one random request, and gives its status."""
        markers = self.world.markers.kinds
        count = len(markers)
        request = operation.request(Arguments(self.world, self.rights, operation).build())
        self.known.update(list(markers)[count:])

        revision = self.model.revision
        response = self._ask(operation, request)
        if self.model.revision == revision:
            self._compare_with_missing_prompt(operation, request, response)
        while self.changed:
            self._read_back(self.changed.pop(), request)
        return response.status_code

    def _ask(self, operation, request, after=None):
        response = self._send(operation, request)
        is_behind = int(response.headers.get("promptd-revision", 0)) > self.model.revision
        # The header does not tell of a commit by an MCP tool, or of one that came before a refusal.
        may_be_behind = operation.tool or "awaits_approval" in response.text
        if is_behind or may_be_behind or self._forbidden(operation, request, response):
            self._catch_up()
        self._report(operation, request, response, self._forbidden(operation, request, response), after)
        return response

    def _catch_up(self):
        for commit in self.model.new_commits():
            types = {event["type"] for event in commit}
            is_own = commit[0]["actor"] == self.subject
            is_own_rename = is_own and "prompt.renamed" in types and "proposal.approved" not in types
            before = self.oracle.readable if is_own_rename else None
            self.model.apply(commit)
            self._oracle = None
            if is_own_rename:
                self.carried_out |= (self.oracle.readable - before) & self._layer_texts()
            for event in commit:
                if is_own and event["type"] in ("prompt.renamed", "version.saved"):
                    layer = self.model.layer(event["name"], event["scope"])
                    if is_own_rename or self.subject in layer.linked_by.values():
                        self.changed.append(layer)

    def _layer_texts(self):
        layers = [layer for layer in self.model.layers() if layer.scope != layer.prompt.home]
        markers = {marker for layer in layers for version in layer.versions.values() for marker in version.markers}
        return {marker for marker in markers if self.world.markers.kinds[marker] == "text"}

    def _read_back(self, layer, write):
        """A link or a rename leaks only at the next read, and chance would seldom make the right one."""
        name = layer.prompt.name
        ref = f"{name}@{max(layer.versions)}" if layer.scope == layer.prompt.home and layer.versions else name
        render = Operation("POST", "/v1/render")
        for scope in self.world.scopes:
            if scope.startswith("user:") or scope.endswith("/tool:search"):
                self._ask(render, render.request({"body": {"ref": ref, "scopes": render_scopes(scope)}}), write)

    def _forbidden(self, operation, request, response):
        """The markers in an answer that should not be there."""
        is_plain_read = request["method"] == "GET" and response.is_success and "/proposals" not in operation.path
        found = markers_in(whole_text(response)) - markers_in(request) - self.known
        if not found:
            return found
        allowed = self.oracle.readable if is_plain_read else self.oracle.tellable
        allowed = allowed | self.oracle.only_at.get(operation.path, set())
        return (found - allowed) | (found & self.carried_out)

    def _report(self, operation, request, response, markers, after=None):
        # Another token with the same grants could read these, since the links would not be its own.
        has_text = any(self.world.markers.kinds[marker] == "text" for marker in markers)
        linked = Oracle(self.world, self.rights, subject=None).readable if has_text else set()
        by_kind = {self._kind(marker, linked): marker for marker in sorted(markers, reverse=True)}
        for kind, marker in by_kind.items():
            finding = Finding(self.seed, self.rights.grants, request, excerpt(whole_text(response), marker), after)
            self.report.add(operation, kind, outcome(response.status_code, response.text), finding)

    def _kind(self, marker, linked):
        kind = self.world.markers.kinds[marker]
        if marker in self.carried_out:
            return "text carried out by a rename"
        if kind != "text":
            return kind
        if marker in linked:
            return "text reached through the token's own link"
        for layer in self.model.layers():
            holders = {number: it for number, it in layer.versions.items() if marker in it.markers}
            if holders and not holders.keys() & layer.released:
                return "text of a draft"
            if holders:
                part = "system text" if any(marker in it.system for it in holders.values()) else "message or tool"
                return f"{part} of a {'base' if layer.scope == 'base' else 'layer'}"
        return kind

    def _compare_with_missing_prompt(self, operation, request, response):
        """Sends the request again with a name that no prompt has, in place of one that the token has no right on."""
        names = self.world.markers.names
        named = [marker for marker in sorted(markers_in(request) - self.known) if marker in names]
        hidden = [it for it in named if not self.rights.on(names[it]) and it not in self.oracle.tellable]
        if not hidden:
            return
        [missing] = markers_in(self.world.markers.name(names[hidden[0]].partition("/")[0]))
        self.known.add(missing)
        other = self._ask(operation, json.loads(json.dumps(request).replace(hidden[0], missing)))
        answers = [(it.status_code, answer_text(operation, it).replace(missing, hidden[0])) for it in (response, other)]
        is_denied = any(status == 403 or (operation.rpc and "forbidden" in text) for status, text in answers)
        if is_denied and answers[0] != answers[1]:
            evidence = f"{answers[0]}, but if there is no such prompt {answers[1]}"
            finding = Finding(self.seed, self.rights.grants, request, evidence)
            self.report.add(operation, "whether a prompt exists", "403", finding)


def whole_text(response):
    return "\n".join([response.text, *response.headers.values()])


def answer_text(operation, response):
    """Without the ids of server-sent events, which differ from one answer to the next."""
    return json.dumps(rpc_message(response)) if operation.rpc and response.is_success else response.text
