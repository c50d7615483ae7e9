"""A reviewer is shown all the text that an approval would release, and the warnings that the proposer saw."""

import pytest
from support.daemon import ok
from support.releases import approve, editor, guard, releaser, split, versions

SHOP = "project:shop"
BOT = "project:shop/agent:bot"


@pytest.fixture
def reviewer(api):
    return api.grant("prompt:read", "prompt:promote", name="reviewer", scopes="**")


def shown(reviewer, proposed):
    return ok(reviewer.read(f"proposals/{ok(proposed, 202)['proposal']}"))


def printed(reviewer, proposed):
    return reviewer.cli("proposal", ok(proposed, 202)["proposal"]).stdout


def texts(step):
    """The text before and after, for each version in a step's diffs."""
    return {
        int(version): [(it["before"], it["after"]) for it in changes if it["field"] == "content"]
        for version, changes in step.get("diffs", {}).items()
    }


def test_a_new_default_label_shows_its_text_against_the_old_ones(api, reviewer):
    api.publish("p", "old text")
    api.publish("p", "new text", "next")
    guard(api, "approval", "p")
    proposed = editor(api).update("p", default_label="next")
    [step] = shown(reviewer, proposed)["steps"]
    assert texts(step) == {2: [("old text", "new text")]}
    assert step["from"] == 1
    assert step["to"] == 2
    assert "-old text\n+new text" in printed(reviewer, proposed)


@pytest.mark.parametrize("change", [{"rename": "live/p"}, {"archived": False}], ids=["rename", "restore"])
def test_a_prompt_that_starts_to_be_served_shows_each_labelled_version_in_full(api, reviewer, change):
    name = "incoming" if "rename" in change else "live/p"
    api.publish(name, "stable text")
    api.publish(name, "canary text", "canary")
    ok(api.save(name, "draft text"))
    if "archived" in change:
        ok(api.update(name, archived=True))
    guard(api, "approval", "live/**")
    proposed = editor(api).update(name, **change)
    [step] = shown(reviewer, proposed)["steps"]
    assert texts(step) == {1: [(None, "stable text")], 2: [(None, "canary text")]}
    output = printed(reviewer, proposed)
    assert "+stable text" in output
    assert "+canary text" in output


def test_a_rename_shows_every_share_of_a_split(api, reviewer):
    versions(api, "incoming", 2)
    ok(split(api, "incoming", {1: 90, 2: 10}))
    guard(api, "approval", "live/**")
    [step] = shown(reviewer, editor(api).update("incoming", rename="live/p"))["steps"]
    assert texts(step) == {1: [(None, "v1")], 2: [(None, "v2")]}


@pytest.mark.parametrize(("wider", "scope"), [("base", SHOP), ("server", SHOP), (SHOP, BOT)])
def test_a_first_override_shows_the_text_that_it_replaces(api, reviewer, wider, scope):
    api.publish("p", "base text")
    api.publish("p", "inherited text", scope=wider)
    guard(api, "approval", "p")
    proposed = editor(api).save("p", "override", scope=scope, labels=["stable"])
    [step] = shown(reviewer, proposed)["steps"]
    assert texts(step) == {1: [("inherited text", "override")]}
    assert "-inherited text\n+override" in printed(reviewer, proposed)


def test_a_dry_run_shows_the_text_that_a_layers_new_override_replaces(api, reviewer):
    def sections(**contents):
        return {"system": [{"name": name, "content": text} for name, text in contents.items()]}

    api.publish("p", sections(tone="base tone", rules="base rules"))
    api.publish("p", sections(tone="shop tone"), scope=SHOP)
    ok(api.save("p", sections(tone="shop tone", rules="shop rules"), scope=SHOP))
    moves = [{"name": "p", "label": "stable", "version": 2, "scope": SHOP}]
    [step] = ok(reviewer.post("/v1/promotions", json={"moves": moves, "dry_run": True}))["steps"]
    assert texts(step) == {2: [("base rules", "shop rules")]}


def test_a_changed_override_is_shown_against_the_layers_own_text(api, reviewer):
    api.publish("p", "base text")
    api.publish("p", "first", scope=SHOP)
    guard(api, "approval", "p")
    proposal = shown(reviewer, editor(api).save("p", "second", scope=SHOP, labels=["stable"]))
    assert texts(proposal["steps"][0]) == {2: [("first", "second")]}
    assert not proposal.get("warnings")
    ok(approve(reviewer, proposal["id"]))


def strand_an_override(api):
    api.publish("p", "the shop's", scope=SHOP)
    return {"system": [{"name": "system", "content": "closed", "overridable": []}]}


def end_a_canary(api):
    ok(split(api, "p", {1: 90, 2: 10}))
    return "for everyone"


def leave_a_variable_unused(_api):
    return {"system": "text", "variables": {"topic": {}}}


WARNINGS = {
    "stranded_override": strand_an_override,
    "canary_ended": end_a_canary,
    "unused_variable": leave_a_variable_unused,
}


@pytest.mark.parametrize("code", WARNINGS)
def test_a_reviewer_sees_the_warnings_that_the_proposer_saw(daemon, api, reviewer, code):
    versions(api, "p", 2)
    content = WARNINGS[code](api)
    guard(api, "approval", "p")
    proposed = editor(api).save("p", content, labels=["stable"])
    [warning] = ok(proposed, 202)["warnings"]
    assert warning["code"] == code

    daemon.restart()
    assert shown(reviewer, proposed).get("warnings") == [warning]
    assert warning["message"] in printed(reviewer, proposed)
    assert not shown(api.grant("prompt:read", scopes="**"), proposed).get("warnings")


def test_a_warning_names_only_the_layers_that_the_reviewer_may_see(api):
    api.publish("p", "base text")
    content = strand_an_override(api)
    guard(api, "approval", "p")
    proposed = editor(api).save("p", content, labels=["stable"])
    proposal = shown(releaser(api, scopes="base"), proposed)
    assert [it["code"] for it in proposal.get("warnings", [])] == ["stranded_override"]
    assert SHOP not in str(proposal)
