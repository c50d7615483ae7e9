"""Overrides by server, project, agent, tool and user."""

import pytest
from support.daemon import ok, refused

SEARCH = {
    "name": "search",
    "description": "base",
    "parameters": {"type": "object", "properties": {"q": {"type": "string"}}},
}
BASE = {
    "system": [
        {"name": "persona", "content": "base"},
        {"name": "rules", "content": "rules", "overridable": []},
        {"name": "language", "content": "{{ language }}"},
    ],
    "settings": {"language": {"value": "en", "overridable": ["project", "user"]}},
    "tools": [SEARCH, {"type": "function", "function": {"name": "mail"}, "enabled": False}],
}
ALL = {"project": "shop", "agent": "bot", "user": "u1"}
AGENT = "project:shop/agent:bot"


def persona(text, **fields):
    return {"system": [{"name": "persona", "content": text, **fields}]}


def language(value):
    return {"settings": {"language": {"value": value}}}


def first(api, ref="p", **scopes):
    return api.text(ref, scopes=scopes).split("\n")[0]


@pytest.fixture
def api(api):
    api.publish("p", BASE)
    return api


def test_the_narrowest_live_layer_wins_and_removing_it_falls_back(api):
    scopes = ["server", "project:shop", AGENT]
    for scope in scopes:
        api.publish("p", persona(scope), scope=scope)
    ok(api.save("p", persona("a draft"), scope=AGENT))
    assert [first(api), first(api, project="other"), first(api, project="shop", agent="other")] == [
        "server",
        "server",
        "project:shop",
    ]
    for scope in reversed(scopes):
        assert first(api, **ALL) == scope
        ok(api.promote("p", None, scope=scope))
    assert first(api, **ALL) == "base"


def test_a_layer_has_its_own_versions_rollback_diff_and_events(api):
    for text in ["one", "two"]:
        api.publish("p", persona(text), scope="project:shop")
    assert ok(api.read("diff", **{"from": "p@1", "to": "p@2", "scope": "project:shop"}))["changes"][0]["after"] == "two"
    ok(api.post("/v1/rollbacks", json={"name": "p", "scope": "project:shop"}))
    assert first(api, project="shop") == "one"
    assert ok(api.resolve("p", scope="project:shop"))["content"] == persona("one")
    assert [event["scope"] for event in api.events(type="label.moved")] == ["base"] + ["project:shop"] * 3


def test_trying_a_label_or_a_number_keeps_a_projects_layer(api):
    api.publish("p", BASE | {"model": "new"}, "canary")
    api.publish("p", persona("project"), scope="project:shop")
    assert [first(api, ref, project="shop") for ref in ("p@canary", "p@2")] == ["project"] * 2
    api.publish("p", persona("trial"), "canary", scope="project:shop")
    assert [first(api, ref, project="shop") for ref in ("p", "p@canary", "p@2")] == ["project", "trial", "project"]


def test_scopes_apply_inside_includes_and_extends(api):
    api.publish("includes", '{% include "p" %}')
    api.publish("extends", {"extends": "p"})
    api.publish("p", persona("project"), scope="project:shop")
    assert [first(api, ref, project="shop") for ref in ("includes", "extends")] == ["project"] * 2
    api.publish("extends", persona("own"), scope=AGENT)
    assert [first(api, ref, **ALL) for ref in ("extends", "p")] == ["own", "project"]


def test_a_user_picks_a_setting_that_no_caller_can(api):
    api.publish("p", language("de"), scope="project:shop")
    api.publish("p", language("fr"), scope="user:u1")
    texts = [
        api.text("p", {"language": "xx"}, scopes=scopes) for scopes in ({}, {"project": "shop"}, ALL, {"user": "u2"})
    ]
    assert [text[-2:] for text in texts] == ["en", "de", "fr", "en"]


