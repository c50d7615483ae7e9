"""Asking for a revision, and trying several addresses. What needs real nodes is in test_failover_nodes.py."""

import contextlib
import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.cli import answer, failure
from support.clients import caught_up
from support.daemon import Api, eventually, free_port, ok, refused
from support.server import serving

pytest_plugins = ["support.nats", "support.clients"]


def at_least(revision):
    return {"Promptd-Min-Revision": str(revision)}


def through(api, *urls):
    """The same token, for the command line and the clients, with these addresses before its own."""
    other = Api(api.url, api.token)
    other.url = ",".join([*urls, api.url])
    return other


@pytest.fixture
def hanging():
    """An address that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextlib.contextmanager
def losing_answers(api):
    """An address that passes each write on to the daemon, and then says that it failed."""

    def relay(request, body):
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        passed = api.request(request.command, request.path, content=body, headers=headers)
        if request.command == "GET":
            return passed.status_code, {}, {} if request.path == "/readyz" else passed.json()
        return 504, {}, {}

    with serving(relay) as url:
        yield url


def test_a_read_waits_for_its_revision(api):
    revision = api.publish("team/faq", "old")["revision"]

    def read():
        response = api.post("/v1/render", json={"ref": "team/faq"}, headers=at_least(revision + 1))
        return response.status_code != 503 and ok(response)

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(eventually, read)
        api.get("/healthz")
        api.publish("team/faq", "new")
        assert waiting.result()["system"] == "new"


def test_a_revision_that_does_not_come_is_refused_before_the_token_and_nothing_is_done(api):
    revision = api.revision()
    body, ahead = {"name": "team/faq", "content": {}}, at_least(revision + 1)
    refused(api.post("/v1/versions", json=body, headers=ahead), 503, "behind", f"at revision {revision}")
    stranger = Api(api.url, "made-on-another-node")
    refused(stranger.post("/mcp", headers=ahead), 503, "behind")
    refused(stranger.get("/v1/status", headers=at_least(revision)), 401, "unknown_token")
    assert api.revision() == revision


@pytest.mark.parametrize("value", ["", "soon", "-1", "h:", "1,,2", ",".join("1" * 9)])
def test_a_bad_revision_is_refused(api, value):
    refused(api.get("/v1/status", headers=at_least(value)), 400, "invalid_header", "Promptd-Min-Revision")


def test_the_header_is_described(api):
    operations = [operation for path in ok(api.get("/openapi.json"))["paths"].values() for operation in path.values()]
    assert all("Promptd-Min-Revision" in [it["name"] for it in operation["parameters"]] for operation in operations)


def test_a_request_over_nats_can_ask_for_a_revision(start_daemon, broker):
    api, client = start_daemon("--nats", broker.url, "--nats-api").api, broker.connect()
    revision = api.publish("team/faq", "text")["revision"]
    eventually(lambda: ok(api.read("status"))["nats"]["revision"] == revision)

    def ask(revision):
        headers = {"Authorization": f"Bearer {api.token}"} | at_least(revision)
        reply = client.run(client.raw.request("promptd.api.render", b'{"ref": "team/faq"}', 30, headers=headers))
        return reply.headers["Promptd-Status"], json.loads(reply.data)

    assert ask(revision)[1]["system"] == "text"
    status, problem = ask(revision + 1)
    assert (status, problem["code"]) == ("503", "behind")


def test_a_client_follows_a_single_daemon_whose_folder_was_put_back(daemon, connect, tmp_path):
    daemon.api.publish("team/faq", "old")
    daemon.stop()
    shutil.copytree(daemon.data, tmp_path / "copy")
    daemon.start().api.publish("team/faq", "new")
    client = connect(daemon.api, timeout=30)
    assert caught_up(client, daemon.api).render("team/faq").system == "new"
    daemon.stop()
    shutil.copytree(tmp_path / "copy", daemon.data, dirs_exist_ok=True)
    daemon.start()
    eventually(lambda: client.render("team/faq").system == "old")


def test_addresses_that_are_down_or_hang_are_passed_over(api, hanging, connect, start_program):
    several = through(api, f"http://127.0.0.1:{free_port()}/below/", hanging)
    several.cli("save", "team/faq", "-", "--as", "md", "--label", "stable", input="text")
    assert several.cli("render", "team/faq").stdout == "text"
    assert several.cli("token", "create", "bot", "-p", "prompt:read", "--names", "**").stdout.startswith("pd_")
    rust = start_program(several)
    eventually(lambda: rust.turn({"ref": "team/faq"})[0].get("system") == "text")
    several.url = several.url.split(",")
    assert connect(several, timeout=30).render("team/faq").system == "text"


def test_the_error_names_each_address_that_is_down(api):
    urls = [f"http://127.0.0.1:{free_port()}" for _ in range(2)]
    message = failure(api, "list", "--url", ", ".join(urls))
    assert all(url in message for url in urls)
    assert "must be like" in failure(api, "list", "--url", f"{api.url},")


def test_a_write_whose_answer_is_lost_is_repeated_and_lands_once(api):
    for text in ["one", "two", "three"]:
        revision = api.publish("team/faq", text)["revision"]
    with losing_answers(api) as url:
        # A second rollback would go on to the first version.
        assert answer(through(api, url), "rollback", "team/faq")["revision"] == revision + 1
    assert (api.text("team/faq"), api.revision()) == ("two", revision + 1)


def test_a_write_that_no_key_protects_is_not_repeated(api):
    revision = api.revision()
    with losing_answers(api) as url:
        # A slow machine can take the first address for one that hangs.
        done = through(api, url).cli("token", "create", "bot", "-p", "prompt:read", "--names", "**", check=False)
    assert "answered 504" in done.stderr or done.stdout.startswith("pd_")
    assert api.revision() == revision + 1


def test_a_render_that_may_pay_for_a_model_is_not_sent_twice(api):
    api.publish("p", "text")
    with losing_answers(api) as url:
        assert "text" in through(api, url).cli("render", "p").stdout
    with losing_answers(api) as url:
        assert "504" in through(api, url).cli("render", "p", "--budget", 1000, check=False).stderr
    assert "text" in api.cli("render", "p", "--budget", 1000).stdout
