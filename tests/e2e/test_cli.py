"""The commands that save, read and render prompts."""

import json
import re
import shlex

import pytest
from support.cli import FORGED, answer, failure
from support.daemon import free_port, ok, run_cli


def write(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def test_the_commands_of_the_greeting_run(daemon, tmp_path):
    write(tmp_path, "hello.md", "Hello.\n")
    for _ in ("empty", "with a prompt"):
        commands = re.findall(r"^  (?!export|echo)\S+ (?!watch)(.+)", daemon.out_file.read_text(), re.MULTILINE)
        assert commands
        for command in commands:
            assert daemon.api.cli(*shlex.split(command), cwd=tmp_path).stdout
        daemon.restart()


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.md", "Hi {{name}}"),
        ("a@b.txt", "\ufeffHi {{name}}"),
        ("a.j2", "---\nmodel: m\n---\nHi {{ name | trim }}"),
        ("a.yaml", "system: Hi {{ name }}"),
        ("a.json", '{"system": "Hi {{ name }}"}'),
        ("a.csv", "name,text\nother,No\nt/p,Hi {{name}}\n"),
    ],
)
def test_save_reads_each_format(api, tmp_path, file, text):
    done = api.cli("save", "t/p", write(tmp_path, file, text), "--label", "stable")
    assert "Saved t/p@1" in done.stdout and "t/p@stable  none -> 1" in done.stdout
    assert api.cli("render", "t/p", "--var", "name=A=b").stdout == "Hi A=b"


def test_a_prompty_file_may_use_undeclared_names_and_its_own_folder(api, tmp_path):
    folder = tmp_path / "prompts"
    folder.mkdir()
    write(folder, "own.json", '"inside"')
    (folder / "link.json").symlink_to(write(tmp_path, "other.json", '"outside"'))
    front = "name: x\ninputs:\n  a:\n    type: string\nown: ${file:own.json}\nlink: ${file:link.json}"
    api.cli("save", "p", write(folder, "p.prompty", f"---\n{front}\n---\nsystem:\n{{{{a}}}} {{{{b}}}}"), "-l", "stable")
    content = ok(api.resolve("p"))["content"]
    assert list(content["variables"]) == ["a", "b"]
    assert "inside" in str(content) and "outside" not in str(content)


def test_save_options(api, tmp_path):
    api.cli("save", "p", "-", "--as", "j2", "--expect-latest", 0, input="---\ndescription: D\ntags: [x]\n---\none")
    assert "draft" in api.cli("save", "p", "-", input='{"system": "two"}').stdout
    assert "newest version is 2" in failure(api, "save", "p", "-", "--expect-latest", 1, input='{"system": "3"}')
    saved = answer(api, "save", "p", "-", "--parent", 1, "--reason", "why", "-l", "a,b", input='{"system": "3"}')
    assert (saved["version"], len(saved["moved"])) == (3, 2)
    last = answer(api, "versions", "p")["versions"][-1]
    assert (last["parent"], last["reason"], last["labels"]) == (1, "why", ["a", "b"])
    assert re.search(r"^2 +\(draft\)", api.cli("versions", "p").stdout, re.MULTILINE)
    summary = ok(api.read("prompt", name="p"))
    assert (summary["description"], summary["tags"]) == ("D", ["x"])


def test_bad_files_are_refused_with_their_place(api, tmp_path):
    before = api.revision()
    broken = write(tmp_path, "broken.j2", "---\nmodel: m\n---\nfine\n{% if %}")
    for args in (["save", "p", broken], ["render", "--draft", broken]):
        assert re.search(rf"{broken}.*line 5", failure(api, *args))
    assert "cannot read" in failure(api, "save", "p", tmp_path / "missing.md")
    assert "--as md" in failure(api, "save", "p", "-", input="plain words")
    assert "no prompt" in failure(api, "save", "p", write(tmp_path, "a.pdf", "x"))
    assert "`colour`" in failure(api, "save", "p", "-", input='{"colour": 1}')
    assert "a, b" in failure(api, "save", "p", write(tmp_path, "a.csv", "name,text\na,1\nb,2\n"))
    assert "8 MiB" in failure(api, "save", "p", write(tmp_path, "big.md", "x" * 9_000_000))
    assert json.loads(failure(api, "save", "p", broken, "--json"))["line"] == 5
    assert api.revision() == before