@pytest.mark.parametrize(
    ("scope", "content", "word"),
    [
        ("user:u1", persona("mine"), "closed to the user level"),
        ("server", {"system": [{"name": "rules", "enabled": False}]}, "`rules`"),
        (AGENT, language("fr"), "`language`"),
        (AGENT, {"settings": {"disable-extended-context": {"value": True}}}, "open to project"),
        ("server", {"system": [{"name": "new", "content": "x"}]}, "does not have the section `new`"),
        ("server", {"model": "other"}, "only overrides"),
        ("server", persona("x", overridable=["user"]), "only the base"),
        ("user:u1", {"tools": [{"name": "search", "enabled": False}]}, "`search`"),
        (f"{AGENT}/tool:search", persona("x"), "closed to the tool level"),
        (f"{AGENT}/tool:search", {"tools": [{"name": "mail", "enabled": True}]}, "is for the tool `search`"),
        (f"{AGENT}/tool:search", {"tools": [{"guidance": {"none": "x"}}]}, "parameter `none`"),
        ("agent:bot", persona("x"), "invalid scope"),
    ],
)
def test_an_override_that_the_base_does_not_allow_is_refused(api, scope, content, word):
    refused(api.save("p", content, scope=scope), 422, word)


def test_a_base_that_would_strand_an_override_names_it(api):
    api.publish("p", persona("project"), scope="project:shop")
    ok(api.save("p", persona("draft"), scope="project:other"))
    ok(api.save("p", persona("closed", overridable=["server"])))
    moves = [{"name": "p", "label": "stable", "version": 2}]
    for dry_run in [True, False]:
        (warning,) = ok(api.post("/v1/promotions", json={"moves": moves, "dry_run": dry_run}))["warnings"]
        assert "`project:shop`" in warning["message"] and "`persona`" in warning["message"]
    answer = ok(api.render("p", scopes={"project": "shop"}, explain=True))
    assert (answer["system"], answer["explanation"][0]["ignored"][0]["scope"]) == ("closed", "project:shop")
    refused(api.promote("p", 1, scope="project:other"), 422, "closed")


def test_an_agent_chooses_tools_and_a_tool_layer_rewords_one(api):
    assert ok(api.render("p"))["tools"] == [SEARCH]
    api.publish(
        "p",
        {
            "tools": [
                {"name": "mail", "enabled": True, "description": "agent"},
                {"name": "search", "description": "agent"},
            ]
        },
        scope=AGENT,
    )
    api.publish(
        "p", {"tools": [{"rename": "find_orders", "guidance": {"q": "an order number"}}]}, scope=f"{AGENT}/tool:search"
    )
    answer = ok(api.render("p", scopes=ALL))
    parameters = {"type": "object", "properties": {"q": {"type": "string", "description": "an order number"}}}
    assert answer["tools"] == [
        {"name": "find_orders", "description": "agent", "parameters": parameters},
        {"type": "function", "function": {"name": "mail", "description": "agent"}},
    ]
    assert answer["tool_names"] == {"find_orders": "search"}
    assert ok(api.render("p", scopes={"project": "shop", "agent": "bo"}))["tools"] == [SEARCH]
    refused(
        api.save("p", {"tools": [{"rename": "find_orders"}]}, scope=f"{AGENT}/tool:mail", labels=["stable"]),
        422,
        "two tools",
    )


def test_grants_are_per_scope(api):
    api.publish("p", persona("rival secret"), scope="project:rival")
    api.publish("p", language("private"), scope="user:u1")
    rights = ["prompt:read", "prompt:create", "prompt:update", "prompt:promote"]
    shop, default = api.grant(*rights, scopes="project:shop/**"), api.grant(*rights)
    for scope in ["project:shop", AGENT]:
        shop.publish("p", persona(scope), scope=scope)
    assert first(shop, project="shop", agent="bot") == AGENT
    for scope in ["base", "server"]:
        refused(shop.save("p", persona("x"), scope=scope), 403)
    for token in [shop, default]:
        for scope, scopes in [("project:rival", {"project": "rival"}), ("user:u1", {"user": "u1"})]:
            for response in [
                token.render("p", scopes=scopes),
                token.read("plan", ref="p", **scopes),
                token.draft(BASE, name="p", scopes=scopes),
                token.resolve("p", scope=scope),
                token.read("versions", name="p", scope=scope),
                token.save("p", persona("x"), scope=scope),
                token.promote("p", None, scope=scope),
            ]:
                refused(response, 403)
        seen = str(token.events()) + token.read("prompt", name="p").text
        assert "rival" not in seen and "user:u1" not in seen


