"""Changes that are large enough to take the paths which keep them from stalling others, and the limits on files."""

import json

from support.daemon import ok, refused


def test_each_watcher_gets_its_own_part_of_a_widely_used_prompts_change(api):
    api.publish("tone", "one")
    names = [f"{team}/{number:03}" for team in "ab" for number in range(100)]
    prompts = [
        {"file": name, "prompt": {"name": name, "content": {"system": '{% include "tone" %}'}}} for name in names
    ]
    with api.watch() as everything, api.grant("prompt:read", names="a/**").watch() as team:
        ok(api.post("/v1/push", json={"source": "all", "prompts": prompts}))
        api.publish("tone", "two")
        for commits, seen in (everything, names), (team, names[:100]):
            events = []
            while not events or not events[-1].get("affects"):
                events += next(commits)[1]["events"]
            assert sorted(event["name"] for event in events if event["type"] == "prompt.created") == seen
            assert events[-1]["affects"] == seen


def test_many_tools_merge_by_name(api):
    def tools(numbers, text):
        return [{"name": f"t{number}", "description": text} for number in numbers]

    api.publish("parent", {"system": "text", "tools": tools(range(300), "parent")})
    api.publish("child", {"extends": "parent", "tools": tools(range(200, 400), "child")})
    api.publish("child", {"tools": tools([0, 399], "layer")}, scope="server")
    merged = [tool["description"] for tool in ok(api.render("child"))["tools"]]
    assert merged == ["layer"] + ["parent"] * 199 + ["child"] * 199 + ["layer"]


def test_a_spreadsheet_with_a_long_heading_is_refused(api, tmp_path):
    (tmp_path / "a.csv").write_text(f"name,prompt,{'x' * 129}\np,text,cell\n")
    done = api.cli("push", tmp_path, check=False)
    assert done.returncode == 1 and "a.csv" in done.stderr and "heading of column 3" in done.stderr


def test_a_watched_file_with_too_many_prompts_is_refused(start_daemon, tmp_path):
    (tmp_path / "a.csv").write_text("name,prompt\n" + "".join(f"p{number},text\n" for number in range(10_001)))
    api = start_daemon("--watch", tmp_path).api
    assert "promptd push" in json.dumps(ok(api.read("status"))["files"])
    refused(api.resolve("p0"), 404)
