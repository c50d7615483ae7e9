"""The built clients. Importing this makes `promptd` importable. `pytest_plugins` brings in the fixtures."""

import contextlib
import json
import subprocess
import sys

import pytest

from support.daemon import BINARY, CLEAN_ENV, ROOT, eventually, ok

SITE = BINARY.parent / "python"
EXAMPLES = BINARY.parent / "examples"


def place_package():
    """Links the package's files beside the library that `cargo build --workspace` made."""
    library = BINARY.parent / f"libpromptd_native.{'dylib' if sys.platform == 'darwin' else 'so'}"
    assert library.exists(), "build it: PYO3_BUILD_EXTENSION_MODULE=1 cargo build --workspace --lib --bins --examples"
    (SITE / "promptd").mkdir(parents=True, exist_ok=True)
    for name, target in {"_native.abi3.so": library, "__init__.py": ROOT / "python/promptd/__init__.py"}.items():
        with contextlib.suppress(FileExistsError):
            (SITE / "promptd" / name).symlink_to(target)
    sys.path.insert(0, str(SITE))


place_package()

import promptd


class Program:
    """A process that answers each line with a line."""

    def __init__(self, command, env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, env=env, encoding="utf-8", **pipes)

    def read(self):
        line = self.process.stdout.readline()
        assert line, f"it ended with {self.process.wait()}"
        return line.removesuffix("\n")

    def say(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.read()

    def turn(self, *requests):
        """For the Rust client: the answers to these requests, read in one turn."""
        return json.loads(self.say(json.dumps(requests)))

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(30) == 0


@pytest.fixture
def connect(tmp_path):
    """Makes a Python client with the address and token of an `Api`. All are closed after the test."""
    clients = []

    def make(api, name="app", **options):
        clients.append(promptd.Client(name, url=api.url, token=api.token, **{"cache": tmp_path / "cache"} | options))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def start_program(tmp_path):
    """Starts a program with the address and token of an `Api`; the Rust client if there is no command."""
    programs = []

    def start(api, *command, **env):
        own = {"PROMPTD_URL": api.url, "PROMPTD_TOKEN": api.token, "PROMPTD_CACHE": str(tmp_path / "cache")}
        programs.append(
            Program(command or [EXAMPLES / "client-lines"], CLEAN_ENV | own | {"PYTHONPATH": str(SITE)} | env)
        )
        return programs[-1]

    yield start
    for program in programs:
        program.process.kill()
        program.process.wait()


def caught_up(client, api):
    client.reached(api.revision())
    return client


def consumers(api, **query):
    return ok(api.read("consumers", **query))["consumers"]


def reported(api, count=1):
    """The consumers, once that many have said that they hold something."""
    return eventually(lambda: len(found := [it for it in consumers(api) if it["holds"]]) == count and found)


def code_of(call, *args, **options):
    with pytest.raises(promptd.PromptdError) as raised:
        call(*args, **options)
    return raised.value.code
