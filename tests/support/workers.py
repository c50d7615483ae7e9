"""A daemon's template workers, as the kernel and the API show them."""

import contextlib
import re
from pathlib import Path

from support.daemon import eventually, ok

# A call keeps a template out of the daemon's own process. This one prints nothing.
IN_WORKER = "{% set _ = range(0) %}"
# Runs for minutes in constant memory if `turns` is 1000, and not at all if it is 0.
SPIN = "{% set r = range(turns) %}" + "{% for i in r %}" * 4 + "{% endfor %}" * 4 + "done"


def worker_ids(daemon):
    ids = set()
    for children in Path(f"/proc/{daemon.process.pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            ids.update(map(int, children.read_text().split()))
    return ids


def process_status(process_id, field):
    """The first word of a line of the kernel's status of a process, or None if the process is gone."""
    with contextlib.suppress(OSError):
        found = re.search(rf"^{field}:\s+(\S+)", Path(f"/proc/{process_id}/status").read_text(), re.MULTILINE)
        return found and found[1]


def pool(api):
    return ok(api.read("status"))["workers"]


def wait_until_busy(api, count):
    eventually(lambda: pool(api)["busy"] == count)


def replaced(api, cause):
    return int(re.search(rf'promptd_workers_replaced_total{{cause="{cause}"}} (\d+)', api.get("/metrics").text)[1])
