"""ops/cluster, as it is shipped."""

import json
import os
import re
import signal
import socket
import subprocess

import httpx
import pytest
from support.cluster import NEW_NATS
from support.daemon import BINARY, CLEAN_ENV, ROOT, eventually, free_port, run_cli
from support.nats import Server

LOCAL = ROOT / "ops/cluster/local"


def settings(**more):
    ports = {f"{kind}_PORTS": " ".join(str(free_port()) for _ in range(3)) for kind in ["NODE", "NATS", "ROUTE"]}
    return CLEAN_ENV | ports | {"PROMPTD": str(BINARY), "NATS_SERVER": str(NEW_NATS)} | more


@pytest.fixture
def local(tmp_path):
    """Gives the running script, and what it printed."""
    out = tmp_path / "out"
    with out.open("w") as file:
        script = subprocess.Popen([LOCAL, tmp_path / "a cluster"], env=settings(), stdout=file, stderr=file)
    try:
        eventually(lambda: "The cluster is ready" in out.read_text() or script.poll() is not None, 240)
        assert script.poll() is None, out.read_text()
        yield script, out.read_text()
    finally:
        script.terminate()
        script.wait(60)


def test_one_command_runs_a_cluster_that_outlives_a_node(local, tmp_path):
    (script, printed), folder = local, tmp_path / "a cluster"
    ids = {name: int(it) for name, it in re.findall(r"(\S+) is process (\d+)", printed)}
    shell = "".join(re.findall(r"  export .*\n", printed)) + 'echo "$PROMPTD_URL" "$PROMPTD_TOKEN"'
    url, token = subprocess.check_output(["bash", "-c", shell], text=True).split()
    env = {"PROMPTD_URL": url, "PROMPTD_TOKEN": token, "PROMPTD_CACHE": str(tmp_path / "cache")}

    run_cli("save", "team/faq", "-", "--as", "md", "--label", "stable", input="text", env=env)
    os.kill(ids["node-1"], signal.SIGKILL)
    assert eventually(lambda: run_cli("render", "team/faq", env=env, check=False).stdout) == "text"
    stream = eventually(lambda: json.loads(run_cli("status", "--json", env=env).stdout)["cluster"]["stream"])
    assert sorted(replica["server"] for replica in stream["replicas"]) == ["nats-1", "nats-2", "nats-3"]
    assert token not in printed and (folder / "admin.token").stat().st_mode & 0o077 == 0

    again = subprocess.run([LOCAL, folder], env=settings(), capture_output=True, text=True, check=False)
    assert again.returncode == 1 and "already running" in again.stderr
    script.terminate()
    assert script.wait(60) == 0
    assert len(ids) == 6 and not [it for it in ids.values() if os.path.exists(f"/proc/{it}")]


def test_a_server_syncs_each_write_and_takes_no_route_without_the_password(tmp_path):
    monitor, route = free_port(), free_port()
    env = {f"NATS_{it}_PASSWORD": "secret" for it in ["ROUTE", "PROMPTD", "OPERATOR", "AGENTS", "SEARCH"]}
    env |= {"NATS_NAME": "nats-1", "NATS_STORE": "store", "NATS_LISTEN": f"127.0.0.1:{free_port()}"}
    env |= {"NATS_ROUTE_LISTEN": f"127.0.0.1:{route}", "NATS_ROUTES": f"['nats://route:secret@127.0.0.1:{route}']"}
    server = Server(tmp_path, "-c", ROOT / "ops/cluster/nats.conf", "-m", monitor, jetstream=False, env=env)
    server.program = NEW_NATS
    try:
        server.start()
        assert httpx.get(f"http://127.0.0.1:{monitor}/jsz", trust_env=False, timeout=60).json()["config"]["sync_always"]
        eventually(lambda: "Listening for route" in (tmp_path / "nats.log").read_text())
        with socket.create_connection(("127.0.0.1", route)) as stranger:
            stranger.sendall(b'CONNECT {"name": "stranger", "cluster": "promptd"}\r\n')
            assert b"Authorization Violation" in stranger.makefile("rb").read()
    finally:
        server.kill()


def test_a_port_that_is_taken_is_reported(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        env = settings(NATS_PORTS=f"{free_port()} {taken.getsockname()[1]} {free_port()}")
        done = subprocess.run([LOCAL, tmp_path], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "nats-2 did not start" in done.stderr and "already in use" in done.stderr
