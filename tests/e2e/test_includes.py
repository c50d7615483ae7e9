"""Includes and `extends`."""

import pytest
from support.daemon import ok, refused


def include(ref):
    return f'{{% include "{ref}" %}}'


@pytest.mark.parametrize(
    "parent", [{"system": "[{% include 'child' %}]"}, {"syntax": "plain", "system": "[{{> child }}]"}]
)
def test_an_include_inserts_rendered_text_and_its_variables_count(api, parent):
    api.publish("child", {"system": "Be {{ tone }}.\n", "messages": [{"role": "user", "content": "left out"}]})
    api.publish("parent", parent)
    assert (
        ok(api.resolve("parent"))["variables"]
        == ok(api.read("versions", name="parent"))["versions"][0]["variables"]
        == ["tone"]
    )
    assert (
        api.text("parent", {"tone": "{{ tone }}"})
        == ok(api.draft(parent, {"tone": "{{ tone }}"}))["system"]
        == "[Be {{ tone }}.\n]"
    )
    refused(api.render("parent"), 422, "`child`", "tone")


def test_a_label_follows_a_number_does_not_and_the_past_stays(api):
    api.publish("child", "one")
    before = api.publish("parent", include("child@stable") + " " + include("child@1"))["revision"]
    api.publish("child", "two")
    assert (api.text("parent"), api.text("parent", at=before)) == ("two one", "one one")


def test_an_include_that_is_not_reached_needs_no_variables(api):
    api.publish("child", {"system": "{{ v }}", "variables": {"v": {"required": True}}})
    api.publish("parent", "a{% if more %}" + include("child") + "{% endif %}")
    assert api.text("parent", {"more": False}) == "a"


def test_a_missing_include_is_refused_at_save(api):
    content = {"system": [{"name": "intro", "content": "\n" + include("absent@stable")}]}
    problem = refused(api.save("p", content), 422, "absent@stable")
    assert (problem["prompt"], problem["section"], problem["line"]) == ("p", "intro", 2) and problem["hint"]
    refused(api.save("p", {"extends": "absent"}), 422, "extends")


def test_a_cycle_is_refused_with_its_path(api):
    api.publish("b", "leaf", "production")
    for name in ["a", "sibling"]:
        api.publish(name, include("b@production"), "production")
    refused(api.save("b", include("a@production"), labels=["production"]), 422, "a → b → a")
    ok(api.save("b", include("a@production")))
    refused(api.promote("b", 2, "production"), 422, "include_cycle", "a → b → a")
    assert api.text("a@production") == "leaf"


def test_a_cycle_through_a_layer_is_refused(api):
    api.publish("b", "leaf")
    api.publish("a", include("b"))
    refused(api.save("b", include("a"), scope="project:shop", labels=["stable"]), 422, "include_cycle")


def test_includes_go_eight_deep(api):
    api.publish("p0", "leaf")
    api.publish("other", "text")
    for n in range(1, 9):
        api.publish(f"p{n}", include(f"p{n - 1}") * 2)
    assert api.text("p8") == "leaf" * 256
    refused(api.save("p9", include("p8")), 422, "limit is 8")
    refused(api.save("p0", include("other"), labels=["stable"]), 422, "limit is 8", "p8")


@pytest.mark.parametrize("user", [{"system": include("child")}, {"extends": "child"}])
def test_what_another_prompt_uses_cannot_go_away(api, user):
    api.publish("child", "text")
    ok(api.save("user", user))
    refused(api.update("child", archived=True), 422, "`user`")
    ok(api.promote("user", 1))
    for response in [api.update("child", archived=True), api.update("child", rename="new"), api.promote("child", None)]:
        refused(response, 422, "user → child")
    api.publish("user", "on its own")
    ok(api.update("child", rename="new"))
    refused(api.post("/v1/rollbacks", json={"name": "user"}), 422, "user → child")


