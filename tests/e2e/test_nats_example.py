"""examples/subscriber.py, run as the docs show it."""

import subprocess
import sys

from support.daemon import CLEAN_ENV, ROOT, eventually, ok

pytest_plugins = ["support.nats"]


def test_it_sees_a_file_save_and_a_promotion_and_fetches_the_text(broker, start_daemon, tmp_path):
    file, output = tmp_path / "prompts/team/faq.md", tmp_path / "output"
    file.parent.mkdir(parents=True)
    file.write_text("first")
    api = start_daemon("--nats", broker.url, "--watch", tmp_path / "prompts").api
    env = {"NATS_URL": broker.url, "PROMPTD_URL": api.url, "PROMPTD_TOKEN": api.grant("prompt:read").token}
    command = [sys.executable, ROOT / "examples/subscriber.py", "team/faq"]
    with output.open("w") as out, subprocess.Popen(command, env=CLEAN_ENV | env, stdout=out) as subscriber:

        def printed(*lines):
            assert subscriber.poll() is None
            return set(lines) <= set(output.read_text().splitlines())

        try:
            eventually(lambda: printed("team/faq is now 'first'"))
            file.write_text("from the file")
            eventually(lambda: printed("team/faq@stable moved to version 2", "team/faq is now 'from the file'"))
            ok(api.promote("team/faq", ok(api.save("team/faq", "promoted"))["version"]))
            eventually(lambda: printed("team/faq@stable moved to version 3", "team/faq is now 'promoted'"))
        finally:
            subscriber.kill()
