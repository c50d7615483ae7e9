"""The commands that move labels, read the log and run a registry."""

import json
import os
import pty
import subprocess
import time
from datetime import datetime

from support.cli import FORGED, answer, failure
from support.daemon import BINARY, CLEAN_ENV, Api, eventually, ok, refused, run_cli


def labels(api, name, **query):
    return ok(api.read("prompt", name=name, **query))["labels"]


def start(api, *args, **streams):
    env = CLEAN_ENV | {"PROMPTD_URL": api.url, "PROMPTD_TOKEN": api.token}
    return subprocess.Popen([BINARY, *args], env=env, text=True, **streams)


def test_promote_and_rollback(api):
    for name in "ab":
        api.publish(name, "one")
        api.publish(name, "two", "canary")
    before = api.revision()
    assert "Would change:  a@stable" in api.cli("promote", "a@2", "--dry-run").stdout
    assert json.loads(failure(api, "promote", "a@2", "b@2", "--expect", "1,2", "--json"))["status"] == 409
    assert "once for each" in failure(api, "promote", "a@2", "b@2", "--expect", 1)
    assert "which version" in failure(api, "promote", "a")
    assert "which label" in failure(api, "promote", "--remove", "a@1")
    assert api.revision() == before

    done = api.cli("promote", "a@2", "b@canary", "--remove", "a@canary", "--expect", "1,1,2", "-m", "why")
    assert "a@canary  2 -> none" in done.stdout and api.revision() == before + 1
    assert (labels(api, "a"), labels(api, "b")) == ({"stable": 2}, {"canary": 2, "stable": 2})
    assert "Nothing to change" in api.cli("promote", "a@2").stdout

    assert json.loads(failure(api, "rollback", "a", "--expect", 1, "--json"))["status"] == 409
    assert "a@stable  2 -> 1" in api.cli("rollback", "a", "--dry-run").stdout
    api.cli("rollback", "b@stable", "--expect", 2)
    assert (labels(api, "a")["stable"], labels(api, "b")["stable"]) == (2, 1)


def test_promote_a_layer_or_moves_as_json(api):
    api.publish("a", "base")
    ok(api.save("a", "layer", scope="server"))
    api.cli("promote", "a@1", "--scope", "server", "--expect", 0)
    assert api.text("a") == "layer"
    api.cli("promote", "a@1", "--label", "us")
    api.cli("promote", "--moves", '[{"name": "a", "label": "eu", "version": 1}]')
    assert labels(api, "a") == {"eu": 1, "stable": 1, "us": 1}


def test_rename_archive_and_describe(api):
    api.publish("old", "one")
    api.publish("old", "two", "next")
    assert "Renamed old to new" in api.cli("rename", "old", "new").stdout
    api.cli("describe", "new", "--description", "D", "--tag", "x", "--tag", "y", "--default-label", "next")
    assert api.text("new") == "two"
    assert answer(api, "list")["prompts"][0]["tags"] == ["x", "y"]
    api.cli("describe", "new", "--no-tags")
    [prompt] = answer(api, "list")["prompts"]
    assert (prompt["description"], prompt["tags"]) == ("D", [])
    assert "--description" in failure(api, "describe", "new")
    api.cli("archive", "new")
    assert "archived" in failure(api, "render", "new")
    assert "new" in api.cli("list", "--archived").stdout
    api.cli("unarchive", "new")
    assert api.text("new") == "two"
    assert "old -> new" in api.cli("log", "new").stdout


def test_log(api):
    for number in range(20):
        api.publish("a", f"text {number}", reason=f"reason {number}")
    api.grant("prompt:create", name="bot").save("b", "x")
    events = api.events()
    assert answer(api, "log")["events"] == events[-30:]
    assert answer(api, "log", "-n", 5, "--reverse")["events"] == events[:-6:-1]
    assert answer(api, "log", "--after", 2)["events"] == api.events(after=2)
    assert answer(api, "log", "--after", 2, "-n", 3)["events"] == api.events(after=2)[:3]
    assert {event["name"] for event in answer(api, "log", "--actor", "bot")["events"]} == {"b"}
    last = api.cli("log", "a", "--type", "label").stdout.splitlines()[-1]
    assert last.split()[2:] == ["admin", "label.moved", "a@stable", "19", "->", "20", "reason", "19"]


