"""The section API under /api."""

import copy
import json

import httpx
import pytest
from support.daemon import eventually, ok

SECTIONS = "/api/prompt-sections"
TEMPLATES = {
    "main": {
        "description": "The main agent",
        "owner": "platform",
        "sections": [
            {"name": "rules", "content": "Be brief.", "order": 2, "chat_only": True, "note": "kept"},
            {"name": "intro", "content": "Hello {{who}}.", "order": 1, "token_estimate": 999},
            {"name": "steps", "content": "步骤" * 50, "order": 3, "workflow_only": True},
            {"name": "off", "content": "Unused.", "order": 4, "enabled": False},
            {"name": "tools_guidance", "content": "Tools: {{tools_section}}", "order": 5},
        ],
        "template_variables": {"who": {"description": "The reader", "default": "you"}},
    },
    "plain": {"sections": [{"name": name, "content": name.upper()} for name in "abc"]},
}
OF_PLAIN = {"prompt_type": "plain"}


@pytest.fixture
def write(tmp_path):
    def write(templates):
        (tmp_path / "prompts_config.json").write_text(json.dumps({"version": "1.0", "agents": templates}))

    write(TEMPLATES)
    return write


@pytest.fixture
def api(start_daemon, tmp_path, write):
    return start_daemon("--watch", tmp_path).api


def listed(api, **query):
    return ok(api.get(SECTIONS, params={"include_content": "True", **query}), 200)


def section(api, name, **query):
    return next(it for it in listed(api, **query)["sections"] if it["name"] == name)


def history(api, **query):
    return ok(api.get("/api/prompt/history", params=query))["history"]


def invalid(response, *words):
    [detail] = ok(response, 422)["detail"]
    assert set(detail) == {"type", "loc", "msg", "input"}
    assert all(word in detail["msg"] for word in words), detail
    return detail


def test_reads(api):
    assert ok(api.get("/api/prompt-templates")) == {"templates": ["main", "plain"]}
    answer = ok(api.get(SECTIONS))
    intro, rules, steps, *_ = answer.pop("sections")
    flags = {"enabled": True, "chat_only": False, "workflow_only": False, "cache_break": False}
    assert (
        intro
        == {"name": "intro", "content_preview": "Hello {{who}}.", "token_estimate": 4, "cache_break_reason": ""} | flags
    )
    assert (rules["chat_only"], steps["content_preview"], steps["token_estimate"]) == (True, "步骤" * 40, 67)
    assert answer == {
        "total_token_estimate": 83,
        "sections_count": 5,
        "priority_in_use": "main_sections",
        "prompt_version": 1,
    }
    assert [it["order"] for it in listed(api, **OF_PLAIN)["sections"]] == [0, 1, 2]

    config = ok(api.get(f"{SECTIONS}/config"))
    assert (config["has_config"], config["config"]["owner"]) == (True, "platform")
    assert config["config"]["sections"][0] == TEMPLATES["main"]["sections"][0]
    who = {"key": "who", "name": "who", "description": "The reader", "default": "you", "required": False}
    assert config["template_variables"] == [who]

    cache = ok(api.get("/api/prompt"))
    assert cache["prompt"] == "\n\n".join(["Hello {{who}}.", "Be brief.", "步骤" * 50, "Tools: {{tools_section}}"])
    assert (cache["version"], cache["last_modified"]) == (1, history(api)[-1]["timestamp"])


def test_statuses_and_error_shapes(api):
    before = api.revision()
    for response, status in [
        (api.get(SECTIONS, params={"prompt_type": "nothing"}), 404),
        (api.get("/api/prompt", params={"prompt_type": "../main"}), 404),
        (api.put(f"{SECTIONS}/intro?prompt_type=nothing", json={"content": "x"}), 404),
        (api.put(f"{SECTIONS}/intr", json={"content": "x"}), 404),
        (api.delete(f"{SECTIONS}/nothing"), 404),
        (api.post(SECTIONS, json={"name": "intro"}), 400),
        (api.post(f"{SECTIONS}/nothing/rename", json={"new_name": "x"}), 400),
        (api.post(f"{SECTIONS}/intro/rename", json={"new_name": " "}), 400),
        (api.post(f"{SECTIONS}/intro/rename", json={"new_name": "rules"}), 400),
        (api.get(f"{SECTIONS}/intro"), 405),
        (httpx.get(api.url + SECTIONS), 401),
    ]:
        assert isinstance(ok(response, status)["detail"], str)
    assert invalid(api.post(SECTIONS, json={}))["loc"] == ["body", "name"]
    assert invalid(api.put(SECTIONS, json={}))["type"] == "missing"
    assert invalid(api.put(f"{SECTIONS}/intro", json={"enabled": []}))["loc"] == ["body", "enabled"]
    assert invalid(api.get(f"{SECTIONS}?include_content=maybe"))["loc"] == ["query", "include_content"]
    invalid(api.put(f"{SECTIONS}/intro", content="{"))
    invalid(api.put(f"{SECTIONS}/template-variables", json={}), "template_variables")
    invalid(api.put(f"{SECTIONS}/rules", json={"workflow_only": True}), "both")
    invalid(api.put(SECTIONS, json={"sections": [{"name": "x"}, {"name": "x"}]}), "duplicate")
    invalid(api.put(SECTIONS, json={"sections": ok(api.get(SECTIONS))["sections"]}), "include_content")
    invalid(api.put(f"{SECTIONS}/template-variables", json={"template_variables": []}), "intro", "who")
    assert api.revision() == before


