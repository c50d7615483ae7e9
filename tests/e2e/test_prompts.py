"""Versions, labels and references."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.daemon import ok, refused


def versions(api, name, **query):
    return ok(api.read("versions", name=name, **query))["versions"]


def labels(api, name):
    return ok(api.read("prompt", name=name))["labels"]


def test_nothing_resolves_until_a_label_is_set(api):
    assert ok(api.read("prompts"))["prompts"] == []
    assert ok(api.save("team/faq", "one"), 201)["version"] == 1
    for ref in ["team/faq", "team/faq@stable", "team/faq@1"]:
        refused(api.resolve(ref), 404, "label_not_found")
    ok(api.promote("team/faq", 1))
    assert [ok(api.resolve(ref))["label"] for ref in ["team/faq", "team/faq@stable", "team/faq@1"]] == [
        "stable",
        "stable",
        None,
    ]


def test_an_unknown_label_or_version_never_serves_another(api):
    api.publish("p", "one")
    refused(api.resolve("p@stabel"), 404, "did you mean `stable`")
    refused(api.resolve("p@9"), 404, "no version 9")
    refused(api.resolve("p@latest"), 422, "reserved")
    refused(api.promote("p", 9), 404, "no version 9")
    refused(api.resolve("p", label="canary"), 422, "label")


@pytest.mark.parametrize(
    "name", ["", "/a", "a/", "a//b", "a/../b", "./a", " a", "a /b", "a@b", "a|b", "a\nb", "é" * 129]
)
def test_a_bad_name_is_refused_and_writes_nothing(api, name):
    before = api.revision()
    refused(api.save(name, "text"), 422, "invalid name", "field `name`")
    assert api.revision() == before


@pytest.mark.parametrize("label", ["12", "latest", "", "a b", "a/b"])
def test_a_bad_label_is_refused(api, label):
    refused(api.save("p", "text", labels=[label]), 422, "invalid label")


def test_names_in_any_script_are_one_name_however_composed(api):
    for name in ["校对", "my v1.2", "a/versions/1", "a/b c+é%"]:
        api.publish(name, name)
        assert api.text(name) == name
    assert ok(api.resolve("a/b c+e\u0301%"))["name"] == "a/b c+é%"


def test_a_name_is_decoded_exactly_once(api):
    api.publish("team/faq", "text")
    ok(api.get("/v1/resolve?ref=team%2Ffaq"))
    ok(api.get("/v1/resolve?ref=team/faq"))
    refused(api.get("/v1/resolve?ref=team%252Ffaq"), 404)


def test_saving_what_was_read_makes_no_version(api):
    api.publish("p", "one")
    ok(api.save("p", "two"), 201)
    before = api.revision()
    assert ok(api.save("p", "two", reason="again"), 200)["version"] == 2
    assert ok(api.save("p", "one", labels=["stable"]), 200)["version"] == 1
    assert ok(api.save("p", "one", parent=1), 200)["version"] == 1
    assert ok(api.save("p", "one"), 200)["version"] == 1
    assert api.revision() == before
    ok(api.promote("p", 2))
    assert ok(api.save("p", "one"), 201)["version"] == 3


def test_parameters_and_the_order_of_keys_are_part_of_a_version(api):
    api.publish("p", {"system": "x", "params": {"temperature": 0.2, "seed": 1}})
    api.publish("p", {"system": "x", "params": {"temperature": 0.7, "seed": 1}})
    api.publish("p", {"system": "x", "params": {"seed": 1, "temperature": 0.7}})
    params = [list(ok(api.resolve(f"p@{n}"))["content"]["params"].items()) for n in (1, 2, 3)]
    assert params == [
        [("temperature", 0.2), ("seed", 1)],
        [("temperature", 0.7), ("seed", 1)],
        [("seed", 1), ("temperature", 0.7)],
    ]


def test_content_comes_back_as_it_was_saved(daemon):
    content = {
        "syntax": "plain",
        "system": [
            {"name": f"s{n}", "content": f"{n} 🎉\r\n" * 800, "order": n / 2, "enabled": True} for n in range(40)
        ],
        "messages": [{"placeholder": "history"}, {"role": "user", "content": [{"name": "q", "content": "{{q}}"}]}],
        "variables": {"q": {"type": "any", "default": None}},
        "tools": [{"name": "t", "parameters": {"z": 1, "a": 1e-7}}],
        "config": [1, None],
        "extra": {"big": 2**63},
    }
    daemon.api.publish("p", content)
    assert ok(daemon.restart().api.resolve("p"))["content"] == content


def test_parallel_saves_get_every_number_once(api):
    with ThreadPoolExecutor(50) as pool:
        numbers = list(pool.map(lambda n: ok(api.save("p", f"text {n}"), 201)["version"], range(50)))
    assert sorted(numbers) == list(range(1, 51))
    assert [versions(api, "p", version=number)[0]["content"]["system"] for number in numbers] == [
        f"text {n}" for n in range(50)
    ]


def test_of_racers_that_expect_the_same_one_wins(api):
    api.publish("p", "one")
    with ThreadPoolExecutor(8) as pool:
        saves = pool.map(lambda n: api.save("p", f"text {n}", expect_latest=1).status_code, range(8))
        assert sorted(saves) == [201] + [409] * 7
        moves = pool.map(lambda _: api.promote("p", 2, expect=1).status_code, range(8))
        assert sorted(moves) == [200] + [409] * 7
    refused(api.promote("p", 1, expect=None), 409, "at version 2")
    ok(api.promote("p", 1, "canary", expect=None))


def test_drafts_record_their_parent(api):
    api.publish("p", "one")
    for text in ["two", "three"]:
        ok(api.save("p", text, parent=1))
    ok(api.save("p", "four"))
    assert [(v["parent"], v["draft"]) for v in versions(api, "p")] == [(None, False), (1, True), (1, True), (3, True)]
    refused(api.save("p", "five", parent=9), 404, "no version 9")


def test_a_promotion_moves_all_labels_or_none(api):
    for name in "ab":
        api.publish(name, "one")
        ok(api.save(name, "two"))
    moves = [{"name": name, "label": "stable", "version": 2} for name in "ab"]
    refused(api.post("/v1/promotions", json={"moves": [moves[0], moves[1] | {"expect": 7}]}), 409, "`b`")
    refused(api.post("/v1/promotions", json={"moves": [moves[0], moves[0] | {"version": 1}]}), 422, "twice")
    refused(api.post("/v1/promotions", json={"moves": [{"name": "a", "label": "stable"}]}), 422, "version")
    assert [api.text(name) for name in "ab"] == ["one", "one"]
    response = api.post("/v1/promotions", json={"moves": moves})
    revision = ok(response)["revision"]
    assert response.headers["promptd-revision"] == str(revision)
    assert [[api.text(name, at=at) for name in "ab"] for at in (revision - 1, revision)] == [["one"] * 2, ["two"] * 2]


def test_removing_a_label_keeps_the_version_and_the_others(api):
    ok(api.save("p", "text", labels=["production", "candidate"]))
    ok(api.promote("p", None, "candidate"))
    assert labels(api, "p") == {"production": 1}
    refused(api.resolve("p@candidate"), 404)
    refused(api.promote("p", None, "candidate"), 404)


def test_each_rollback_goes_one_more_step_back(api):
    for text in ["one", "two", "three"]:
        api.publish("p", text)

    def rollback():
        return api.post("/v1/rollbacks", json={"name": "p"})

    assert [ok(rollback())["moved"][0]["to"] for _ in range(2)] == [2, 1]
    refused(rollback(), 422, "no earlier version")
    ok(api.promote("p", None))
    ok(rollback())
    assert api.text("p") == "one"


def test_history_says_who_moved_what_and_the_past_can_be_read(api):
    api.publish("p", "one", "production")
    middle = api.publish("p", "two", "production", reason="try it")["revision"]
    ok(api.grant("prompt:promote", name="release-bot").promote("p", 1, "production"))
    moves = api.events(name="p", type="label.moved")
    assert [(m["actor"], m.get("from"), m["version"], m["reason"]) for m in moves] == [
        ("admin", None, 1, None),
        ("admin", 1, 2, "try it"),
        ("release-bot", 2, 1, None),
    ]
    assert ok(api.resolve("p@production", at=middle))["version"] == 2
    assert api.text("p@production", at=moves[-1]["time"]) == "one"
    refused(api.resolve("p@production", at="2001-01-01T00:00:00Z"), 404)
    refused(api.resolve("p@production", at=999), 404, "no revision 999")
    assert ok(api.read("prompts", at=middle))["prompts"][0]["labels"] == {"production": 2}


def test_the_default_label_can_change(api):
    api.publish("p", "one")
    before = api.publish("p", "two", "production")["revision"]
    refused(api.update("p", default_label="missing"), 422, "missing")
    ok(api.update("p", default_label="production"))
    assert (api.text("p"), api.text("p", at=before)) == ("two", "one")


def test_a_rename_keeps_history_and_frees_the_name(api):
    before = api.publish("old", "one")["revision"]
    api.publish("taken", "other")
    refused(api.update("old", rename="taken"), 409, "taken")
    ok(api.update("old", rename="new"))
    refused(api.resolve("old"), 404)
    assert api.publish("new", "two")["version"] == 2
    assert api.publish("old", "another")["version"] == 1
    assert api.text("old", at=before) == "one"
    assert [e["name"] for e in api.events(name="new", type="version.saved")] == ["old", "new"]


def test_archiving_hides_a_prompt_and_can_be_undone(api):
    api.publish("p", "one")
    ok(api.update("p", archived=True))
    refused(api.resolve("p"), 404, "archived")
    refused(api.save("p", "two"), 422, "archived")
    assert [len(ok(api.read("prompts", archived=flag))["prompts"]) for flag in (False, True)] == [0, 1]
    ok(api.update("p", archived=False))
    assert api.text("p") == "one"


def test_lists_are_paged_and_filtered(api):
    for n in range(5):
        api.publish(f"team/p{n}", "text", tags=["even"] if n % 2 == 0 else [], description=f"number {n}")
        ok(api.save("many", f"text {n}"))
    first = ok(api.read("prompts", prefix="team/", limit=3))
    second = ok(api.read("prompts", prefix="team/", limit=3, after=first["next"]))
    assert [p["description"] for p in first["prompts"] + second["prompts"]] == [f"number {n}" for n in range(5)]
    assert second["next"] is None
    assert [p["name"] for p in ok(api.read("prompts", tag="even"))["prompts"]] == ["team/p0", "team/p2", "team/p4"]
    page = ok(api.read("versions", name="many", after=1, limit=2))
    assert ([v["version"] for v in page["versions"]], page["next"]) == ([2, 3], 3)


def test_a_diff_names_sections_and_fields(api):
    ok(
        api.save(
            "p",
            {"system": [{"name": "a", "content": "1\n2\n"}, {"name": "b", "content": "x"}], "params": {"top_p": 0.2}},
        )
    )
    ok(
        api.save(
            "p",
            {"system": [{"name": "a", "content": "1\n3\n", "enabled": False}, {"name": "c"}], "params": {"top_p": 0.7}},
        )
    )
    changes = ok(api.read("diff", **{"from": "p@1", "to": "p@2"}))["changes"]
    assert [(c["change"], c.get("section"), c["field"]) for c in changes] == [
        ("changed", "a", "content"),
        ("added", "a", "enabled"),
        ("added", "c", "content"),
        ("removed", "b", "content"),
        ("changed", None, "params.top_p"),
    ]
    assert changes[0]["patch"] == "@@ -1,2 +1,2 @@\n 1\n-2\n+3\n"


def test_resolve_answers_304_until_the_label_moves(api):
    api.publish("p", "one")
    held = {"If-None-Match": api.resolve("p").headers["etag"]}
    api.publish("other", "text")
    assert api.get("/v1/resolve?ref=p", headers=held).status_code == 304
    api.publish("p", "two")
    assert ok(api.get("/v1/resolve?ref=p", headers=held))["version"] == 2


@pytest.mark.parametrize(
    ("content", "status", "words"),
    [
        ({"sytem": "x"}, 422, ["sytem"]),
        ({"system": [{"name": "a", "enabled": "yes"}]}, 422, ["content.system[0].enabled"]),
        ({"system": [{"name": "a"}, {"name": "a"}]}, 422, ["section `a`", "duplicate"]),
        ({"system": [{"name": "a", "chat_only": True, "workflow_only": True}]}, 422, ["section `a`", "chat_only"]),
        ({"system": [{"name": str(n)} for n in range(1001)]}, 422, ["1000"]),
        ({"system": "x" * (512 * 1024 + 1)}, 413, ["512 KiB"]),
        ({"system": "x" * (8 << 20)}, 413, ["8 MiB"]),
        ({"messages": [{"role": "robot", "content": "x"}]}, 422, ["messages[0]", "robot"]),
        ({"params": {"temperature": 3}}, 422, ["params.temperature"]),
        ({"variables": {"n": {"type": "int", "default": "1"}}}, 422, ['"n"', "int"]),
        ({"body": "x", "system": "y"}, 422, ["body"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_content_is_refused_with_its_place(api, content, status, words):
    before = api.revision()
    refused(api.save("p", content), status, *words)
    assert api.revision() == before


def test_bad_requests_are_problems(api):
    refused(api.post("/v1/versions", content='{\n"name": }'), 400, "line 2")
    refused(api.post("/v1/render", content='{"variables": {"v": ' + "[" * 70 + "]" * 70 + "}}"), 422, "64")
    refused(api.save("p", "text", reason="r" * 2049), 413, "2 KiB")
    refused(api.get("/v1/nothing"), 404)
    refused(api.delete("/v1/versions"), 405)
    assert "promptd-revision" in api.get("/v1/nothing").headers
