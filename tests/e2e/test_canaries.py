"""Labels that are shared among versions."""

import random
import re
from collections import Counter

import pytest
from support.daemon import ok, refused
from support.releases import revert, rollback, split, versions

KEYS = [f"user-{number}" for number in range(60)]


def assigned(api, ref="p"):
    return {key: ok(api.resolve(ref, key=key))["version"] for key in KEYS}


def buckets(api, ref="p"):
    """The buckets of each version that some key gets."""
    return {plan["version"]: set(plan["buckets"]) for plan in (ok(api.read("plan", ref=ref, key=key)) for key in KEYS)}


def test_raising_a_share_keeps_its_keys(api):
    versions(api, "p", 3)
    draw, shares, before = random.Random(8), {1: 100, 2: 0, 3: 0}, dict.fromkeys(KEYS, 1)
    for _ in range(12):
        low, high = sorted(draw.sample(range(1, 100), 2))
        old, shares = shares, {1: low, 2: high - low, 3: 100 - high}
        ok(split(api, "p", shares))
        after = assigned(api)
        assert all(after[key] == version for key, version in before.items() if shares[version] >= old[version])
        assert all(len(held) == shares[version] for version, held in buckets(api).items())
        before = after


def test_resolve_render_and_plan_agree(daemon):
    api = daemon.api
    versions(api, "p", 3)
    ok(split(api, "p", {1: 30, 2: 40, 3: 30}))
    resolved = assigned(api)
    assert set(resolved.values()) == {1, 2, 3}
    api = daemon.restart().api
    for key, version in resolved.items():
        assert (api.text("p", key=key), ok(api.read("plan", ref="p", key=key))["version"]) == (f"v{version}", version)


@pytest.mark.parametrize(("shares", "served"), [({1: 10, 2: 90}, 2), ({2: 50, 1: 50}, 1), ({1: 0, 2: 100}, 2)])
def test_with_no_key_the_largest_share_serves(api, shares, served):
    versions(api, "p", 2)
    ok(split(api, "p", shares))
    assert (api.text("p"), ok(api.read("plan", ref="p"))["version"]) == (f"v{served}", served)


def test_one_key_goes_through_includes_and_layers(api):
    versions(api, "p", 2)
    api.publish("top", {"system": [{"name": "a", "content": '{% include "p" %}'}, {"name": "b", "content": "base"}]})
    for text in "v1", "v2":
        api.publish("top", {"system": [{"name": "b", "content": text}]}, scope="project:x")
    ok(api.promote("top", 1, scope="project:x"))
    ok(split(api, "p", {1: 50, 2: 50}))
    ok(split(api, "top", {1: 50, 2: 50}, scope="project:x"))
    resolved = assigned(api)
    assert set(resolved.values()) == {1, 2}
    for key, version in resolved.items():
        assert api.text("top", key=key, scopes={"project": "x"}) == f"v{version}\n\nv{version}"


@pytest.mark.parametrize("back", [lambda api, _: rollback(api, "p"), revert])
def test_going_back_restores_each_key(api, back):
    versions(api, "p", 2)
    ok(split(api, "p", {1: 80, 2: 20}))
    before = assigned(api)
    ok(back(api, ok(split(api, "p", {1: 30, 2: 70}))["revision"]))
    assert assigned(api) == before


@pytest.mark.parametrize(
    ("shares", "status"), [({1: 50, 2: 49}, 422), ({1: 200, 2: 156}, 422), ({}, 422), ({1: 50, 9: 50}, 404)]
)
def test_bad_shares_change_nothing(api, shares, status):
    versions(api, "p", 2)
    revision = api.revision()
    refused(split(api, "p", shares), status)
    assert api.revision() == revision


def test_a_smaller_share_cannot_close_a_cycle(api):
    versions(api, "p", 1)
    api.publish("top", '{% include "p" %}')
    ok(api.save("p", '{% include "top@1" %}'))
    refused(split(api, "p", {1: 90, 2: 10}), 422, "top")
    assert {api.text("top", key=key) for key in KEYS} == {"v1"}


def test_metrics_count_use_by_version(api):
    versions(api, "p", 2)
    ok(split(api, "p", {1: 70, 2: 30}))
    used = Counter(assigned(api).values()) + Counter(ok(api.render("p", key=key))["version"] for key in KEYS)
    series = r'promptd_canary_uses_total\{prompt="p",label="stable",version="(\d)"\} (\d+)'
    assert {int(version): int(count) for version, count in re.findall(series, api.get("/metrics").text)} == used


def test_a_canary_from_the_command_line(api):
    versions(api, "p", 2)
    assert "1 (90%), 2 (10%)" in api.cli("canary", "p", "1=90", "2=10%").stdout
    assert "add up to 100" in api.cli("canary", "p@stable", "1=90", "2=20", check=False).stderr
    assert "as in 4=10" in api.cli("canary", "p", "2=0.5", check=False).stderr
    assert [it["percent"] for it in ok(api.read("prompt", name="p"))["splits"]["stable"]] == [90, 10]
    api.cli("promote", "p@2")
    assert set(assigned(api).values()) == {2}


def test_an_edit_says_that_it_ends_a_canary_and_one_that_changes_nothing_does_not(api):
    def edit(text):
        return ok(api.post("/v1/edits", json={"name": "p", "edits": [{"set": {"name": "system", "content": text}}]}))

    versions(api, "p", 2)
    revision = ok(split(api, "p", {1: 90, 2: 10}))["revision"]
    assert edit("v1")["live"] and api.revision() == revision
    assert [warning["code"] for warning in edit("fixed")["warnings"]] == ["canary_ended"]
    ok(rollback(api, "p"))
    assert ok(api.read("prompt", name="p"))["splits"]
