"""Filtering, following and exporting the log."""

import csv
import io
import itertools
import json
import subprocess
import time

import pytest
from support.daemon import BINARY, CLEAN_ENV, ok, refused
from support.releases import approve, guard, releaser, versions


@pytest.fixture
def log(api):
    other = releaser(api, "other")
    for index, name in enumerate(["a/x", "a/y/z", "b/x", "a/x", "b/x", "a/y/z"]):
        (other if index % 2 else api).publish(name, f"text {index}")
        time.sleep(0.003)
    ok(api.update("a/x", rename="c"))
    api.publish("c", "renamed")
    return api.events()


def filters(log):
    """Each query, with what it must give."""
    middle = log[len(log) // 2]
    named = {"a/x": "a/x", "c": "a/x c", "*/x": "a/x b/x", "a/**": "a/x a/y/z", "**": "a/x a/y/z b/x c", "none": ""}
    names = [
        ({"name": name}, lambda it, held=held: {it.get("name"), it.get("old_name")} & set(held.split()))
        for name, held in named.items()
    ]
    others = [
        ({"actor": "other"}, lambda it: it["actor"] == "other"),
        ({"type": "label"}, lambda it: it["type"] == "label.moved"),
        ({"since": middle["time"]}, lambda it: it["time"] >= middle["time"]),
        ({"until": middle["time"]}, lambda it: it["time"] <= middle["time"]),
        ({"since": 4, "until": 6}, lambda it: 4 <= it["revision"] <= 6),
        ({"since": 999}, lambda it: False),
    ]
    anything = [({}, lambda it: True)]
    for (name, is_named), (other, passes) in itertools.product(names + anything, others + anything):
        yield name | other, [it for it in log if is_named(it) and passes(it)]


def exported(api, **query):
    return [json.loads(line) for line in api.read("audit", **query).raise_for_status().text.splitlines()]


def test_pages_and_exports_obey_every_filter(api, log):
    for query, wanted in filters(log):
        assert api.events(**query, limit=2) == exported(api, **query) == wanted, query
        assert api.events(**query, limit=2, reverse=True) == sorted(wanted, key=lambda it: -it["revision"]), query


def test_a_follower_obeys_every_filter(api, log):
    for query, wanted in filters(log):
        with api.watch(after=0, **query) as commits:
            events = (event for _, commit in commits for event in commit["events"])
            assert list(itertools.islice(events, len(wanted))) == wanted, query


def test_a_follower_catches_up_and_then_sees_only_new_matches(api):
    for number in range(240):
        api.publish(f"{'ab'[number % 2]}/p", str(number))
    with api.watch(since=0, name="a/*", type="label") as commits:
        api.publish("b/new", "text")
        api.publish("a/new", "text")
        seen = [commit["events"] for _, commit in itertools.islice(commits, 121)]
    assert seen == [[event] for event in api.events(type="label") if event["name"].startswith("a/")]


@pytest.mark.parametrize("route", ["events", "watch", "audit"])
def test_a_bad_filter_is_refused(api, route):
    refused(api.read(route, since="yesterday"), 422, "yesterday")
    refused(api.read(route, name="a/**/b"), 422, "invalid_pattern")
    refused(api.read(route, author="me"), 422, "author")


def test_a_filter_finds_a_proposal_by_any_of_its_prompts(api):
    for name in "p", "q":
        versions(api, name, 2)
    guard(api, "approval")
    moves = [{"name": name, "label": "stable", "version": 2} for name in "pq"]
    ok(approve(releaser(api), ok(api.post("/v1/promotions", json={"moves": moves}), 202)["proposal"]))
    found = api.events(name="q", type="proposal")
    assert [(it["type"], it["actor"]) for it in found] == [
        ("proposal.opened", "admin"),
        ("proposal.approved", "releaser"),
    ]


def test_an_export_holds_only_what_the_token_may_see(api, log):
    reader = api.grant("prompt:read", names="b/*")
    assert exported(reader) == [it for it in log if it.get("name") == "b/x"]
    assert exported(reader, name="a/**") == []


def test_administration_is_in_the_log_without_secrets(api):
    start = api.revision()
    token = api.grant("prompt:read", names="a/*", name="ci")
    ok(api.delete("/v1/tokens/1"))
    guard(api, "approval")
    ok(api.delete("/v1/policies/guard"))
    ok(api.put("/v1/providers/v", json={"driver": "openai", "api_key": "sk-never-shown"}))
    ok(api.put("/v1/models/m", json={"provider": "v", "model_id": "large", "kind": "generative"}))
    ok(api.put("/v1/webhooks/w", json={"url": f"{api.url}/never-shown", "names": "none"}))
    found = {it["type"]: it for it in exported(api.grant("audit:read"), since=start + 1, until=start + 7)}
    assert " ".join(found) == "token.created token.revoked policy.set policy.removed provider.set model.set webhook.set"
    assert found["token.created"]["document"]["grants"] == [{"permissions": ["prompt:read"], "names": ["a/*"]}]
    assert (found["token.revoked"]["subject"], found["policy.set"]["document"]["rules"]) == ("ci", ["approval"])
    assert found["model.set"]["document"]["model_id"] == "large"
    assert not any(secret in json.dumps(found) for secret in (token.token, "never-shown", "sealed"))


def test_a_csv_export_has_every_field_and_no_formula(api):
    reasons = ["=1+1", "@SUM(A1)", " -2", 'two\nlines, "quoted" 校对']
    for reason in reasons:
        api.publish("+p", reason, reason=reason)
    text = api.cli("audit", "--format", "csv", "--type", "label").stdout
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    assert [row["reason"] for row in rows] == ["'=1+1", "'@SUM(A1)", "' -2", reasons[3]]
    assert rows[1].items() >= {"name": "'+p", "label": "stable", "from": "1", "version": "2", "actor": "admin"}.items()
    assert json.loads(rows[1]["details"])["history"] == ok(api.read("status"))["history"]


def test_an_export_goes_on_past_a_page(api):
    for number in range(4):
        ok(api.save(f"校对/{number}", "text", labels=[f"l{label}" for label in range(600)]))
    assert [json.loads(line) for line in api.cli("audit").stdout.splitlines()] == api.events()


def test_audit_follows_across_a_restart(daemon, log):
    env = CLEAN_ENV | {"PROMPTD_URL": daemon.url, "PROMPTD_TOKEN": daemon.api.token}
    command = [BINARY, "audit", "b/*", "--type", "label", "--follow"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as follower:
        try:
            assert [json.loads(follower.stdout.readline())["version"] for _ in range(2)] == [1, 2]
            api = daemon.restart().api
            api.publish("c", "not followed")
            api.publish("b/new", "followed")
            assert json.loads(follower.stdout.readline())["name"] == "b/new"
        finally:
            follower.kill()
