"""Logging in, TLS, and settings that are wrong. No secret may show anywhere."""

import base64
import binascii
import json
import subprocess

import pytest
from support.daemon import eventually, run_cli
from support.nats import nats_status, settled

pytest_plugins = ["support.nats"]
SECRET = "s3cret/p@ss"


def openssl(*args, **options):
    return subprocess.run(["openssl", *map(str, args)], check=True, capture_output=True, **options).stdout


class Nkey:
    """An Ed25519 key as NATS writes it. `role` is O for an operator, A for an account or U for a user."""

    def __init__(self, folder, role):
        def encode(data):
            return base64.b32encode(data + binascii.crc_hqx(data, 0).to_bytes(2, "little")).decode().rstrip("=")

        self.file, letter = folder / f"{role}.pem", ord(role) - ord("A")
        openssl("genpkey", "-algorithm", "ed25519", "-out", self.file)
        private, public = (openssl("pkey", "-in", self.file, "-outform", "DER", *it)[-32:] for it in [[], ["-pubout"]])
        self.public = encode(bytes([letter << 3]) + public)
        self.seed = encode((18 << 11 | letter << 6).to_bytes(2, "big") + private)

    def vouch_for(self, other, **claims):
        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        body = {"iss": self.public, "sub": other.public, "iat": 1, "nats": {"version": 2, **claims}}
        signed = b".".join(encode(json.dumps(it).encode()) for it in [{"typ": "JWT", "alg": "ed25519-nkey"}, body])
        (message := self.file.with_suffix(".message")).write_bytes(signed)
        return (
            signed + b"." + encode(openssl("pkeyutl", "-sign", "-rawin", "-inkey", self.file, "-in", message))
        ).decode()


def assert_hidden(daemon, secret):
    shown = [
        daemon.logs(),
        daemon.out_file.read_text(),
        daemon.api.read("status").text,
        daemon.api.get("/metrics").text,
    ]
    assert not any(secret in text for text in shown)


@pytest.mark.parametrize(
    ("server_args", "userinfo", "env"),
    [
        (["--user", "me", "--pass", SECRET], "", {"PROMPTD_NATS_USER": "me", "PROMPTD_NATS_PASSWORD": SECRET}),
        (["--user", "me", "--pass", SECRET], "me:s3cret%2Fp%40ss@", {}),
        (["--auth", SECRET], "", {"PROMPTD_NATS_TOKEN": SECRET}),
        (["--auth", SECRET], "s3cret%2Fp%40ss@", {}),
    ],
)
def test_a_password_or_token_logs_in_and_is_never_shown(start_nats, start_daemon, server_args, userinfo, env):
    env = env | {"PROMPTD_NATS": start_nats(*server_args).url.replace("//", f"//{userinfo}")}
    assert_hidden(settled(start_daemon("--log", "trace", env=env)), "s3cret")
    assert "s3cret" not in run_cli("serve", "--help", env=env).stdout


def test_a_wrong_password_is_reported_and_the_daemon_serves(start_nats, start_daemon):
    url = start_nats("--user", "me", "--pass", "other").url
    daemon = start_daemon("--nats", url, "--nats-user", "me", "--nats-password", SECRET)
    assert "authorization violation" in eventually(lambda: nats_status(daemon)["error"])
    daemon.api.publish("a/b", "text")
    assert_hidden(daemon, "s3cret")


def test_an_nkey_logs_in(start_nats, start_daemon, tmp_path):
    user = Nkey(tmp_path, "U")
    (tmp_path / "seed").write_text(user.seed + "\n")
    broker = start_nats(config=f"authorization {{ users: [{{nkey: {user.public}}}] }}")
    assert_hidden(
        settled(start_daemon("--nats", broker.url, "--nats-nkey", tmp_path / "seed", "--log", "trace")), user.seed
    )


def test_a_creds_file_logs_in(start_nats, start_daemon, tmp_path):
    operator, account, user = (Nkey(tmp_path, role) for role in "OAU")
    unlimited = {"subs": -1, "data": -1, "payload": -1}
    config = f"""
        operator: "{operator.vouch_for(operator, type="operator")}"
        resolver: MEMORY
        resolver_preload: {{
            {account.public}: "{operator.vouch_for(account, type="account", limits=unlimited | {"conn": -1})}"
        }}"""
    blocks = {"NATS USER JWT": account.vouch_for(user, type="user", **unlimited), "USER NKEY SEED": user.seed}
    creds = tmp_path / "user.creds"
    creds.write_text("".join(f"-----BEGIN {it}-----\n{text}\n------END {it}------\n\n" for it, text in blocks.items()))
    broker = start_nats(jetstream=False, config=config)
    assert_hidden(settled(start_daemon("--nats", broker.url, "--nats-creds", creds, "--log", "trace")), user.seed)


def test_tls_checks_both_sides_and_never_falls_back(start_nats, start_daemon, tmp_path):
    def certify(name, *args):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        openssl("req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *args, cwd=tmp_path)
        return tmp_path / f"{name}.pem", tmp_path / f"{name}.key"

    (ca, ca_key), (other_ca, _) = certify("ca"), certify("other")
    leaf = [
        "-CA",
        ca,
        "-CAkey",
        ca_key,
        "-addext",
        "basicConstraints=CA:FALSE",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    server, client = certify("server", *leaf), certify("client", *leaf)
    url = start_nats("--tlsverify", "--tlscacert", ca, "--tlscert", server[0], "--tlskey", server[1]).url
    identity = ["--nats-cert", client[0], "--nats-key", client[1]]

    settled(start_daemon("--nats", url.replace("nats:", "tls:"), "--nats-ca", ca, *identity))
    for args in [[url, "--nats-ca", other_ca, *identity], [url, "--nats-ca", ca], [start_nats().url, "--nats-ca", ca]]:
        daemon = start_daemon("--nats", *args)
        assert "cannot connect" in eventually(lambda it=daemon: nats_status(it)["error"])


def test_any_of_several_servers_will_do(start_nats, start_daemon):
    down, up = start_nats(), start_nats()
    down.kill()
    settled(start_daemon("--nats", f"{down.url},{up.url}"))


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--nats-api"], "needs --nats"),
        (["--nats", "HOST", "--nats-api", "--log", "trace"], "async_nats=debug"),
        (["--nats", "http://me:s3cret@HOST"], "nats://HOST:PORT"),
        (["--nats", "nats://me:s3cret/x@HOST"], "nats://HOST:PORT"),
        (["--nats", "HOST", "--nats-prefix", "a.*"], "--nats-prefix"),
        (["--nats", "HOST", "--nats-user", "me"], "--nats-password"),
        (["--nats", "me:s3cret@HOST", "--nats-token", SECRET], "one way to log in"),
        (["--nats", "HOST", "--nats-nkey", SECRET], "--nats-nkey: cannot read"),
        (["--nats", "HOST", "--nats-nkey", "junk"], "no user seed"),
        (["--nats", "HOST", "--nats-creds", "junk"], "JWT and seed"),
        (["--nats", "HOST", "--nats-ca", "junk"], "--nats-ca"),
    ],
)
def test_a_bad_setting_stops_the_start_with_its_cause(broker, tmp_path, args, words):
    (tmp_path / "junk").write_text(SECRET)
    args = [arg.replace("HOST", f"127.0.0.1:{broker.port}") for arg in args]
    done = run_cli("serve", "--data", "data", "--listen", "127.0.0.1:0", *args, check=False, cwd=tmp_path, timeout=60)
    assert done.returncode != 0 and words in done.stderr and "s3cret" not in done.stderr
