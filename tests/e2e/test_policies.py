"""Proposals, undo, evaluations and locks."""

import json

import pytest
from support.daemon import eventually, ok, refused
from support.releases import (
    approve,
    editor,
    evaluate,
    guard,
    pending,
    reject,
    releaser,
    revert,
    rollback,
    split,
    versions,
)


@pytest.fixture
def guarded(api):
    versions(api, "p", 4)
    guard(api, "approval", "p")


def propose(api, version, name="p", **fields):
    return ok(api.promote(name, version, **fields), 202)["proposal"]


def test_only_an_administrator_sets_policies(api):
    policy = {"names": "a/**", "labels": "stable", "rules": ["locked"]}
    refused(releaser(api).put("/v1/policies/x", json=policy), 403)
    refused(api.put("/v1/policies/x", json=policy | {"rules": []}), 422, "invalid_policy")
    refused(api.put("/v1/policies/x", json=policy | {"rules": ["review"]}), 422, "review")
    revision = ok(api.put("/v1/policies/x", json=policy))["revision"]
    refused(releaser(api).delete("/v1/policies/x"), 403)
    ok(api.delete("/v1/policies/x"))
    assert ok(api.read("policies"))["policies"] == {}
    assert ok(editor(api).read("policies", at=revision))["policies"]["x"]["rules"] == ["locked"]


def test_a_second_subject_approves_exactly_what_was_reviewed(api, guarded):
    proposal = propose(editor(api), 2)
    ok(api.save("p", "later"))
    shown = ok(api.read(f"proposals/{proposal}"))
    assert [(it["before"], it["after"]) for it in shown["steps"][0]["diffs"]["2"]] == [("v1", "v2")]
    assert api.text("p") == "v1"

    revision = ok(approve(releaser(api), proposal))["revision"]
    assert api.text("p") == "v2"
    shown = ok(api.read(f"proposals/{proposal}"))
    assert (shown["status"], shown["proposed"]["actor"], shown["closed"]["actor"]) == ("approved", "editor", "releaser")
    assert ok(api.read(f"proposals/{proposal}", at=revision - 1))["status"] == "pending"
    assert api.events(type="label")[-1].items() >= {"approved": True, "actor": "releaser"}.items()
    refused(approve(api, proposal), 409, "proposal_closed")


def test_nobody_approves_their_own_proposal(api, guarded):
    first, second = releaser(api, "same"), releaser(api, "same")
    proposal = propose(first, 2)
    refused(approve(first, proposal), 403, "another subject")
    refused(approve(second, proposal), 403, "another subject")
    refused(approve(api, propose(api, 3)), 403, "another subject")
    assert api.text("p") == "v1"


def test_a_reviewer_needs_promote_on_every_name(api, guarded):
    versions(api, "free", 2)
    moves = [{"name": name, "label": "stable", "version": 2} for name in ("p", "free")]
    proposal = ok(api.post("/v1/promotions", json={"moves": moves}), 202)["proposal"]
    for unfit in editor(api), releaser(api, names="p"), releaser(api, labels="canary"):
        refused(approve(unfit, proposal), 403)
        refused(reject(unfit, proposal), 403)
    assert (api.text("p"), api.text("free")) == ("v1", "v1")
    ok(approve(releaser(api), proposal))
    assert (api.text("p"), api.text("free")) == ("v2", "v2")


def test_a_rejected_proposal_changes_nothing(api, guarded):
    author = editor(api)
    for closer in api, author:
        proposal = propose(author, 2)
        assert propose(author, 2) == proposal
        ok(reject(closer, proposal))
        refused(approve(api, proposal), 409, "rejected")
    assert (api.text("p"), pending(api)) == ("v1", [])
    refused(api.grant("prompt:read").promote("p", 2), 403)