def test_what_show_prints_saves_back_as_no_new_version(api):
    content = {"system": [{"name": "s", "content": "a\r\n{{ x }}", "order": 2}], "params": {"z": 1.0, "a": None}}
    api.publish("p", content)
    ok(api.save("p", "a newer draft"))
    api.publish("p", {"system": [{"name": "s", "content": "layer"}]}, scope="project:shop")
    before = api.revision()
    for args in (["p"], ["p@2"], ["p@stable", "--scope", "project:shop"]):
        shown = api.cli("show", *args, "--json").stdout
        assert "No new version" in api.cli("save", "p", "-", input=shown).stdout
    assert api.revision() == before

    shown = answer(api, "show", "p")
    shown["content"]["model"] = "m"
    api.cli("save", "p", "-", input=json.dumps(shown))
    assert answer(api, "show", "p@3")["parent"] == 1
    assert answer(api, "save", "copy", "-", input=api.cli("show", "p@2", "--json").stdout)["version"] == 1


def test_show(api):
    messages = [{"placeholder": "history"}, {"role": "user", "content": "Ask"}]
    first = api.publish("p", {"system": [{"name": "s", "content": "Base", "order": 2}], "messages": messages})
    api.publish("p", {"system": [{"name": "s", "content": "Layer"}]}, scope="server")
    api.publish("user", '{% include "p" %}')
    text = api.cli("show", "p").stdout
    for part in ("stable=1", "server stable=1", "user@stable", "[system: s] order=2\n    Base", "[user]\n    Ask"):
        assert part in text
    assert answer(api, "show", "p", "--at", first["revision"])["prompt"]["layers"] == []
    ok(api.save("new", "Only a draft"))
    assert "Only a draft" in api.cli("show", "new").stdout
    assert "prompt:update" in failure(api.grant("prompt:read"), "show", "new")
    assert "stable" in failure(api, "show", "p@stabel")


def test_lists_follow_pages_and_filter(api):
    for number in range(1003):
        ok(api.save(f"many/{number}", "x"))
    api.publish("team/faq", "x", tags=["support"], description="First line\nsecond")
    assert len(answer(api, "list", "many/")["prompts"]) == 1003
    assert api.cli("list", "--tag", "support").stdout.splitlines()[1].split(None, 3) == [
        "team/faq",
        "1",
        "stable=1",
        "First line",
    ]
    assert api.cli("list", "--archived").stdout == ""
    assert answer(api, "log", "--all")["events"] == api.events()
    assert answer(api, "log", "-n", 1501)["events"] == api.events()[-1501:]


def test_render_options(api, tmp_path):
    sections = [
        {"name": "a", "content": "{{x}} {{nope}}", "overridable": ["project", "agent", "user"]},
        {"name": "b", "content": "chat", "chat_only": True, "cache_break": True},
    ]
    first = api.publish("p", {"syntax": "plain", "system": sections, "variables": {"x": {}}, "model": "m"})
    done = api.cli("render", "p", "--variables", f"@{write(tmp_path, 'v.json', json.dumps({'x': 1}))}")
    assert (done.stdout, done.stderr) == ("1 {{nope}}\n\nchat", "warning: unresolved: nope\n")
    assert "nope" in failure(api, "render", "p", "--strict")
    assert "--variables" in failure(api, "render", "p", "--variables", "[1]")
    workflow = ["--context", "workflow", "--workflow-variables", '{"w": "W"}']
    assert api.cli("render", "p", "--variables", '{"x": 1}', "--var", "x={{w}}", *workflow).stdout == "W {{nope}}"
    assert "[system, block 2]" in api.cli("render", "p", "--blocks").stdout
    assert answer(api, "render", "p") == ok(api.render("p"))

    for scope in ("project:s", "project:s/agent:a", "user:u"):
        api.publish("p", {"system": [{"name": "a", "content": scope}]}, scope=scope)
    for flags, scope in (("--project s", "project:s"), ("--project s --agent a", "agent:a"), ("--user u", "user:u")):
        assert api.cli("render", "p", *flags.split()).stdout.endswith(f"{scope}\n\nchat")
    assert "nope" in api.cli("render", "p", "--user", "u", "--at", first["revision"]).stdout


