"""A start on a folder whose log is gone or damaged, and signals that must not end the daemon."""

import random
import shutil
import signal

import pytest
from support.daemon import run_cli


def start(data):
    return run_cli("serve", "--data", data, "--listen", "127.0.0.1:0", check=False, timeout=60)


@pytest.mark.parametrize("state", ["missing", "empty"])
@pytest.mark.parametrize("left", [["secret.key", "admin.token"], ["secret.key"], ["admin.token"]])
def test_a_lost_log_stops_the_start_and_changes_nothing(daemon, state, left):
    daemon.api.publish("p", "text")
    daemon.stop()
    for path in daemon.data.iterdir():
        if path.name not in [*left, "lock"]:
            path.unlink()
    if state == "empty":
        (daemon.data / "log.redb").touch()
    before = {path.name: path.read_bytes() for path in daemon.data.iterdir()}

    done = start(daemon.data)
    assert done.returncode == 1
    assert all(words in done.stderr for words in (f"the log is {state}", "promptd restore", "begin anew"))
    assert {path.name: path.read_bytes() for path in daemon.data.iterdir()} == before


def test_a_damaged_page_gives_an_error_and_no_panic(daemon, tmp_path):
    for number in range(30):
        daemon.api.publish(f"p{number}", f"text {number}")
    daemon.stop()
    sound = (daemon.data / "log.redb").read_bytes()
    pages = [start for start in range(4096, len(sound), 4096) if any(sound[start : start + 64])]
    chance = random.Random(1)
    structural = 0
    for page in pages:
        shutil.copytree(daemon.data, tmp_path / "data", dirs_exist_ok=True)
        (tmp_path / "data/log.redb").write_bytes(sound[: page + 2] + chance.randbytes(30) + sound[page + 32 :])
        done = run_cli("verify", "--data", tmp_path / "data", check=False)
        assert done.returncode in (0, 1) and "panicked" not in done.stderr, (page, done.stderr)
        if "structure is damaged" in run_cli("replay", "--data", tmp_path / "data", check=False).stderr:
            structural += 1
            done = start(tmp_path / "data")
            assert done.returncode == 1 and "damaged" in done.stderr and "panicked" not in done.stderr, done.stderr
    assert structural > 0


def test_a_hangup_does_not_end_the_daemon(daemon):
    daemon.process.send_signal(signal.SIGHUP)
    daemon.api.publish("p", "text")
    assert daemon.stop() == 0
