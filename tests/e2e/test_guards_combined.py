"""Policies and grants hold where layers, includes, undo and withdrawal meet."""

import pytest
from support.daemon import ok, refused
from support.langfuse import Routes, declined
from support.releases import approve, editor, evaluate, guard, pending, releaser, revert, rollback, split, versions

SHOP = "project:shop"
BOT = "project:shop/agent:bot"
USER = "user:u1"
EVERY_SCOPE = {"project": "shop", "agent": "bot", "user": "u1"}
INCLUDES_TONE = '{% include "shared/tone" %}'
RULES = ["approval", "locked", "evaluation"]


def overridable(text):
    """One section that every level may override. By default users may not."""
    return {"system": [{"name": "system", "content": text, "overridable": ["server", "project", "agent", "user"]}]}


def served(api, ref="top"):
    return api.text(ref, scopes=EVERY_SCOPE)


def propose(api, name, content, **fields):
    return ok(editor(api).save(name, content, labels=["stable"], **fields), 202)["proposal"]


def assert_held_back(answer, rule):
    if rule == "approval":
        assert ok(answer, 202)["proposal"]
    else:
        refused(answer, 422, {"locked": "label_locked", "evaluation": "evaluation_needed"}[rule])


@pytest.fixture
def tone(api):
    """`shared/tone` and `top` are both released. Neither is guarded or linked yet."""
    api.publish("shared/tone", overridable("reviewed"))
    api.publish("top", overridable("old"))


# Stale proposals


@pytest.mark.parametrize("scope", ["server", SHOP, BOT, USER])
def test_a_proposal_is_stale_once_its_new_include_has_gained_a_layer(api, tone, scope):
    guard(api, "approval", "top")
    proposal = propose(api, "top", INCLUDES_TONE)
    api.publish("shared/tone", "unreviewed", scope=scope)
    refused(approve(api, proposal), 409, "stale_proposal")
    assert served(api) == "old"


@pytest.mark.parametrize(
    ("content", "scope"),
    [({"extends": "shared/tone"}, "base"), ('{% include "middle" %}', "base"), (INCLUDES_TONE, USER)],
    ids=["extended", "included indirectly", "included by a user's layer"],
)
def test_a_proposal_is_stale_however_it_reaches_the_new_layer(api, tone, content, scope):
    api.publish("middle", INCLUDES_TONE)
    guard(api, "approval", "top")
    proposal = propose(api, "top", content, scope=scope)
    api.publish("shared/tone", "unreviewed", scope=SHOP)
    refused(approve(api, proposal), 409, "stale_proposal")


@pytest.mark.parametrize("version", [2, None], ids=["moved", "removed"])
def test_a_proposal_is_stale_once_a_layer_of_its_include_has_changed(api, tone, version):
    api.publish("shared/tone", "the shop's", scope=SHOP)
    ok(api.save("shared/tone", "unreviewed", scope=SHOP))
    guard(api, "approval", "top")
    proposal = propose(api, "top", INCLUDES_TONE)
    ok(api.promote("shared/tone", version, scope=SHOP), 200)
    refused(approve(api, proposal), 409, "stale_proposal")


def test_a_proposal_is_stale_once_a_tool_of_what_it_extends_is_reworded(api, tone):
    api.publish("agent", {"system": "text", "tools": [{"name": "search", "description": "reviewed"}]})
    guard(api, "approval", "top")
    proposal = propose(api, "top", {"extends": "agent"})
    api.publish("agent", {"tools": [{"description": "unreviewed"}]}, scope=f"{BOT}/tool:search")
    refused(approve(api, proposal), 409, "stale_proposal")


def test_drafts_and_other_prompts_leave_a_proposal_fresh(api, tone):
    api.publish("shared/tone", "the shop's", scope=SHOP)
    guard(api, "approval", "top")
    proposal = propose(api, "top", INCLUDES_TONE)
    ok(api.save("shared/tone", "a draft", scope=USER))
    api.publish("other", "text")
    api.publish("other", "a layer", scope=SHOP)
    ok(approve(api, proposal))
    assert served(api) == "the shop's"


# Undo


@pytest.fixture
def mended(api):
    """Gives the revision of one approved commit that mends `shared/tone` and makes `top` include it."""
    api.publish("shared/tone", "bad")
    ok(api.save("shared/tone", "good"))
    api.publish("top", "old")
    ok(api.save("top", INCLUDES_TONE))
    guard(api, "approval", "top")
    moves = [{"name": name, "label": "stable", "version": 2} for name in ("shared/tone", "top")]
    proposal = ok(editor(api).post("/v1/promotions", json={"moves": moves}), 202)["proposal"]
    return ok(approve(api, proposal))["revision"]


@pytest.mark.parametrize("how", ["rollback", "promotion"])
def test_undoing_half_of_an_approved_commit_needs_approval(api, mended, how):
    answer = rollback(api, "shared/tone") if how == "rollback" else api.promote("shared/tone", 1)
    ok(answer, 202)
    assert served(api) == "good"


def test_undoing_all_of_an_approved_commit_is_free(api, mended):
    ok(revert(releaser(api), mended), 200)
    assert served(api) == "old"


