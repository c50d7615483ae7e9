"""Real sectioned templates, loaded by the watcher, against the output of the product that they were written for."""

import json

from support.daemon import ROOT, ok

DATA = ROOT.parent / "shared/data/sectioned"


def test_every_case_renders_the_expected_bytes(start_daemon):
    api = start_daemon("--watch", DATA).api
    assert [file for file in ok(api.read("status"))["files"] if file["error"]] == []
    cases = [json.loads(line) for line in (DATA / "cases.jsonl").read_bytes().splitlines()]
    assert len(cases) == 74
    for case in cases:
        answer = ok(api.render(f"templates/{case['template']}", case["variables"], context=case["context"]))
        assert (answer["system"], answer["unresolved"]) == (case["expected"], case["unresolved"]), case["template"]
    for case in cases[::10]:
        arguments = ["--variables", json.dumps(case["variables"]), "--context", case["context"], "--json"]
        answer = json.loads(api.cli("render", f"templates/{case['template']}", *arguments).stdout)
        assert (answer["system"], answer["unresolved"]) == (case["expected"], case["unresolved"]), case["template"]
