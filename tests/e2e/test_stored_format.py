"""Data that a release wrote opens whole in every later build.

Each archive in `tests/data` holds a data folder and the answers that the build which wrote it gave. Never regenerate
one: add another when the format gains something. An answer that a later rule changed on purpose is not recorded.

`format-1-combined` also holds a backup, and the secrets of its tokens and of a webhook. It has:

- layers at every level, on `team/agent` and `shared/tone`, and a withdrawn version of `team/old`;
- personal templates of `u1`, `u2`, `u3` and the erased `u9`, many under one name;
- shared prompts that took a template's name later: `covered` is released, and `ideas` is only a draft;
- pending and closed proposals, under `guarded/`;
- policies, a grant and a webhook with patterns that nothing can match.

No stored webhook matches a name that these tests write, so nothing is sent to a stored address.
"""

import json
import shutil

import pytest
from standardwebhooks import Webhook
from support.daemon import ROOT, Api, Daemon, eventually, ok, refused, run_cli
from support.releases import approve, pending, rollback
from support.server import serving

COMBINED = "format-1-combined.tar.xz"
ADMIN_TOKENS = {"format-1.tar.xz": "format-test-token", COMBINED: "the-admin-token-of-the-combined-archive"}
UNMATCHABLE = ["team/", "stable, canary", "users:*", "/hooked"]


def narrowed(now, then):
    """`now` without the fields that answers have gained since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [narrowed(*pair) for pair in zip(now, then, strict=True)]
    return now


def is_known_change(request, now, then):
    """What follows from each user's template being a prompt of its own. CHANGELOG.md lists these."""
    fields = request.get("params") or request.get("json") or {}
    if fields.get("scope", "").startswith("user:") or "user" in fields.get("scopes", {}):
        # The old codes told a user that someone else has a template of this name.
        return then.get("code") in ("layer_not_found", "archived") and now.get("code") == "prompt_not_found"
    if request["url"] == "/v1/export" and "at" in fields:
        # Once a base had taken a template's name, the template's description went missing from the past.
        described = {"description": "Covered later", "tags": []}
        prompts = [it | {"details": described} if it["name"] == "covered" else it for it in then["prompts"]]
        return now["prompts"] == prompts
    if request["url"] == "/v1/changes":
        # The second user of a name creates a prompt too.
        return [it for it in now["changes"] if it in then["changes"] or it["name"] != "revived"] == then["changes"]
    return False


def assert_answers(api, answers):
    assert len(answers) > 20
    for request, status, answer in answers:
        response = api.request(**request)
        assert response.status_code == status, (request, response.text)
        now = response.json()
        assert narrowed(now, answer) == answer or is_known_change(request, now, answer), request


def is_about_the_past(request):
    """Whether no later write may change the answer."""
    fields = request.get("params") or request.get("json") or {}
    return "at" in fields or "receipt" in fields


def assert_durable(daemon, recorded):
    """After new writes, a restart gives the same state, and the past and the old head hash still hold."""

    def state(api):
        reads = [api.read("export"), api.read("proposals"), api.read("changes", **{"from": 0})]
        for scope in ["base", "user:u1", "user:u2", "user:u3"]:
            reads += [api.read("prompts", scope=scope, archived=archived) for archived in (False, True)]
        return [ok(read) for read in reads], api.events()

    before = state(daemon.api)
    api = daemon.restart().api
    assert state(api) == before
    assert_answers(api, [answer for answer in recorded["answers"] if is_about_the_past(answer[0])])
    run_cli("verify", "--data", daemon.data, "--head", recorded["head"])


@pytest.fixture
def archive():
    return COMBINED


@pytest.fixture
def recorded(tmp_path, archive):
    shutil.unpack_archive(ROOT / "tests/data" / archive, tmp_path)
    return json.loads((tmp_path / "answers.json").read_text())


@pytest.fixture
def daemon(tmp_path, archive, recorded):
    """A daemon on the unpacked folder, not yet started."""
    daemon = Daemon(tmp_path, env={"PROMPTD_ADMIN_TOKEN": ADMIN_TOKENS[archive]})
    yield daemon
    daemon.kill()
    assert "panicked" not in daemon.logs()


@pytest.fixture
def api(daemon):
    return daemon.start().api


def text_for(api, user, ref):
    return api.text(ref, scopes={"user": user})


@pytest.mark.parametrize("archive", ADMIN_TOKENS)
def test_a_released_data_folder_opens_whole(daemon, recorded):
    run_cli("verify", "--data", daemon.data, "--head", recorded["head"])
    api = daemon.start().api
    assert_answers(api, recorded["answers"])
    assert api.publish("team/faq", "still writable")["revision"] == recorded["revision"] + 1


def test_a_released_backup_restores(daemon, recorded, tmp_path):
    old_data = daemon.data.rename(tmp_path / "old-data")
    run_cli("restore", "--data", daemon.data, tmp_path / "promptd.bak")
    shutil.copy(old_data / "secret.key", daemon.data)
    run_cli("verify", "--data", daemon.data, "--head", recorded["head"])
    api = daemon.start().api
    # A restored log has a new history id, which every event carries.
    history = ok(api.read("status"))["history"]
    for _, _, answer in recorded["answers"]:
        for event in answer.get("events", []):
            event["history"] = history
    assert_answers(api, recorded["answers"])