def test_render_messages_and_a_vendor_request(api):
    content = {"system": "S", "messages": [{"role": "user", "content": "Q"}], "model": "m"}
    api.publish("p", content)
    assert api.cli("render", "p").stdout == "[system]\n    S\n\n[user]\n    Q\n"
    request = json.loads(api.cli("render", "p", "--format", "openai").stdout)
    assert request == ok(api.render("p", format="openai"))["request"]


def test_a_text_file_as_a_layer_takes_the_syntax_of_its_base(api, tmp_path):
    api.publish("p", "Base {{ x }}")
    layer = write(tmp_path, "layer.md", "Layer {{ x | upper }}")
    before = api.revision()
    drafted = api.cli("render", "--draft", layer, "--name", "p", "--scope", "server", "--var", "x=a")
    assert (drafted.stdout, api.revision()) == ("Layer A", before)
    api.cli("save", "p", layer, "--scope", "server", "--label", "stable")
    assert api.text("p", {"x": "a"}) == "Layer A"
    assert api.cli("render", "--draft", "-", input='{"system": "{{ 1 + 1 }}"}').stdout == "2"


def test_diff(api):
    api.publish("p", {"system": "one\ntwo\n", "params": {"temperature": 0}})
    ok(api.save("p", {"system": "one\n2\n", "params": {"temperature": 1}}))
    text = api.cli("diff", "p").stdout
    for part in ("--- p@1\n+++ p@2", "-two\n+2\n", "params.temperature: changed\n-0\n+1"):
        assert part in text
    assert "same content" in api.cli("diff", "p@1", "p@stable").stdout
    assert answer(api, "diff", "p@2", "p@1") == ok(api.read("diff", **{"from": "p@2", "to": "p@1"}))


def test_users_text_cannot_forge_a_row_or_drive_a_terminal(api):
    api.publish("p", FORGED, reason=FORGED, description=FORGED)
    ok(api.save("p", "other"))
    for command in ("list", "show p", "versions p", "log", "diff p"):
        text = api.cli(*command.split()).stdout
        assert not re.search("^99|[\x1b\x9b\u202e]", text, re.MULTILINE), command
        assert command == "list" or "forged" in text


def test_failures_say_what_to_do(daemon, tmp_path):
    assert "PROMPTD_TOKEN" in run_cli("list", cwd=tmp_path, check=False).stderr
    assert json.loads(failure(daemon.api, "list", "--json", env={"PROMPTD_TOKEN": "wrong"}))["status"] == 401
    daemon.stop()
    for command in ("list", "watch"):
        assert f"no answer from promptd at {daemon.url}" in failure(daemon.api, command)


def test_a_local_daemon_is_not_reached_through_a_proxy(api):
    proxy = f"http://127.0.0.1:{free_port()}"
    env = {"http_proxy": proxy, "HTTP_PROXY": proxy, "no_proxy": "", "NO_PROXY": ""}
    assert answer(api, "status", env=env)["subject"] == "admin"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions(shell):
    assert "expect-latest" in run_cli("completions", shell).stdout


def test_a_prompty_file_cannot_crash_the_command_or_publish_a_hidden_file(api, tmp_path):
    (tmp_path / "deep.prompty").write_text("---\ninputs: {a: 1}\n---\n{{ " + "- " * 200_000 + "a }}")
    assert api.cli("save", "p", tmp_path / "deep.prompty", check=False).returncode == 1
    (tmp_path / ".env").write_text("hunter2")
    (tmp_path / "notes.txt").symlink_to(".env")
    (tmp_path / "p.prompty").write_text("---\nnotes: ${file:notes.txt}\ninputs: {a: 1}\n---\n{{ a }} {{ b }}")
    assert "`b` is not among the inputs" in api.cli("save", "p", tmp_path / "p.prompty", "-l", "stable").stderr
    assert ok(api.resolve("p"))["content"]["extra"] == {"notes": "${file:notes.txt}"}
