"""No answer holds text, a name or a user's id that the token may not read.

All that a token must not learn has the word `hidden` in it.
"""

import json

import pytest
from support.daemon import Api, ok, refused
from support.langfuse import Routes, link
from support.releases import EDIT, approve, editor, evaluate, guard, reject, releaser, rollback

READ = ["prompt:read"]
RELEASE = [*EDIT, "prompt:promote"]
USER = {"user": "u1"}
INCLUDES_COACH = '{% include "hr/coach" %}'
INCLUDES_TONE = '{% include "shared/tone" %}'


def grant(permissions, names, scopes):
    return {"permissions": permissions, "names": names, "scopes": scopes}


def token_with(api, *grants):
    return Api(api.url, ok(api.post("/v1/tokens", json={"name": "tester", "grants": grants}))["token"])


def overridable(text):
    return {"system": [{"name": "system", "content": text, "overridable": ["project", "user"]}]}


def pushed(name, text="text"):
    return {"file": f"{name}.j2", "prompt": {"name": name, "content": {"system": text}}}


def assert_discreet(answer, status=200):
    assert answer.status_code == status, answer.text
    assert "hidden" not in answer.text


# Links and renames


@pytest.fixture
def coach(api):
    api.publish("hr/coach", overridable("for everyone"))
    api.publish("hr/coach", "hidden layer", scope="user:u1")


LINKS = {
    "draft": lambda api: api.draft(INCLUDES_COACH, name="team/x", scopes=USER),
    "draft that extends": lambda api: api.draft({"extends": "hr/coach"}, name="team/x", scopes=USER),
    "preview": lambda api: api.post(
        "/v1/previews", json={"draft": {"system": INCLUDES_COACH}, "name": "team/x", "scopes": USER}
    ),
    "save": lambda api: api.save("team/x", INCLUDES_COACH),
    "save that pins": lambda api: api.save("team/x", '{% include "hr/coach@1" %}'),
    "personal template": lambda api: api.save("team/mine", INCLUDES_COACH, scope="user:u1"),
    "edit": lambda api: api.post(
        "/v1/edits", json={"name": "team/x", "edits": [{"set": {"name": "system", "content": INCLUDES_COACH}}]}
    ),
    "push": lambda api: api.post("/v1/push", json={"source": "git", "prompts": [pushed("team/y", INCLUDES_COACH)]}),
    "Langfuse": lambda api: Routes(api).create("team/y", link("hr/coach", label="stable")),
}


@pytest.mark.parametrize("way", LINKS)
def test_a_link_needs_read_on_its_target_wherever_its_author_reads(api, coach, way):
    api.publish("team/x", "text")
    own = grant(RELEASE, "team/**", "**")
    assert_discreet(LINKS[way](token_with(api, own, grant(READ, "hr/coach", "base"))), 403)
    ok(LINKS[way](token_with(api, own, grant(READ, "hr/coach", "**"))))


def test_an_author_at_the_base_links_and_an_application_gets_the_layers(api, coach):
    author = token_with(api, grant(RELEASE, "team/**", "base"), grant(READ, "hr/coach", "base"))
    author.publish("team/x", INCLUDES_COACH)
    application = api.grant("prompt:read", names="team/**", scopes="**")
    assert application.text("team/x", scopes=USER) == "hidden layer"


def test_a_rename_carries_no_layer_out(api, coach):
    token = token_with(api, grant(RELEASE, "hr/**", "base"), grant(RELEASE, "team/**", "**"))
    assert_discreet(token.update("hr/coach", rename="team/coach"), 403)


def test_a_rename_carries_no_layer_of_an_include_out(api, coach):
    api.publish("hr/wrapper", INCLUDES_COACH)
    token = token_with(api, grant(RELEASE, "hr/**", "base"), grant(RELEASE, "team/**", "**"))
    assert_discreet(token.update("hr/wrapper", rename="team/wrapper"), 403)


def test_a_rename_carries_no_draft_of_a_layer_out(api, coach):
    ok(api.save("hr/coach", "hidden draft", scope="user:u1"))
    old_rights = [grant(RELEASE, "hr/**", "base"), grant(READ, "hr/**", "**")]
    token = token_with(api, *old_rights, grant(RELEASE, "team/**", "**"))
    assert_discreet(token.update("hr/coach", rename="team/coach"), 403)


