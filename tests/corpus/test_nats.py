"""Real sectioned templates, loaded by the watcher and rendered through request-reply."""

import json

from support.daemon import ROOT
from support.nats import settled

pytest_plugins = ["support.nats"]
DATA = ROOT.parent / "shared/data/sectioned"


def test_every_case_renders_the_expected_bytes_over_nats(broker, start_daemon):
    token = settled(start_daemon("--watch", DATA, "--nats", broker.url, "--nats-api")).api.token
    client, subjects = broker.connect(), set()
    for case in map(json.loads, (DATA / "cases.jsonl").read_bytes().splitlines()):
        request = {"ref": f"templates/{case['template']}", "variables": case["variables"], "context": case["context"]}
        answer = json.loads(client.request("promptd.api.render", request, token).data)
        assert (answer["system"], answer["unresolved"]) == (case["expected"], case["unresolved"]), case["template"]
        subjects.add(f"promptd.events.templates.{case['template']}")
    assert set() < subjects <= {message.subject for message in client.stored()}
