"""What the console stands on: its files, sessions, rights, search and previews."""

import httpx
from support.daemon import Api, eventually, ok, refused


def session_of(api, secret=None):
    return Api(api.url, secret or api.token).post("/v1/sessions")


def found(api, **query):
    return [prompt["name"] for prompt in ok(api.read("search", **query))["prompts"]]


def preview(api, content, **fields):
    return ok(api.post("/v1/previews", json={"draft": content, "name": "p", **fields}))


def test_the_files_need_no_token_and_come_under_a_strict_policy(api):
    with httpx.Client(base_url=api.url) as stranger:
        page, again, script = stranger.get("/"), stranger.get("/"), stranger.get("/console/main.js")
        policy = page.headers["content-security-policy"]
        for rule in ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "trusted-types 'none'"]:
            assert rule in policy
        assert "unsafe" not in policy and policy != again.headers["content-security-policy"]
        assert stranger.get("/console/main.js", headers={"If-None-Match": script.headers["etag"]}).status_code == 304
        for path in ["index.html", "missing.js", "..%2Fbundle.js", "%2e%2e/bundle.js"]:
            refused(stranger.get(f"/console/{path}"), 404)


def test_nothing_lets_another_site_act(api):
    origin = {"Origin": "http://127.0.0.1:1"}
    started = api.post("/v1/sessions", headers=origin)
    asked = api.options("/v1/versions", headers=origin | {"Access-Control-Request-Method": "POST"})
    for answer in [started, asked]:
        assert not [name for name in answer.headers if name == "set-cookie" or name.startswith("access-control")]


def test_a_session_stands_for_its_token_and_ends_with_it(daemon):
    editor = daemon.api.grant("prompt:read", "prompt:create", names="team/**", name="ada")
    session = Api(daemon.url, ok(session_of(editor))["session"])
    assert editor.token not in session.token
    ok(session.save("team/a", "text"))
    refused(session.save("other", "text"), 403)
    assert daemon.api.events(name="team/a")[0]["actor"] == "ada"
    for route in ["sessions", "sign-in-codes"]:
        refused(session.post(f"/v1/{route}"), 403, "cannot start another")

    prefix, token, expires, signature = session.token.split(".")
    refused(Api(daemon.url, f"{prefix}.{token}.{int(expires) + 1}.{signature}").read("rights"), 401)
    daemon.restart()
    ok(daemon.api.delete(f"/v1/tokens/{ok(session.read('rights'))['token']}"))
    refused(session.read("rights"), 401, "token_revoked")


def test_a_code_starts_one_session_and_does_nothing_else(api):
    codes = [ok(api.post("/v1/sign-in-codes"))["code"] for _ in range(9)]
    refused(Api(api.url, codes[1]).read("rights"), 401)
    assert ok(Api(api.url, ok(session_of(api, codes[1]))["session"]).read("rights"))["admin"]
    for spent in codes[:2]:
        refused(session_of(api, spent), 401, "unknown_code")
    refused(httpx.post(f"{api.url}/v1/sessions"), 401)


def test_open_hands_the_browser_a_link_without_the_token(api, tmp_path):
    browser, seen = tmp_path / "browser", tmp_path / "seen"
    browser.write_text(f'#!/bin/sh\necho "$1$PROMPTD_TOKEN" > {seen}\n')
    browser.chmod(0o755)
    link = api.cli("open", "team/a b", env={"BROWSER": str(browser)}).stdout
    assert link.startswith(f"{api.url}/#/prompt?name=team%2Fa%20b&code=")
    assert eventually(lambda: seen.exists() and seen.read_text()) == link


def test_rights_follow_names_scopes_and_labels(api):
    lead = api.grant("prompt:read", "prompt:promote", names="team/**", labels="canary")
    both = ["prompt:read", "prompt:promote"]
    anywhere = ok(lead.read("rights"))
    assert (anywhere["admin"], anywhere["permissions"], anywhere["everywhere"]) == (False, both, [])
    for query, permissions, may_set in [
        ({"name": "team/a", "label": "canary"}, both, True),
        ({"name": "team/a", "label": "stable"}, ["prompt:read"], False),
        ({"name": "team/a", "scope": "user:u"}, [], None),
        ({"name": "other"}, [], None),
    ]:
        rights = ok(lead.read("rights", **query))
        assert (rights["permissions"], rights.get("may_set_label")) == (permissions, may_set)