@pytest.mark.parametrize("scopes", ["base", "**"])
def test_a_rename_that_shows_nothing_new_takes_the_layers_along(api, coach, scopes):
    ok(releaser(api, scopes=scopes).update("hr/coach", rename="team/coach"), 200)
    assert api.text("team/coach", scopes=USER) == "hidden layer"


@pytest.mark.parametrize(("old", "new"), [("team/p", "hidden/p"), ("hidden/p", "team/p")])
def test_the_event_of_a_rename_leaves_out_the_name_that_the_token_may_not_see(api, old, new):
    api.publish(old, "text")
    ok(api.update(old, rename=new))
    [event] = api.grant("prompt:read", names="team/**").events(type="prompt.renamed")
    assert "hidden" not in str(event)
    assert "team/p" in str(event)
    assert "hidden/p" in str(api.events(type="prompt.renamed"))


# Explanations


@pytest.mark.parametrize("route", ["explain", "render", "previews"])
def test_an_explanation_shows_only_the_system_text_of_an_include(api, route):
    def chat(system, message):
        return {"system": system, "messages": [{"role": "user", "content": [{"name": "ask", "content": message}]}]}

    api.publish("piece", chat("included text", "hidden message") | {"tools": [{"name": "a", "description": "hidden"}]})
    api.publish("top", chat('{% include "piece" %}', "own message"))
    reader = api.grant("prompt:read", names="top")
    if route == "explain":
        answer = reader.read("explain", ref="top")
    else:
        answer = reader.post(f"/v1/{route}", json={"ref": "top", "explain": True})
    assert_discreet(answer)
    assert "included text" in answer.text
    assert "own message" in answer.text


# Refusals

BREAKING = {
    "label removed": (lambda api: api.promote("shared/tone", None), "broken_include"),
    "archive": (lambda api: api.update("shared/tone", archived=True), "broken_include"),
    "rename": (lambda api: api.update("shared/tone", rename="shared/voice"), "broken_include"),
    "new variable": (lambda api: api.save("shared/tone", "{{ topic }}", labels=["stable"]), "new_variable"),
}


@pytest.mark.parametrize("change", BREAKING)
def test_a_refusal_does_not_name_the_hidden_prompt_that_would_break(api, change):
    api.publish("shared/tone", "text")
    api.publish("hidden/top", {"system": INCLUDES_TONE, "variables": {}})
    attempt, code = BREAKING[change]
    refused(attempt(api), 422, code, "hidden/top")
    assert "hidden" not in str(refused(attempt(releaser(api, names="shared/**")), 422, code))


def test_a_refusal_does_not_name_the_hidden_layer_that_would_break(api):
    api.publish("shared/tone", "text")
    api.publish("top", "text")
    api.publish("top", INCLUDES_TONE, scope="project:hidden")
    answer = releaser(api, scopes="base").promote("shared/tone", None)
    assert "hidden" not in str(refused(answer, 422, "broken_include"))


def test_a_refusal_does_not_name_the_hidden_draft_that_would_break(api):
    api.publish("shared/tone", "text")
    ok(api.save("hidden/top", INCLUDES_TONE))
    answer = releaser(api, names="shared/**").update("shared/tone", archived=True)
    assert "hidden" not in str(refused(answer, 422, "in_use"))


@pytest.mark.parametrize(("name", "scope"), [("hidden/top", "base"), ("top", "project:hidden"), ("top", "user:hidden")])
def test_a_lock_does_not_name_the_hidden_prompt_or_scope_that_it_guards(api, name, scope):
    api.publish("shared/tone", "text")
    api.publish(name, overridable("text"))
    api.publish(name, INCLUDES_TONE, scope=scope)
    guard(api, "locked", name)
    answer = releaser(api, names=["shared/**", "top"], scopes="base").save("shared/tone", "new", labels=["stable"])
    assert "hidden" not in str(refused(answer, 422, "label_locked"))


