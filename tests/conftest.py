import pytest

pytest.register_assert_rewrite("support")

from support.browser import chromium, console  # noqa: F401 (fixtures)
from support.daemon import Daemon


@pytest.fixture
def start_daemon(tmp_path_factory):
    """Starts a daemon with these `serve` arguments on a new data folder. All are ended after the test."""
    started = []

    def start(*args, **options):
        started.append(Daemon(tmp_path_factory.mktemp("daemon"), *args, **options))
        return started[-1].start()

    yield start
    for daemon in started:
        daemon.kill()
        assert "panicked" not in daemon.logs()


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def api(daemon):
    return daemon.api
