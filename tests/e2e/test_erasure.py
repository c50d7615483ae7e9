"""Erasing a leaked text, and a user's scope."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.clients import caught_up, code_of
from support.daemon import Api, eventually, ok, refused, run_cli

pytest_plugins = ["support.clients"]

SECRET = "sk-live-4f9a1c77e2"
USER = "anna-4821"
SCOPE = f"user:{USER}"


def erase(api, **request):
    return api.post("/v1/erasures", json=request)


def assert_gone(daemon, text):
    for file in [*daemon.data.iterdir(), daemon.log_file, daemon.out_file]:
        assert text.encode() not in file.read_bytes(), file
    assert text not in json.dumps(daemon.api.events()) + daemon.api.get("/metrics").text
    run_cli("verify", "--data", daemon.data)


def open_to_users(text):
    return {"system": [{"name": "system", "content": text, "overridable": ["user"]}]}


def leak(api, name="p"):
    """Version 1 has the secret, and the label has moved on to version 2."""
    revision = api.publish(name, f"Use {SECRET}.")["revision"]
    api.publish(name, open_to_users("Use the vault."))
    return revision


def propose(api, name, text, **fields):
    ok(api.put("/v1/policies/review", json={"names": name, "labels": "stable", "rules": ["approval"]}))
    return ok(api.save(name, text, labels=["stable"], **fields), 202)["proposal"]


def test_erased_text_leaves_the_file_and_every_cache(daemon):
    api = daemon.api
    at = leak(api)
    receipt = ok(api.render("p", at=at))["receipt"]
    reads = [
        lambda api: api.resolve("p@1"),
        lambda api: api.resolve("p", at=at),
        lambda api: api.render("p@1"),
        lambda api: api.read("plan", ref="p@1"),
        lambda api: api.read("versions", name="p", version=1),
        lambda api: api.read("diff", **{"from": "p@1", "to": "p@2"}),
        lambda api: api.post("/v1/render", json={"receipt": receipt}),
    ]
    assert all(SECRET in read(api).text for read in reads)

    report = ok(erase(api, text=SECRET, reason="leaked"))
    assert report["erased"]["places"] == [
        {"revision": at, "part": "content", "name": "p", "scope": "base", "version": 1}
    ]
    for _ in range(2):
        assert_gone(daemon, SECRET)
        api = daemon.api
        for read in reads:
            refused(read(api), 404, "erased")
        old, new = ok(api.read("versions", name="p"))["versions"]
        assert old["erased"] and "content" not in old and "erased" not in new and api.text("p") == "Use the vault."
        event = api.events()[-1]
        assert (event["type"], event["revision"], event["reason"]) == ("text.erased", report["revision"], "leaked")
        daemon.kill()
        daemon.start()
    assert not ok(erase(daemon.api, text=SECRET))["changed"]


def test_the_text_is_found_wherever_it_is_stored(daemon):
    api = daemon.api
    api.publish("shape", {"system": "text", "config": {"key": SECRET}}, reason=f"adds {SECRET}")
    api.publish("shape", "text")
    many = [{"name": f"s{n}", "content": f"{n} {SECRET if n == 30 else ''}"} for n in range(40)]
    ok(api.save("many", {"system": many}))
    ok(api.update("shape", description=f"uses {SECRET}"))
    ok(api.post("/v1/evaluations", json={"name": "shape", "version": 2, "verdict": "pass", "summary": SECRET}))
    for document in {"key": SECRET}, {}:
        ok(api.put("/v1/projects/shop", json={"document": document}))
    proposal = propose(api, "guarded", f"pending {SECRET}")
    warned = {"name": "warned", "content": {"system": "text", "variables": {"sk_live_unused": {}}}}
    retry = {"json": warned, "headers": {"Idempotency-Key": "k"}}
    assert "sk_live_unused" in str(ok(api.post("/v1/versions", **retry))["warnings"])

    parts = {place["part"] for place in ok(erase(api, text=SECRET))["erased"]["places"]}
    assert parts == {"content", "reason", "description", "evaluation", "document"}
    assert_gone(daemon, SECRET)
    assert ok(api.read("prompt", name="shape"))["description"] == ""
    assert [it["reason"] for it in ok(api.read("versions", name="shape"))["versions"]] == ["[erased]", None]
    assert "erased" in ok(api.read(f"proposals/{proposal}"))["blocked"]
    refused(api.grant("admin").post(f"/v1/proposals/{proposal}/approve", json={}), 422, "erased")

    assert ok(erase(api, text="sk_live_unused"))["replies"] == 1
    refused(api.post("/v1/versions", **retry), 404, "erased")


def test_what_files_said_is_erased_and_the_source_goes_on(start_daemon, tmp_path):
    (tmp_path / "p.md").write_text("First.")
    daemon = start_daemon("--watch", tmp_path)
    api = daemon.api
    (tmp_path / "p.md").write_text(f"Use {SECRET}.")
    (tmp_path / "bad.yaml").write_text(f"system: text\nsyntax: {SECRET}\n")
    eventually(lambda: SECRET in api.text("p") and SECRET in api.read("status").text)
    ok(api.promote("p", 1))

    parts = {place["part"] for place in ok(erase(api, text=SECRET))["erased"]["places"]}
    assert parts == {"content", "file_claim", "refusal_cause"}
    assert SECRET not in api.read("status").text and SECRET.encode() not in (daemon.data / "log.redb").read_bytes()
    (tmp_path / "bad.yaml").unlink()
    assert daemon.restart().api.text("p") == "First."
    assert SECRET.encode() not in (daemon.data / "log.redb").read_bytes()
    (tmp_path / "p.md").write_text("Use the vault.")
    daemon.api.cli("reload", "--force")
    assert daemon.api.text("p") == "Use the vault."
    run_cli("verify", "--data", daemon.data)


def split(api, *versions):
    move = {"name": "p", "label": "canary", "split": [{"version": it, "percent": 50} for it in versions]}
    return api.post("/v1/promotions", json={"moves": [move]})


def pin(api):
    ok(api.save("middle", '{% include "p@1" %}'))
    api.publish("middle", "released")
    api.publish("outer", '{% include "middle@1" %}')


USES = {
    "`old` of `p`": lambda api: ok(api.promote("p", 1, "old")),
    "`canary` of `p`": lambda api: ok(split(api, 2, 1)),
    "`outer` serves version 1, which pins `p@1`": pin,
    "`p` at `user:u`": lambda api: api.publish("p", f"Mine: {SECRET}", scope="user:u"),
    "the archived `q`": lambda api: (api.publish("q", SECRET), ok(api.update("q", archived=True))),
    "the project `shop`": lambda api: ok(api.put("/v1/projects/shop", json={"document": {"key": SECRET}})),
    "the grants of token 1": lambda api: api.grant("prompt:read", names=SECRET),
}


@pytest.mark.parametrize("cause", USES)
def test_text_in_use_is_refused(api, cause):
    leak(api)
    USES[cause](api)
    revision = api.revision()
    assert cause in " ".join(ok(erase(api, text=SECRET, dry_run=True))["in_use"])
    assert SECRET not in str(refused(erase(api, text=SECRET), 422, "in_use", cause))
    assert api.revision() == revision and SECRET in api.text("p@1")


def test_no_label_can_be_pointed_at_erased_text(api):
    leak(api)
    ok(api.save("outer", '{% include "p@1" %}'))
    ok(erase(api, text=SECRET))
    rollback = api.post("/v1/rollbacks", json={"name": "p", "label": "stable"})
    for answer in api.promote("p", 1), split(api, 2, 1), rollback, api.promote("outer", 1):
        refused(answer, 422, "erased")


def test_lists_and_edits_go_on_past_erased_versions(api):
    leak(api, "templates/t")
    ok(api.save("templates/t", f"A draft with {SECRET}."))
    ok(erase(api, text=SECRET))
    assert ok(api.get("/api/public/v2/prompts"))["data"][0]["versions"] == [1, 2, 3]
    assert '"erased"' in json.dumps(ok(api.get("/api/prompt/history", params={"prompt_type": "t"})))
    edit = {"set": {"name": "system", "content": "Edited."}}
    assert ok(api.post("/v1/edits", json={"name": "templates/t", "edits": [edit], "draft": True}))["version"] == 4


def test_the_same_text_can_be_saved_again(daemon):
    api = daemon.api
    ok(api.save("p", SECRET, description=SECRET))
    ok(erase(api, text=SECRET))
    assert api.publish("p", SECRET)["version"] == 2 and api.text("p") == SECRET
    ok(api.save("q", "text", description=SECRET))
    api = daemon.restart().api
    assert [ok(api.read("prompt", name=name))["description"] for name in "pq"] == ["", SECRET]
    api.publish("p", "clean")
    ok(erase(api, text=SECRET))
    assert_gone(daemon, SECRET)


def test_a_name_cannot_be_erased_and_the_answer_says_so(api):
    revision = api.publish(f"keys/{SECRET}", "text")["revision"]
    api.publish(f"keys/{SECRET}", "layer", scope=f"project:{SECRET}")
    report = ok(erase(api, text=SECRET))
    assert report["remains"]["places"] == [
        {"revision": revision, "part": "record"},
        {"revision": revision + 1, "part": "scope"},
    ]
    assert api.text(f"keys/{SECRET}", scopes={"project": SECRET}) == "layer"


def test_a_scope_goes_with_its_id_and_spares_what_others_use(daemon):
    api = daemon.api
    api.publish("p", open_to_users("Base."))
    for user in USER, "bob":
        api.publish("p", "Both wrote this.", scope=f"user:{user}", reason="a shared reason")
    own = api.grant("prompt:read", "prompt:update", "prompt:promote", scopes=SCOPE, name="own")
    app = api.grant("prompt:read", scopes=[SCOPE, "user:bob"], name="app")
    layer = {"name": "p", "scope": SCOPE, "content": {"system": "Private wording."}, "labels": ["stable"]}
    retry = {"json": layer | {"reason": "Private reason"}, "headers": {"Idempotency-Key": "k"}}
    ok(api.post("/v1/versions", **retry))
    api.publish("diary", "Private template.", scope=SCOPE, description="Private description")
    at = api.revision()
    proposal = propose(api, "p", "Private proposal.", scope=SCOPE)
    assert own.text("p", scopes={"user": USER}) == "Private wording."

    assert ok(erase(api, scope=SCOPE))["remains"]["count"] == 0
    for _ in range(2):
        api = daemon.api
        assert_gone(daemon, USER)
        assert_gone(daemon, "Private")
        assert api.text("p", scopes={"user": USER}) == api.text("p", scopes={"user": USER}, at=at) == "Base."
        refused(api.render("diary", scopes={"user": USER}), 404)
        refused(api.post("/v1/versions", **retry), 404, "erased")
        assert ok(api.read(f"proposals/{proposal}"))["status"] == "rejected"
        assert ok(api.read("versions", name="p", scope="user:bob"))["versions"][0]["reason"] == "a shared reason"
        assert Api(daemon.url, app.token).text("p", scopes={"user": "bob"}) == "Both wrote this."
        refused(Api(daemon.url, app.token).render("p", scopes={"user": USER}), 403)
        refused(Api(daemon.url, own.token).render("p"), 401, "token_revoked")
        daemon.restart()

    api = daemon.api
    assert {"scope.erased", "token.narrowed"} <= {event["type"] for event in api.events()}
    assert api.events(name="diary") and not api.grant("prompt:read", "audit:read").events(name="diary")
    ok(erase(api, scope="user:bob"))
    assert_gone(daemon, "user:bob")
    assert api.publish("diary", "A new start.", scope=SCOPE)["version"] == 1


def test_a_longer_id_is_another_user(api):
    api.publish("p", open_to_users("Base."))
    retry = {"json": {"name": "p", "scope": f"{SCOPE}0", "content": {"system": "Theirs."}, "labels": ["stable"]}}
    first = ok(api.post("/v1/versions", headers={"Idempotency-Key": "k"}, **retry))
    other = api.grant("prompt:read", scopes=f"{SCOPE}0")
    api.publish("p", "Hers.", scope=SCOPE)
    assert ok(erase(api, scope=SCOPE))["changed"]
    assert other.text("p", scopes={"user": f"{USER}0"}) == "Theirs."
    assert ok(api.post("/v1/versions", headers={"Idempotency-Key": "k"}, **retry)) == first


def test_bad_requests_change_nothing(api):
    leak(api)
    limited = api.grant("admin", names="p")
    revision = api.revision()
    for dry_run in False, True:
        refused(erase(limited, text=SECRET, dry_run=dry_run), 403)
    for request in [
        {},
        {"text": "sk-"},
        {"text": SECRET, "scope": SCOPE},
        {"scope": "project:shop"},
        {"text": SECRET, "reason": f"{SECRET} leaked"},
        {"scope": SCOPE, "reason": f"{USER} asked"},
    ]:
        refused(erase(api, **request), 422, "invalid_erasure")
    assert api.revision() == revision


def test_reads_and_writes_go_on_through_erasures(daemon):
    stop, saved = threading.Event(), []
    daemon.api.publish("busy", "text")

    def work(name):
        api = Api(daemon.url, daemon.api.token)
        while not stop.is_set():
            saved.append((name, api.publish(name, f"{name} {len(saved)}")["version"]))
            ok(api.read("events", limit=20))
            assert api.text("busy") == "text"
            assert api.render("p@1").status_code in (200, 404)

    with ThreadPoolExecutor(3) as pool:
        workers = [pool.submit(work, name) for name in "abc"]
        try:
            for _ in range(5):
                leak(daemon.api)
                assert ok(erase(daemon.api, text=SECRET))["changed"]
                refused(daemon.api.render("p@1"), 404, "erased")
        finally:
            stop.set()
        for worker in workers:
            worker.result()
    daemon.kill()
    daemon.start()
    assert saved and all(daemon.api.text(f"{name}@{version}").startswith(name) for name, version in saved)
    assert_gone(daemon, SECRET)


def test_a_start_removes_the_copy_that_a_crash_left(daemon):
    daemon.kill()
    (daemon.data / "log.redb.new").write_text("half a copy")
    daemon.start()
    assert not (daemon.data / "log.redb.new").exists()


def test_the_command_reads_the_secret_from_a_file_or_standard_input(daemon, tmp_path):
    leak(daemon.api)
    listed = daemon.api.cli("erase", "--text-from", "-", "--dry-run", input=f"{SECRET}\n").stdout
    assert "Would erase" in listed and "content of `p@1`" in listed and SECRET in daemon.api.text("p@1")
    (tmp_path / "secret").write_text(f"{SECRET}\n")
    assert json.loads(daemon.api.cli("erase", "--text-from", tmp_path / "secret", "--json").stdout)["changed"]
    assert_gone(daemon, SECRET)
    assert (daemon.data / "log.redb").stat().st_mode & 0o777 == 0o600
    assert "nothing" in daemon.api.cli("erase", "--scope", SCOPE).stdout


def test_a_client_drops_erased_text_from_memory_and_disk(api, connect, tmp_path):
    def on_disk(text):
        return any(text.encode() in file.read_bytes() for file in (tmp_path / "cache").glob("*.cache"))

    leak(api)
    api.publish("p", "Call me Annie.", scope=SCOPE)
    client, own = connect(api), {"scopes": {"user": USER}}
    assert SECRET in client.render("p@1").system and "Annie" in client.render("p", **own).system
    eventually(lambda: on_disk(SECRET) and on_disk("Annie"))
    ok(erase(api, text=SECRET))
    ok(erase(api, scope=SCOPE))
    assert code_of(caught_up(client, api).render, "p@1") == "erased"
    assert client.render("p", **own).system == "Use the vault."
    eventually(lambda: on_disk("the vault") and not on_disk(SECRET) and not on_disk("Annie"))


def test_diffs_and_blame_go_on_without_erased_text(api):
    def sections(first, second):
        return {"system": [{"name": "a", "content": first}, {"name": "b", "content": second}]}

    start = api.publish("p", sections("one", "kept"))["revision"]
    middle = api.publish("p", sections(SECRET, "kept"), reason=f"Added {SECRET}")["revision"]
    api.publish("p", sections("three", "kept"))
    api.publish("p", sections("four", "kept"))
    reads = [api.read("changes", **{"from": start, "to": middle}), api.read("changes", **{"from": middle})]
    assert all(SECRET in answer.text for answer in reads)
    assert [part["version"] for part in ok(api.read("blame", ref="p"))["parts"]] == [4, 1]

    ok(erase(api, text=SECRET))
    for answer in reads:
        changes = ok(api.get(answer.request.url))["changes"]
        assert SECRET not in json.dumps(changes) and "label" in [change["type"] for change in changes]
    parts = ok(api.read("blame", ref="p"))["parts"]
    assert [(part["version"], part.get("or_earlier")) for part in parts] == [(4, None), (3, True)]
    refused(api.read("blame", ref="p@2"), 404, "erased")
    assert "erased" in api.cli("diff", "p@2", "p@3", check=False).stderr
    assert "+four" in api.cli("diff", "p@1", "p@4").stdout
