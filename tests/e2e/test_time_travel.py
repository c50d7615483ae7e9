"""Comparing two moments, reverting a commit, and blame."""

import json
import time

import pytest
from support.daemon import ok, refused
from support.releases import guard, releaser, revert, split, versions

PROVIDER = {"driver": "openai", "api_key": "sk-never-shown"}


def changes(api, start, **query):
    page = ok(api.read("changes", **{"from": start} | query))
    return page["changes"] + (changes(api, start, **query | {"after": page["next"]}) if page["next"] else [])


def outline(found):
    return [" ".join(it[key] for key in ("type", "name", "scope", "label", "id") if key in it) for it in found]


def sections(**texts):
    return {"system": [{"name": name, "content": text} for name, text in texts.items()]}


@pytest.fixture
def start(api):
    """The revision before a change of every kind."""
    for name in "a/moved", "a/back", "a/old", "b/hidden":
        versions(api, name, 2)
    start = api.revision()
    for name, version in ("a/moved", 2), ("a/back", 2), ("a/back", 1), ("b/hidden", 2):
        ok(api.promote(name, version))
    ok(api.save("a/moved", "draft"))
    api.publish("a/moved", "mine", scope="project:x")
    ok(api.update("a/old", rename="a/renamed", description="About"))
    ok(api.put("/v1/projects/x", json={"document": {"tier": 1}}))
    ok(api.put("/v1/providers/v", json=PROVIDER))
    guard(api, "locked", labels="v*")
    return start


def test_changes_lists_what_differs_between_two_moments(api, start):
    found = changes(api, start)
    assert outline(found) == [
        "versions a/moved base",
        "label a/moved base stable",
        "versions a/moved project:x",
        "label a/moved project:x stable",
        "prompt a/renamed",
        "label b/hidden base stable",
        "project x",
        "policy guard",
        "provider v",
    ]
    assert (found[1]["before"], found[1]["after"]) == ({"version": 1}, {"version": 2})
    assert found[1]["diffs"]["2"][0]["patch"].endswith("-v1\n+v2\n")
    assert (found[4]["before"]["name"], found[4]["after"]["description"]) == ("a/old", "About")
    assert "sealed_key" not in json.dumps(found)

    backwards = changes(api, api.revision(), to=start)
    assert [(it["after"], it["before"]) for it in backwards] == [(it["before"], it["after"]) for it in found]
    assert changes(api, start, to=start) == []
    assert changes(api, "2000-01-01T00:00:00Z") == changes(api, 0)
    assert outline(changes(api, start, name="b/*")) == ["label b/hidden base stable"]
    refused(api.read("changes", **{"from": 999}), 404, "revision_not_found")
    refused(api.read("changes", **{"from": 1, "after": "x"}), 422, "invalid_cursor")


def test_pages_of_changes_show_one_pair_of_moments(api, start):
    whole = changes(api, start)
    first = ok(api.read("changes", limit=1, **{"from": start}))
    api.publish("z", "later")
    assert first["changes"] + changes(api, start, after=first["next"], limit=1) == whole


def test_changes_are_shown_under_present_rights(api, start):
    found = changes(api.grant("prompt:read", names="a/**"), start)
    assert [it for it in outline(found) if "versions" not in it] == [
        "label a/moved base stable",
        "prompt a/renamed",
        "policy guard",
    ]
    assert [it["after"] for it in found if it["type"] == "versions"] == [{"latest": 2, "count": 2}] * 2
    audited = changes(api.grant("audit:read"), start)
    assert "provider v" in outline(audited) and not any("diffs" in it for it in audited)

    revision = api.revision()
    ok(api.update("a/moved", rename="b/taken", description="private"))
    api.publish("b/taken", "private")
    found = changes(api.grant("prompt:read", names="a/**"), revision)
    assert [(it["name"], it["after"]) for it in found] == [("a/moved", None)]


def test_a_time_reads_like_its_revision(api):
    versions(api, "p", 2)
    time.sleep(0.01)
    ok(api.promote("p", 2))
    middle = api.events()[-1]
    time.sleep(0.01)
    ok(api.promote("p", 1))
    for at in middle["revision"], middle["time"]:
        assert api.text("p", at=at) == "v2"
        assert ok(api.read("prompts", at=at))["prompts"][0]["labels"] == {"stable": 2}
        assert ok(api.read("blame", ref="p", at=at))["version"] == 2
        assert api.events(at=at)[-1] == middle
        refused(api.grant("prompt:read", names="other").render("p", at=at), 403)