def test_a_blocked_proposal_does_not_name_the_hidden_prompt_that_blocks_it(api):
    api.publish("shared/tone", "text")
    api.publish("hidden/top", INCLUDES_TONE)
    guard(api, "approval", "shared/**")
    proposal = ok(api.save("shared/tone", "new", labels=["stable"]), 202)["proposal"]
    guard(api, "locked", "hidden/**", policy="lock")
    reviewer = releaser(api, names="shared/**")
    shown = ok(reviewer.read(f"proposals/{proposal}"))
    assert shown["blocked"]
    assert "hidden" not in str(shown)
    assert_discreet(approve(reviewer, proposal), 422)


@pytest.mark.parametrize("close", [approve, reject])
@pytest.mark.parametrize(("name", "scope"), [("hidden/p", "base"), ("team/p", "user:hidden")])
def test_a_refused_verdict_does_not_name_what_was_proposed(api, close, name, scope):
    api.publish(name, overridable("text"))
    guard(api, "approval")
    proposal = ok(api.save(name, "new", scope=scope, labels=["stable"]), 202)["proposal"]
    assert_discreet(close(releaser(api, names="team/**", scopes="base"), proposal), 403)


@pytest.mark.parametrize("scope", ["base", "user:u1"])
def test_a_refused_update_does_not_say_whether_the_prompt_exists(api, scope):
    stranger = releaser(api, names="team/**")
    changes = [{"description": "text"}, {"tags": ["a"]}, {"rename": "q"}, {"archived": True}, {"default_label": "next"}]

    def refusals():
        return [refused(stranger.update("p", **change), 403) for change in changes]

    while_missing = refusals()
    api.publish("p", "text", scope=scope)
    assert refusals() == while_missing


# Policies and files


def test_a_token_is_shown_only_the_policies_that_it_can_meet(api):
    guard(api, "locked", "hidden/**", policy="hidden-team")
    guard(api, "locked", ["team/**", "hidden/**"], policy="both")
    guard(api, "approval", "**", policy="all")
    member = api.grant("prompt:promote", names="team/faq")
    listed = {id: policy["names"] for id, policy in ok(member.read("policies"))["policies"].items()}
    assert listed == {"both": ["team/**"], "all": ["**"]}
    assert ok(api.grant("metrics:read").read("policies"))["policies"] == {}


@pytest.mark.parametrize("route", ["policies", "changes"])
def test_a_removed_policy_is_as_hidden_in_the_past(api, route):
    revision = guard(api, "locked", "hidden/**")["revision"]
    ok(api.delete("/v1/policies/guard"))
    query = {"at": revision} if route == "policies" else {"from": 0, "to": revision}
    assert "hidden/**" in api.grant("audit:read").read(route, **query).text
    assert_discreet(api.grant("prompt:read", names="team/**").read(route, **query))


def test_the_status_leaves_out_the_files_of_layers_that_the_token_may_not_see(start_daemon, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(overridable("base text")))
    (tmp_path / "hidden.md").write_text("---\nprompt_name: p\nscope: user:hidden\n---\na layer")
    api = start_daemon("--watch", f"files={tmp_path}").api
    assert api.text("p", scopes={"user": "hidden"}) == "a layer"
    assert "hidden.md" in api.grant("audit:read").read("status").text
    status = api.grant("prompt:read").read("status")
    assert_discreet(status)
    assert [it["file"] for it in ok(status)["files"]] == ["p.json"]


def test_a_part_of_a_push_needs_the_right_to_look_at_each_prompt(api):
    def send(token, *names):
        return token.post("/v1/push-parts", json={"prompts": [pushed(name) for name in names]})

    reader = api.grant("prompt:read", names="team/**")
    refused(send(reader, "other/a"), 403)
    refused(send(reader, "team/a", "other/a"), 403)
    for permission in ["metrics:read", "prompt:promote"]:
        refused(send(api.grant(permission), "team/a"), 403)
        refused(send(api.grant(permission)), 403)


@pytest.mark.parametrize("permission", ["prompt:read", "prompt:update"])
def test_a_reader_or_an_editor_sends_a_part_of_a_push(api, permission):
    token = api.grant(permission, names="team/**")
    assert ok(token.post("/v1/push-parts", json={"prompts": [pushed("team/a")]}))["part"]


# Drafts


