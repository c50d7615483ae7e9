"""A personal template is its own prompt, whoever else uses its name."""

import json

import pytest
from support.daemon import ok, refused
from support.releases import approve, guard, releaser, revert

U1 = "user:u1"
U2 = "user:u2"
OPEN_TO_USERS = {"system": [{"name": "system", "content": "shared", "overridable": ["user"]}]}


@pytest.fixture
def first(api):
    """The token of the user `u1`, who has a template `notes`."""
    token = releaser(api, "first", scopes=U1)
    token.publish("notes", "first's", scope=U1)
    return token


@pytest.fixture
def second(api, first):
    """The token of the user `u2`, who took the same name later."""
    token = releaser(api, "second", scopes=U2)
    token.publish("notes", "second's", scope=U2)
    return token


def text_for(api, user, ref="notes"):
    return api.text(ref, scopes={"user": user})


def names(api, scope, **query):
    return [it["name"] for it in ok(api.read("prompts", scope=scope, **query))["prompts"]]


def described(api, scope="base", **query):
    return [(it["description"], it["tags"]) for it in ok(api.read("prompts", scope=scope, **query))["prompts"]]


# Several users with one name


def test_a_description_is_its_users_alone(daemon, api, first, second):
    ok(first.update("notes", description="A private matter", tags=["private"]))
    assert described(second, U2) == [("", [])]
    assert described(second, U2, tag="private") == []
    second.publish("notes", "second's", scope=U2, description="Before")
    revision = ok(second.update("notes", description="After"))["revision"]
    refused(revert(first, revision), 403)
    ok(revert(second, revision))
    for read in [second.read("changes", **{"from": 0}), second.read("export"), second.read("events")]:
        assert "private" not in str(ok(read))
        assert U1 not in read.text

    api.publish("notes", "shared")
    api = daemon.restart().api
    assert described(api) == [("", [])]
    assert described(api, U1) == [("A private matter", ["private"])]
    assert described(api, U2) == [("Before", [])]
    ok(api.post("/v1/erasures", json={"scope": U1}))
    assert b"A private matter" not in (daemon.data / "log.redb").read_bytes()


def test_each_user_renames_and_archives_only_their_own(daemon, api, first, second):
    ok(first.update("notes", rename="diary"))
    ok(second.update("notes", archived=True))
    api = daemon.restart().api
    assert text_for(api, "u1", "diary") == "first's"
    assert names(api, U1) == ["diary"]
    assert names(api, U2) == []
    assert names(api, U2, archived=True) == ["notes"]


def test_a_newcomer_to_a_name_restores_nobodys_template(api, first):
    ok(first.update("notes", archived=True))
    refused(first.save("notes", "again", scope=U1), 422, "archived")
    releaser(api, "second", scopes=U2).publish("notes", "second's", scope=U2)
    refused(first.render("notes", scopes={"user": "u1"}), 404)
    assert text_for(api, "u2") == "second's"
    ok(first.update("notes", archived=False))
    assert text_for(api, "u1") == "first's"


def test_a_rename_is_blocked_only_by_the_same_users_template(api, first, second):
    first.publish("diary", "first's diary", scope=U1)
    refused(first.update("notes", rename="diary"), 409, "name_taken")
    ok(second.update("notes", rename="diary"))
    assert text_for(api, "u1", "diary") == "first's diary"
    assert text_for(api, "u2", "diary") == "second's"


def test_each_template_has_its_own_history(first, second):
    for token, scope in [(first, U1), (second, U2)]:
        events = [(it["type"], it["scope"]) for it in token.events(name="notes")]
        assert events == [("prompt.created", scope), ("version.saved", scope), ("label.moved", scope)]


def test_an_update_names_one_of_several_templates_by_its_scope(api, first, second):
    refused(api.update("notes", description="Whose?"), 422, "invalid_scope", "several users")
    refused(api.update("notes", archived=True), 422, "invalid_scope", "several users")
    refused(first.update("notes", scope=U2, archived=True), 403)
    ok(api.update("notes", scope=U2, rename="diary", description="The second"))
    assert names(api, U1) == ["notes"]
    assert described(api, U2, prefix="diary") == [("The second", [])]


def test_erasing_a_user_leaves_the_others_template(api, first, second):
    ok(api.post("/v1/erasures", json={"scope": U1}))
    refused(api.render("notes", scopes={"user": "u1"}), 404)
    assert text_for(second, "u2") == "second's"
    ok(second.update("notes", rename="diary"))


# A shared prompt with the same name