def test_edits(api):
    answer = ok(api.put(f"{SECTIONS}/rules", json={"content": "New.", "enabled": None, "unknown": 1}), 200)
    assert (answer["success"], answer["live"]) == (True, True)
    assert section(api, "rules").items() >= {"content": "New.", "chat_only": True, "note": "kept"}.items()
    ok(api.post(SECTIONS, json={"name": "a/校对", "content": "End.", "order": None, "workflow_only": True}), 200)
    assert listed(api)["sections"][-1].items() >= {"name": "a/校对", "order": 6, "workflow_only": True}.items()
    ok(api.delete(f"{SECTIONS}/a%2F校对"), 200)
    ok(api.post(f"{SECTIONS}/tools_guidance/rename", json={"new_name": "kit"}), 200)
    assert api.text("templates/main") == "Hello you.\n\nNew.", "a renamed section still drops out when blank"
    declared = ok(
        api.put(f"{SECTIONS}/template-variables", json={"template_variables": [{"key": "who", "default": "all"}]})
    )
    assert (declared["success"], declared["template_variables"][0]["default"]) == (True, "all")
    assert api.text("templates/main").startswith("Hello all.")


@pytest.mark.parametrize("name", ["template-variables", "reload", "config"])
def test_a_section_can_have_the_name_of_a_route(api, name):
    ok(api.post(SECTIONS, json={"name": name}))
    ok(api.put(f"{SECTIONS}/{name}", json={"content": "Mine."}))
    assert section(api, name)["content"] == "Mine."
    ok(api.post(f"{SECTIONS}/{name}/rename", json={"new_name": "other"}))
    ok(api.post(f"{SECTIONS}/other/rename", json={"new_name": name}))
    ok(api.delete(f"{SECTIONS}/{name}"))
    assert listed(api)["sections_count"] == 5


@pytest.mark.parametrize("key", ["main", "plain", "native"])
def test_saving_what_was_read_changes_nothing(api, key):
    native = [
        {"name": "tools_guidance", "content": "{{ n }}", "overridable": [], "order": 0.5},
        {"name": "x"},
        {"name": "y"},
    ]
    api.publish("templates/native", {"system": native, "variables": {"n": {"type": "int", "default": 0}}})
    query, before = {"prompt_type": key}, api.revision()
    sections, config = listed(api, **query)["sections"], ok(api.get(f"{SECTIONS}/config", params=query))
    ok(api.put(SECTIONS, params=query, json={"sections": sections}))
    ok(api.put(SECTIONS, params=query, json={"sections": config["config"]["sections"]}))
    for it in sections:
        ok(api.put(f"{SECTIONS}/{it['name']}", params=query, json=it))
    ok(api.put(f"{SECTIONS}/template-variables", params=query, json=config))
    assert api.revision() == before


def test_a_changed_list_keeps_what_was_not_changed(api):
    read = listed(api)
    read["sections"][0]["content"], read["sections"][-1]["name"] = "Hi.", "kit"
    ok(api.put(SECTIONS, json=read))
    assert (api.text("templates/main"), section(api, "rules")["note"]) == ("Hi.\n\nBe brief.", "kept")
    assert api.text("templates/main", context="workflow") == "Hi.\n\n" + "步骤" * 50
    assert "not 1" in ok(api.put(SECTIONS, json=read), 409)["detail"]


def test_a_new_order_is_relative_to_the_orders_shown(api):
    for name, order in ("c", 2), ("a", 1), ("b", 0):
        ok(api.put(f"{SECTIONS}/{name}", params=OF_PLAIN, json={"order": order}))
    assert api.text("templates/plain") == "B\n\nA\n\nC"


def test_without_promote_an_edit_is_a_draft(api):
    editor, reader = (
        api.grant("prompt:read", "prompt:update", name="ed"),
        api.grant("prompt:read", names="templates/plain"),
    )
    answer = ok(editor.put(f"{SECTIONS}/rules", json={"content": "Draft.", "reason": "shorter"}), 200)
    assert answer["live"] is False and "not live" in answer["message"]
    assert section(editor, "rules")["content"] == "Be brief."
    assert "Draft." not in json.dumps(history(api))
    ok(api.promote("templates/main", answer["version"]))
    assert history(api)[-1].items() >= {"author": "ed", "actor": "admin", "reason": "shorter"}.items()

    assert ok(reader.get("/api/prompt-templates"))["templates"] == ["plain"]
    ok(reader.get("/api/prompt/history"), 403)
    ok(reader.put(f"{SECTIONS}/a", params=OF_PLAIN, json={"content": "x"}), 403)
    ok(editor.delete("/api/prompt-templates/plain"), 403)
    ok(editor.post(f"{SECTIONS}/reload"), 403)