def test_search_finds_names_and_text_and_counts_every_page(api):
    api.publish("shop/reply", "First line\nOffer a RÉFUND, or 退款.", tags=["support"], description="Answers buyers")
    api.publish("shop/eu/reply", "old wording")
    before = api.revision()
    api.publish("shop/eu/reply", "new wording")
    ok(api.save("shop/eu/reply", "unreleased wording"))
    api.publish("refunds", "nothing")

    for words, names in [
        ("réfund", ["shop/reply"]),
        ("re\u0301fund 退款 SHOP", ["shop/reply"]),
        ("buyers support", ["shop/reply"]),
        ("refund", ["refunds"]),
        ("unreleased", ["shop/eu/reply"]),
        ("old", []),
        ("new unreleased", []),
    ]:
        assert found(api, q=words) == names, words
    assert found(api, q="old", at=before) == found(api, drafts=True) == ["shop/eu/reply"]
    excerpt = ok(api.read("search", q="退款"))["prompts"][0]["excerpt"]
    assert excerpt == {"version": 1, "section": "system", "line": 2, "text": "Offer a RÉFUND, or 退款."}

    page = ok(api.read("search", prefix="shop/", limit=1))
    assert (page["total"], page["drafts"], page["folders"]) == (2, 1, [{"name": "shop/eu/", "count": 1}])
    assert page["tags"] == [{"name": "support", "count": 1}]
    assert found(api, prefix="shop/", after=page["next"]) == found(api, tag="support") == ["shop/reply"]
    refused(api.read("search", q="word " * 17), 422, "16")


def test_search_shows_only_what_the_token_may_read(api):
    api.publish("team/a", "released")
    ok(api.save("team/a", "secret draft"))
    api.publish("other/b", "released", tags=["hidden"])
    reader, auditor = api.grant("prompt:read", names="team/**"), api.grant("audit:read")
    assert found(api, q="secret") == found(reader, q="released") == ["team/a"]
    assert found(reader, q="secret") == found(reader, drafts=True) == found(auditor, q="released") == []
    everything = ok(reader.read("search"))
    assert (everything["total"], everything["tags"], len(everything["folders"])) == (1, [], 1)


def test_search_forgets_erased_text(api):
    api.publish("leak", "the key is sk-0123456789abcdef")
    assert found(api, q="sk-0123") == ["leak"]
    api.publish("leak", "no key")
    before = api.revision() - 1
    assert found(api, q="sk-0123", at=before) == ["leak"]
    ok(api.post("/v1/erasures", json={"text": "sk-0123456789abcdef", "reason": "leaked"}))
    assert found(api, q="sk-0123", at=before) == []


def test_a_preview_places_its_problems_and_stands_in_for_variables(api):
    before = api.revision()
    sections = [{"name": "a", "content": "Hi {{ user }}, {{ n + 1 }}"}, {"name": "b", "content": "x" * 40}]
    variables = {"user": {"type": "str"}, "n": {"type": "int"}, "spare": {"default": 1}}
    shown = preview(api, {"system": sections, "variables": variables})
    assert shown["rendered"]["system"].startswith("Hi ‹user›, 1") and shown["problems"] == []
    assert [(it["name"], it["needed"]) for it in shown["variables"]] == [("user", True), ("n", True), ("spare", False)]
    assert shown["warnings"][0]["code"] == "unused_variable"
    assert shown["templates"][1] == {"section": "b", "tokens": 11}

    branches = "{% if true %}{{ taken }}{% endif %}{% if flag is defined %}{{ skipped }}{% endif %}"
    assert preview(api, {"system": branches})["rendered"]["system"] == "‹taken›"

    broken = preview(api, {"system": [{"name": "a", "content": "fine\n{{ oops"}]})
    assert [(it["section"], it["line"]) for it in broken["problems"]] == [("a", 2)]
    assert broken["templates"] and "rendered" not in broken and "variables" not in broken
    assert api.revision() == before
    reader = api.grant("prompt:read")
    refused(reader.post("/v1/previews", json={"draft": {"system": "x"}, "name": "p"}), 403)


def test_a_draft_is_compared_with_a_version_that_the_token_may_read(api):
    ok(api.save("p", "one"))
    request = {"from": "p@1", "draft": {"system": "two"}}
    [change] = ok(api.post("/v1/diff", json=request))["changes"]
    assert (change["before"], change["after"]) == ("one", "two")
    refused(api.grant("prompt:read").post("/v1/diff", json=request), 403)