def test_watch_misses_nothing_across_a_restart_and_ends_with_its_token(daemon):
    daemon.api.publish("a", "before")
    reader = daemon.api.grant("prompt:read")
    with start(reader, "watch", "--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
        try:
            assert "Watching" in watch.stderr.readline()
            for version in (2, 3):
                daemon.api.publish("a", f"text {version}")
                events = [json.loads(watch.stdout.readline()) for _ in range(2)]
                assert [(it["type"], it["version"]) for it in events] == [
                    ("version.saved", version),
                    ("label.moved", version),
                ]
                daemon.restart()
            daemon.api.cli("token", "revoke", "tester")
            assert watch.wait(30) == 1 and watch.stdout.read() == ""
        finally:
            watch.kill()


def test_watch_prints_one_line_an_event_from_a_cursor(api):
    saved = api.publish("a", "x", reason=FORGED)
    with start(api, "watch", "--after", str(saved["revision"] - 1), stdout=subprocess.PIPE) as watch:
        lines = [watch.stdout.readline() for _ in range(3)]
        watch.kill()
    assert [line.split()[3] for line in lines] == ["prompt.created", "version.saved", "label.moved"]
    assert "another history" in failure(api, "watch", "--after", "elsewhere:1")


def test_a_render_is_exact_in_a_pipe_and_harmless_in_a_terminal(api):
    api.publish("a", {"syntax": "plain", "system": FORGED})
    with start(api, "render", "a", stdout=subprocess.PIPE) as render:
        assert render.stdout.buffer.read() == FORGED.encode()
    screen, terminal = pty.openpty()
    assert start(api, "render", "a", stdout=terminal).wait(30) == 0
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert shown.read(1000).startswith(b"a\r\n99  forged \\u{1b}[2J\\u{9b}\\u{202e}\\rb")


def test_status(api):
    assert answer(api, "status")["revision"] == api.revision()
    text = " ".join(api.cli("status").stdout.split())
    for part in ("Subject: admin", "Storage: ok", "NATS: off", "Workers: "):
        assert part in text


def test_status_shows_a_refused_file_with_its_cause(start_daemon, tmp_path):
    (tmp_path / "a.j2").write_text("fine")
    api = start_daemon("--watch", tmp_path).api
    (tmp_path / "a.j2").write_text("fine\n{% if %}")
    text = eventually(lambda: "1 refused" in (text := api.cli("status").stdout) and text)
    assert "Refused: a.j2" in text and "line 2" in text


def test_projects(api):
    api.cli("project", "set", "a b?", '{"tier": 1}')
    first = api.revision()
    api.cli("project", "set", "a b?", "@-", input='{"tier": 2}')
    assert json.loads(api.cli("project", "show", "a b?").stdout) == {"tier": 2}
    assert answer(api, "project", "show", "a b?", "--at", first)["document"] == {"tier": 1}
    assert api.cli("project", "list").stdout == "a b?\n"
    api.cli("project", "remove", "a b?")
    assert answer(api, "project", "list") == {"projects": []}
    assert "no such project" in failure(api, "project", "show", "a b?")


def test_tokens(api):
    flags = ["-p", "prompt:read,prompt:promote", "--names", "t/**", "--labels", "dev", "--scopes", "base"]
    bot = Api(api.url, api.cli("token", "create", "bot", *flags, "--expires", "30d").stdout.strip())
    assert ok(bot.read("status"))["subject"] == "bot"
    token = answer(api, "token", "list")["tokens"][-1]
    limits = {"names": ["t/**"], "labels": ["dev"], "scopes": ["base"]}
    assert token["grants"] == [{"permissions": ["prompt:read", "prompt:promote"], **limits}]
    assert round((datetime.fromisoformat(token["expires"]).timestamp() - time.time()) / 86400) == 30
    assert "prompt:read,prompt:promote on t/** labels dev scopes base" in api.cli("token", "list").stdout

    grants = ["--grants", '[{"permissions": ["audit:read"], "names": "**"}]']
    twin = answer(api, "token", "create", "bot", *grants, "--subject", "s", "--expires", "2999-01-01T00:00:00Z")
    assert (twin["subject"], twin["expires"]) == ("s", "2999-01-01T00:00:00.000Z")
    assert "30d" in failure(api, "token", "create", "x", *grants, "--expires", "soon")
    assert "--names" in failure(api, "token", "create", "x", "-p", "admin")
    assert "several tokens" in failure(api, "token", "revoke", "bot")
    api.cli("token", "revoke", twin["id"])
    api.cli("token", "revoke", "bot")
    refused(bot.read("status"), 401)
    assert "no live token" in failure(api, "token", "revoke", "bot")


def test_the_admin_token_is_reset_only_offline(daemon):
    old = daemon.api
    assert "in use" in failure(old, "token", "reset", "--data", daemon.data)
    daemon.stop()
    assert "admin.token" in run_cli("token", "reset", "--data", daemon.data).stdout
    ok(daemon.start().api.read("status"))
    refused(Api(old.url, old.token).read("status"), 401)