@pytest.mark.parametrize("scope", ["base", SHOP, USER])
def test_an_undo_needs_approval_once_the_earlier_version_would_serve_other_text(api, tone, scope):
    api.publish("top", INCLUDES_TONE)
    guard(api, "approval", "top")
    ok(approve(api, propose(api, "top", "no include")))
    api.publish("shared/tone", "unreviewed", scope=scope)
    ok(rollback(api, "top"), 202)
    assert served(api) == "no include"


def test_an_undo_needs_approval_once_some_keys_would_get_other_text(api, tone):
    api.publish("top", INCLUDES_TONE)
    guard(api, "approval", "top")
    ok(approve(api, propose(api, "top", "no include")))
    ok(api.save("shared/tone", "unreviewed"))
    ok(split(api, "shared/tone", {1: 99, 2: 1}), 200)
    ok(rollback(api, "top"), 202)


def test_an_undo_that_gives_every_scope_its_earlier_text_is_free(api, tone):
    api.publish("shared/tone", "the shop's", scope=SHOP)
    api.publish("top", INCLUDES_TONE)
    guard(api, "approval", "top")
    ok(approve(api, propose(api, "top", "no include")))
    ok(rollback(releaser(api), "top"), 200)
    assert api.text("top") == "reviewed"
    assert served(api) == "the shop's"


# Includes of layers


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("including", "changed"), [(USER, "base"), (USER, SHOP), (SHOP, USER), (BOT, USER)])
def test_a_policy_holds_for_what_a_layer_includes(api, tone, rule, including, changed):
    api.publish("top", INCLUDES_TONE, scope=including)
    guard(api, rule, "top")
    assert_held_back(api.save("shared/tone", "unreviewed", scope=changed, labels=["stable"]), rule)
    assert served(api) == "reviewed"


@pytest.mark.parametrize("rule", RULES)
def test_a_policy_holds_for_what_a_personal_template_includes(api, tone, rule):
    api.publish("notes", INCLUDES_TONE, scope=USER)
    guard(api, rule, "notes")
    assert_held_back(api.save("shared/tone", "unreviewed", labels=["stable"]), rule)
    assert served(api, "notes") == "reviewed"


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("change", [{"rename": "shared/voice"}, {"archived": True}], ids=["rename", "archive"])
def test_a_policy_holds_for_breaking_a_users_layer(api, tone, rule, change):
    api.publish("top", INCLUDES_TONE, scope=USER)
    guard(api, rule, "top")
    assert_held_back(api.update("shared/tone", **change), rule)
    assert served(api) == "reviewed"


def test_an_unguarded_users_layer_stops_no_rename(api, tone):
    api.publish("top", INCLUDES_TONE, scope=USER)
    guard(api, "locked", "other")
    ok(api.update("shared/tone", rename="shared/voice"), 200)


@pytest.mark.parametrize(("including", "changed"), [(SHOP, "project:bank"), (USER, "user:u2")])
def test_layers_that_never_meet_in_a_render_do_not_guard_each_other(api, tone, including, changed):
    api.publish("top", INCLUDES_TONE, scope=including)
    guard(api, "locked", "top")
    api.publish("shared/tone", "for others", scope=changed)
    assert served(api) == "reviewed"


def test_what_a_layer_includes_changes_once_evaluated_and_approved(api, tone):
    api.publish("top", INCLUDES_TONE, scope=SHOP)
    guard(api, "approval", "top")
    guard(api, "evaluation", "top", policy="tested")
    ok(api.save("shared/tone", "the user's", scope=USER))
    evaluate(api, "shared/tone", 1, scope=USER)
    proposal = ok(releaser(api).promote("shared/tone", 1, scope=USER), 202)["proposal"]
    ok(approve(api, proposal))
    assert served(api) == "the user's"


# Versions that no label points at any more


@pytest.fixture
def replaced(api):
    """Version 1 once held `stable`, version 2 holds it now, and version 3 is a draft."""
    versions(api, "p", 3)
    ok(api.promote("p", 2))


def withdraw(api, version, name="p"):
    return Routes(api).remove(name, version=version)


@pytest.mark.parametrize("labels", [None, "canary"], ids=["no promote", "promote on another label"])
def test_withdrawing_a_released_version_needs_promote_on_the_labels_that_it_held(api, replaced, labels):
    token = releaser(api, labels=labels) if labels else api.grant("prompt:delete")
    assert withdraw(token, 1).status_code == 403
    assert api.text("p@1") == "v1"
    ok(rollback(api, "p"), 200)


def test_a_lock_keeps_a_version_that_its_label_held(api, replaced):
    guard(api, "locked", "p")
    answer = withdraw(api, 1)
    assert answer.status_code == 400
    declined(answer, 400, "locked")
    assert api.text("p@1") == "v1"


def test_withdrawing_a_version_that_a_guarded_label_held_is_proposed(api, replaced):
    guard(api, "approval", "p")
    assert withdraw(releaser(api), 1).status_code == 403
    assert api.text("p@1") == "v1"
    [proposal] = pending(api)
    refused(approve(releaser(api, "other", labels="canary"), proposal["id"]), 403)
    ok(approve(api, proposal["id"]))
    refused(api.render("p@1"), 404)


