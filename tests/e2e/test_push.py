"""`promptd push` and `promptd export`."""

import json
import subprocess

import pytest
from support.daemon import ok, refused

TEMPLATES = json.dumps({"agents": {"t": {"sections": [{"name": "a", "content": "{{custom_append}}"}]}}})
AGENTS = json.dumps({"agents": {"poet": {"prompt_template": "t", "system_prompt_template": "verse"}}})


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "prompts").mkdir()
    return tmp_path / "prompts"


@pytest.fixture
def push(api, folder):
    """Writes these files, deletes those that are None, and pushes."""

    def run(files, *args, check=True, client=api):
        for path, text in files.items():
            (folder / path).unlink() if text is None else (folder / path).write_text(text)
        done = client.cli("push", folder, "--source", "repo", *args, check=check)
        assert check or done.returncode == 1
        return done.stdout + done.stderr

    return run


def sections(**texts):
    return {"system": [{"name": name, "content": text} for name, text in texts.items()]}


def test_a_push_is_one_commit_and_a_second_writes_nothing(api, push, folder):
    (folder / "a.md").write_text("---\ndescription: About\n---\n{{> b}}")
    (folder / "b.md").write_text("Hi")
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in [["init"], ["add", "."], ["commit", "-m", "Add prompts"]]:
        subprocess.run(git + command, check=True, capture_output=True)
    head = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    before = api.revision()
    push({})
    assert "2 unchanged" in push({})
    assert (api.revision(), api.text("a")) == (before + 1, "Hi")
    assert ok(api.read("prompt", name="a"))["description"] == "About"
    assert head in api.read("versions", name="a").text
    push({"b.md": "Hello"})
    assert f"{head}-dirty" in api.read("versions", name="b").text


def test_one_bad_file_fails_the_push_and_all_are_listed(api, push):
    before = api.revision()
    output = push(
        {"good.md": "x", "a.json": "{", "b.j2": "\n{% if %}", "c.md": "{{> nowhere}}", "good.txt": "y"}, check=False
    )
    for problem in ["a.json, line 1", "b.j2, prompt `b`", "line 2", "c.md", "nowhere", "good.md gives"]:
        assert problem in output
    output = push({"a.json": None, "good.txt": None, "b.j2": '{% include "nowhere" %}'}, check=False)
    assert "b.j2, prompt `b`" in output
    assert "c.md, prompt `c`" in output
    assert api.revision() == before


def test_check_shows_drift_and_needs_only_the_right_to_read(api, push):
    push({"a.j2": "from git\n"})
    reader = api.grant("prompt:read")
    push({}, "--check", client=reader)
    api.publish("a", "from the console\n")
    before = api.revision()
    assert "-from the console\n+from git\n" in push({}, "--check", check=False, client=reader)
    assert "drifted" in push({})
    assert '+"Why"' in push({"a.j2": "---\ndescription: Why\n---\nfrom git\n"}, "--check", check=False)
    assert "conflicting" in push({"a.j2": "newer\n", "b.md": "new"}, "--check", check=False)
    assert api.revision() == before


def test_merge_force_and_reset(api, push):
    push({"p.json": json.dumps(sections(a="1", b="1"))})
    api.publish("p", sections(a="1", b="api"))
    assert "merged" in push({"p.json": json.dumps(sections(a="2", b="1"))})
    api.publish("p", sections(a="yours", b="api"))
    output = push({"p.json": json.dumps(sections(a="mine", b="1")), "new.md": "x"}, check=False)
    assert all(word in output for word in ["p.json", "section `a`", "mine", "yours", "--force"])
    refused(api.resolve("new"), 404)
    push({}, "--force")
    assert api.text("p") == "mine\n\napi"
    push({}, "--reset")
    assert api.text("p") == "mine\n\n1"


def test_orphans_are_reported_pruned_and_brought_back(api, push):
    layer = "---\nprompt_name: b\nscope: server\n---\nlayer"
    push({"a.md": "a", "b.md": "b", "layer.md": layer})
    api.publish("not-from-git", "x")
    assert "orphaned    b (b.md)" in push({"b.md": None, "layer.md": None})
    assert api.text("b") == "layer"
    push({}, "--prune")
    refused(api.resolve("b"), 404, "archived")
    assert api.text("not-from-git") == "x"
    push({"b.md": "b"})
    assert api.text("b") == "b"
    push({"layer.md": layer})
    assert api.text("b") == "layer"


def test_pruning_one_label_leaves_what_another_serves(api, push):
    push({"a.md": "a", "b.md": "b"})
    push({}, "--label", "canary")
    push({"b.md": None}, "--label", "canary", "--prune")
    refused(api.resolve("b@canary"), 404)
    assert api.text("b") == "b"


def test_a_template_in_use_is_not_pruned(api, push):
    push({"agents.json": AGENTS, "templates.json": TEMPLATES})
    assert "agents/poet" in push({"templates.json": None}, "--prune", check=False)
    push({"agents.json": AGENTS.replace('"t"', '"u"'), "new.json": TEMPLATES.replace('"t"', '"u"')}, "--prune")
    assert api.text("agents/poet") == "verse"
    refused(api.resolve("templates/t"), 404)


def test_a_push_needs_the_right_to_promote_and_shows_no_text_without_the_right_to_read(api, push):
    editor = api.grant("prompt:read", "prompt:create", "prompt:update")
    assert "prompt:promote" in push({"a.md": "x"}, check=False, client=editor)
    refused(api.resolve("a"), 404)
    api.publish("a", "private")
    stranger = api.grant("prompt:read", names="other/**", name="stranger")
    assert "private" not in push({}, "--check", check=False, client=stranger)
    assert ok(stranger.read("export"))["prompts"] == []


def test_a_push_larger_than_a_request_is_still_one_commit(api, push, tmp_path):
    before = api.revision()
    push({f"{index}.md": f"{index} " + "x" * 400_000 for index in range(25)})
    assert api.revision() == before + 1
    api.cli("export", tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) == 25


@pytest.mark.parametrize("flags", [[], ["--csv"]])
def test_exported_files_push_back_with_no_change(api, push, start_daemon, tmp_path, flags):
    push({"agents.json": AGENTS, "templates.json": TEMPLATES, "sum.md": "=1+1"})
    for name in ["faq", "FAQ", "..\\up", ".hidden/x"]:
        api.publish(name, {"syntax": "plain", "system": "Hi\r\n", "params": {"temperature": 0.5}}, tags=["a"])
    api.publish("faq", "layer {{x}}", scope="project:p")
    out = tmp_path / "exported/out"
    assert "FAQ" in api.cli("export", out, *flags).stderr
    assert list(out.parent.iterdir()) == [out]
    assert {"prompts_config.json", "agents_config.json"} < {path.name for path in out.iterdir()}

    saved = api.events(type="version.saved")
    api.cli("push", out, "--check")
    api.cli("push", out)
    assert api.events(type="version.saved") == saved
    copy = start_daemon().api
    copy.cli("push", out)
    assert ok(copy.read("export"))["prompts"] == ok(api.read("export"))["prompts"]


def test_export_replaces_nothing_unasked_and_follows_no_link(api, folder, tmp_path):
    api.publish("team/a", "x")
    (tmp_path / "elsewhere").mkdir()
    (folder / "team").symlink_to(tmp_path / "elsewhere")
    assert "not empty" in api.cli("export", folder, check=False).stderr
    assert "link" in api.cli("export", folder, "--force", check=False).stderr
    assert list((tmp_path / "elsewhere").iterdir()) == []
