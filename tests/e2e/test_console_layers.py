"""The console's layers view and personal library, in Chromium."""

from playwright.sync_api import expect
from support.browser import MARKUP, check_page, give_reason, visit
from support.daemon import ok
from support.releases import EDIT, editor

RETURNS = {"project": "shop", "agent": "returns"}
BASE = {
    "system": [
        {"name": "persona", "content": '{% include "persona@stable" %}'},
        {"name": "legal", "content": "No advice.", "overridable": []},
        {"name": "upsell", "content": "Offer more."},
    ],
    "messages": [{"role": "user", "content": "Hello"}],
    "settings": {"depth": {"value": 1}},
    "tools": [{"name": "search", "description": "Finds."}],
}


def change(page, part, button, fill=lambda dialog: None):
    page.get_by_label(part, exact=True).get_by_role("button", name=button).click()
    dialog = page.get_by_role("dialog")
    fill(dialog)
    give_reason(page, button)
    expect(dialog).to_have_count(0)


def test_each_kind_of_part_is_overridden_and_reset_in_place(api, console):
    api.publish("persona", {"system": [{"name": "voice", "content": "Be plain."}]})
    api.publish("p", BASE)
    page = console(api, "layers", name="p", **RETURNS)
    voice, before = page.get_by_label("section voice"), ok(api.render("p", scopes=RETURNS))
    expect(voice).to_contain_text("Deployment v1")
    expect(page.get_by_role("main")).to_contain_text("user message")
    expect(page.get_by_label("section legal").get_by_role("button", name="Override")).to_be_disabled()

    def for_the_project(dialog):
        dialog.get_by_label("For", exact=True).select_option("Project shop")
        dialog.get_by_label("Text").fill("Be cheerful.")

    change(page, "section voice", "Override", for_the_project)
    expect(voice).to_contain_text("Project shop v1")
    change(page, "section voice", "Override", lambda it: it.get_by_label("Text").fill("Be calm."))
    change(page, "section upsell", "Override", lambda it: it.get_by_label("Enabled").uncheck())
    change(page, "setting depth", "Override", lambda it: it.get_by_label("Value").fill("3"))
    change(page, "tool search", "Override", lambda it: it.get_by_label("Name that").fill("find"))
    expect(page.get_by_label("tool search")).to_contain_text("search → find")
    expect(page.get_by_label("section upsell")).to_contain_text("left out: disabled")
    now = ok(api.render("p", scopes=RETURNS))
    assert (now["system"], now["settings"]) == ("Be calm.\n\nNo advice.", {"depth": 3})
    assert now["tools"] == [{"name": "find", "description": "Finds."}]
    assert api.text("p", scopes={"project": "shop"}).startswith("Be cheerful.")

    for part in ["section upsell", "setting depth", "tool search", "section voice"]:
        change(page, part, "Reset")
        expect(page.get_by_label(part)).not_to_contain_text("Agent returns")
    change(page, "section voice", "Reset")
    assert ok(api.render("p", scopes=RETURNS)) | {"receipt": ""} == before | {"receipt": ""}


def test_an_override_without_promote_says_that_it_is_not_live(api, console):
    api.publish("p", "Base")
    page = console(editor(api), "layers", name="p")
    change(page, "section system", "Override", lambda it: expect(it).to_contain_text("may not promote there"))
    expect(page.get_by_label("Its layers")).to_contain_text("Server (not live)")
    assert api.text("p") == "Base"


def test_a_user_finds_their_library_and_markup_stays_text(api, console):
    user = "<b id=injected>&amp;"
    api.publish("p", {"system": [{"name": MARKUP, "content": MARKUP, "overridable": ["user"]}]})
    api.publish("p", {"system": [{"name": MARKUP, "content": f"Mine {MARKUP}"}]}, scope=f"user:{user}", reason=MARKUP)
    api.publish("notes/weekly", "Sum up.", scope=f"user:{user}", description=MARKUP)
    api.publish("notes/secret", "Another's.", scope="user:other")
    page = console(api.grant(*EDIT, scopes=f"user:{user}"), "layers", tab="personal", narrow=True)
    expect(page.get_by_role("row")).to_contain_text(["Prompt", f"{MARKUP}Own template", "Overrides a shared prompt"])
    expect(page.get_by_role("row")).to_have_count(3)
    check_page(page)
    page.get_by_role("link", name="p", exact=True).click()
    expect(page.get_by_label(f"section {MARKUP}")).to_contain_text([f"User {user} v1"])
    expect(page.locator("pre")).to_have_text(f"Mine {MARKUP}")
    check_page(page)
    visit(page, "layers", name="notes/weekly", scope=f"user:{user}")
    expect(page.get_by_text("It has no layers.")).to_be_visible()
