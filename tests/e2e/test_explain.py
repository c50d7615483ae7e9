"""`GET /v1/explain`, and the edits of settings and tools that a layer is built from."""

from support.daemon import ok, refused

SHOP = "project:shop"
SEARCH = {"name": "search", "description": "Finds.", "parameters": {"properties": {"q": {}, "n": {}}}}
BASE = {
    "system": [
        {"name": "last", "content": "Bye {{ who }}", "order": 2, "overridable": []},
        {"name": "first", "content": "Hi", "order": 1},
    ],
    "settings": {"language": {"value": "English", "overridable": ["project", "user"]}},
    "tools": [SEARCH],
}


def parts(api, ref="p", **query):
    return {part["name"]: part for part in ok(api.read("explain", ref=ref, **query))["parts"]}


def edit(api, *edits, scope=SHOP):
    return api.post("/v1/edits", json={"name": "p", "scope": scope, "edits": edits})


def test_parts_come_in_rendering_order_with_their_values_and_open_levels(api):
    before = api.publish("p", BASE)["revision"]
    ok(
        edit(
            api, {"set": {"name": "first", "content": "Hello"}}, {"set_setting": {"name": "language", "value": "Thai"}}
        )
    )
    assert [
        (name, it["value"], it["winner"]["scope"], it["open"]) for name, it in parts(api, project="shop").items()
    ] == [
        ("first", "Hello", SHOP, ["server", "project", "agent"]),
        ("last", "Bye {{ who }}", "base", []),
        ("search", {"name": "search", "description": "Finds."}, "base", ["server", "project", "agent", "tool"]),
        ("language", "Thai", SHOP, ["project", "user"]),
    ]
    assert parts(api, project="shop", at=before)["first"]["value"] == "Hi"
    refused(api.grant("prompt:read").read("explain", ref="p", project="shop"), 403)


def test_text_that_reaches_no_render_is_only_for_its_readers(api):
    api.publish(
        "piece", {"system": [{"name": "on", "content": "a"}, {"name": "off", "content": "b", "enabled": False}]}
    )
    api.publish("p", '{% include "piece@stable" %}')
    assert parts(api)["off"]["value"] == "b"
    seen = parts(api.grant("prompt:read", names="p"))
    assert seen["on"]["value"] == "a"
    assert "off" not in seen


def test_edits_build_up_and_take_back_a_layers_overrides(api):
    api.publish("p", BASE)
    ok(edit(api, {"set_tool": {"name": "search", "rename": "find", "guidance": {"q": "Words", "n": "Count"}}}))
    ok(edit(api, {"set_tool": {"name": "search", "description": "Looks.", "guidance": {"n": None}}}))
    ok(edit(api, {"set_setting": {"name": "language", "value": "Thai"}}))
    now = parts(api, project="shop")
    assert now["search"]["value"] == {"name": "find", "description": "Looks."}
    assert now["search.q"]["value"] == "Words" and "search.n" not in now
    ok(edit(api, {"remove_tool": "search"}, {"remove_setting": "language"}))
    assert parts(api, project="shop") == parts(api)

    refused(edit(api, {"remove_tool": "search"}), 404, "tool_not_found")
    refused(edit(api, {"remove_setting": "language"}), 404, "setting_not_found")
    refused(edit(api, {"set_tool": {"rename": "x"}}), 422, "name")
    refused(edit(api, {"set_tool": {"name": "search"}}, scope="base"), 422, "layer")
    refused(edit(api, {"set_setting": {"name": "language", "value": 1}}, scope="server"), 422, "override_closed")