def test_a_proposal_is_stale_once_its_label_has_moved(api, guarded):
    author = editor(api)
    waiting, other = propose(author, 2), propose(author, 3)
    ok(approve(api, other))
    refused(approve(api, waiting), 409, "stale_proposal")
    ok(rollback(api, "p"), 200)
    refused(approve(api, waiting), 409, "stale_proposal")
    assert "changed" in ok(api.read(f"proposals/{waiting}"))["blocked"]
    assert api.text("p") == "v1"


def test_a_proposal_is_stale_once_an_include_has_moved(api, guarded):
    versions(api, "piece", 2)
    proposal = ok(editor(api).save("p", '{% include "piece" %}', labels=["stable"]), 202)["proposal"]
    ok(api.promote("piece", 2), 200)
    refused(approve(api, proposal), 409, "stale_proposal")
    assert api.text("p") == "v1"


@pytest.mark.parametrize("how", ["rollback", "promotion", "revert"])
def test_an_approved_move_is_undone_once_without_approval(api, guarded, how):
    author, operator = editor(api), releaser(api)
    ok(approve(api, propose(author, 2)))
    revision = ok(approve(api, propose(author, 3)))["revision"]
    undo = {
        "rollback": lambda client: rollback(client, "p"),
        "promotion": lambda client: client.promote("p", 2),
        "revert": lambda client: revert(client, revision),
    }[how]
    ok(undo(author), 202)
    ok(operator.promote("p", 1), 202)
    assert api.text("p") == "v3"

    ok(undo(operator), 200)
    assert api.events(type="label")[-1]["undo"] is True
    ok(rollback(operator, "p"), 202)
    ok(operator.promote("p", 3), 202)
    assert api.text("p") == "v2"


def test_an_undo_takes_no_other_move_along(api, guarded):
    versions(api, "q", 2)
    guard(api, "approval", "q", policy="other")
    ok(approve(api, propose(editor(api), 2)))
    moves = [{"name": "p", "label": "stable", "version": 1}, {"name": "q", "label": "stable", "version": 2}]
    ok(api.post("/v1/promotions", json={"moves": moves}), 202)
    assert (api.text("p"), api.text("q")) == ("v2", "v1")


def test_an_undo_does_not_change_a_prompt_that_was_guarded_since(api, guarded):
    ok(approve(api, propose(editor(api), 2)))
    api.publish("top", '{% include "p" %}')
    guard(api, "locked", "top", policy="lock")
    refused(rollback(api, "p"), 422, "label_locked")
    assert api.text("top") == "v2"


def test_a_files_change_waits_across_a_restart_and_a_second_edit(start_daemon, tmp_path):
    def write(**texts):
        sections = [{"name": name, "content": text} for name, text in texts.items()]
        (tmp_path / ".next").write_text(json.dumps({"agents": {"t": {"sections": sections}}}))
        (tmp_path / ".next").replace(tmp_path / "templates.json")

    write(a="A", b="B")
    daemon = start_daemon("--watch", tmp_path)
    guard(daemon.api, "approval")
    write(a="A2", b="B")
    [first] = eventually(lambda: pending(daemon.api))
    revision = daemon.api.revision()

    api = daemon.restart().api
    assert (api.revision(), pending(api), api.text("templates/t")) == (revision, [first], "A\n\nB")
    write(a="A2", b="B2")
    second = eventually(lambda: pending(api)[1:])[0]
    ok(approve(api, second["id"]))
    assert api.text("templates/t") == "A2\n\nB2"
    refused(approve(api, first["id"]), 409, "stale_proposal")

    write(a="A3", b="B2")
    ok(reject(api, eventually(lambda: pending(api)[1:])[0]["id"]))
    revision = api.revision()
    api = daemon.restart().api
    assert (api.revision(), api.text("templates/t")) == (revision, "A2\n\nB2")