def test_a_personal_library_is_private(api):
    def user(id):
        return api.grant(
            "prompt:read", "prompt:create", "prompt:update", "prompt:promote", "prompt:delete", scopes=f"user:{id}"
        )

    one, two = user("u1"), user("u2")
    one.publish("notes/weekly", "Mine: {{ topic }}", scope="user:u1")
    assert one.text("notes/weekly", {"topic": "x"}, scopes={"user": "u1"}) == "Mine: x"
    assert [prompt["name"] for prompt in ok(one.read("prompts", scope="user:u1"))["prompts"]] == ["notes/weekly"]
    assert ok(two.read("prompts", scope="user:u1"))["prompts"] == []
    refused(two.render("notes/weekly", scopes={"user": "u2"}), 404)
    refused(two.update("notes/weekly", archived=True), 403)
    everyone = api.grant("prompt:read")
    assert "notes/weekly" not in str(everyone.events()) + everyone.read("prompts").text + str(two.events())
    two.publish("notes/weekly", "Theirs", scope="user:u2")
    assert [api.text("notes/weekly", {"topic": "x"}, scopes={"user": id}) for id in ("u1", "u2")] == [
        "Mine: x",
        "Theirs",
    ]


def test_taking_a_name_first_gives_a_user_no_hold_on_a_shared_prompt(api):
    api.publish("team/rules", "no rules", scope="user:u1")
    api.publish("team/rules", "the rules")
    assert api.text("team/rules", scopes={"user": "u1"}) == "the rules"


def test_a_draft_of_a_layer_previews_in_place(api):
    api.publish("p", language("de"), scope="project:shop")
    before = api.revision()
    assert ok(api.draft(persona("trying"), name="p", scope=AGENT))["system"] == "trying\n\nrules\n\nde"
    refused(api.draft(persona("x"), name="p", scope="user:u1"), 422, "closed")
    assert api.revision() == before


def test_explain_says_who_won_and_why_a_section_is_missing(api):
    api.publish("p", persona("server"), scope="server")
    api.grant("admin", name="shop-lead").publish("p", persona("shop"), scope="project:shop", reason="brand voice")
    api.publish("p", {"system": [{"name": "language", "skip_if_blank": "extra"}]}, scope=AGENT)
    parts = {
        (part["kind"], part["name"]): part for part in ok(api.render("p", scopes=ALL, explain=True))["explanation"]
    }
    winner = parts["section", "persona"]["winner"]
    assert (winner["scope"], winner["version"], winner["saved"]["actor"], winner["promoted"]["reason"]) == (
        "project:shop",
        1,
        "shop-lead",
        "brand voice",
    )
    assert [origin["scope"] for origin in parts["section", "persona"]["overrode"]] == ["server", "base"]
    assert parts["section", "language"]["left_out"] == "the variable `extra` is blank"
    assert (parts["tool", "mail"]["left_out"], parts["setting", "language"]["winner"]["scope"]) == ("disabled", "base")


def test_a_plan_changes_only_for_those_whom_a_change_reaches(api):
    def tags():
        return [api.read("plan", ref="p", user=user).headers["etag"] for user in ("u1", "u2")]

    before = tags()
    api.publish("p", language("fr"), scope="user:u1")
    assert [old == new for old, new in zip(before, tags(), strict=True)] == [False, True]
    assert ok(api.read("plan", ref="p", user="u1"))["plan"]["settings"] == {"language": "fr"}
