"""Tokens, and what each may do and see."""

import stat
from datetime import UTC, datetime, timedelta

import httpx
from support.daemon import Api, eventually, ok, refused, run_cli

EDITOR = ["prompt:read", "prompt:create", "prompt:update"]


def test_only_the_health_routes_need_no_token(daemon):
    assert daemon.address.startswith("127.0.0.1:")
    for path, methods in ok(daemon.api.get("/openapi.json"))["paths"].items():
        for method in methods:
            status = httpx.request(method, daemon.url + path, verify=False).status_code
            assert status == (200 if path in ("/healthz", "/readyz") else 401), (method, path)
    refused(Api(daemon.url, "pd_wrong").read("prompts"), 401, "unknown_token")


def test_no_token_is_stored_or_logged(daemon):
    secrets = [daemon.api.token, daemon.api.grant("prompt:read").token]
    seen = (daemon.data / "log.redb").read_bytes() + (
        daemon.logs() + str(daemon.api.events()) + daemon.api.read("tokens").text
    ).encode()
    assert not [secret for secret in secrets if secret.encode() in seen]
    assert [stat.S_IMODE((daemon.data / name).stat().st_mode) for name in (".", "admin.token", "log.redb")] == [
        0o700,
        0o600,
        0o600,
    ]


def test_a_token_ends_when_revoked_or_expired(daemon):
    api, grants = daemon.api, [{"permissions": ["prompt:read"], "names": "**"}]
    soon = (datetime.now(UTC) + timedelta(seconds=3)).isoformat()
    expiring = ok(api.post("/v1/tokens", json={"name": "short", "expires": soon, "grants": grants}), 201)
    revoked = ok(api.post("/v1/tokens", json={"name": "gone", "grants": grants}), 201)
    ok(Api(daemon.url, revoked["token"]).read("prompts"))
    ok(api.delete(f"/v1/tokens/{revoked['id']}"))
    daemon.restart()
    refused(Api(daemon.url, revoked["token"]).read("prompts"), 401, "revoked")
    eventually(lambda: Api(daemon.url, expiring["token"]).read("prompts").json().get("code") == "token_expired")


def test_a_lost_admin_token_is_reset_offline(daemon):
    old = daemon.api
    old.publish("p", "kept")
    assert "in use" in run_cli("token", "reset", "--data", daemon.data, check=False).stderr
    daemon.stop()
    run_cli("token", "reset", "--data", daemon.data)
    assert daemon.start().api.text("p") == "kept"
    refused(old.read("prompts"), 401, "revoked")


def test_the_admin_token_can_come_from_the_environment_and_be_rotated_there(start_daemon):
    daemon = start_daemon(env={"PROMPTD_ADMIN_TOKEN": "the-first-admin-secret"})
    old, revision = daemon.api, daemon.api.revision()
    assert not (daemon.data / "admin.token").exists()
    assert daemon.restart().api.revision() == revision
    daemon.env = {"PROMPTD_ADMIN_TOKEN": "the-second-admin-secret"}
    ok(daemon.restart().api.read("tokens"))
    refused(old.read("tokens"), 401)


def test_only_an_unlimited_admin_makes_tokens(api):
    request = {"name": "more", "grants": [{"permissions": ["admin"], "names": "**"}]}
    for holder in [
        api.grant(*EDITOR, "prompt:promote"),
        api.grant("admin", names="team/**"),
        api.grant("admin", scopes="project:a"),
    ]:
        refused(holder.post("/v1/tokens", json=request), 403)
        refused(holder.delete("/v1/tokens/0"), 403)
        assert len(ok(holder.read("tokens"))["tokens"]) == 1
    refused(api.post("/v1/tokens", json=request | {"subject": "source:prompts"}), 422, "subject")


