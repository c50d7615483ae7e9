"""What can be checked of ops/ with no container engine. `scripts/check-ops` validates the files' own formats."""

import re
import subprocess

import yaml
from support.daemon import BINARY, CLEAN_ENV, ROOT, Api, refused, run_cli

OPS = ROOT / "ops"


def test_deployments_set_only_what_the_daemon_reads():
    files = [OPS / "Dockerfile", OPS / "compose.yaml", OPS / "promptd.service", OPS / "debian/env"]
    text = "".join(file.read_text() for file in [*files, *OPS.glob("kubernetes/*/*.yaml")])
    known = {"PROMPTD_ADMIN_TOKEN", "PROMPTD_TOKEN", *re.findall(r"PROMPTD_\w+", run_cli("serve", "--help").stdout)}
    used = set(re.findall(r"PROMPTD_\w+", text))
    assert len(used) > 5 and used - known == set()
    version = run_cli("--version").stdout.split()[1]
    assert set(re.findall(r"promptd:(\d+\.[\d.]+)", text)) == {version}


def test_compose_gives_prometheus_its_files_and_one_narrow_token(daemon, tmp_path):
    setup = yaml.safe_load((OPS / "compose.yaml").read_text())["services"]["prometheus-setup"]
    mounts = {"/source": OPS / "prometheus", "/config": tmp_path, "/var/lib/promptd": daemon.data}
    script = re.sub("|".join(mounts), lambda found: str(mounts[found[0]]), setup["command"][0].replace("$$", "$"))
    env = CLEAN_ENV | {"PATH": f"{BINARY.parent}:{CLEAN_ENV['PATH']}", "PROMPTD_URL": daemon.url}
    tokens = set()
    for _ in range(2):
        # Only root can give a file away.
        subprocess.run([*setup["entrypoint"], "chown() { :; }\n" + script], env=env, check=True)
        tokens.add((tmp_path / "promptd.token").read_text().strip())
    (token,) = tokens
    assert Api(daemon.url, token).get("/metrics").status_code == 200
    refused(Api(daemon.url, token).save("a/b", "text"), 403)
    subprocess.run(["promtool", "check", "config", tmp_path / "prometheus.yml"], check=True)