def test_old_proposals_are_approved_and_an_old_approval_is_undone(daemon, api, recorded):
    waiting = pending(api)
    assert len(waiting) == 6
    for proposal in waiting:
        ok(approve(api, proposal["id"]))
    assert api.text("guarded/prompt") == "prompt after: Be kind."
    assert api.text("guarded/layered", scopes={"project": "shop"}) == "layered after"
    assert text_for(api, "u1", "guarded/own") == "own after"
    assert text_for(api, "u2", "guarded/own") == "own of u2"
    assert api.text("guarded/renamed") == "renamed in"
    assert api.text("guarded/default") == "default after"
    assert api.text("guarded/project") == "new shop"

    ok(rollback(api, "guarded/undone"), 200)
    assert api.text("guarded/undone") == "undone before"
    assert_durable(daemon, recorded)


def test_an_old_proposal_is_stale_once_its_include_has_gained_a_layer(api):
    [proposal] = [it for it in pending(api) if it["steps"] and it["steps"][0]["name"] == "guarded/prompt"]
    api.publish("shared/tone", "unreviewed", scope="project:bank")
    refused(approve(api, proposal["id"]), 409, "stale_proposal")


def test_old_templates_with_one_name_change_independently(daemon, api, recorded):
    first = Api(api.url, recorded["tokens"]["first"])
    second = Api(api.url, recorded["tokens"]["second"])
    assert first.publish("notes", "edited since", scope="user:u1")["version"] == 4
    ok(first.update("notes", rename="diary"))
    ok(second.update("notes", archived=True))
    assert text_for(first, "u1", "diary") == "edited since"
    assert ok(first.read("prompt", name="diary", scope="user:u1"))["description"] == "Weekly notes"
    refused(second.render("notes", scopes={"user": "u2"}), 404)
    assert text_for(api, "u3", "notes") == "notes of u3"

    # One commit once archived both users' `shelved`, and one restored `revived` for both.
    ok(first.update("shelved", archived=False))
    assert text_for(first, "u1", "shelved") == "shelved of user:u1"
    refused(second.render("shelved", scopes={"user": "u2"}), 404)
    ok(first.update("revived", archived=True))
    assert text_for(second, "u2", "revived") == "revived of u2"
    assert_durable(daemon, recorded)


def test_old_templates_whose_name_a_base_took_stay_its_layers(daemon, api, recorded):
    first = Api(api.url, recorded["tokens"]["first"])
    assert "ideas of u1" in first.read("resolve", ref="ideas", scope="user:u1").text
    ok(api.update("ideas", rename="plans"))
    assert "ideas of u1" in first.read("resolve", ref="plans", scope="user:u1").text
    assert_durable(daemon, recorded)


def test_a_push_goes_on_from_the_old_files_of_templates(api):
    def push(text):
        prompt = {
            "name": "pushed",
            "scope": "user:u1",
            "content": {"system": text},
            "details": {"description": "From file 1"},
        }
        body = {"source": "library", "prompts": [{"file": "pushed-1.md", "prompt": prompt}]}
        return {it["scope"]: it["effect"] for it in ok(api.post("/v1/push", json=body))["prompts"]}

    assert push("pushed again for u1") == {"user:u2": "orphaned"}
    assert push("pushed since") == {"user:u1": "updated", "user:u2": "orphaned"}
    assert text_for(api, "u1", "pushed") == "pushed since"
    assert text_for(api, "u2", "pushed") == "pushed again for u2"


def test_an_old_webhook_keeps_its_signing_secret(api, recorded):
    deliveries = []

    def answer(request, body):
        deliveries.append((body, dict(request.headers)))
        return 200, {}, {}

    with serving(answer) as url:
        ok(api.put("/v1/webhooks/ci", json={"url": url, "names": "announced"}))
        api.publish("announced", "text")
        message = Webhook(recorded["webhook_secret"]).verify(*eventually(lambda: deliveries)[0])
        ok(api.delete("/v1/webhooks/ci"))
    assert message["data"]["name"] == "announced"


def test_the_status_names_stored_patterns_that_nothing_can_match(api, recorded):
    def warnings(api):
        return [it for it in ok(api.read("status")).get("warnings", []) if it["code"] == "unmatchable_pattern"]

    assert len(warnings(api)) == len(UNMATCHABLE)
    printed = api.cli("status").stdout
    for pattern in UNMATCHABLE:
        assert any(pattern in it["message"] for it in warnings(api))
        assert pattern in printed
    assert warnings(Api(api.url, recorded["tokens"]["application"])) == []

    ok(api.delete("/v1/policies/dead-names"))
    assert len(warnings(api)) == len(UNMATCHABLE) - 1


@pytest.mark.parametrize("archive", ["format-1.tar.xz"])
def test_a_short_admin_token_that_the_log_knows_works_with_a_warning(daemon, api):
    ok(api.read("tokens"))
    assert "PROMPTD_ADMIN_TOKEN" in daemon.logs()