def test_the_latest_evaluation_counts_also_at_approval(api):
    versions(api, "p", 3)
    guard(api, "evaluation")
    guard(api, "approval", policy="review")
    refused(api.promote("p", 2), 422, "evaluation_needed", "p@2")
    evaluate(api, "p", 2)
    refused(split(api, "p", {2: 90, 3: 10}), 422, "evaluation_needed", "p@3")
    proposal = propose(editor(api), 2)
    evaluate(api, "p", 2, "fail")
    refused(approve(api, proposal), 422, "evaluation_needed")
    evaluate(api, "p", 2)
    ok(approve(api, proposal))
    assert api.text("p") == "v2"


def test_a_locked_label_is_set_once_and_never_moves(api):
    versions(api, "p", 2)
    guard(api, "locked", labels="v*")
    guard(api, "approval", labels="v*", policy="review")
    author = editor(api)
    revision = ok(approve(api, propose(author, 1, label="v1.0.0")))["revision"]
    for attempt in (
        api.promote("p", 2, "v1.0.0"),
        api.promote("p", None, "v1.0.0"),
        author.promote("p", 2, "v1.0.0"),
        revert(api, revision),
    ):
        refused(attempt, 422, "label_locked")
    assert ok(api.promote("p", 1, "v1.0.0"), 200)["changed"] is False
    ok(api.promote("p", 2), 200)
    assert api.text("p@v1.0.0") == "v1"


def test_a_prompt_cannot_be_renamed_into_a_guarded_name(api):
    api.publish("mine", "text")
    guard(api, "approval", "live/**")
    ok(api.update("mine", rename="live/p"), 202)
    refused(api.render("live/p"), 404)


def test_a_dry_run_says_that_approval_is_needed(api, guarded):
    moves = [{"name": "p", "label": "stable", "version": 2}]
    assert ok(api.post("/v1/promotions", json={"moves": moves, "dry_run": True}), 200)["needs_approval"]
    assert pending(api) == []


def test_a_review_from_the_command_line(api):
    versions(api, "p", 3)
    api.cli("policy", "set", "review", "--names", "p", "--labels", "stable,eu", "--rules", "approval")
    assert api.cli("policy", "list").stdout.split("\n")[1].split() == ["review", "p", "stable,", "eu", "approval"]
    author = editor(api)
    assert "promptd approve 1" in author.cli("promote", "p@2", "-m", "shorter").stdout
    author.cli("promote", "p@3")
    assert "p@stable 1 -> 2  shorter" in api.cli("proposals").stdout
    assert "-v1\n+v2" in api.cli("proposal", 1).stdout
    assert "another subject" in author.cli("approve", 1, check=False).stderr

    api.cli("reject", 2, "-m", "not yet")
    api.cli("approve", 1)
    assert api.text("p") == "v2"
    listed = json.loads(api.cli("proposals", "--all", "--json").stdout)["proposals"]
    assert ([it["status"] for it in listed], api.cli("proposals").stdout) == (["approved", "rejected"], "")
    api.cli("policy", "remove", "review")
    ok(api.promote("p", 3), 200)


def set_section(api, name, text, status=202, **fields):
    edits = [{"set": {"name": name, "content": text}}]
    return ok(api.post("/v1/edits", json={"name": "p", "edits": edits, **fields}), status)


@pytest.mark.parametrize("author", [editor, releaser])
def test_proposed_edits_build_on_each_other_but_not_on_a_rejected_one(api, author):
    api.publish("p", {"system": [{"name": name, "content": "old"} for name in "abc"]})
    guard(api, "approval", "p")
    author = author(api)
    ok(reject(api, set_section(author, "a", "turned down")["proposal"]))
    set_section(releaser(api, "other"), "a", "someone else's")
    set_section(author, "b", "first")
    last = set_section(author, "c", "second")
    assert not last["live"] and "proposal" not in set_section(author, "a", "unfinished", 201, draft=True)
    ok(approve(api, last["proposal"]))
    assert api.text("p") == "old\n\nfirst\n\nsecond"