def test_history_has_every_change_in_full(api, write):
    long = "x" * 500
    ok(api.put(f"{SECTIONS}/a", params=OF_PLAIN, json={"content": long, "reason": "longer"}))
    ok(api.put(f"{SECTIONS}/a", params=OF_PLAIN, json={"enabled": False}))
    ok(api.post(SECTIONS, params=OF_PLAIN, json={"name": "d"}))
    ok(api.post(f"{SECTIONS}/d/rename", params=OF_PLAIN, json={"new_name": "e"}))
    ok(api.delete(f"{SECTIONS}/e", params=OF_PLAIN))
    ok(api.put(f"{SECTIONS}/template-variables", params=OF_PLAIN, json={"template_variables": [{"key": "k"}]}))
    changed = copy.deepcopy(TEMPLATES)
    changed["plain"]["sections"][1]["content"] = "from the file"
    write(changed)
    ok(api.post(f"{SECTIONS}/reload"))
    ok(api.post("/v1/rollbacks", json={"name": "templates/plain"}))
    ok(api.put(SECTIONS, params=OF_PLAIN, json={"sections": listed(api, **OF_PLAIN)["sections"][:1]}))

    entries = history(api, **OF_PLAIN)
    assert [(it["action"], it["section_name"], it["old_content"], it["new_content"]) for it in entries] == [
        ("create_template", "all", "0 sections", "3 sections"),
        ("update_section", "a", "A", long),
        ("update_section", "a", long, long),
        ("create_section", "d", "", ""),
        ("rename_section", "d", "d", "e"),
        ("delete_section", "e", "", ""),
        ("update_variables", "all", "3 sections", "3 sections"),
        ("update_section", "b", "B", "from the file"),
        ("update_section", "b", "from the file", "B"),
        ("delete_section", "b", "B", ""),
        ("delete_section", "c", "C", ""),
        ("update_sections", "all", "3 sections", "1 sections"),
    ]
    assert (entries[1]["actor"], entries[1]["reason"], entries[2]["changes"][0]["field"]) == (
        "admin",
        "longer",
        "enabled",
    )
    assert entries[7]["actor"].startswith("source:") and entries[8]["rollback"] and all(it["reason"] for it in entries)
    page = ok(api.get("/api/prompt/history", params=OF_PLAIN | {"limit": 4}))
    assert page["history"] + history(api, after=page["next"], **OF_PLAIN) == entries != page["history"]


def test_an_invalid_reload_is_refused_and_the_old_version_serves(api, write, tmp_path):
    (tmp_path / "prompts_config.json").write_text('{"agents": {')
    invalid(api.post(f"{SECTIONS}/reload"), "prompts_config.json")
    ok(api.put(f"{SECTIONS}/a", params=OF_PLAIN, json={"content": "by API"}))
    changed = copy.deepcopy(TEMPLATES)
    changed["plain"]["sections"][0]["content"] = "by file"
    write(changed)
    invalid(api.post(f"{SECTIONS}/reload"), "by API", "by file")
    write(TEMPLATES)
    assert ok(api.post(f"{SECTIONS}/reload?prompt_type=nothing"), 200)["success"]
    assert section(api, "a", **OF_PLAIN)["content"] == "by API"


def test_deleting_a_template_archives_it(api):
    deleted = [
        ok(api.delete(f"/api/prompt-templates/{key}"), 200)["success"] for key in ("main", "x", "plain", "plain")
    ]
    assert deleted == [False, False, True, False]
    assert ok(api.get("/api/prompt-templates"))["templates"] == ["main"]
    ok(api.get(SECTIONS, params=OF_PLAIN), 404)
    ok(api.update("templates/plain", archived=False))
    assert listed(api, **OF_PLAIN)["sections_count"] == 3


def test_the_routes_follow_the_watched_label(start_daemon, tmp_path, write):
    api = start_daemon("--watch", tmp_path, "--watch-label", "staging").api
    assert listed(api)["sections_count"] == 5
    ok(api.promote("templates/plain", 1))
    ok(api.put(f"{SECTIONS}/a", params=OF_PLAIN, json={"content": "trial"}))
    assert (api.text("templates/plain@staging")[:5], api.text("templates/plain")[:1]) == ("trial", "A")
    write(TEMPLATES | {"new": {"sections": []}})
    eventually(lambda: "new" in ok(api.get("/api/prompt-templates"))["templates"])