def test_a_draft_that_a_released_version_pins_is_not_withdrawn_with_delete_alone(api, replaced):
    api.publish("top", '{% include "p@3" %}')
    api.publish("top", "no include")
    assert withdraw(api.grant("prompt:delete"), 3).is_client_error
    assert api.text("top@1") == "v3"


def test_a_releaser_withdraws_a_version_and_delete_alone_withdraws_a_draft(api, replaced):
    assert withdraw(releaser(api, labels="stable"), 1).is_success
    guard(api, "locked", "p")
    assert withdraw(api.grant("prompt:delete"), 3).is_success
    assert Routes(api).versions() == {"p": [2]}


@pytest.fixture(params=[{"archived": True}, {"archived": False}, {"rename": "q"}], ids=["archive", "restore", "rename"])
def whole_change(api, request):
    """Gives a change to `p`, which has lost its only label and can still be asked for by number."""
    api.publish("p", "v1", "production")
    ok(api.promote("p", None, "production"))
    if request.param == {"archived": False}:
        ok(api.update("p", archived=True))
    return request.param


def test_changing_a_whole_prompt_needs_promote_on_the_labels_that_it_held(api, whole_change):
    refused(editor(api).update("p", **whole_change), 403)
    refused(releaser(api, labels="stable").update("p", **whole_change), 403)
    ok(releaser(api).update("p", **whole_change), 200)


@pytest.mark.parametrize("rule", ["approval", "locked"])
@pytest.mark.parametrize(
    "whole_change", [{"archived": True}, {"rename": "q"}], ids=["archive", "rename"], indirect=True
)
def test_changing_a_whole_prompt_meets_the_policies_of_the_labels_that_it_held(api, whole_change, rule):
    guard(api, rule, "p", "production")
    assert_held_back(api.update("p", **whole_change), rule)
    assert api.text("p@1") == "v1"


def test_an_editor_renames_and_archives_a_prompt_that_was_never_released(api):
    ok(api.save("p", "a draft"))
    guard(api, "locked")
    ok(editor(api).update("p", rename="q"), 200)
    ok(editor(api).update("q", archived=True), 200)


# Grants that are limited to a label


@pytest.fixture
def fallback(api):
    """The shop's layer has only `stable`, at version 2 of 3, so `p@production` falls back to that."""
    ok(api.save("p", overridable("base"), labels=["stable", "production"]))
    api.publish("p", "first", scope=SHOP)
    api.publish("p", "second", scope=SHOP)
    ok(api.save("p", "third", scope=SHOP))


LAYER_MOVES = {
    "promotion": lambda api: api.promote("p", 3, scope=SHOP),
    "removal": lambda api: api.promote("p", None, scope=SHOP),
    "rollback": lambda api: rollback(api, "p", scope=SHOP),
    "split": lambda api: split(api, "p", {2: 90, 3: 10}, scope=SHOP),
    "new layer": lambda api: api.save("p", "the user's", scope=USER, labels=["stable"]),
}


@pytest.mark.parametrize("move", LAYER_MOVES)
def test_moving_a_layers_default_label_needs_the_labels_that_fall_back_to_it(api, fallback, move):
    refused(LAYER_MOVES[move](releaser(api, labels="stable")), 403)
    assert served(api, "p@production") == "second"
    ok(LAYER_MOVES[move](releaser(api, labels=["stable", "production"])))


def test_an_approver_needs_the_labels_that_fall_back_too(api, fallback):
    guard(api, "approval", "p")
    proposal = ok(editor(api).promote("p", 3, scope=SHOP), 202)["proposal"]
    refused(approve(releaser(api, labels="stable"), proposal), 403)
    ok(approve(releaser(api, labels=["stable", "production"]), proposal))


def test_changing_the_default_label_needs_the_labels_that_fall_back_to_it(api, fallback):
    ok(api.promote("p", 1, "next"))
    ok(api.promote("p", 3, "next", scope=SHOP))
    refused(releaser(api, labels=["stable", "next"]).update("p", default_label="next"), 403)
    assert served(api, "p@production") == "second"


def test_a_grant_for_one_label_is_enough_where_nothing_falls_back(api, fallback):
    ok(api.promote("p", 2, "production", scope=SHOP))
    token = releaser(api, labels="stable")
    ok(token.promote("p", 3, scope=SHOP), 200)
    token.publish("p", overridable("a new base"))
    assert served(api, "p@stable") == "third"
    assert served(api, "p@production") == "second"


def test_a_watched_source_moves_a_layer_that_other_labels_fall_back_to(start_daemon, tmp_path):
    api = start_daemon("--watch", tmp_path).api
    ok(api.save("p", "base", labels=["stable", "production"]))
    (tmp_path / ".next").write_text(f"---\nprompt_name: p\nscope: {SHOP}\n---\nfrom a file")
    (tmp_path / ".next").replace(tmp_path / "layer.md")
    ok(api.post("/v1/reload", json={}))
    assert served(api, "p@production") == "from a file"
