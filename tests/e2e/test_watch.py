"""Hot reload, against the real daemon and a real folder."""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from support.daemon import eventually, ok, refused, run_cli


def sectioned(**sections):
    listed = [{"name": name, "content": text} for name, text in sections.items()]
    return json.dumps({"agents": {"t": {"sections": listed}}}, indent=2)


def edit_section(api, name, text):
    content = ok(api.resolve("templates/t"))["content"]
    next(section for section in content["system"] if section["name"] == name)["content"] = text
    api.publish("templates/t", content)


def serves(api, name, text):
    eventually(lambda: api.render(name).json().get("system") == text)


def errors(api):
    return {file["file"]: file["error"] for file in ok(api.read("status"))["files"] if file["error"]}


def versions(api, name):
    return len(ok(api.read("versions", name=name))["versions"])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "prompts").mkdir()
    return tmp_path / "prompts"


@pytest.fixture
def watch(start_daemon, folder):
    def start(files, *args):
        for path, text in files.items():
            (folder / path).write_text(text)
        return start_daemon("--watch", folder, *args)

    return start


def test_files_are_live_at_the_start_whatever_their_order(watch):
    agents = json.dumps({"agents": {"poet": {"prompt_template": "t", "system_prompt_template": "verse"}}})
    files = {
        "a.j2": '{% include "b" %}!',
        "b.md": "{{> 校对}}",
        "校对.txt": "Hi",
        "my v1.2.md": "x",
        "agents.json": agents,
    }
    files |= {"z.json": sectioned(a="in {{custom_append}}"), "0.md": "---\nprompt_name: my v1.2\nscope: server\n---\ny"}
    api = watch(files).api
    assert [api.text(name) for name in ["a", "agents/poet", "my v1.2"]] == ["Hi!", "in verse", "y"]
    assert api.events(type="file.refused") == []
    assert len({event["revision"] for event in api.events(type="file.accepted")}) == len(files)


def test_every_way_of_saving_is_seen(watch, folder):
    api = watch({"a.md": "1"}).api
    (folder / "a.md").write_text("in place")
    serves(api, "a", "in place")
    for text in ["renamed", "renamed again"]:
        (folder / "a.md.tmp").write_text(text)
        (folder / "a.md.tmp").replace(folder / "a.md")
        serves(api, "a", text)
    for text in ["recreated", "recreated again"]:
        shutil.rmtree(folder)
        (folder / "deep/er").mkdir(parents=True)
        (folder / "deep/er/b.md").write_text(text)
        serves(api, "deep/er/b", text)
    assert api.text("a") == "renamed again"


@pytest.mark.parametrize("watched", ["", "p.json"])
def test_a_config_map_swap(start_daemon, folder, watched):
    def swap(text):
        (folder / f"..{text}").mkdir()
        (folder / f"..{text}/p.json").write_text(sectioned(a=text))
        (folder / "..data_tmp").symlink_to(f"..{text}")
        (folder / "..data_tmp").replace(folder / "..data")

    swap("one")
    (folder / "p.json").symlink_to("..data/p.json")
    api = start_daemon("--watch", folder / watched).api
    for text in ["two", "three"]:
        swap(text)
        serves(api, "templates/t", text)


def test_a_save_lost_in_a_queue_overflow_is_found(watch, folder):
    daemon = watch({"a.md": "1"})
    daemon.process.send_signal(signal.SIGSTOP)
    for index in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())):
        (folder / f".noise{index % 2}").write_text("x")
    (folder / "a.md").write_text("2")
    daemon.process.send_signal(signal.SIGCONT)
    serves(daemon.api, "a", "2")


def test_temporary_files_and_links_to_elsewhere_are_not_loaded(watch, folder, tmp_path):
    (tmp_path / "private").write_text("secret")
    (folder / "link.md").symlink_to(tmp_path / "private")
    (folder / "hidden.md").symlink_to(".#a.md")
    os.mkfifo(folder / "pipe.md")
    names = ["a.md", ".a.md.swp", "a.md~", "#a.md#", ".#a.md", "4913", "~$a.csv"]
    api = watch(dict.fromkeys(names, "x")).api
    assert [prompt["name"] for prompt in ok(api.read("prompts"))["prompts"]] == ["a"]
    assert "link.md" in api.cli("reload").stderr
    assert errors(api) == {}


def test_an_empty_or_unfinished_file_is_not_loaded(watch, folder):
    api = watch({"a.md": "old", "b.md": "old"}).api
    (folder / "b.md").write_text("")
    with (folder / "a.md").open("w") as file:
        for part in ["one ", "two ", "three"]:
            file.write(part)
            file.flush()
            time.sleep(0.3)
    serves(api, "a", "one two three")
    assert (versions(api, "a"), api.text("b")) == (2, "old")