REVERTIBLE = {
    "promotion": lambda api: api.promote("p", 2),
    "new label": lambda api: api.promote("p", 2, "eu"),
    "removed label": lambda api: api.promote("p", None, "next"),
    "split": lambda api: split(api, "p", {1: 50, 2: 50}),
    "save": lambda api: api.save("p", "v3", labels=["stable", "next"], description="New"),
    "layer": lambda api: api.save("p", "mine", labels=["stable"], scope="user:u"),
    "header": lambda api: api.update("p", rename="q", archived=True, default_label="next", tags=["x"]),
    "project": lambda api: api.put("/v1/projects/x", json={"document": {"tier": 2}}),
    "removed project": lambda api: api.delete("/v1/projects/x"),
    "policy": lambda api: api.put("/v1/policies/x", json={"names": "**", "labels": "*", "rules": ["locked"]}),
}


def test_a_revert_is_a_new_commit_that_leaves_only_versions(api):
    api.publish("p", {"system": [{"name": "system", "content": "v1", "overridable": ["user"]}]})
    api.publish("p", {"system": [{"name": "system", "content": "v2", "overridable": ["user"]}]}, "next")
    ok(api.put("/v1/projects/x", json={"document": {"tier": 1}}))
    for what, write in REVERTIBLE.items():
        revision = ok(write(api))["revision"]
        assert ok(revert(api, revision, dry_run=True))["revision"] == revision
        assert ok(revert(api, revision, reason=what))["revision"] == revision + 1
        assert [it for it in changes(api, revision - 1) if it["type"] != "versions"] == [], what
        assert api.events()[-1]["reason"] == f"Revert revision {revision}: {what}"
        refused(revert(api, revision), 409, "stale_revert")
        ok(revert(api, revision + 1))
        assert changes(api, revision) == [], what
        ok(revert(api, revision + 2))


def test_a_revert_is_all_or_nothing(api):
    for name in "p", "q":
        versions(api, name, 3)
    moves = [{"name": name, "label": "stable", "version": 2} for name in "pq"]
    both = ok(api.post("/v1/promotions", json={"moves": moves}))["revision"]
    later = ok(split(api, "p", {2: 90, 3: 10}))["revision"]
    refused(revert(api, both), 409, "stale_revert", "`p`")
    ok(revert(api, later))
    refused(revert(api.grant("prompt:read"), both), 403)
    assert "`p`" not in refused(revert(releaser(api, names="q"), both), 403)["detail"]
    assert (api.text("p"), api.text("q")) == ("v2", "v2")

    ok(api.update("q", rename="r"))
    for _ in range(2):
        ok(api.post("/v1/reverts", json={"revision": both}, headers={"Idempotency-Key": "once"}))
    assert (api.text("p"), api.text("r")) == ("v1", "v1")


def test_a_revert_says_what_it_cannot_do(api):
    refused(revert(api, ok(api.save("p", "draft"))["revision"]), 422, "nothing_to_revert")
    refused(revert(api, ok(api.put("/v1/providers/v", json=PROVIDER))["revision"]), 422, "not_revertible", "secret")
    refused(revert(api, 1), 422, "not_revertible", "token")
    refused(revert(releaser(api), 1), 403)
    for revision in 0, 999:
        refused(revert(api, revision), 404, "revision_not_found")


def test_blame_follows_parents(api):
    api.publish("p", sections(a="A", b="B", c="C") | {"model": "m"})
    releaser(api, "second").publish("p", sections(a="A2", b="B", c="C") | {"model": "m"}, reason="clearer")
    ok(api.save("p", sections(a="other", b="other"), parent=1))
    api.publish("p", sections(a="A2", b="B", c="C2", d="D") | {"model": "m", "params": {"top_p": 1}}, parent=2)
    parts = ok(api.read("blame", ref="p"))["parts"]
    found = {it.get("section") or it["field"]: it["version"] for it in parts}
    assert found == {"a": 2, "b": 1, "c": 4, "d": 4, "model": 1, "params": 4}
    assert (parts[0]["actor"], parts[0]["reason"]) == ("second", "clearer")
    refused(api.grant("prompt:read").read("blame", ref="p@3"), 403)
    refused(api.grant("audit:read").read("blame", ref="p"), 403)


def test_time_travel_from_the_command_line(api, start):
    shown = api.cli("changes", start).stdout
    for line in "label a/moved@stable: 1 -> 2", "+v2", 'name "a/old" -> "a/renamed"', "policy guard: added":
        assert line in shown
    assert json.loads(api.cli("changes", start, "--json").stdout)["changes"] == changes(api, start)
    assert api.cli("blame", "a/moved").stdout.split("\n")[1].split()[:3] == ["section", "system", "2"]
    assert "a/moved@stable  2 -> 1" in api.cli("revert", start + 1).stdout
    assert "has changed since" in api.cli("revert", start + 1, check=False).stderr
