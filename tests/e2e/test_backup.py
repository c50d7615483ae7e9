"""`backup` and `restore`."""

import itertools
import json
import resource
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.daemon import Api, Daemon, ok, refused, run_cli


@pytest.fixture
def backup(daemon, tmp_path):
    """Writes a backup of the daemon, and gives its path."""

    def write(name="backup"):
        run_cli("backup", "--data", daemon.data, tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def restored(tmp_path, daemon):
    """A daemon, not yet started, for the folder to restore into. It knows the first daemon's admin token."""
    copy = Daemon(tmp_path, env={"PROMPTD_ADMIN_TOKEN": daemon.api.token})
    yield copy
    copy.kill()


def test_a_backup_taken_during_writes_is_one_moment_of_the_log(daemon, backup, restored):
    stop, acknowledged = threading.Event(), [daemon.api.publish("p", "text 1")["version"]]

    def write():
        api = Api(daemon.url, daemon.api.token)
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count(2)):
            acknowledged.append(api.publish("p", f"text {number}")["version"])

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            while not writer.done() and (before := len(acknowledged)) < 20:
                backup()
            file = backup()
        finally:
            stop.set()
        writer.result()

    head = json.loads(run_cli("restore", "--data", restored.data, file, "--json").stdout)["head"]
    run_cli("verify", "--data", daemon.data, "--head", head)
    version = ok(restored.start().api.resolve("p"))["version"]
    assert version >= before and restored.api.text("p") == f"text {version}"


def test_a_restored_log_is_a_new_history_with_the_same_answers(daemon, backup, restored):
    save = {"json": {"name": "p", "content": {"system": "one"}, "labels": ["stable"]}}
    first = ok(daemon.api.post("/v1/versions", headers={"Idempotency-Key": "k"}, **save))
    receipt, old = ok(daemon.api.render("p"))["receipt"], ok(daemon.api.read("status"))
    run_cli("restore", "--data", restored.data, backup())
    assert restored.data.stat().st_mode & 0o777 == 0o700

    api = restored.start().api
    new = ok(api.read("status"))
    assert (new["revision"], new["head"]) == (old["revision"], old["head"]) and new["history"] != old["history"]
    refused(api.read("watch", after=f"{old['history']}:{old['revision']}"), 409, "other_history")
    assert ok(api.post("/v1/render", json={"receipt": receipt}))["system"] == "one"
    assert ok(api.post("/v1/versions", headers={"Idempotency-Key": "k"}, **save), 201) == first


def test_the_operator_gets_a_new_admin_token_after_a_restore(daemon, backup, restored):
    assert "token reset" in run_cli("restore", "--data", restored.data, backup()).stdout
    run_cli("token", "reset", "--data", restored.data)
    restored.env = {}
    ok(restored.start().api.read("tokens"))
    refused(Api(restored.url, daemon.api.token).read("tokens"), 401)


def test_a_backup_is_private_and_holds_no_token_or_key(daemon, backup):
    token = daemon.api.grant("prompt:read").token
    ok(daemon.api.put("/v1/providers/main", json={"driver": "openai", "api_key": "sk-provider-key"}))
    daemon.api.publish("p", "a prompt's text")
    file = backup()
    assert file.stat().st_mode & 0o777 == 0o600 and b"a prompt's text" in file.read_bytes()
    for secret in token, daemon.api.token, "sk-provider-key", (daemon.data / "secret.key").read_text().strip():
        assert secret.encode() not in file.read_bytes()


def test_a_backup_that_fails_leaves_the_one_before(daemon, backup, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    file = backup()
    before = file.read_bytes()
    daemon.api.publish("p", "x" * 100_000)
    done = run_cli("backup", "--data", daemon.data, file, check=False, preexec_fn=limit_files)
    assert done.returncode == 1 and "too large" in done.stderr
    assert list(tmp_path.iterdir()) == [file] and file.read_bytes() == before


def test_a_backup_replaces_only_a_backup(daemon):
    done = run_cli("backup", "--data", daemon.data, daemon.data / "log.redb", check=False)
    assert done.returncode == 1 and "not a backup" in done.stderr
    run_cli("verify", "--data", daemon.data)


def test_restore_refuses_a_damaged_or_cut_backup(daemon, backup, restored):
    daemon.api.publish("p", "text")
    file = backup()
    whole = file.read_bytes()
    places = [*range(0, len(whole), 41), len(whole) - 32, len(whole) - 1]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for content in [*flipped, *(whole[:at] for at in places), whole + b"\0"]:
        file.write_bytes(content)
        done = run_cli("restore", "--data", restored.data, file, "--json", check=False)
        assert (done.returncode, json.loads(done.stderr)["code"]) == (1, "invalid_backup")
        assert not restored.data.exists()


def test_restore_refuses_a_folder_in_use_or_not_empty(daemon, backup, tmp_path):
    def code(data):
        return json.loads(run_cli("restore", "--data", data, file, "--json", check=False).stderr)["code"]

    file = backup()
    assert code(daemon.data) == "folder_in_use"
    daemon.stop()
    assert code(daemon.data) == code(tmp_path) == "folder_not_empty"
    assert list(tmp_path.iterdir()) == [file]
    shutil.rmtree(daemon.data)
    daemon.data.mkdir()
    run_cli("restore", "--data", daemon.data, file)


def test_a_backup_comes_from_the_daemon_for_an_administrator_alone(api, restored, tmp_path):
    for number in range(3):
        api.publish(f"p{number}", f"{number} " * 200_000)
    head = ok(api.read("status"))["head"]
    assert json.loads(api.cli("backup", tmp_path / "b", "--json").stdout)["bytes"] == (tmp_path / "b").stat().st_size
    assert (tmp_path / "b").stat().st_mode & 0o777 == 0o600
    assert api.read("backup").content == (tmp_path / "b").read_bytes()
    assert json.loads(run_cli("restore", "--data", restored.data, tmp_path / "b", "--json").stdout)["head"] == head
    assert restored.start().api.text("p2") == "2 " * 200_000

    for token in api.grant("audit:read", "prompt:read", scopes="**"), api.grant("admin", names="p*"):
        refused(token.read("backup"), 403)
        assert token.cli("backup", tmp_path / "refused", check=False).returncode == 1
    assert not list(tmp_path.glob("refused*"))


def test_a_daemons_damaged_log_gives_no_backup_and_leaves_the_one_before(daemon, tmp_path):
    daemon.api.publish("p", "the sound text")
    daemon.api.cli("backup", tmp_path / "b")
    before = (tmp_path / "b").read_bytes()
    daemon.stop()
    log = daemon.data / "log.redb"
    log.write_bytes(log.read_bytes().replace(b"the sound text", b"THE SOUND TEXT"))
    assert daemon.start().api.cli("backup", tmp_path / "b", check=False).returncode == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
    assert "damaged" in daemon.logs()
