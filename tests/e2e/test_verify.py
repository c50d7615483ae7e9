"""`verify` and `replay`."""

import contextlib
import json
import os
import pty
import subprocess

import pytest
from support.daemon import BINARY, ok, run_cli


def offline(command, daemon, *args):
    return json.loads(run_cli(command, "--data", daemon.data, "--json", *args).stdout)


def failure(command, data, *args):
    done = run_cli(command, "--data", data, *args, check=False)
    assert done.returncode == 1 and not done.stdout, done
    return done.stderr


def test_reading_tools_work_beside_a_daemon_and_after_kill_9(daemon, tmp_path):
    daemon.api.publish("p", "text")
    status = ok(daemon.api.read("status"))
    for _ in range(2):
        for answer in offline("verify", daemon), offline("replay", daemon), offline("backup", daemon, tmp_path / "b"):
            assert [answer[key] == status[key] for key in ("history", "revision", "head")] == [True] * 3
        daemon.kill()
    assert daemon.start().api.text("p") == "text"


@pytest.mark.parametrize("old", [b"the second text", b"the second reason", b"second-name"])
def test_verify_and_backup_name_the_first_bad_revision(daemon, tmp_path, old):
    daemon.api.publish("p", "the first text")
    revision = daemon.api.publish("second-name", "the second text", reason="the second reason")["revision"]
    daemon.api.publish("q", "the second text", reason="the second reason")
    daemon.stop()
    log = daemon.data / "log.redb"
    log.write_bytes(log.read_bytes().replace(old, old.upper()))
    for error in failure("verify", daemon.data), failure("backup", daemon.data, tmp_path / "backup"):
        assert f"revision {revision}" in error and "damaged" in error
    assert list(tmp_path.iterdir()) == []


def test_a_head_kept_elsewhere_may_be_of_any_revision(daemon, start_daemon):
    daemon.api.publish("p", "one")
    kept = ok(daemon.api.read("status"))
    daemon.api.publish("p", "two")
    assert offline("verify", daemon, "--head", kept["head"])["known_revision"] == kept["revision"]
    assert "cut or rewritten" in failure("verify", start_daemon().data, "--head", kept["head"])
    assert run_cli("verify", "--data", daemon.data, "--head", "abc", check=False).returncode == 2


def test_what_is_not_a_log_is_refused_and_left_alone(daemon, tmp_path):
    assert "not a promptd data folder" in failure("verify", tmp_path / "missing")
    assert list(tmp_path.iterdir()) == []
    daemon.stop()
    whole = (daemon.data / "log.redb").read_bytes()
    for content in b"", b"other bytes" * 1000, whole[:8192], whole[:4096] + b"\x01" * (len(whole) - 4096):
        (tmp_path / "log.redb").write_bytes(content)
        assert "log.redb" in failure("verify", tmp_path)


def test_replay_gives_the_state_of_any_revision(daemon):
    api = daemon.api
    first = api.publish("p", "one")["revision"]
    api.publish("p", "two")
    api.publish("p", "three", scope="server")
    [then], [now] = offline("replay", daemon, "--at", first)["prompts"], offline("replay", daemon)["prompts"]
    assert (then["name"], then["versions"], then["labels"], then["layers"]) == ("p", 1, {"stable": 1}, {})
    assert (now["labels"], now["layers"]) == ({"stable": 2}, {"server": {"versions": 1, "labels": {"stable": 1}}})
    assert offline("replay", daemon, "--at", 0)["prompts"] == []
    assert "p  versions=2  stable=2" in run_cli("replay", "--data", daemon.data).stdout
    assert "no revision 99" in failure("replay", daemon.data, "--at", 99)


def test_progress_is_shown_only_on_a_terminal(daemon):
    assert run_cli("verify", "--data", daemon.data).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([BINARY, "verify", "--data", daemon.data], stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"verifying: 100%" in shown
