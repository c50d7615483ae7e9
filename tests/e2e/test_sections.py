"""Section edits through the native route and the CLI."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.daemon import eventually, ok, refused

NAME = "team/faq"
EDITOR = ("prompt:read", "prompt:update")


def sections(**texts):
    return [{"name": name, "content": text} for name, text in texts.items()]


def edit(api, *edits, name=NAME, headers=None, **fields):
    return api.post("/v1/edits", json={"name": name, "edits": edits, **fields}, headers=headers)


def text(section, content):
    return {"set": {"name": section, "content": content}}


@pytest.fixture
def faq(api):
    api.publish(NAME, {"system": sections(a="A", b="B")})
    return api


def test_each_kind_of_edit_goes_live_in_one_commit(faq):
    before = faq.revision()
    edits = [text("a", "A2"), {"add": {"name": "c", "content": "C"}}, {"rename": {"name": "c", "to": "d"}}]
    answer = ok(edit(faq, *edits, {"remove": "b"}, reason="tidy"), 201)
    assert (answer["version"], answer["parent"], answer["live"], answer["revision"]) == (2, 1, True, before + 1)
    assert ok(faq.resolve(NAME))["content"]["system"] == sections(a="A2", d="C")
    assert {event["reason"] for event in faq.events(after=before)} == {"tidy"}


def test_an_added_section_goes_last(api):
    api.publish(NAME, {"system": [{"name": "a", "content": "A", "order": 10.5}]})
    ok(edit(api, {"add": {"name": "z", "content": "Z"}}))
    assert api.text(NAME) == "A\n\nZ"


def test_sections_of_messages_and_a_bare_text_can_be_edited(api):
    api.publish(NAME, {"system": "S", "messages": [{"role": "user", "content": sections(ask="Q")}]})
    ok(edit(api, text("system", "S2"), text("ask", "Q2")))
    content = ok(api.resolve(NAME))["content"]
    assert (content["system"], content["messages"][0]["content"]) == ("S2", sections(ask="Q2"))


@pytest.mark.parametrize(
    ("bad", "status", "word"),
    [
        (text("aa", "x"), 404, "did you mean `a`"),
        ({"add": {"name": "b"}}, 409, "section_exists"),
        ({"add": {"name": " "}}, 422, "blank"),
        ({"remove": "x"}, 404, "section_not_found"),
        ({"rename": {"name": "a", "to": "b"}}, 409, "section_exists"),
        ({"replace": [{"name": "x"}, {"name": "x"}]}, 422, "duplicate_section"),
        ({"set": {"name": "a", "contnet": "x"}}, 422, "contnet"),
        (text("a", "{% if"), 422, "section `a`"),
    ],
)
def test_one_bad_edit_stops_them_all(faq, bad, status, word):
    before = faq.revision()
    refused(edit(faq, text("b", "B2"), bad), status, word)
    assert faq.revision() == before


def test_an_edit_does_not_ship_a_draft(faq):
    ok(faq.save(NAME, {"system": sections(a="unreviewed", b="B")}))
    assert ok(edit(faq, text("b", "B2")))["parent"] == 1
    assert faq.text(NAME) == "A\n\nB2"


def test_writing_back_what_was_read_makes_no_version(faq):
    ok(faq.save(NAME, "a newer draft"))
    before = faq.revision()
    for client in faq, faq.grant(*EDITOR):
        for same in (
            {"set": {"name": "a", "content": "A", "enabled": True, "order": 0}},
            {"replace": sections(a="A", b="B")},
        ):
            answer = ok(edit(client, same), 200)
            assert (answer["version"], answer["created"], answer["live"]) == (1, False, True)
    assert faq.events(after=before, name=NAME) == []


def test_draft_edits_build_on_the_same_authors_draft_until_the_label_moves(faq):
    agent, other = faq.grant(*EDITOR, name="agent"), faq.grant(*EDITOR, name="other")
    assert ok(edit(agent, text("a", "A2")))["live"] is False
    assert ok(edit(other, text("b", "theirs")))["parent"] == 1
    second = ok(edit(agent, text("b", "B2")))
    assert (faq.text(NAME), faq.text(f"{NAME}@{second['version']}")) == ("A\n\nB", "A2\n\nB2")
    assert ok(edit(agent, text("b", "afresh"), **{"from": 1}))["parent"] == 1

    ok(edit(faq, text("a", "live")))
    third = ok(edit(agent, text("b", "B3")))
    assert faq.text(f"{NAME}@{third['version']}") == "live\n\nB3"


def test_rights(faq):
    refused(edit(faq.grant("prompt:read"), text("missing", "x")), 403, "prompt:update")
    canary_only = faq.grant(*EDITOR, "prompt:promote", labels="canary")
    assert ok(edit(canary_only, text("a", "x")))["live"] is False
    assert ok(edit(faq, text("a", "y"), draft=True))["live"] is False
    assert faq.text(NAME) == "A\n\nB"


def test_a_new_label_needs_a_version_to_start_from(faq):
    refused(edit(faq, text("a", "x"), label="canary"), 404, "canary", "`from`")
    assert ok(edit(faq, text("a", "x"), label="canary", **{"from": 1}))["live"]
    assert (faq.text(NAME), faq.text(f"{NAME}@canary")) == ("A\n\nB", "x\n\nB")


def test_of_two_replacements_of_one_version_one_wins(faq):
    with ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda new: edit(faq, {"replace": sections(a=new)}, expect=1), "xy")
    assert sorted(answer.status_code for answer in answers) == [201, 409]


def test_a_retry_gets_the_first_answer(faq):
    send = lambda: edit(faq, {"remove": "a"}, headers={"Idempotency-Key": "k"})
    with ThreadPoolExecutor(4) as pool:
        answers = [ok(sent.result()) for sent in [pool.submit(send) for _ in range(4)]]
    ok(edit(faq, text("b", "later")))
    assert [*answers, ok(send())] == [answers[0]] * 5


def test_a_layer_gains_and_loses_overrides(faq):
    scope, shop = "project:shop", {"project": "shop"}
    ok(edit(faq, text("a", "ours"), scope=scope), 201)
    ok(edit(faq, {"set": {"name": "b", "enabled": False}}, scope=scope))
    assert (faq.text(NAME, scopes=shop), faq.text(NAME)) == ("ours", "A\n\nB")
    ok(edit(faq, {"remove": "a"}, scope=scope))
    assert faq.text(NAME, scopes=shop) == "A"
    refused(edit(faq, {"remove": "a"}, scope=scope), 422, "section_inherited")
    refused(edit(faq, text("nothing", "x"), scope=scope), 404)
    refused(edit(faq, text("a", "x"), scope=scope, label="stabel"), 404, "stabel")
    refused(edit(faq, text("a", "x"), scope="user:ann"), 422, "override_closed")

    # Under another label the layer serves its default one, so that is where the edit starts.
    ok(faq.promote(NAME, 1, "canary"))
    ok(edit(faq, text("a", "trial"), scope=scope, label="canary"))
    assert faq.text(f"{NAME}@canary", scopes=shop) == "trial"


def test_a_layer_keeps_its_syntax_when_the_base_changes(faq):
    ok(edit(faq, text("a", "{{ 1 + 1 }}"), scope="server"))
    faq.publish(NAME, {"syntax": "plain", "system": sections(a="A", b="B")})
    ok(edit(faq, text("b", "B2"), scope="server"))
    assert faq.text(NAME) == "2\n\nB2"


def test_draft_edits_of_a_new_layer_stay_together(faq):
    agent = faq.grant(*EDITOR, scopes="project:shop")
    ok(edit(agent, text("a", "1"), scope="project:shop"))
    last = ok(edit(agent, text("b", "2"), scope="project:shop"))
    ok(faq.promote(NAME, last["version"], scope="project:shop"))
    assert faq.text(NAME, scopes={"project": "shop"}) == "1\n\n2"


@pytest.mark.parametrize("syntax", ["plain", "jinja"])
def test_a_variable_in_use_cannot_be_removed(api, syntax):
    api.publish(NAME, {"syntax": syntax, "system": sections(greet="{{who}}"), "variables": {"who": {}, "spare": {}}})
    refused(edit(api, {"variables": {}}), 422, "section `greet`", "`who`")
    ok(edit(api, {"variables": {"who": {}}}), 201)
    ok(edit(api, {"variables": {}}, text("greet", "all")), 201)


def test_concurrent_edits_and_a_file_save_all_go_live_and_stay(start_daemon, tmp_path):
    def write(last):
        texts = {f"s{n}": "old" for n in range(16)} | {"last": last}
        (tmp_path / "p.json").write_text(json.dumps({"agents": {"main": {"sections": sections(**texts)}}}))

    write("old")
    daemon = start_daemon("--watch", tmp_path)

    def change(n):
        if n == 16:
            return write("file")
        if n % 2:
            return ok(daemon.api.put(f"/api/prompt-sections/s{n}", json={"content": f"new{n}"}))
        return ok(edit(daemon.api, text(f"s{n}", f"new{n}"), name="templates/main"))

    with ThreadPoolExecutor(17) as pool:
        list(pool.map(change, [16, *range(16)]))
    expected = "\n\n".join([*(f"new{n}" for n in range(16)), "file"])
    eventually(lambda: daemon.api.text("templates/main") == expected)
    assert daemon.restart().api.text("templates/main") == expected


def test_an_edit_that_loses_a_race_to_a_promotion_starts_again(faq):
    def promote(n):
        content = ok(faq.resolve(NAME))
        draft = ok(faq.save(NAME, content["content"] | {"config": n}))
        assert faq.promote(NAME, draft["version"], expect=content["version"]).status_code in (200, 409)

    with ThreadPoolExecutor(8) as pool:
        work = [
            job
            for n in range(30)
            for job in (pool.submit(promote, n), pool.submit(lambda n: ok(edit(faq, {"add": {"name": f"n{n}"}})), n))
        ]
    for job in work:
        job.result()
    assert len(ok(faq.resolve(NAME))["content"]["system"]) == 32


def test_the_log_grows_by_about_the_edited_section(daemon):
    noise = random.Random(1)
    parts = {f"s{n}": noise.randbytes(1000).hex() for n in range(50)}
    daemon.api.publish(NAME, {"syntax": "plain", "system": sections(**parts)})

    def stored():
        return sum(len(file.read_bytes().replace(b"\0", b"")) for file in daemon.data.iterdir() if file.is_file())

    before = stored()
    for n in range(200):
        ok(edit(daemon.api, text(f"s{n % 50}", noise.randbytes(1000).hex())), 201)
    growth = (stored() - before) / 200
    print(f"{growth:.0f} bytes for each edit of 2,000 in a prompt of 100,000")
    assert 2000 < growth < 6000


def test_cli(faq, tmp_path):
    def run(*args, **options):
        return faq.cli("section", *args, **options)

    assert "live as `stable`" in run("set", NAME, "a", "--text", "- item", "-m", "why").stdout
    run("add", NAME, "c", "--file", "-", "--order", "-1", "--chat-only", "true", input="C\n")
    run("rename", NAME, "c", "first")
    run("remove", NAME, "b")
    assert faq.text(NAME) == "C\n\n\n- item"
    assert run("list", NAME).stdout.splitlines()[0] == "first\torder -1, about 1 tokens, chat only"
    shown = run("show", NAME, "first").stdout
    assert "No new version" in run("set", NAME, "first", "--file", "-", input=shown).stdout

    assert "not live" in run("set", f"{NAME}@1", "a", "--text", "old line").stdout
    stale = run("replace", NAME, "-", "--expect", "1", input="[]", check=False)
    assert stale.returncode == 1 and "not 1" in stale.stderr
    run("variables", NAME, "-", input='{"who": {"default": "you"}}')
    run("replace", NAME, "-", input=json.dumps(sections(only="{{ who }}")))
    assert faq.text(NAME) == "you"
    assert "gone.txt" in run("set", NAME, "only", "--file", tmp_path / "gone.txt", check=False).stderr


def test_no_edit_starts_from_a_withdrawn_version(api):
    api.publish("p", "withdrawn")
    api.publish("p", "live")
    assert api.delete("/api/public/v2/prompts/p", params={"version": 1}).status_code == 204
    request = {"name": "p", "from": 1, "edits": [{"set": {"name": "system", "order": 1}}]}
    refused(api.post("/v1/edits", json=request), 404, "version_not_found")
