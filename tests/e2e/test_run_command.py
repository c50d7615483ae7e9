"""`promptd run`."""

import json

import pytest
from support.daemon import ok
from support.providers import ANSWERS, TEXT, Reply, chat, completion_events, decision, system_one

pytest_plugins = ["support.providers"]


def cases_file(folder, *cases):
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    return folder / "cases.jsonl"


@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_one_run(stocked, mock, flags):
    stocked.publish("faq", chat("openai"))
    done = stocked.cli("run", "faq", "--var", "q=Why?", *flags)
    assert done.stdout == TEXT + "\n" and "answering-1: 12 tokens in, 3 out" in done.stderr
    assert json.loads(stocked.cli("run", "faq", "--var", "q=Why?", "--json", *flags).stdout)["output"] == TEXT
    lines = stocked.cli("run", "--draft", "-", "--var", "q=x", *flags, input=json.dumps(decision("typesafe"))).stdout
    assert [line.split()[:2] for line in lines.splitlines()] == [["urgent", "yes"], ["team", "ops"], ["harm", "0.8"]]
    mock.script = [Reply(completion_events()[:1], cut=True)]
    failed = stocked.cli("run", "faq", "--var", "q=Why?", *flags, check=False)
    assert failed.returncode == 1 and "cut the reply off" in failed.stderr


def test_two_versions_side_by_side_and_recorded(stocked, mock, tmp_path):
    stocked.publish("triage", decision("typesafe", state="old {{ q }}"))
    ok(stocked.save("triage", decision("typesafe", state="new {{ q }}")))

    def answer(_, body):
        # The label moves in the middle, which must change nothing.
        ok(stocked.promote("triage", 2))
        return system_one(ANSWERS | {"urgent": {"type": "noul", "noul": 0.1 if body["state"] == "new calm" else 0.9}})

    mock.answer = answer
    file = cases_file(
        tmp_path,
        {"variables": {"q": "fire"}, "expected": {"urgent": True, "team": "ops", "harm": 1}},
        {"variables": {"q": "calm"}, "expected": {"urgent": False}},
        {"variables": {"q": "unjudged"}},
    )
    done = stocked.cli("run", "triage", "triage@2", "--cases", file, "--record", "--parallel", 1)
    rows = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert rows[0] == "LINE triage@1 triage@2" and rows[4] == "passed 1 of 2 2 of 2" and "Ran 6 of 6" in done.stderr
    assert rows[2] == "2 MISS urgent=true team=ops harm=1 ok urgent=false team=ops harm=1"
    old, new = [version["evaluation"] for version in ok(stocked.read("versions", name="triage"))["versions"]]
    assert (old["verdict"], new["verdict"]) == ("mixed", "pass")
    assert new["metrics"][0] == {"label": "accuracy", "value": 1, "delta": 0.5}
    assert stocked.cli("run", "triage@1", "--cases", file, check=False).returncode == 1


def test_a_case_that_fails_does_not_stop_the_others(stocked, tmp_path):
    stocked.publish("faq", chat("openai"))
    (tmp_path / "draft.json").write_text(json.dumps(chat("anthropic")))
    expectations = [{"expected": TEXT}, {"contains": "dimmable"}, {"expected": "It"}, {"expected": {"urgent": True}}]
    file = cases_file(tmp_path, {}, *({"variables": {"q": "?"}} | it for it in expectations))
    done = stocked.cli("run", "faq", "--draft", tmp_path / "draft.json", "--cases", file, "--json", check=False)
    result = json.loads(done.stdout)
    assert done.returncode == 1 and [version["errors"] for version in result["versions"]] == [1, 1]
    assert [case["results"][1]["passed"] for case in result["cases"]] == [None, True, True, False, False]
    assert [it["model"] for it in result["cases"][1]["results"]] == ["openai", "anthropic"]
    assert "Line 1: " in stocked.cli("run", "faq", "--cases", file, check=False).stdout


def test_a_bad_file_costs_no_call(stocked, mock, tmp_path):
    stocked.publish("faq", chat("openai"))
    good = {"variables": {"q": "?"}}
    for cases, flags, words in [
        ([good, {"q": "?"}], [], "line 2"),
        ([good | {"expected": 3}], [], "`expected`"),
        ([good | {"expected_output": "Yes"}], [], "expected_output"),
        ([good | {"expected": {}}], [], "one or more"),
        ([], [], "no case"),
        ([good], ["--record"], "--record needs"),
    ]:
        assert words in stocked.cli("run", "faq", "--cases", cases_file(tmp_path, *cases), *flags, check=False).stderr
    assert not mock.seen


def test_cases_as_other_tools_write_them(stocked, tmp_path):
    stocked.publish("faq", chat("openai"))
    line = json.dumps({"id": 7, "variables": {"q": "?"}, "expected": TEXT})
    (tmp_path / "cases.jsonl").write_bytes(f"\ufeff{line}\r\n\r\n{line}\r{line}".encode())
    done = stocked.cli("run", "faq", "--cases", tmp_path / "cases.jsonl")
    assert "3 of 3" in done.stdout and done.stderr.count('the key "id" is ignored') == 1
