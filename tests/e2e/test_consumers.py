"""Who runs what."""

import json
import signal

from support.clients import consumers, reported
from support.daemon import eventually, ok, refused

pytest_plugins = ["support.clients"]


def report(api, id, *wants, **fields):
    holds = [{"want": want, "tag": "old", "versions": [1]} for want in wants]
    return api.put(f"/v1/consumers/{id}", json={"name": "app", "holds": holds, **fields})


def test_the_client_that_is_cut_off_is_the_one_shown_behind(api, start_program):
    api.publish("team/part", "one")
    api.publish("team/a", '{% include "team/part" %}')
    programs = [start_program(api) for _ in range(3)]
    for program in programs:
        program.turn({"ref": "team/a"})
    reported(api, 3)

    def states(**query):
        holds = [consumer["holds"][0] for consumer in consumers(api, **query)]
        return sorted((it["behind"], it["changed"], it["versions"], it["serving"]) for it in holds)

    unrelated = api.publish("team/unrelated", "text")["revision"]
    assert states(at=unrelated) == [(False, False, [1], [1])] * 3
    programs[0].process.send_signal(signal.SIGSTOP)
    included = api.publish("team/part", "two")["revision"]
    eventually(lambda: states(at=included) == [(False, True, [1], [1])] * 2 + [(True, True, [1], [1])])
    assert "behind on an include" in api.cli("consumers", "team/part").stdout
    revision = api.publish("team/a", "v2")["revision"]
    eventually(lambda: states() == [(False, False, [2], [2])] * 2 + [(True, False, [1], [2])])
    _, row = api.cli("consumers", "--behind").stdout.splitlines()
    assert row.split()[2:6] == ["team/a", "v1", "behind", "v2"]
    assert len(json.loads(api.cli("consumers", "--json").stdout)["consumers"]) == 3

    programs[0].process.send_signal(signal.SIGCONT)
    eventually(lambda: states() == [(False, False, [2], [2])] * 3)
    programs[1].finish()
    assert (len(consumers(api)), api.revision()) == (2, revision)


def test_promote_does_not_take_a_restart_for_having_no_consumers(daemon, start_program):
    daemon.api.publish("p", "one")
    ok(daemon.api.save("p", "two"))
    program = start_program(daemon.api)
    program.turn({"ref": "p"})
    reported(daemon.api, 1)
    program.process.send_signal(signal.SIGSTOP)
    api = daemon.restart().api
    done = api.cli("promote", "p@2", "--wait", "--timeout", 0, check=False)
    program.process.send_signal(signal.SIGCONT)
    assert done.returncode != 0 and "just started" in done.stderr
    assert "1 of 1" in api.cli("promote", "p@2", "--wait", "--timeout", 60).stderr


def test_promote_waits_for_those_it_concerns_and_names_the_one_that_lags(api, start_program):
    api.publish("team/part", "one")
    ok(api.save("team/part", "two"))
    api.publish("team/a", '{% include "team/part" %}')
    api.publish("team/other", "text")
    quick, slow, unconcerned = [start_program(api) for _ in range(3)]
    for program, ref in [(quick, "team/part"), (slow, "team/a"), (unconcerned, "team/other")]:
        program.turn({"ref": ref})
    ids = {it["holds"][0]["want"]["ref"]: it["id"] for it in reported(api, 3)}
    for program in (slow, unconcerned):
        program.process.send_signal(signal.SIGSTOP)
    api.publish("team/other", "it is behind on this")

    def names_only_the_slow_one():
        done = api.cli("promote", "team/part@2", "--wait", "--timeout", 1, check=False)
        assert done.returncode != 0 and ids["team/a"] in done.stderr and ids["team/other"] not in done.stderr
        return ids["team/part"] not in done.stderr

    eventually(names_only_the_slow_one)
    assert names_only_the_slow_one(), "a repeated promotion waits again"
    slow.process.send_signal(signal.SIGCONT)
    assert "2 of 2" in api.cli("promote", "team/part@1", "--wait").stderr
    assert slow.turn({"ref": "team/a"})[0]["system"] == "one"
    blind = api.grant("prompt:promote").cli("promote", "team/part@2", "-l", "stable", "--wait", check=False)
    assert blind.returncode != 0 and "prompt:read" in blind.stderr


def test_a_report_shows_only_what_the_asker_may_read(api):
    for name in ("team/a", "other/b"):
        api.publish(name, "text")
    fallbacks = [{"ref": "other/b", "source": "override", "cause": None}]
    wants = [{"ref": "team/a"}, {"ref": "team/a", "scopes": {"user": "u17"}}, {"ref": "other/b"}]
    ok(report(api, "mixed", *wants, fallbacks=fallbacks))
    ok(report(api, "hidden", {"ref": "other/b"}))
    reader = api.grant("prompt:read", names="team/*")
    (seen,) = consumers(reader)
    assert (seen["id"], [it["want"] for it in seen["holds"]], seen["fallbacks"]) == ("mixed", wants[:1], [])

    # It can neither touch another subject's report, nor claim a prompt that it may not read.
    ok(reader.delete("/v1/consumers/hidden"))
    ok(report(reader, "mixed", {"ref": "other/b"}))
    assert sorted((it["id"], len(it["holds"])) for it in consumers(api)) == [("hidden", 1), ("mixed", 0), ("mixed", 3)]


def test_reports_are_paged_bounded_and_expire(api):
    for id in range(5):
        ok(report(api, id, {"ref": "team/a"}))
    first = ok(api.read("consumers", limit=3))
    assert sorted(it["id"] for it in first["consumers"] + consumers(api, after=first["next"])) == list("01234")
    ok(report(api, "brief", ttl=1))
    eventually(lambda: len(consumers(api)) == 5)
    refused(report(api, "x", ttl=3601), 422, "3600")
    refused(report(api, "x", *[{"ref": "a"}] * 1001), 422, "1000")
    refused(report(api, "x", name="two\nlines"), 422, "control")

    greedy, wants = api.grant("prompt:read"), [{"ref": "a" * 250}] * 1000
    answers = (report(greedy, id, *wants) for id in range(100))
    refused(next(answer for answer in answers if not answer.is_success), 429, "32 MiB")
    ok(report(api, "another subject", *wants))
