"""Projects, and `project(id)` in templates."""

import pytest
from support.daemon import ok, refused
from support.workers import pool


def put(api, project, document):
    return api.put(f"/v1/projects/{project}", json={"document": document})


@pytest.fixture
def card(api):
    ok(put(api, "shop", {"name": "Shop", "tier": 1}))
    api.publish("card", "{{ project(id).name }}")


def test_a_project_is_set_read_listed_and_removed(api):
    document = {"z": [1, None], "a": {"b": "é"}}
    first = ok(put(api, "shop", document))["revision"]
    assert ok(put(api, "shop", document))["revision"] == first
    for project in ["bank", "mill"]:
        ok(put(api, project, {}))
    assert list(ok(api.read("projects/shop"))["document"].items()) == list(document.items())
    page = ok(api.read("projects", limit=2))
    assert page["projects"] == ["bank", "mill"]
    assert ok(api.read("projects", after=page["next"])) == {"projects": ["shop"], "next": None}

    ok(api.delete("/v1/projects/shop"))
    refused(api.read("projects/shop"), 404, "project_not_found")
    assert ok(api.read("projects/shop", at=first))["document"] == document


def test_a_bad_project_changes_nothing(api):
    before = api.revision()
    refused(put(api, "shop", [1]), 422, "document")
    refused(put(api, "shop", {"text": "x" * 300_000}), 413, "256 KiB")
    refused(put(api.grant("prompt:update", "project:read"), "shop", {}), 403)
    assert api.revision() == before + 1


def test_a_render_sees_the_project_as_of_its_revision(daemon, api, card):
    before = api.revision()
    assert api.text("card", {"id": "shop"}) == "Shop"
    ok(put(api, "shop", {"name": "Store"}))
    assert api.text("card", {"id": "shop"}) == "Store"
    assert api.text("card", {"id": "shop"}, at=before) == "Shop"
    assert daemon.restart().api.text("card", {"id": "shop"}) == "Store"


def test_a_lookup_has_the_rights_of_its_own_caller(api, card):
    ok(put(api, "bank", {"name": "Bank"}))
    grants = [{"permissions": ["prompt:read"], "names": "**"}, {"permissions": ["project:read"], "names": "shop"}]
    narrow = type(api)(api.url, ok(api.post("/v1/tokens", json={"name": "narrow", "grants": grants}))["token"])
    assert api.text("card", {"id": "bank"}) == "Bank"
    assert narrow.text("card", {"id": "shop"}) == "Shop"
    for project in ["bank", "absent"]:
        refused(narrow.render("card", {"id": project}), 403, "project:read")
        refused(narrow.read(f"projects/{project}"), 403, "project:read")
    assert ok(narrow.read("projects"))["projects"] == ["shop"]
    refused(api.grant("prompt:read").render("card", {"id": "shop"}), 403, "project:read")
    assert "hunter2" not in str(refused(api.render("card", {"id": "hunter2"}), 404, "project_not_found"))
    assert pool(api)["failed"] == 0


def test_only_different_ids_count_against_the_cap(api):
    for number in range(33):
        ok(put(api, number, {"n": number}))
    api.publish("sum", "{% for id in ids %}{{ project(id).n }},{% endfor %}")
    ids = list(range(32)) * 10
    assert api.text("sum", {"ids": ids}) == "".join(f"{number}," for number in ids)
    refused(api.render("sum", {"ids": list(range(33))}), 422, "the limit is 32")


def test_a_template_cannot_change_a_project_for_the_next_lookup(api, card):
    template = "{% set _ = project('shop').update(name='Mine') %}{{ project('shop').name }}"
    assert ok(api.draft(template))["system"] == "Shop"


def test_an_included_prompt_may_look_up_a_project(api, card):
    api.publish("page", {"syntax": "plain", "system": "[{{> card}}]"})
    assert api.text("page", {"id": "shop"}) == "[Shop]"