@pytest.fixture
def draft(api):
    """Version 2 of `p` is an evaluated draft, and proposal 1 would release it."""
    api.publish("p", "released text", reason="released reason")
    guard(api, "approval", "p")
    ok(api.save("p", "hidden text", reason="hidden reason"))
    evaluate(api, "p", 2, summary="hidden evaluation", reason="hidden remark")
    moves = [{"name": "p", "label": "stable", "version": 2}]
    ok(editor(api).post("/v1/promotions", json={"moves": moves, "reason": "hidden proposal"}), 202)


def dry_run(api, version):
    moves = [{"name": "p", "label": "stable", "version": version}]
    return api.post("/v1/promotions", json={"moves": moves, "dry_run": True})


@pytest.mark.parametrize("route", ["events", "audit?format=jsonl", "audit?format=csv", "proposals", "proposals/1"])
def test_a_reader_sees_no_reason_or_evaluation_of_a_draft(api, draft, route):
    assert_discreet(api.grant("prompt:read").get(f"/v1/{route}"))


def test_a_reader_follows_the_events_of_a_draft_without_its_reasons(api, draft):
    events = []
    with api.grant("prompt:read").watch(after=0) as commits:
        while not events or events[-1]["type"] != "proposal.opened":
            events += next(commits)[1]["events"]
    assert [it["type"] for it in events[-3:]] == ["version.saved", "version.evaluated", "proposal.opened"]
    assert "released reason" in str(events)
    assert "hidden" not in str(events)


@pytest.mark.parametrize("permissions", [["prompt:update"], ["prompt:read", "prompt:promote"], ["audit:read"]], ids=str)
def test_editors_releasers_and_auditors_see_the_reasons_and_evaluations_of_a_draft(api, draft, permissions):
    events = str(api.grant(*permissions).events())
    for text in ["hidden reason", "hidden evaluation", "hidden proposal"]:
        assert text in events
    assert "hidden text" not in api.grant("audit:read").read("proposals/1").text


@pytest.mark.parametrize("way", ["dry run", "proposal", "rollback"])
def test_promote_alone_sees_no_text(api, draft, way):
    token = api.grant("prompt:promote")
    if way == "rollback":
        ok(approve(token, 1))
        answer = rollback(token, "p", dry_run=True)
    else:
        answer = dry_run(token, 2) if way == "dry run" else token.read("proposals/1")
    assert_discreet(answer)
    assert "released text" not in answer.text
    assert len(ok(answer)["steps"]) == 1


def test_promote_alone_sees_no_proposed_project(api):
    api.publish("p", '{{ project("shop").name }}')
    guard(api, "approval", "p")
    proposal = ok(api.put("/v1/projects/shop", json={"document": {"name": "hidden"}}), 202)["proposal"]
    assert_discreet(api.grant("prompt:promote").read(f"proposals/{proposal}"))


DRAFT_READS = {
    "resolve": lambda api: api.resolve("p@2"),
    "render": lambda api: api.render("p@2"),
    "versions": lambda api: api.read("versions", name="p"),
    "diff": lambda api: api.read("diff", **{"from": "p@1", "to": "p@2"}),
    "dry run": lambda api: dry_run(api, 2),
    "proposal": lambda api: api.read("proposals/1"),
}


@pytest.mark.parametrize("read", DRAFT_READS)
def test_read_with_promote_opens_a_draft(api, draft, read):
    assert "hidden text" in DRAFT_READS[read](api.grant("prompt:read", "prompt:promote")).text
    elsewhere = token_with(api, grant(READ, "**", "**"), grant(["prompt:promote"], "other", "**"))
    assert "hidden text" not in DRAFT_READS[read](elsewhere).text


def test_the_cursor_of_changes_does_not_name_a_prompt_that_was_renamed_out_of_sight(api):
    api.publish("a/first", "text")
    start = api.publish("a/second", "text")["revision"]
    api.publish("a/first", "changed")
    ok(api.update("a/second", rename="hidden/second"))
    reader = api.grant("prompt:read", names="a/**")
    query = {"from": start, "limit": 1}
    names = []
    while query.get("after", "") is not None:
        page = reader.read("changes", **query)
        assert_discreet(page)
        names += [change["name"] for change in ok(page)["changes"]]
        query["after"] = ok(page)["next"]
    assert names == ["a/first", "a/first", "a/second"]
