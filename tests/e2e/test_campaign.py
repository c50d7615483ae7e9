"""A short fault campaign, and that its checks can fail. `scripts/campaign` runs the long one."""

import pytest
from campaign import checks
from campaign.faults import Fault
from campaign.load import Write
from campaign.run import run


def test_a_cluster_keeps_its_promises_through_faults(tmp_path):
    faults = [
        Fault("kill node", node=0, server=0, cut="", is_brief=False, seconds=0.3),
        Fault("isolate node", node=1, server=0, cut="one way", is_brief=True, seconds=1),
        Fault("slow node", node=0, server=0, cut="", is_brief=True, seconds=2),
        Fault("pause node", node=2, server=0, cut="", is_brief=False, seconds=0.5),
        Fault("pause server", node=0, server=1, cut="", is_brief=True, seconds=0.5),
        Fault("kill server", node=0, server=0, cut="", is_brief=False, seconds=0.1),
    ]
    result = run(tmp_path, faults, seed=1, period=0.1)
    assert result.violations == []
    assert result.reads and not result.failed_reads


def save(start, end, answer, expect=None):
    return {"type": "save", "promote": False, "expect": expect, "start": start, "end": end, "answer": answer}


def promote(start, end, version, answer, expect=None):
    return {"type": "promote", "version": version, "expect": expect, "start": start, "end": end, "answer": answer}


TWO_VERSIONS = [save(0, 1, {"saved": 1}), save(2, 3, {"saved": 2})]


@pytest.mark.parametrize(
    ("sound", "broken"),
    [
        pytest.param(save(2.5, 5, "conflict", expect=1), save(2.5, 5, {"saved": 2}, expect=1), id="two winners"),
        pytest.param(save(4, 5, {"saved": 3}), save(4, 5, {"saved": 2}), id="a lost save"),
        pytest.param(save(4, 5, {"saved": 3}), save(4, 5, {"saved": 4}), id="a save that landed twice"),
        pytest.param(save(4, 5, "conflict", expect=1), save(4, 5, "conflict", expect=2), id="a false conflict"),
        pytest.param(promote(1, 4, 2, {"moved": 0}), promote(1, 1.5, 2, {"moved": 0}), id="out of real time"),
        pytest.param(promote(4, 5, 2, "conflict", 1), promote(4, 5, 2, {"moved": 0}, 1), id="an ignored expectation"),
    ],
)
def test_the_checker_refuses_a_bad_history(sound, broken):
    prompts = {"sound": [*TWO_VERSIONS, sound], "broken": [*TWO_VERSIONS, broken]}
    assert list(checks.writes_are_linearizable(prompts)) == ["the writes to broken are not linearizable"]


def log(*reasons):
    return [{"revision": at, "index": 0, "type": "version.saved", "reason": it} for at, it in enumerate(reasons, 1)]


def test_a_lost_repeated_or_refused_commit_is_noticed():
    writes = [Write("saved", "p", {}, 0, answer={"revision": 1}), Write("refused", "p", {}, 0)]
    logs = [log("saved"), log(), log("other", "saved"), log("saved", "saved"), log("saved", "refused")]
    assert [len(list(checks.acknowledged_writes_are_in_the_log_once(writes, it))) for it in logs] == [0, 1, 1, 1, 1]


def test_a_feed_with_a_gap_a_repeat_or_a_swap_is_noticed():
    a, b, c = events = log("a", "b", "c")
    feeds = [[a, b, c], [a, c], [a, b], [a, b, b, c], [a, c, b]]
    assert [len(list(checks.feed_is_the_log("it", feed, events))) for feed in feeds] == [0, 1, 1, 1, 1]
