"""Templates that hang, overflow or exhaust a process cost one failed request each."""

import json
import resource
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.daemon import ROOT, eventually
from support.workers import IN_WORKER, pool

CASES = [json.loads(line) for line in (ROOT / "../shared/data/jinja/runaway.jsonl").read_text().splitlines()]
MIB = 1 << 20
# A request that takes longer fails its test.
ANSWER_SECONDS = 3


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))


def as_draft(api, case):
    return api.draft(case["template"], {"x": 1})


def as_saved(api, case):
    saved = api.save(case["name"], case["template"], labels=["stable"])
    return api.render(case["name"], {"x": 1}) if saved.status_code == 201 else saved


@pytest.mark.parametrize("attempt", [as_draft, as_saved])
def test_each_runaway_is_answered_while_other_renders_go_on(start_daemon, attempt):
    assert len(CASES) == 30
    daemon = start_daemon(preexec_fn=cap)
    api, finished = daemon.api, threading.Event()
    api.publish("inline", "{{ word }}")
    api.publish("worker", IN_WORKER + "{{ word }}")
    api.timeout = ANSWER_SECONDS
    start = daemon.resident_bytes()

    def keep_rendering(client):
        most = 0
        while not finished.wait(0.05):
            assert [client.text(name, {"word": "fine"}) for name in ["inline", "worker"]] == ["fine", "fine"]
            most = max(most, daemon.resident_bytes())
        return most

    with ThreadPoolExecutor() as threads:
        others = [threads.submit(keep_rendering, client) for client in [api, api.grant("prompt:read")]]
        try:
            answers = {case["name"]: attempt(api, case) for case in CASES}
        finally:
            finished.set()
    assert {name: answer.text for name, answer in answers.items() if answer.status_code not in (200, 422)} == {}
    assert start / 2 < max(other.result() for other in others) < start + 24 * MIB
    eventually(lambda: pool(api)["running"] == 2)


def test_all_runaways_at_once_are_answered(start_daemon):
    api = start_daemon(preexec_fn=cap).api
    api.publish("worker", IN_WORKER + "fine")
    other = api.grant("prompt:read")
    with ThreadPoolExecutor(len(CASES)) as threads:
        answers = [threads.submit(as_draft, api, case) for case in CASES]
        while not all(answer.done() for answer in answers):
            assert other.text("worker") == "fine"
    assert {answer.result().status_code for answer in answers} <= {200, 422, 429}
