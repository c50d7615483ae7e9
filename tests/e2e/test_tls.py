"""The daemon's own TLS."""

import re
import ssl
import subprocess

import httpx
import pytest
from support.cli import failure
from support.clients import caught_up, code_of
from support.daemon import ROOT, Daemon, eventually, refused, run_cli
from support.nats import metric
from support.sockets import dial, read_until_closed
from support.tls import Authority, openssl

pytest_plugins = ["support.clients"]


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def start_secure(start_daemon, ca):
    def start(*args, files=None):
        certificate, key = files or ca.issue("first")
        return start_daemon("--tls-cert", certificate, "--tls-key", key, *args)

    return start


def served_name(daemon, ca, newest=ssl.TLSVersion.TLSv1_3):
    (context := ca.trust()).maximum_version = newest
    with context.wrap_socket(dial(daemon), server_hostname="127.0.0.1") as connection:
        return connection.getpeercert()["subject"][0][0][1]


def test_it_serves_https_and_tells_a_plain_caller_so(start_secure, ca):
    daemon = start_secure()
    assert daemon.url.startswith("https://") and f"PROMPTD_URL={daemon.url} " in daemon.out_file.read_text()
    daemon.api.publish("a/b", {"syntax": "plain", "system": "{{x}}" * 30})
    assert daemon.api.text("a/b", {"x": "y" * 100_000}) == "y" * 3_000_000
    assert served_name(daemon, ca) == served_name(daemon, ca, ssl.TLSVersion.TLSv1_2) == "first"
    refused(httpx.get(f"http://{daemon.address}/healthz"), 400, "tls_required", "https://")
    assert daemon.stop() == 0


def test_callers_trust_the_authority_that_the_docs_make_and_no_other(
    start_secure, ca, tmp_path, connect, start_program
):
    (own := tmp_path / "own").mkdir()
    (script,) = re.findall(r"```sh\n(key=.*?)```", (ROOT / "docs/tls.md").read_text(), re.DOTALL)
    subprocess.run(["bash", "-ec", script], cwd=own, check=True, capture_output=True)
    api, trusted = start_secure(files=(own / "server.pem", own / "server.key")).api, own / "ca.pem"
    api.publish("a/b", "one")

    assert api.cli("render", "a/b", "--ca-file", trusted).stdout.strip() == "one"
    assert api.cli("render", "a/b", env={"PROMPTD_CA_FILE": trusted}).stdout.strip() == "one"
    for flags in [[], ["--ca-file", ca.file]]:
        assert "certificate" in failure(api, "list", *flags)
    assert "server.key" in failure(api, "list", "--ca-file", own / "server.key")

    assert start_program(api, PROMPTD_CA_FILE=trusted).turn({"ref": "a/b"})[0]["system"] == "one"
    client = connect(api, ca_file=trusted, timeout=60)
    assert client.render("a/b").system == "one"
    api.publish("a/b", "two")
    assert caught_up(client, api).render("a/b").system == "two"
    assert code_of(connect(api, ca_file=ca.file, cache=False).render, "a/b") == "unreachable"


@pytest.mark.parametrize("kind", ["rsa:2048", "ed25519"])
def test_other_kinds_of_key_work(start_secure, ca, kind):
    assert served_name(start_secure(files=ca.issue("other", ["-newkey", kind])), ca) == "other"


def test_a_renewed_certificate_is_used_and_a_bad_one_is_not(start_secure, ca, tmp_path):
    daemon, (certificate, key) = start_secure(), ca.issue("second")
    with daemon.api.watch() as commits:
        certificate.replace(tmp_path / "first.pem")
        eventually(lambda: metric(daemon.api, "tls_reload_failures_total") == 1)
        assert served_name(daemon, ca) == "first" and "is not the key of" in daemon.logs()
        key.replace(tmp_path / "first.key")
        eventually(lambda: served_name(daemon, ca) == "second")
        revision = daemon.api.publish("a/b", "text")["revision"]
        assert next(commits)[1]["revision"] == revision
    assert metric(daemon.api, "tls_reload_failures_total") == 1


def test_a_handshake_that_stalls_is_ended(start_secure):
    daemon = start_secure("--idle-timeout", 1)
    with dial(daemon) as silent, dial(daemon) as halting:
        halting.sendall(b"\x16\x03\x01\x02\x00\x01")
        assert read_until_closed(silent) == read_until_closed(halting) == 0


def test_the_limit_of_connections_is_explained_over_tls(start_secure):
    daemon = start_secure("--max-connections", 2)
    with dial(daemon), dial(daemon):
        refused(daemon.api.read("status"), 503, "overloaded")


def test_bad_files_stop_the_start_with_the_cause(ca, tmp_path):
    certificate, key = ca.issue("server")
    openssl("pkey", "-in", key, "-aes128", "-passout", "pass:secret", "-out", locked := tmp_path / "locked.key")
    weak = ca.issue("weak", ["-newkey", "rsa:1024"])
    for files, cause in [
        ((tmp_path / "missing.pem", key), "missing.pem cannot be read"),
        ((key, certificate), "server.key holds no PEM certificate"),
        ((certificate, locked), "must not have a passphrase"),
        ((certificate, ca.key), "ca.key is not the key of"),
        (weak, "RSA of 2048"),
        ((certificate,), "--tls-key"),
    ]:
        flags = [word for pair in zip(["--tls-cert", "--tls-key"], files, strict=False) for word in pair]
        done = run_cli("serve", "--data", tmp_path / "data", "--listen", "127.0.0.1:0", *flags, check=False, timeout=60)
        assert done.returncode != 0 and cause in done.stderr and key.read_text().split("\n")[1] not in done.stderr


def test_only_plain_http_beyond_loopback_gets_the_warning(ca, tmp_path_factory):
    certificate, key = ca.issue("server")
    for address, args, is_warned in [
        ("0.0.0.0:0", [], True),
        ("127.0.0.1:0", [], False),
        ("0.0.0.0:0", ["--tls-cert", certificate, "--tls-key", key], False),
    ]:
        daemon = Daemon(tmp_path_factory.mktemp("daemon"), *args)
        daemon.address = address
        daemon.start().stop()
        assert ("without TLS" in daemon.logs(), "WARNING" in daemon.out_file.read_text()) == (is_warned, is_warned)
