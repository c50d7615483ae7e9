"""The built binary, and a small client for its API."""

import contextlib
import errno
import json
import os
import re
import secrets
import signal
import socket
import subprocess
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("PROMPTD_TEST_BINARY", ROOT / "target/debug/promptd"))
CLEAN_ENV = {key: value for key, value in os.environ.items() if not key.startswith("PROMPTD_")}
# Or commands on a cluster would write to the user's own cache.
CLEAN_ENV["PROMPTD_CACHE"] = str(ROOT / "target/test-cache")


_claims = []


def free_port():
    """A port that stays free until a server binds it, and while that server is down. It is below those that the
    system hands out, and other test processes pass it over because this one holds the UDP port of that number."""
    while True:
        address, claim = ("127.0.0.1", 20000 + secrets.randbelow(12768)), socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(address)
            with socket.socket() as probe:
                probe.bind(address)
        except OSError as error:
            claim.close()
            if error.errno != errno.EADDRINUSE:
                raise
            continue
        _claims.append(claim)
        if len(_claims) > 100:
            _claims.pop(0).close()
        return address[1]


def eventually(check, seconds=30):
    """Polls until `check` gives something true, and returns that. The deadline only stops a hung test."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def ok(response, *statuses):
    assert response.status_code in (statuses or (200, 201)), f"{response.status_code} {response.text}"
    return response.json()


def refused(response, status, *words):
    """Checks that this is a problem with that status, whose code or detail has each of the words."""
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    for word in words:
        assert word in problem["detail"] or word == problem["code"], problem
    return problem


def run_cli(*args, env=None, check=True, **options):
    command = [BINARY, *map(str, args)]
    done = subprocess.run(command, env=CLEAN_ENV | (env or {}), capture_output=True, text=True, check=False, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


class Api(httpx.Client):
    """The API as one token sees it. The named methods return the response, whatever its status."""

    def __init__(self, url, token):
        super().__init__(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=60, verify=False)
        self.url, self.token = url, token

    def read(self, route, **query):
        return self.get(f"/v1/{route}", params=query)

    def save(self, name, content, **fields):
        content = {"system": content} if isinstance(content, str) else content
        return self.post("/v1/versions", json={"name": name, "content": content, **fields})

    def publish(self, name, content, label="stable", **fields):
        """Saves and labels, and gives the answer. It must succeed."""
        return ok(self.save(name, content, labels=[label], **fields))

    def promote(self, name, version, label="stable", **fields):
        return self.post(
            "/v1/promotions", json={"moves": [{"name": name, "label": label, "version": version, **fields}]}
        )

    def update(self, name, **fields):
        return self.patch("/v1/prompt", json={"name": name, **fields})

    def resolve(self, ref, **query):
        return self.read("resolve", ref=ref, **query)

    def render(self, ref, variables=None, **fields):
        return self.post("/v1/render", json={"ref": ref, "variables": variables or {}, **fields})

    def draft(self, content, variables=None, **fields):
        content = {"system": content} if isinstance(content, str) else content
        return self.post("/v1/render", json={"draft": content, "variables": variables or {}, **fields})

    def text(self, ref, variables=None, **fields):
        """The rendered system text. It must succeed."""
        return ok(self.render(ref, variables, **fields))["system"]

    def revision(self):
        return ok(self.read("status"))["revision"]

    def events(self, **query):
        page = ok(self.read("events", **query))
        return page["events"] + (self.events(**query | {"after": page["next"]}) if page["next"] else [])

    def grant(self, *permissions, names="**", name="tester", **limits):
        """A client with a new token that has one grant."""
        grants = [{"permissions": list(permissions), "names": names, **limits}]
        return Api(self.url, ok(self.post("/v1/tokens", json={"name": name, "grants": grants}))["token"])

    @contextlib.contextmanager
    def watch(self, headers=None, **query):
        """An iterator of (id, commit) from the server-sent events."""

        def commits(response):
            for line in response.iter_lines():
                if line.startswith("id:"):
                    event_id = line[3:].strip()
                elif line.startswith("data:"):
                    yield event_id, json.loads(line[5:])

        with self.stream("GET", "/v1/watch", params=query, headers=headers) as response:
            assert response.status_code == 200, response.read()
            yield commits(response)

    def cli(self, *args, env=None, **options):
        return run_cli(*args, env={"PROMPTD_URL": self.url, "PROMPTD_TOKEN": self.token} | (env or {}), **options)


class Daemon:
    """`promptd serve` on a data folder. It keeps its port across restarts; `api` has the admin token."""

    def __init__(self, folder, *args, env=None, **options):
        self.data, self.log_file, self.out_file = folder / "data", folder / "daemon.log", folder / "daemon.out"
        self.args, self.env, self.options = [str(arg) for arg in args], env or {}, options
        self.address, self.process = "127.0.0.1:0", None

    def start(self):
        command = [BINARY, "serve", "--data", self.data, "--listen", self.address, *self.args]
        with self.log_file.open("a") as log, self.out_file.open("w") as out:
            self.process = subprocess.Popen(command, env=CLEAN_ENV | self.env, stdout=out, stderr=log, **self.options)

        def address():
            assert self.process.poll() is None, self.logs()
            return re.search(r"ready at (https?://(\S+))\. ", self.out_file.read_text())

        self.url, self.address = eventually(address, 120).groups()
        self.api = Api(self.url, self.env.get("PROMPTD_ADMIN_TOKEN") or (self.data / "admin.token").read_text().strip())
        return self

    def stop(self, how=signal.SIGTERM):
        """Gives the exit code."""
        self.process.send_signal(how)
        return self.process.wait(30)

    def kill(self):
        if self.process:
            self.stop(signal.SIGKILL)

    def restart(self):
        assert self.stop() == 0, self.logs()
        return self.start()

    def logs(self):
        return self.log_file.read_text()

    def resident_bytes(self):
        return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) * 1024