def test_a_refusal_is_one_event_and_the_last_good_version_serves(watch, folder):
    daemon = watch({"p.json": sectioned(a="good")})
    (folder / "p.json").write_text('{"agents":\n{,')
    assert "line 2" in eventually(lambda: errors(daemon.api))["p.json"]
    api = daemon.restart().api
    refused(api.post("/v1/reload", json={}), 422, "p.json", "line 2")
    [event] = api.events(type="file.refused")
    assert "invalid JSON" in event["cause"]
    assert api.text("templates/t") == "good"

    (folder / "p.json").write_text(sectioned(a="good"))
    eventually(lambda: not errors(api))
    assert versions(api, "templates/t") == 1


def test_a_refusal_names_the_line_in_the_file_and_goes_with_it(watch, folder):
    api = watch({"a.j2": "---\nmodel: m\n---\nHi\n{% if %}"}).api
    assert "line 5" in errors(api)["a.j2"]
    (folder / "a.j2").unlink()
    eventually(lambda: not errors(api))


def test_a_refused_file_loads_when_what_it_lacked_arrives(watch, folder):
    api = watch({"a.md": "{{> by-file}}", "b.md": "{{> by-api}}"}).api
    assert set(errors(api)) == {"a.md", "b.md"}
    (folder / "by-file.md").write_text("one")
    api.publish("by-api", "two")
    serves(api, "a", "one")
    serves(api, "b", "two")
    assert errors(api) == {}


def test_edits_from_both_sides_merge_and_only_force_settles_a_conflict(watch, folder):
    daemon = watch({"p.json": sectioned(a="1", b="1")})
    api = daemon.api
    edit_section(api, "b", "api")
    (folder / "p.json").write_text(sectioned(a="file", b="1"))
    serves(api, "templates/t", "file\n\napi")

    edit_section(api, "a", "yours")
    (folder / "p.json").write_text(sectioned(a="mine", b="1"))
    failed = api.cli("reload", check=False)
    assert failed.returncode == 1
    assert all(word in failed.stderr for word in ["section `a`", "mine", "yours", "--force"])
    assert "yours" not in daemon.logs()
    refused(api.grant("prompt:read", "prompt:update").post("/v1/reload", json={"force": True}), 403)
    assert api.text("templates/t") == "yours\n\napi"

    api.grant("prompt:read", "prompt:promote", name="operator").cli("reload", "--force")
    assert (api.text("templates/t"), errors(api)) == ("mine\n\napi", {})
    assert "operator" in str(api.events(type="label.moved")[-1]["actor"])


def test_a_restart_or_a_resave_undoes_nothing(watch, folder):
    daemon = watch(dict.fromkeys(["edited.md", "rolled.md", "renamed.md", "archived.md"], "1\n"))
    (folder / "rolled.md").write_text("2\n")
    serves(daemon.api, "rolled", "2\n")
    ok(daemon.api.promote("rolled", 1))
    daemon.api.publish("edited", "api")
    ok(daemon.api.update("renamed", rename="other"))
    ok(daemon.api.update("archived", archived=True))
    revision = daemon.api.revision()
    (folder / "edited.md").write_bytes(b"\xef\xbb\xbf1\r\n")
    assert daemon.restart().api.revision() == revision


def test_a_name_from_elsewhere_is_adopted_only_with_the_same_content(watch, folder):
    api = watch({"twice.md": "first"}).api
    for name in ["same", "other"]:
        api.publish(name, "api")
    for path, text in {"same.j2": "api", "other.j2": "file", "twice.txt": "second"}.items():
        (folder / path).write_text(text)
    eventually(lambda: set(errors(api)) == {"other.j2", "twice.txt"})
    assert (api.text("other"), api.text("twice"), versions(api, "same")) == ("api", "first", 1)
    (folder / "same.j2").write_text("file")
    (folder / "twice.md").unlink()
    serves(api, "same", "file")
    serves(api, "twice", "second")


def test_of_two_new_files_with_one_name_the_first_keeps_it(watch):
    api = watch({"a.md": "first", "a.txt": "second"}).api
    assert (api.text("a"), versions(api, "a")) == ("first", 1)
    assert "a.md" in errors(api)["a.txt"]


def test_a_prompty_follows_the_file_that_it_refers_to(watch, folder):
    prompty = "---\ninputs: {a: 1}\nmodel:\n  parameters:\n    stop: ${file:stop.txt}\n---\n{{a}}{{b}}"
    api = watch({"p.prompty": prompty, "stop.txt": "x"}).api
    (folder / "stop.txt").write_text("y")
    eventually(lambda: ok(api.render("p", {"b": 2}))["params"] == {"stop": "y"})
    refused(api.resolve("stop"), 404)


def test_a_source_moves_its_own_label(watch):
    agents = json.dumps({"agents": {"a": {"prompt_template": "t"}}})
    api = watch({"a.json": agents, "t.json": sectioned(a="Hi")}, "--watch-label", "canary").api
    assert api.text("agents/a@canary") == "Hi"
    refused(api.resolve("templates/t"), 404)


def test_a_missing_path_stops_the_start(tmp_path):
    done = run_cli("serve", "--data", tmp_path, "--listen", "127.0.0.1:0", "--watch", tmp_path / "typo", check=False)
    assert done.returncode == 1
    assert "typo" in done.stderr
