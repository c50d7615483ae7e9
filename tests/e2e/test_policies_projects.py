"""A project is guarded by the policies of the labels that may look it up."""

import pytest
from support.daemon import ok, refused
from support.releases import approve, editor, guard, pending, releaser, revert

LITERAL = '{{ project("shop").name }}'
COMPUTED = "{{ project(id).name }}"


def put(api, name, project="shop"):
    return api.put(f"/v1/projects/{project}", json={"document": {"name": name}})


def served(api):
    return api.text("p", {"id": "shop"})


def guarded(api, rule, template=LITERAL):
    ok(put(api, "old"))
    api.publish("p", template)
    guard(api, rule, "p")


@pytest.mark.parametrize("rule", ["approval", "locked"])
def test_no_way_of_looking_a_project_up_escapes_a_policy(api, rule):
    ok(put(api, "old"))
    api.publish("pinned", LITERAL)
    api.publish("pinned", "no lookup")
    api.publish("piece", LITERAL)
    api.publish("p", "old")
    ways = [
        (LITERAL, None),
        (COMPUTED, None),
        ("{% set find = project %}{{ find('shop').name }}", None),
        ("{{ project(*['shop']).name }}", None),
        ('{% include "pinned@1" %}', None),
        ({"extends": "piece"}, None),
        (LITERAL, "project:x"),
    ]
    for content, scope in ways:
        api.publish("p", "old")
        api.publish("p", content, scope=scope)
        guard(api, rule, "p")
        for answer in [put(api, "new"), api.delete("/v1/projects/shop")]:
            assert ok(answer, 202)["proposal"] if rule == "approval" else refused(answer, 422, "label_locked")
        assert api.text("p", {"id": "shop"}, scopes={"project": "x"}) == "old", content
        ok(api.delete("/v1/policies/guard"))


def test_a_project_that_no_guarded_label_looks_up_changes_at_once(api):
    guarded(api, "approval", LITERAL + "{% for project in [1] %}{{ project }}{% endfor %}")
    api.publish("free", COMPUTED)
    ok(api.save("p", COMPUTED))
    assert ok(put(api, "new", "other"), 200)["changed"]
    refused(put(editor(api), "newer", "other"), 403, "prompt:promote")


def test_a_lock_lets_a_new_project_in(api):
    guarded(api, "locked", COMPUTED)
    ok(put(api, "new", "other"), 200)
    guard(api, "approval", "p", policy="review")
    ok(approve(releaser(api), ok(put(api, "new", "third"), 202)["proposal"]))
    refused(put(api, "newer", "other"), 422, "label_locked")


def test_the_review_of_a_project(daemon, api):
    guarded(api, "approval")
    refused(put(editor(api, names="p"), "new"), 403)
    author = editor(api)
    proposal = ok(put(author, "new"), 202)["proposal"]
    assert ok(put(author, "new"), 202)["proposal"] == proposal
    api = daemon.restart().api
    shown = ok(api.read(f"proposals/{proposal}"))
    assert [(it["field"], it["before"], it["after"]) for it in shown["project"]["changes"]] == [("name", "old", "new")]
    assert [it["ref"] for it in shown["affects"]] == ["p@stable"]
    assert "project.set shop" in api.cli("proposals").stdout and '+"new"' in api.cli("proposal", proposal).stdout

    narrow = releaser(api, "narrow", names="p")
    assert pending(narrow) == [] and len(pending(author)) == 1
    for answer in [narrow.read(f"proposals/{proposal}"), approve(narrow, proposal), approve(author, proposal)]:
        refused(answer, 403)
    assert served(api) == "old"
    revision = ok(approve(releaser(api), proposal))["revision"]
    assert served(api) == "new"
    ok(revert(api, revision), 202)
    assert served(api) == "new"


def test_a_proposal_is_stale_once_a_project_that_it_depends_on_has_changed(api):
    guarded(api, "approval")
    reviewer = releaser(api)
    first, second = (ok(put(api, name), 202)["proposal"] for name in ["first", "second"])
    ok(approve(reviewer, first))
    refused(approve(reviewer, second), 409, "stale_proposal")

    ok(put(api, "reviewed", "other"), 200)
    promotion = ok(api.save("p", '{{ project("other").name }}', labels=["stable"]), 202)["proposal"]
    ok(put(api, "swapped", "other"), 200)
    refused(approve(reviewer, promotion), 409, "stale_proposal")