def test_a_pinned_version_keeps_what_it_includes(api):
    api.publish("leaf", "text")
    api.publish("middle", include("leaf"))
    api.publish("top", include("middle@1"))
    api.publish("middle", "no more includes")
    refused(api.update("leaf", archived=True), 422, "top → middle → leaf")


def test_an_include_cannot_start_to_need_a_variable_that_callers_do_not_send(api):
    api.publish("child", "text")
    api.publish("parent", {"system": "{{ user }}" + include("child"), "variables": {"user": {}}})
    refused(api.save("child", "{{ tone }}", labels=["stable"]), 422, "parent → child", "`tone`")
    api.publish("child", "{{ user }} {{ tone | default('calm') }}")
    assert api.text("parent", {"user": "u"}) == "uu calm"


def test_an_include_is_no_way_to_read_what_a_token_may_not(api):
    api.publish("secret/rules", "hidden")
    ok(api.save("team/shared", "live", labels=["stable"]))
    ok(api.save("team/shared", "draft"))
    editor = api.grant("prompt:read", "prompt:create", "prompt:update", names="team/**")
    for content in [
        include("secret/rules"),
        include("secret/none"),
        {"syntax": "plain", "system": "{{> secret/rules}}"},
        {"extends": "secret/rules"},
    ]:
        refused(editor.save("team/p", content), 403)
        refused(editor.draft(content, name="team/p"), 403)
    refused(api.grant("prompt:read", "prompt:create").save("team/p", include("team/shared@2")), 403, "prompt:update")
    api.publish("team/p", include("secret/rules"))
    assert editor.text("team/p") == "hidden"


def test_who_uses_a_prompt_and_what_a_promotion_would_change(api):
    api.publish("leaf", "one")
    api.publish("middle", include("leaf"))
    api.publish("top", {"extends": "middle"})
    api.publish("pinned", include("leaf@1"))
    assert {user["ref"] for user in ok(api.read("prompt", name="leaf"))["used_by"]} == {
        "middle@stable",
        "top@stable",
        "pinned@stable",
    }

    def would_change(content):
        move = {"name": "leaf", "label": "stable", "version": ok(api.save("leaf", content))["version"]}
        before = api.revision()
        answer = ok(api.post("/v1/promotions", json={"moves": [move], "dry_run": True}))
        assert api.revision() == before
        return {affected["name"] for affected in answer["affects"]}

    assert would_change("two") == {"leaf", "middle", "top"}
    assert would_change({"system": "one", "params": {"temperature": 1}}) == {"leaf"}


def test_a_reader_of_the_parent_alone_hears_of_a_change_below(api):
    api.publish("secret/child", "one")
    api.publish("team/parent", include("secret/child"))
    with api.grant("prompt:read", names="team/**").watch() as commits:
        api.publish("secret/child", "two", reason="secret reason")
        commit = next(commits)[1]
    assert [(event["type"], event["affects"]) for event in commit["events"]] == [("include.changed", ["team/parent"])]
    assert "secret" not in str(commit)


def test_extends_merges_by_name_and_fixes_values(api):
    sections = [
        {"name": "a", "content": "A {{tone}}"},
        {"name": "b", "content": "B"},
        {"name": "own", "content": "{{custom_append}}"},
    ]
    api.publish("base", {"syntax": "plain", "system": sections, "params": {"temperature": 1, "top_p": 1}, "model": "m"})
    child = [{"name": "b", "enabled": False}, {"name": "c", "content": "C {{x}}", "order": -1}]
    api.publish(
        "child",
        {
            "extends": "base",
            "system": child,
            "values": {"tone": "calm", "custom_append": "agent"},
            "params": {"top_p": 0.5},
        },
    )
    answer = ok(api.render("child", {"tone": "rude", "custom_append": "node"}))
    assert (answer["system"], answer["model"]) == ("C {{x}}\n\nA calm\n\nagent\n\nnode", "m")
    assert answer["params"] == {"temperature": 1, "top_p": 0.5}
