"""Data that a release wrote opens whole in every later build.

Each archive in `tests/data` holds a data folder and the answers that the build which wrote it gave. Never regenerate
one: add another when the format gains something.
"""

import json
import shutil

import pytest
from support.daemon import ROOT, Daemon, ok, run_cli


def narrowed(now, then):
    """`now` without the fields that answers have gained since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [narrowed(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.mark.parametrize("archive", ["format-1.tar.xz"])
def test_a_released_data_folder_opens_whole(tmp_path, archive):
    shutil.unpack_archive(ROOT / "tests/data" / archive, tmp_path)
    recorded = json.loads((tmp_path / "answers.json").read_text())
    run_cli("verify", "--data", tmp_path / "data", "--head", recorded["head"])
    daemon = Daemon(tmp_path, env={"PROMPTD_ADMIN_TOKEN": "format-test-token"})
    try:
        api = daemon.start().api
        assert len(recorded["answers"]) > 20
        for request, status, answer in recorded["answers"]:
            assert narrowed(ok(api.request(**request), status), answer) == answer, request
        assert api.publish("team/faq", "still writable")["revision"] == recorded["revision"] + 1
    finally:
        daemon.kill()