def test_an_editor_cannot_change_what_consumers_run(api):
    api.publish("p", "one")
    api.publish("p", "two")
    api.publish("p", "three", "canary")
    editor, before = api.grant(*EDITOR, "prompt:delete"), api.revision()
    for response in [
        editor.save("p", "four", labels=["stable"]),
        editor.save("new", "text", labels=["stable"]),
        editor.save("p", "layer", scope="server", labels=["stable"]),
        editor.promote("p", 1),
        editor.promote("p", None),
        editor.promote("missing", 1),
        editor.post("/v1/rollbacks", json={"name": "p"}),
        editor.update("p", rename="q"),
        editor.update("p", archived=True),
        editor.update("p", default_label="canary"),
        editor.put("/v1/projects/a", json={"document": {}}),
    ]:
        refused(response, 403, "prompt:promote")
    assert api.revision() == before
    ok(editor.save("p", "four"), 201)
    ok(editor.update("p", description="fine"))
    assert api.text("p") == "two"


def test_creating_and_updating_are_separate_rights(api):
    creator, updater = api.grant("prompt:create"), api.grant("prompt:update")
    refused(updater.save("p", "one"), 403, "prompt:create")
    ok(creator.save("p", "one", description="mine"), 201)
    refused(creator.save("p", "two"), 403, "prompt:update")
    ok(updater.save("p", "two"), 201)


def test_a_grant_can_be_limited_to_labels(api):
    api.publish("p", "one")
    tester = api.grant(*EDITOR, "prompt:promote", "prompt:delete", labels=["canary", "test-*"])
    ok(tester.save("p", "two", labels=["canary", "test-1"]))
    for response in [
        tester.promote("p", 2),
        tester.update("p", default_label="canary"),
        tester.update("p", archived=True),
    ]:
        refused(response, 403, "`stable`")


def test_agent_write_sets_labels_on_its_own_agents_only(api):
    for name in ["agents/acme.bot", "agents/other.bot", "agents/plain", "team/acme.bot"]:
        ok(api.save(name, "text"))
    ok(api.grant("agent:write", names="agents/acme.*").promote("agents/acme.bot", 1))
    refused(api.grant("agent:write", names="agents/acme.*").promote("agents/other.bot", 1), 403)
    anywhere = api.grant("agent:write", *EDITOR)
    for response in [
        anywhere.promote("agents/plain", 1),
        anywhere.promote("team/acme.bot", 1),
        anywhere.promote("agents/acme.bot", None),
        anywhere.update("agents/acme.bot", rename="agents/acme.new"),
    ]:
        refused(response, 403)


def test_a_reader_never_gets_a_draft(api):
    api.publish("p", "live")
    ok(api.save("p", "secret draft"))
    reader = api.grant("prompt:read")
    for response in [
        reader.resolve("p@2"),
        reader.render("p@2"),
        reader.read("plan", ref="p@2"),
        reader.read("versions", name="p", version=2),
        reader.read("diff", **{"from": "p@1", "to": "p@2"}),
        reader.draft("x", name="p"),
    ]:
        refused(response, 403, "prompt:update")
    assert [version["version"] for version in ok(reader.read("versions", name="p"))["versions"]] == [1]
    assert api.grant(*EDITOR).text("p@2") == "secret draft"


def test_lists_events_and_feeds_show_only_what_the_token_may_read(api):
    reader = api.grant("prompt:read", names=["team/*"])
    with reader.watch() as commits:
        for name in ["secret/plan", "team/deep/plan", "team/faq"]:
            api.publish(name, "text", reason=f"about {name}")
        assert {event["name"] for event in next(commits)[1]["events"]} == {"team/faq"}
    assert [prompt["name"] for prompt in ok(reader.read("prompts"))["prompts"]] == ["team/faq"]
    assert "plan" not in str(reader.events()) and {event["name"] for event in reader.events()} == {"team/faq"}
    # The same answer whether or not it exists.
    assert [reader.resolve(ref).status_code for ref in ("secret/plan", "secret/none")] == [403, 403]
    refused(reader.get("/metrics"), 403, "metrics:read")
    assert "token.created" in {event["type"] for event in api.grant("audit:read").events()}
