"""Langfuse's prompt API, request by request."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support.daemon import ok
from support.langfuse import Routes, declined, link


@pytest.fixture
def lf(api):
    return Routes(api)


def test_each_create_adds_a_version_and_takes_the_labels(lf, api):
    first = lf.add(" p ", "Hi {{user}}", "production", tags=["a"], config={"z": 1, "a": [2]}, commitMessage="why")
    assert first == ok(lf.fetch("p"))
    assert (first["name"], first["labels"], first["commitMessage"]) == ("p", ["production", "latest"], "why")
    assert list(first["config"]) == ["z", "a"]
    second = lf.add("p", "Hi {{user}}", "production", "latest", tags=None, config={"z": 1, "a": [2]})
    assert (second["version"], second["tags"]) == (2, ["a"])
    assert ok(lf.fetch("p", version=1))["labels"] == []
    lf.add("p", "draft", tags=[])
    assert [ok(lf.fetch("p"))[key] for key in ("version", "labels", "tags")] == [2, ["production"], []]
    assert lf.text("p", label="latest") == "draft"
    assert api.text("p@production", {"user": "Ana"}) == "Hi Ana"
    assert ok(api.resolve("p@2"))["content"]["syntax"] == "plain"


def test_parallel_creates_of_a_new_name_get_a_number_each(lf):
    with ThreadPoolExecutor(16) as pool:
        assert sorted(pool.map(lambda _: lf.add("p", "same")["version"], range(50))) == list(range(1, 51))


def test_a_name_is_decoded_once_and_may_keep_its_slashes(lf):
    for name in ["team/faq", "a/versions/1", "a/b c+é%"]:
        lf.add(name, name)
        assert ok(lf.relabel(name, 1, "production"))["name"] == name
        assert lf.text(name) == name
    assert ok(lf.get("/v2/prompts/team/faq"))["name"] == "team/faq"
    assert ok(lf.patch("/v2/prompts/a/versions/1/versions/1", json={"newLabels": []}))["name"] == "a/versions/1"
    assert ok(lf.get("/v2/prompts/team%252Ffaq"), 404)["error"] == "LangfuseNotFoundError"


def test_text_comes_back_byte_for_byte_and_never_includes(lf, api):
    lf.add("secret", "SECRET", "production", "stable")
    lf.add("ok", "fine", "production")
    texts = ['{{"a": 1}} ${#arr[@]} {% if %} \\frac{a}{b}\r\n', "", "{{> secret}}", "@@@langfusePrompt:name=secret@@@"]
    pieces = ["{", "{{", "}}", ">", "{{>", " ", "\t", "secret", "@production", "langfuse-braces", "é", "\n"]
    chance = random.Random(7)
    texts += ["".join(chance.choices([*pieces, link("ok", version=1)], k=12)) for _ in range(150)]
    for text in texts:
        assert lf.add("p", text, "production")["prompt"] == lf.text("p", resolve=False) == text
        assert lf.text("p") == api.text("p@production") == text.replace(link("ok", version=1), "fine")


def test_references_are_includes(lf, api):
    lf.add("tone", "Be {{ tone }}.", "production")
    lf.add("p", [{"role": "user", "content": link("tone", label="production") + link("tone", version=1)}], "production")
    assert lf.text("p") == [{"role": "user", "content": "Be {{ tone }}.Be {{ tone }}."}]
    lf.add("tone", "Short. ", "production")
    assert ok(api.render("p@production", {"tone": "kind"}))["messages"][0]["content"] == "Short. Be kind."
    graph = ok(lf.fetch("p"))["resolutionGraph"]
    assert [child["version"] for child in graph["dependencies"][graph["root"]["id"]]] == [2, 1]
    assert ok(lf.fetch("p", resolve=False))["resolutionGraph"] is None
    for selector in [{}, {"version": 1}, {"label": "production"}]:
        declined(lf.remove("tone", **selector), 400, "p")


def test_a_refused_request_is_final_and_writes_nothing(lf, api):
    lf.add("text", "t", "production")
    lf.add("chat", [], "production")
    lf.add("above", link("text", label="production"), "production")
    revision, user = api.revision(), {"role": "user", "content": "{{h}}"}
    for response, word in [
        *[(lf.create(name, "t"), "invalid name") for name in ["/a", "a/", "a//b", "a/../b", "", "a|b"]],
        (lf.create("text", [user]), "is a text prompt"),
        (lf.create("chat", "t"), "is a chat prompt"),
        (lf.create("p", "t", type="chat"), "not a chat prompt"),
        (lf.create("p", [{"role": "user", "content": [1]}]), "content"),
        (lf.create("p", [{"role": "narrator", "content": ""}]), "role"),
        (lf.create("p", [user, {"type": "placeholder", "name": "h"}]), "both"),
        (lf.create("p", [{"type": "placeholder", "name": "1h"}]), "letter"),
        (lf.create("p", "t", "7"), "digits"),
        (lf.create("p", link("none", version=1)), "none"),
        (lf.create("p", link("chat", version=1)), "chat prompt"),
        (lf.create("p", link("text", label="latest")), "latest"),
        (lf.create("p", link("text", version="01")), link("text", version=1)),
        (lf.create("text", link("text", version=1)), "own name"),
        (lf.create("text", link("above", label="production"), "production"), "cycle"),
        (lf.relabel("text", 1, "latest"), "reserved"),
        (lf.fetch("text", version=1, label="production"), "not both"),
        (lf.get("/v2/prompts", params={"limit": 101}), "limit"),
        *[(lf.post(path, content=b"\x00"), "prompts only") for path in ["/otel/v1/traces", "/scores", "/ingestion"]],
    ]:
        declined(response, 400, word)
    for response in [lf.fetch("text", label="1"), lf.fetch("text", version=2), lf.remove("p"), lf.get("/datasets")]:
        declined(response, 404)
    assert api.revision() == revision


def test_the_rights_are_the_native_ones(lf, api):
    lf.add("team/p", "live", "production")
    lf.add("team/p", "draft")
    lf.add("other", "hidden", "production")
    reader = Routes(api.grant("prompt:read", names="team/**"))
    editor = Routes(api.grant("prompt:read", "prompt:create", "prompt:update", "prompt:delete", names="team/**"))
    promoter = Routes(api.grant("prompt:read", "prompt:promote"))
    blind_promoter = Routes(api.grant("prompt:promote"))
    assert promoter.text("team/p", label="latest") == "draft"
    assert (reader.text("team/p"), reader.versions()) == ("live", {"team/p": [1]})
    assert ok(reader.get("/v3/prompts"))["data"][0]["latestVersion"] == 1
    assert editor.text("team/p", label="latest") == "draft"
    revision = api.revision()
    for response in [
        reader.fetch("team/p", label="latest"),
        reader.fetch("team/p", version=2),
        reader.fetch("other"),
        reader.fetch("absent"),
        reader.create("team/p", "x"),
        reader.relabel("team/p", 2),
        blind_promoter.relabel("team/p", 2),
        promoter.remove("team/p", version=2),
        editor.create("team/p", "x", "production"),
        editor.create("team/q", link("other", label="production")),
        editor.relabel("team/p", 2, "production"),
        editor.remove("team/p", version=1),
        editor.remove("team/p"),
    ]:
        assert ok(response, 403)["error"] == "ForbiddenError"
    assert api.revision() == revision
    assert editor.remove("team/p", version=2).status_code == 204
    declined(lf.get("/projects", auth=("pk", "wrong")), 401, "promptd token")
    assert httpx.get(f"{api.url}/v1/status", auth=("pk", api.token)).status_code == 401


def test_delete_withdraws_a_version_or_archives_the_prompt(lf, api, daemon):
    for label in ["production", "a", "b"]:
        lf.add("p", label, label, tags=["old"])
    assert lf.remove("p", label="b").status_code == 204
    assert ok(lf.fetch("p", label="latest"))["labels"] == ["a", "latest"]
    assert [lf.fetch("p", version=3).status_code, lf.remove("p", version=3).status_code] == [404, 404]
    assert lf.remove("p").status_code == 204
    assert (lf.fetch("p").status_code, lf.versions()) == (404, {})
    ok(api.update("p", archived=False))
    assert lf.versions() == {"p": [1, 2]}
    lf.remove("p")
    again = lf.add("p", [{"role": "user", "content": "new"}], "production")
    assert (again["version"], again["labels"], again["tags"]) == (4, ["production", "latest"], [])
    lf = Routes(daemon.restart().api)
    assert (lf.versions(), lf.fetch("p", label="a").status_code) == ({"p": [4]}, 404)


def test_native_prompts_are_served_unless_they_need_logic(lf, api):
    api.publish("tone", "Be {{ tone }}.")
    sections = [{"name": "b", "content": "{ {{ user }} }\r\n", "order": 2}, {"name": "a", "content": "For {{ firm }}."}]
    sections += [{"name": "off", "content": "{{ 1 + 1 }}", "enabled": False}]
    messages = [{"placeholder": "history"}, {"role": "user", "content": "{% include 'tone' %}"}]
    api.publish("base", {"system": sections, "messages": messages, "params": {"temperature": 0.2}})
    api.publish("p", {"extends": "base", "values": {"firm": "Acme"}}, "production")
    served = ok(lf.fetch("p"))
    assert (served["type"], served["config"]) == ("chat", {"temperature": 0.2})
    assert served["prompt"] == [
        {"role": "system", "content": "For Acme.\n\n{ {{ user }} }\n"},
        {"type": "placeholder", "name": "history"},
        {"role": "user", "content": "Be {{ tone }}."},
    ]
    assert lf.text("p", resolve=False)[2]["content"] == link("tone", label="stable")
    api.publish("tone", "Server tone.", scope="server")
    assert lf.text("p")[2]["content"] == "Server tone."
    for logic in ["{% if a %}b{% endif %}", "{{ a|upper }}", "{{ a.b }}", "{{ true }}", "{# note #}", "{{- a }}"]:
        api.publish("logic", f"one\n{logic}", "production")
        declined(lf.fetch("logic"), 400, "Jinja logic", "line 2")
    api.publish("outer", {"syntax": "plain", "system": "{{> logic@production}}"}, "production")
    declined(lf.fetch("outer"), 400, "Jinja logic", "`logic`")


def test_lists_filter_and_page(lf):
    for index in range(12):
        lf.add(f"p{index:02}", "t", tags=["even"] if index % 2 == 0 else [])
    last = lf.add("p03", "t", "production", config={"a": 1})
    page = ok(lf.get("/v2/prompts", params={"page": 2}))
    assert [row["name"] for row in page["data"]] == ["p10", "p11"]
    assert page["meta"] == page["pagination"] == {"page": 2, "limit": 10, "totalItems": 12, "totalPages": 2}
    assert lf.versions(label="production") == lf.versions(version=2) == {"p03": [2]}
    assert lf.versions(name="p03", fromUpdatedAt=last["updatedAt"])["p03"][-1] == 2
    assert 2 not in lf.versions(name="p03", toUpdatedAt=last["updatedAt"]).get("p03", [])
    assert ok(lf.get("/v2/prompts?name=p03"))["data"][0]["lastConfig"] == {"a": 1}

    def where(*conditions):
        return json.dumps([dict(zip(["column", "operator", "value"], it, strict=True)) for it in conditions])

    assert list(lf.versions(name="x", filter=where(("name", "starts with", "P1"), ("tags", "none of", ["even"])))) == [
        "p11"
    ]
    declined(lf.get("/v2/prompts", params={"filter": where(("config", "=", "1"))}), 400, "config")
    first = ok(lf.get("/v3/prompts", params={"tag": "even", "limit": 4}))
    rest = ok(lf.get("/v3/prompts", params={"tag": "even", "limit": 4, "cursor": first["meta"]["cursor"]}))
    assert ([row["name"] for row in rest["data"]], rest["meta"]) == (["p08", "p10"], {"limit": 4})


def test_a_guarded_label_waits_for_approval_and_the_answer_says_so(lf, api):
    lf.add("p", "one", "production")
    ok(api.put("/v1/policies/review", json={"names": "**", "labels": "production", "rules": ["approval"]}))
    assert lf.add("p", "two", "production")["labels"] == ["latest"]
    assert ok(lf.relabel("p", 2, "production"))["labels"] == ["latest"]
    for selector in [{}, {"version": 1}]:
        declined(lf.remove("p", **selector), 403, "approval")
    assert lf.text("p") == "one"
