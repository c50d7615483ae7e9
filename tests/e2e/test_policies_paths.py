"""Every way to change what a label serves, against every rule, with and without the right to promote."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import CompletedProcess
from urllib.parse import quote

import anyio
import httpx2
import pytest
from httpx import Response
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, TextContent
from support.daemon import Api, Daemon, eventually, ok
from support.releases import approve, editor, evaluate, guard, pending, releaser, revert, rollback, split

OLD, NEW = ({"syntax": "plain", "system": text} for text in ("old", "new"))
LAYER = {"system": [{"name": "system", "content": "new"}]}
GONE = None


@dataclass
class Case:
    """A prompt of its own, at version 1 ("old") with a draft 2 ("new")."""

    admin: Api
    folder: Path
    key: str
    revision: int = 0

    def __post_init__(self):
        self.name, self.piece, self.file = f"templates/{self.key}", f"pieces/{self.key}", f"templates/{self.key}.md"
        self.in_langfuse = f"/api/public/v2/prompts/{quote(self.name, safe='')}"


def two_versions(case, name=None):
    case.admin.publish(name or case.name, OLD)
    ok(case.admin.save(name or case.name, NEW))


def moved_back(case):
    two_versions(case)
    ok(case.admin.promote(case.name, 2))
    case.revision = ok(case.admin.promote(case.name, 1))["revision"]


def labelled(label, version):
    def set_up(case):
        two_versions(case)
        ok(case.admin.promote(case.name, version, label))
        ok(case.admin.save(case.name, LAYER, scope="project:p"))

    return set_up


def built_on(content):
    def set_up(case):
        two_versions(case, case.piece)
        case.admin.publish(case.name, content(case.piece))

    return set_up


def write_file(case, text, folder="watched"):
    path = case.folder / folder / case.file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name(".next").write_text(text)
    path.with_name(".next").replace(path)


def watched(case, _client=None, text="new", route="/v1/reload"):
    write_file(case, text)
    return case.admin.post(route, json={})


def pushed(case, client, text="new"):
    write_file(case, text, case.key)
    return client.cli("push", case.folder / case.key, "--source", case.key, "--json", check=False)


def loaded_by(load):
    def set_up(case):
        load(case, case.admin, "old")
        eventually(lambda: case.admin.render(case.name).is_success)
        ok(case.admin.save(case.name, ok(case.admin.resolve(case.name))["content"] | {"system": "new"}))

    return set_up


def tool(name, arguments):
    async def call(case, api):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {api.token}"}, verify=False) as http,
            Client(streamable_http_client(f"{api.url}/mcp", http_client=http)) as client,
        ):
            return await client.call_tool(name, arguments(case) | {"reason": "test"})

    return lambda case, api: anyio.run(call, case, api)


@dataclass
class Way:
    attempt: Callable
    set_up: Callable = two_versions
    label: str = "stable"
    serves: str | None = "new"
    # It always makes a new version, which cannot have been evaluated.
    saves_anew: bool = False


def section_api(method, path, body=None):
    return lambda it, api: api.request(method, f"/api/{path}".format(it.key), params={"prompt_type": it.key}, json=body)


def publish_layer(case, api):
    return api.save(case.name, LAYER, scope="project:p", labels=["stable"])


SET = [{"set": {"name": "system", "content": "new"}}]
WAYS = {
    "promotion": Way(lambda it, api: api.promote(it.name, 2)),
    "save with labels": Way(lambda it, api: api.save(it.name, NEW, labels=["stable"])),
    "label removed": Way(lambda it, api: api.promote(it.name, None), serves=GONE),
    "rollback": Way(lambda it, api: rollback(api, it.name), moved_back),
    "revert": Way(lambda it, api: revert(api, it.revision), moved_back),
    "split": Way(lambda it, api: split(api, it.name, {1: 40, 2: 60})),
    "watched file": Way(watched, loaded_by(watched)),
    "watched file, section API": Way(partial(watched, route="/api/prompt-sections/reload"), loaded_by(watched)),
    "push": Way(pushed, loaded_by(pushed)),
    "section edit": Way(lambda it, api: api.post("/v1/edits", json={"name": it.name, "edits": SET})),
    "section API edit": Way(section_api("PUT", "prompt-sections/system", {"content": "new"})),
    "section API delete": Way(section_api("DELETE", "prompt-templates/{}"), serves=GONE),
    "MCP edit": Way(tool("edit", lambda it: {"name": it.name, "edits": SET})),
    "MCP update": Way(
        tool("update_system_prompt", lambda it: {"agent_type": it.key, "section_name": "system", "new_content": "new"})
    ),
    "MCP save": Way(tool("save", lambda it: {"name": it.name, "content": NEW, "labels": ["stable"]})),
    "Langfuse create": Way(
        lambda it, api: api.post(
            "/api/public/v2/prompts", json={"name": it.name, "prompt": "new", "labels": ["stable"]}
        ),
        saves_anew=True,
    ),
    "Langfuse relabel": Way(lambda it, api: api.patch(f"{it.in_langfuse}/versions/2", json={"newLabels": ["stable"]})),
    "Langfuse withdraw": Way(lambda it, api: api.delete(it.in_langfuse, params={"version": 1}), serves=GONE),
    "Langfuse delete": Way(lambda it, api: api.delete(it.in_langfuse), serves=GONE),
    "layer": Way(publish_layer, labelled("stable", 1)),
    "layer standing in": Way(publish_layer, labelled("production", 1), label="production"),
    "included": Way(lambda it, api: api.promote(it.piece, 2), built_on(lambda it: f'{{% include "{it}" %}}')),
    "extended": Way(lambda it, api: api.promote(it.piece, 2), built_on(lambda it: {"extends": it})),
    "rename": Way(lambda it, api: api.update(it.name, rename=f"moved/{it.key}"), serves=GONE),
    "archive": Way(lambda it, api: api.update(it.name, archived=True), serves=GONE),
    "default label": Way(lambda it, api: api.update(it.name, default_label="next"), labelled("next", 2)),
}
RULES = ["none", "approval", "evaluation", "evaluation passed", "locked"]
# A watched source always has the right.
TABLE = [
    row
    for row in itertools.product(WAYS, RULES, ["releaser", "editor"])
    if not (row[0].startswith("watched") and row[2] == "editor")
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paths")
    (folder / "watched").mkdir()
    daemon = Daemon(folder, "--watch", folder / "watched").start()
    try:
        yield daemon.api, folder, {"releaser": releaser(daemon.api), "editor": editor(daemon.api)}
    finally:
        daemon.kill()


def pass_everything(case):
    for name, scope in itertools.product([case.name, case.piece], ["base", "project:p"]):
        for version in case.admin.read("versions", name=name, scope=scope).json().get("versions", []):
            evaluate(case.admin, name, version["version"], scope=scope)


def names_proposal(answer, proposal):
    match answer:
        case CallToolResult(content=[TextContent(text=text)]) | CompletedProcess(stdout=text) | Response(text=text):
            return re.search(rf"proposals?\W+{proposal}\b", text)


@pytest.mark.parametrize(("path", "rule", "who"), TABLE)
def test_every_write_path_obeys_every_policy(world, path, rule, who):
    (admin, folder, clients), way = world, WAYS[path]
    case = Case(admin, folder, f"t{TABLE.index((path, rule, who))}")
    way.set_up(case)

    def served():
        ref = case.name if way.label == "stable" else f"{case.name}@{way.label}"
        answer = admin.render(ref, scopes={"project": "p"})
        return GONE if answer.status_code == 404 else ok(answer)["system"]

    if rule == "evaluation passed":
        pass_everything(case)
    if rule != "none":
        guard(admin, rule.split()[0], case.name, way.label, policy=case.key)
    assert served() == "old"

    answer = way.attempt(case, clients[who])
    proposals = [it for it in pending(admin) if it["steps"][0]["name"] in (case.name, case.piece)]
    # Taking a prompt away serves no version, so it needs no evaluation.
    passes = {
        "none": True,
        "evaluation": way.serves is GONE,
        "evaluation passed": not way.saves_anew,
    }.get(rule, False)
    assert served() == (way.serves if passes and who == "releaser" else "old"), answer
    is_proposed = rule == "approval"
    assert len(proposals) == is_proposed, answer

    if is_proposed:
        ok(approve(admin, proposals[0]["id"]))
        assert served() == way.serves
        assert names_proposal(answer, proposals[0]["id"]), answer
        if path in ("Langfuse create", "Langfuse relabel"):
            assert "stable" not in ok(answer)["labels"]
    if path.startswith("watched"):
        (folder / "watched" / case.file).unlink()