@pytest.mark.parametrize("is_locked", [False, True])
def test_a_shared_draft_changes_nothing_for_the_user(api, first, is_locked):
    if is_locked:
        guard(api, "locked")
    ok(api.grant("prompt:create").save("notes", "a draft"))
    assert text_for(first, "u1") == "first's"
    assert text_for(first, "u1", "notes@1") == "first's"


def test_the_shared_prompt_is_served_wherever_it_has_the_label(api, first):
    first.publish("notes", "first's own label", "mine", scope=U1)
    api.publish("notes", "shared canary", "canary")
    ok(api.save("notes", "shared draft"))
    assert text_for(first, "u1", "notes@canary") == "shared canary"
    assert text_for(first, "u1", "notes@1") == "shared canary"
    assert text_for(first, "u1", "notes@stable") == "first's"
    assert text_for(first, "u1", "notes@2") == "first's own label"

    api.publish("notes", "shared")
    assert text_for(first, "u1") == "shared"
    assert text_for(first, "u1", "notes@mine") == "first's own label"
    ok(api.update("notes", archived=True))
    assert text_for(first, "u1") == "first's"


def test_a_template_never_acts_as_a_layer(api, first):
    api.publish("notes", OPEN_TO_USERS)
    assert text_for(first, "u1") == "shared"
    # A save still goes to the template, which may hold what a layer may not.
    assert first.publish("notes", {"system": "edited", "params": {"temperature": 0}}, scope=U1)["version"] == 2
    assert text_for(first, "u1") == "shared"


def test_a_user_without_a_template_gets_a_layer_of_the_shared_prompt(api, first):
    api.publish("notes", OPEN_TO_USERS)
    second = releaser(api, "second", scopes=U2)
    refused(second.save("notes", {"params": {"temperature": 0}}, scope=U2), 422, "only overrides")
    second.publish("notes", "a layer", scope=U2)
    assert text_for(second, "u2") == "a layer"


def test_a_lock_keeps_a_shared_prompt_from_covering_a_template(api, first):
    guard(api, "locked", "notes")
    problem = refused(releaser(api, scopes="base").save("notes", "shared", labels=["stable"]), 422, "label_locked")
    assert U1 not in str(problem)
    assert text_for(first, "u1") == "first's"


def test_a_change_to_a_guarded_template_is_proposed(api, first, second):
    guard(api, "approval", "notes")
    proposal = ok(first.save("notes", "reviewed", scope=U1, labels=["stable"]), 202)["proposal"]
    ok(approve(api, proposal))
    assert text_for(api, "u1") == "reviewed"
    assert text_for(api, "u2") == "second's"


def test_a_template_blocks_no_rename_of_a_shared_prompt_and_does_not_follow_one(api, first):
    api.publish("team/notes", "shared")
    ok(api.update("team/notes", rename="notes"))
    assert text_for(first, "u1") == "shared"
    ok(api.update("notes", rename="team/minutes"))
    assert text_for(first, "u1") == "first's"
    assert names(api, U1) == ["notes"]


def test_an_update_without_a_scope_goes_where_the_token_has_a_right(api, first):
    api.publish("notes", "shared")
    ok(api.update("notes", description="For everyone"))
    ok(first.update("notes", rename="diary"))
    assert described(api) == [("For everyone", [])]
    assert described(api, U1) == [("", [])]
    assert text_for(first, "u1") == "shared"
    assert text_for(first, "u1", "diary") == "first's"


@pytest.mark.parametrize("how", ["save", "push"])
def test_an_archived_template_stays_archived_when_a_shared_prompt_takes_its_name(api, first, tmp_path, how):
    ok(first.update("notes", archived=True))
    if how == "save":
        releaser(api, scopes="base").publish("notes", "shared")
    else:
        (tmp_path / "notes.md").write_text("shared")
        api.cli("push", tmp_path)
    assert api.text("notes") == "shared"
    assert names(api, U1, archived=True) == ["notes"]


@pytest.mark.parametrize("base_is_late", [False, True])
def test_a_users_watched_file_is_a_layer_whichever_file_loads_first(start_daemon, tmp_path, base_is_late):
    section = {"name": "system", "content": "{{> part}}" if base_is_late else "shared", "overridable": ["user"]}
    (tmp_path / "a.md").write_text("---\nprompt_name: p\nscope: user:u1\n---\nmine")
    (tmp_path / "p.json").write_text(json.dumps({"syntax": "plain", "system": [section]}))
    api = start_daemon("--watch", f"files={tmp_path}").api
    if base_is_late:
        api.publish("part", "shared")
        ok(api.post("/v1/reload", json={}))
    assert api.text("p") == "shared"
    assert api.text("p", scopes={"user": "u1"}) == "mine"
