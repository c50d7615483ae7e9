"""The daemon and both clients on real prompts."""

import json

from support.daemon import ROOT, ok

pytest_plugins = ["support.clients"]

DATA = ROOT.parent / "shared/data"


def cases(path):
    return [json.loads(line) for line in (DATA / path).read_bytes().splitlines()]


def check_all_agree(api, python, rust, expected):
    for request, text in expected:
        daemon = ok(api.post("/v1/render", json=request))
        assert daemon["system"] == text, request["ref"]
        assert python.render(**request).to_dict() == daemon, request["ref"]
        assert rust.turn(request) == [daemon], request["ref"]


def test_sectioned_templates(start_daemon, connect, start_program):
    api = start_daemon("--watch", DATA / "sectioned").api
    expected = [
        ({"ref": f"templates/{it['template']}", "variables": it["variables"], "context": it["context"]}, it["expected"])
        for it in cases("sectioned/cases.jsonl")
    ]
    assert len(expected) == 74
    check_all_agree(api, connect(api), start_program(api), expected)


def test_jinja_prompts(api, connect, start_program):
    expected = []
    for number, case in enumerate(cases("jinja/real.jsonl")):
        api.publish(f"real/{number}", case["template"])
        expected.append(({"ref": f"real/{number}", "variables": case["variables"]}, case["expected"]))
    assert len(expected) == 178
    check_all_agree(api, connect(api), start_program(api), expected)
