"""The console's editor and run panel, in Chromium."""

from playwright.sync_api import expect
from support.browser import MARKUP, check_page, give_reason, visit
from support.daemon import eventually, ok
from support.providers import TEXT, Reply, chat, completion_events, decision

pytest_plugins = ["support.providers"]


def box(page, label):
    return page.get_by_label(label, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def append(page, label, text, where="End"):
    expect(box(page, label)).not_to_have_attribute("aria-readonly", "true")
    box(page, label).press(f"Control+{where}")
    page.keyboard.insert_text(text)


def rendered(page):
    return page.locator(".turns pre")


def save(page, version, reason="A test"):
    press(page, "Save…")
    give_reason(page, "Save", reason)
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(box(page, "Version")).to_have_value(str(version))
    expect(page.locator(".version-note")).to_be_visible()


def stored(api, name, version, **query):
    return ok(api.read("versions", name=name, version=version, **query))["versions"][0]


def sections(**texts):
    return {"system": [{"name": name, "content": text} for name, text in texts.items()]}


def test_creating_previewing_saving_and_promoting(api, console):
    api.publish("shared/tone", "Be kind.")
    page, before = console(api), api.revision()
    press(page, "New prompt")
    for name, cause in [("a//b", "empty"), ("shared/tone", "already")]:
        box(page, "Name").fill(name)
        press(page, "Start writing")
        expect(page.get_by_role("alert")).to_contain_text(cause)
    box(page, "Name").fill("team/faq")
    press(page, "Start writing")

    append(page, "Text of instructions", "You help {{ customer }}.\n{{ broken")
    expect(page.locator(".finding.error")).to_contain_text("Line 2")
    expect(page.locator(".cm-lintRange-error").last).to_contain_text("broken")
    box(page, "Text of instructions").fill("You help {{ customer }}.")
    expect(rendered(page)).to_have_text("You help ‹customer›.")
    box(page, "customer").fill("Ada")

    press(page, "Add a section")
    page.keyboard.type("tone")
    append(page, "Text of tone", '{% include "sh')
    page.get_by_role("option", name="shared/tone").click()
    page.keyboard.insert_text('" %}')
    press(page, "Move tone up")
    expect(rendered(page)).to_have_text("Be kind. You help Ada.")
    box(page, "Use tone").uncheck()
    expect(rendered(page)).to_have_text("You help Ada.")
    box(page, "Use tone").check()
    press(page, "Remove tone")
    expect(box(page, "Text of tone")).to_have_count(0)
    press(page, "Undo removal")
    press(page, "Options of instructions")
    page.get_by_label("Cache break").check()
    page.get_by_role("group", name="Section instructions").get_by_label("Context").select_option("workflow")
    expect(rendered(page)).to_have_text(["Be kind."])
    page.get_by_role("group", name="Inputs").get_by_label("Context").select_option("workflow")
    expect(rendered(page)).to_have_text(["Be kind.", "You help Ada."])
    expect(page.locator(".tokens").last).to_have_text("~7 tokens")

    press(page, "Declare types and defaults")
    press(page, "Add a message")
    append(page, "Text of message 1", "{{ cu")
    page.get_by_role("option", name="customer").click()
    page.keyboard.insert_text(" }}")
    box(page, "Temperature").fill("1.0")
    press(page, "Add a tool")
    box(page, "Definition of tool 1").fill('{"name": "find"')
    expect(page.get_by_role("button", name="Save…")).to_be_disabled()
    append(page, "Definition of tool 1", "}")
    check_page(page)
    assert api.revision() == before

    save(page, 1, "The first")
    expect(page.get_by_text("v1 is not live")).to_be_visible()
    version = stored(api, "team/faq", 1)
    assert (version["reason"], version["draft"]) == ("The first", True)
    own = {"name": "instructions", "content": "You help {{ customer }}.", "workflow_only": True, "cache_break": True}
    assert version["content"] == {
        "system": [{"name": "tone", "content": '{% include "shared/tone" %}'}, own],
        "messages": [{"role": "user", "content": "{{ customer }}"}],
        "variables": {"customer": {"type": "any", "required": True}},
        "params": {"temperature": 1.0},
        "tools": [{"name": "find"}],
    }

    press(page, "Promote…")
    expect(page.get_by_role("dialog").get_by_role("button", name="Promote", exact=True)).to_be_enabled()
    give_reason(page, "Promote")
    expect(page.locator(".summary")).to_have_text("stable v1")


def test_an_edit_changes_nothing_else(api, console):
    api.publish("shared/tone", "Be kind.")
    content = {
        "syntax": "plain",
        "system": "One\r\n{{> shared/tone}}\r\n",
        "messages": [{"placeholder": "history"}],
        "params": {"temperature": 1.0, "seed": 2**63 - 1, "logit_bias": {"50": 1, "7": -1e-7}},
        "config": {"__proto__": {"a": None}, "text": '{"2": 1.0}'},
        "extra": {"kept": [1.50]},
    }
    api.publish("p", content)
    page = console(api, "prompt", name="p")
    append(page, "Text of system", "Two")
    save(page, 2)
    [change] = ok(api.read("diff", **{"from": "p@1", "to": "p@2"}))["changes"]
    assert change["after"] == content["system"] + "Two"
    expect(page.get_by_text("v2 is not live. stable serves v1.")).to_be_visible()
    box(page, "Text of system").press("Control+z")
    page.keyboard.press("Control+s")
    give_reason(page, "Save")
    expect(box(page, "Version")).to_have_value("1")
    assert ok(api.read("prompt", name="p"))["latest"] == 2


def test_unsaved_work_survives_a_reload_and_starts_from_the_live_version(api, console):
    api.publish("p", "Live.")
    ok(api.save("p", "Someone's draft."))
    page = console(api, "prompt", name="p", narrow=True)
    expect(page.get_by_text("There is a newer draft, v2")).to_be_visible()
    append(page, "Text of system", " Mine.")
    box(page, "Other parameters").fill('{"half')
    page.reload()
    expect(box(page, "Text of system")).to_have_text("Live. Mine.")
    expect(box(page, "Other parameters")).to_have_text('{"half')
    check_page(page)

    box(page, "Version").select_option("2")
    expect(box(page, "Text of system")).to_have_text("Someone's draft.")
    expect(box(page, "Text of system")).to_have_attribute("aria-readonly", "true")
    visit(page)
    page.locator(".notice").get_by_role("link", name="p").click()
    expect(box(page, "Text of system")).to_have_text("Live. Mine.")
    press(page, "Discard")
    page.get_by_role("dialog").get_by_role("button", name="Discard").click()
    page.reload()
    expect(box(page, "Text of system")).to_have_text("Live.")


def test_a_saved_file_appears_without_a_reload(start_daemon, console, tmp_path):
    file = tmp_path / "faq.md"
    file.write_text("First.\n\nSecond.\n")
    page = console(start_daemon("--watch", tmp_path).api, "prompt", name="faq")
    expect(rendered(page)).to_have_text("First. Second.")
    file.write_text("First, from the file.\n\nSecond.\n")
    expect(rendered(page)).to_have_text("First, from the file. Second.")

    append(page, "Text of system", "Mine.")
    file.write_text("First, again.\n\nSecond.\n")
    expect(page.get_by_text("stable now serves v3")).to_be_visible()
    press(page, "Review and merge")
    expect(page.get_by_text("Nothing clashes")).to_be_visible()
    press(page, "Merge")
    expect(rendered(page)).to_contain_text("First, again. Second.")
    expect(rendered(page)).to_contain_text("Mine.")


def test_two_editors_colliding_lose_nothing(api, console):
    api.publish("p", sections(a="top\nmiddle\nbottom", b="shared", c="last"))
    ada, bo = (
        console(api.grant("prompt:read", "prompt:update", name=who), "prompt", name="p") for who in ["ada", "bo"]
    )
    append(ada, "Text of a", "Ada's ", "Home")
    append(ada, "Text of b", " by Ada")
    box(ada, "Use c").uncheck()
    append(bo, "Text of a", " by Bo")
    append(bo, "Text of b", " by Bo")
    press(bo, "Move c up")

    press(bo, "Save…")
    save(ada, 2, "Ada's reason")
    give_reason(bo, "Save")
    expect(bo.get_by_role("dialog")).to_contain_text("Ada's reason")
    expect(bo.locator(".conflict pre")).to_have_text(["shared by Ada", "shared by Bo"])
    check_page(bo)
    bo.get_by_label("Both, theirs first").check()
    press(bo, "Merge")
    save(bo, 3)

    merged = stored(api, "p", 3)
    assert (merged["parent"], merged["actor"]) == (2, "bo")
    assert merged["content"]["system"] == [
        {"name": "a", "content": "Ada's top\nmiddle\nbottom by Bo"},
        {"name": "c", "content": "last", "enabled": False},
        {"name": "b", "content": "shared by Ada\nshared by Bo"},
    ]


def test_a_rollback_is_merged_as_one_and_work_can_stay_apart(api, console):
    api.publish("p", sections(a="good", b="b"))
    api.publish("p", sections(a="bad", b="b"))
    page = console(api, "prompt", name="p")
    append(page, "Text of b", " mine")
    ok(api.post("/v1/rollbacks", json={"name": "p"}))
    press(page, "Review and merge")
    expect(page.get_by_text("Nothing clashes")).to_be_visible()
    press(page, "Merge")
    expect(rendered(page)).to_have_text("good b mine")

    ok(api.save("p", sections(a="theirs")))
    press(page, "Review and merge")
    press(page, "Keep my work apart")
    save(page, 4)
    assert (stored(api, "p", 4)["parent"], stored(api, "p", 4)["content"]) == (1, sections(a="good", b="b mine"))


def test_a_merge_asks_about_each_clash_and_nothing_else(api, console):
    def said(*texts):
        return {"messages": [{"role": "user", "content": text} for text in texts]}

    def named(names):
        return sections(**dict.fromkeys(names, ""))

    page = console(api, signed_in=False)
    # Theirs is chosen in each clash.
    script = """async (sides) => {
        const [{ merge }, places] = [await import("./console/views/editor/merge.js"), []];
        return [merge(...sides, ({ place }) => (places.push(place), "theirs")), places];
    }"""
    for base, mine, theirs, merged, places in [
        ({}, {"params": {"a": 1}}, {"params": {"b": 2}}, {"params": {"a": 1, "b": 2}}, []),
        ({"model": "a"}, {"model": "b"}, {}, {}, ["model"]),
        (sections(a="1", b="1"), sections(b="2"), sections(a="2", b="1"), sections(a="2", b="2"), ["a"]),
        (named("ab"), named("axb"), named("aby"), named("axby"), []),
        (named("abc"), named("bac"), named("acb"), named("acb"), ["system, the order"]),
        ({"system": "1"}, {"system": "2"}, sections(system="1", b=""), sections(system="2", b=""), []),
        (said("1", "1"), said("2", "1"), said("1", "2"), said("2", "2"), []),
        (said("1"), said("2"), said("0", "1"), said("0", "1"), ["messages"]),
    ]:
        assert page.evaluate(script, [base, mine, theirs]) == [merged, places]


def test_layers_and_extensions_override_only_what_is_chosen(api, console):
    api.publish("base", sections(a="Base a.", b="Base b."))
    api.publish("base", sections(a="Shop a."), scope="project:shop")
    api.publish("child", {"extends": "base"})
    page = console(api, "prompt", name="base")
    box(page, "Project").fill("shop")
    expect(rendered(page)).to_have_text("Shop a. Base b.")
    for name, scope, first in [("base", {"scope": "project:shop"}, "Shop a."), ("child", {}, "Base a.")]:
        visit(page, "prompt", name=name, **scope)
        press(page, "Override b")
        append(page, "Text of b", " More.")
        expect(rendered(page)).to_have_text(f"{first} Base b. More.")
        save(page, 2)
        assert stored(api, name, 2, **scope)["content"]["system"][-1] == {"name": "b", "content": "Base b. More."}


def test_a_user_writes_a_personal_prompt(api, console):
    user = api.grant("prompt:read", "prompt:create", "prompt:update", scopes="user:u17")
    page = console(user, "prompt", name="notes", scope="user:u17", new="generative")
    append(page, "Text of instructions", "Sum up.")
    expect(rendered(page)).to_have_text("Sum up.")
    save(page, 1)
    assert stored(api, "notes", 1, scope="user:u17")["content"] == sections(instructions="Sum up.")


def test_a_reader_and_the_past_are_read_only(api, console):
    api.publish("p", "Then.")
    then = api.revision()
    api.publish("p", "Now.")
    page = console(api.grant("prompt:read", names="p"), "prompt", name="p", dark=True)
    expect(page.get_by_text("Read-only. This token lacks prompt:update on p.")).to_be_visible()
    expect(rendered(page)).to_have_text("Now.")
    check_page(page)
    visit(page, "prompt", name="other")
    expect(page.get_by_text("This token may not see this")).to_be_visible()

    page = console(api, "prompt", name="p", at=then)
    expect(rendered(page)).to_have_text("Then.")
    expect(box(page, "Text of system")).to_have_attribute("aria-readonly", "true")
    expect(page.get_by_role("button", name="Promote…")).to_be_disabled()


def test_a_run_streams_unsaved_text_beside_a_version(stocked, mock, console):
    stocked.publish("p", chat("openai", system="Be {{ tone }}."))
    page = console(stocked, "prompt", name="p", panel="run")
    expect(box(page, "tone")).to_be_visible()
    box(page, "Text of system").fill("Be bold.")
    expect(box(page, "tone")).to_have_count(0)
    box(page, "q").fill("Why?")
    mock.script = [Reply(completion_events()[:2], hang=True), Reply({"error": {"message": MARKUP}}, 400)]
    page.keyboard.press("Control+Enter")
    expect(page.locator(".output")).to_have_text("It is")
    press(page, "Stop")
    eventually(lambda: mock.abandoned)
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text(MARKUP)

    box(page, "Compare with").select_option("1")
    box(page, "tone").fill("brief")
    press(page, "Run")
    for title, system in [("Unsaved", '"Be bold."'), ("v1", '"Be brief."')]:
        outcome = box(page, f"Run of {title}")
        expect(outcome).to_contain_text("12 tokens in, 3 out")
        expect(outcome.locator(".output")).to_have_text(TEXT)
        expect(outcome.locator("details pre")).to_contain_text(system)
    assert ok(stocked.read("prompt", name="p"))["latest"] == 1


def test_a_decision_is_written_in_a_form_and_answered_with_probabilities(stocked, console):
    stocked.publish("d", decision("typesafe"))
    page = console(stocked, "prompt", name="d", panel="run", dark=True)
    append(page, "Meaning of other in team", "All else")
    box(page, "q").fill("It is down")
    press(page, "Run")
    expect(box(page, "Answer urgent").locator(".odds")).to_have_text(["yes97%", "no3%"])
    expect(box(page, "Answer team").locator(".odds")).to_have_text(["ops95%", "other5%"])
    expect(box(page, "Answer harm").locator(".odds")).to_have_text(["0 · Low20%", "1 · High80%"])
    expect(page.locator(".outcome details")).to_contain_text("All else")
    check_page(page)

    press(page, "Add a question")
    box(page, "Type of question_4").select_option("choice")
    append(page, "Instructions of question_4", "How many?")
    box(page, "Option 1 of question_4").fill("2")
    box(page, "Option 2 of question_4").fill("1")
    save(page, 2)
    assert list(stored(stocked, "d", 2)["content"]["questions"]["question_4"]["criteria"]) == ["2", "1"]


def test_markup_stays_text_in_every_field(stocked, mock, console):
    section = {"name": MARKUP, "content": MARKUP, "cache_break": True, "cache_break_reason": MARKUP}
    content = chat("openai") | {
        "system": [section],
        "variables": {"q": {"type": "str", "default": MARKUP, "description": MARKUP}},
        "tools": [{"name": "find", "description": MARKUP, "parameters": {"type": "object"}}],
        "config": {MARKUP: MARKUP},
    }
    author = stocked.grant("admin", name=MARKUP)
    author.publish(MARKUP, content, description=MARKUP, tags=[MARKUP], reason=MARKUP)
    page = console(author, "prompt", name=MARKUP)
    expect(rendered(page)).to_have_text([MARKUP, MARKUP, "find"])
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)

    events = completion_events()
    events[0]["choices"][0]["delta"]["content"] = MARKUP
    mock.script = [events]
    box(page, "q").fill(MARKUP)
    page.keyboard.press("Control+Enter")
    expect(page.locator(".output")).to_contain_text(MARKUP)
    append(page, "Text of message 1", MARKUP)
    check_page(page)
    press(page, "Save…")
    expect(page.locator(".diff ins")).to_contain_text(MARKUP)
    check_page(page)
    give_reason(page, "Save", MARKUP)

    press(page, "Details")
    box(page, "Name").fill(f"new {MARKUP}")
    box(page, "Tags").fill(f"a, {MARKUP}")
    give_reason(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"new {MARKUP}")
    assert set(ok(stocked.read("prompt", name=f"new {MARKUP}"))["tags"]) == {"a", MARKUP}
