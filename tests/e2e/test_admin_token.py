"""The length of `PROMPTD_ADMIN_TOKEN`. `test_stored_format.py` covers a short one that the log knows already."""

import pytest
from support.daemon import Daemon, ok


def assert_refuses_to_start(daemon, token):
    daemon.env = {"PROMPTD_ADMIN_TOKEN": token}
    try:
        # `start` asserts that the process is still running.
        with pytest.raises(AssertionError):
            daemon.start()
    finally:
        daemon.kill()
    assert daemon.process.returncode > 0
    assert "PROMPTD_ADMIN_TOKEN" in daemon.logs()
    assert "20 characters" in daemon.logs()


@pytest.mark.parametrize("length", [1, 19])
def test_a_short_admin_token_stops_the_start(tmp_path, length):
    assert_refuses_to_start(Daemon(tmp_path), "a" * length)


def test_a_short_admin_token_does_not_replace_the_one_before(daemon):
    token = daemon.api.token
    daemon.stop()
    assert_refuses_to_start(daemon, "short")
    daemon.env = {"PROMPTD_ADMIN_TOKEN": token}
    ok(daemon.start().api.read("tokens"))


def test_twenty_characters_are_enough(start_daemon):
    ok(start_daemon(env={"PROMPTD_ADMIN_TOKEN": "a" * 20}).api.read("tokens"))
