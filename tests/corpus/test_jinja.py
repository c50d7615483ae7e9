"""Real Jinja prompts, saved and rendered through the daemon."""

import json

from support.daemon import ROOT

DATA = ROOT.parent / "shared/data"


def test_real_prompts_give_the_bytes_of_jinja2(api):
    cases = [json.loads(line) for line in (DATA / "jinja/real.jsonl").read_bytes().splitlines()]
    assert len(cases) == 178
    for number, case in enumerate(cases):
        api.publish(f"real/{number}", case["template"])
        assert api.text(f"real/{number}", case["variables"]) == case["expected"], case["id"]


def test_the_imbi_assistant_prompt_gives_its_bytes(api):
    def read(name):
        return (DATA / "imbi" / name).read_bytes().decode()

    api.publish("imbi/assistant", read("imbi-assistant-system.md"))
    assert api.text("imbi/assistant", json.loads(read("bench-variables.json"))) == read("bench-expected.txt")
