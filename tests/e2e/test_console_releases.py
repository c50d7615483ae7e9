"""The console's releases and audit views, in Chromium."""

import re

from playwright.sync_api import expect
from support.browser import MARKUP, check_page, give_reason, visit
from support.daemon import ok
from support.releases import editor, guard, pending, versions

pytest_plugins = ["support.clients"]


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def confirm(page, name, reason="A test"):
    """The dialog's button is refused until its dry run has answered."""
    expect(page.get_by_role("dialog").get_by_role("button", name=name, exact=True)).to_be_enabled()
    give_reason(page, name, reason)


def test_promoting_shows_the_diff_the_affected_and_the_consumers_and_can_be_rolled_back(api, console, connect):
    api.publish("shared/tone", "Be brief.")
    api.publish("support/reply", '{% include "shared/tone@stable" %}')
    ok(api.save("shared/tone", "Be kind.", reason="Warmer"))
    connect(api, "bot").render("support/reply")
    stuck = {"name": "stuck", "holds": [{"want": {"ref": "shared/tone"}, "tag": "old", "versions": [1]}]}
    assert api.put("/v1/consumers/1", json=stuck).is_success
    page = console(api, "releases", name="shared/tone")
    dialog = page.get_by_role("dialog")

    press(page, "Promote")
    expect(dialog.locator("del")).to_have_text("Be brief.")
    expect(dialog.locator("ins")).to_have_text("Be kind.")
    expect(dialog.get_by_label("Affected prompts")).to_contain_text("support/reply@stable")
    assert api.text("support/reply") == "Be brief."
    confirm(page, "Promote", "Ship it")
    expect(dialog).to_contain_text("Live in 1 of 2 consumers")
    expect(dialog.get_by_role("row", name="stuck")).to_contain_text("runs v1")
    assert api.text("support/reply") == "Be kind." and api.events(type="label")[-1]["reason"] == "Ship it"
    assert api.delete("/v1/consumers/1").is_success
    expect(dialog).to_contain_text("Live in 1 of 1 consumer")
    press(dialog, "Done")

    page.get_by_role("link", name="Blame").click()
    expect(page.get_by_role("row", name="system")).to_contain_text("Warmer")
    press(page.get_by_label("Label stable"), "Roll back")
    expect(dialog).to_contain_text("v2 → v1")
    confirm(page, "Roll back")
    expect(dialog).to_contain_text("Live as of revision")
    assert api.text("support/reply") == "Be brief."


def test_a_label_that_moves_under_the_dialog_must_be_reviewed_again_all_by_keyboard(api, console):
    versions(api, "p", 3)
    page = console(api, "releases", name="p")
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Promote").press("Enter")
    expect(dialog).to_contain_text("v1 → v3")
    ok(api.promote("p", 2))
    expect(dialog).to_contain_text("Someone moved this label")
    expect(dialog.get_by_role("button", name="Promote")).to_be_disabled()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("v2 → v3")
    page.keyboard.type("Looked again\n")
    expect(dialog).to_contain_text("Live as of revision")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Promote")).to_be_focused()
    assert api.text("p") == "v3"


def test_a_canary_is_started_raised_and_ended(api, console):
    versions(api, "p", 2)
    page = console(api, "releases", name="p")
    dialog = page.get_by_role("dialog")

    def set_share(button, percent):
        press(page, button)
        dialog.get_by_label("Percent").fill("101")
        expect(dialog).to_contain_text("over 100%")
        dialog.get_by_label("Percent").fill(str(percent))
        confirm(page, "Set shares")
        press(dialog, "Done")
        return {
            it["version"]: it["percent"] for it in ok(api.read("prompt", name="p")).get("splits", {}).get("stable", [])
        }

    assert set_share("Start a canary", 25) == {1: 75, 2: 25}
    expect(page.get_by_label("Label stable")).to_contain_text("v2 25%")
    assert set_share("Change shares", 60) == {1: 40, 2: 60}
    assert set_share("Change shares", 100) == {} and api.text("p") == "v2"


def test_a_reviewer_sees_the_warnings_and_the_text_of_a_renamed_prompt(api, console):
    api.publish("p", {"system": [{"name": "role", "content": "old"}]})
    api.publish("p", {"system": [{"name": "role", "content": "the shop's"}]}, scope="project:shop")
    api.publish("elsewhere", "never reviewed")
    guard(api, "approval", "p*")
    ok(api.save("p", {"system": [{"name": "other", "content": "new"}]}, labels=["stable"]), 202)
    ok(api.update("elsewhere", rename="p2"), 202)

    page = console(api.grant("prompt:read", "prompt:promote", scopes="**"), "releases", proposal=1)
    expect(page.get_by_role("main")).to_contain_text("which this version does not allow")
    visit(page, "releases", proposal=2)
    expect(page.get_by_role("main")).to_contain_text("never reviewed")


def test_a_proposal_reaches_the_inbox_and_only_another_subject_approves_it(api, console):
    versions(api, "p", 3)
    guard(api, "approval")
    reviewer, author = console(api, "releases"), console(editor(api), "releases", name="p")
    expect(reviewer.get_by_text("Nothing waits for a review")).to_be_visible()

    press(author, "Promote")
    confirm(author, "Propose", "Please")
    expect(author.get_by_role("button", name="Approve")).to_be_disabled()
    expect(author.get_by_role("main")).to_contain_text("approved by another subject")
    assert api.text("p") == "v1"
    ok(editor(api, "other").promote("p", 2), 202)

    reviewer.get_by_role("link", name="Review proposal 1").click()
    expect(reviewer.locator("ins")).to_have_text("v3")
    press(reviewer, "Approve")
    give_reason(reviewer, "Approve", "Read it")
    expect(author.get_by_role("main")).to_contain_text("Read it")
    assert api.text("p") == "v3"

    visit(reviewer, "releases", proposal=2)
    expect(reviewer.get_by_role("alert")).to_contain_text("can no longer be approved")
    press(reviewer, "Reject")
    give_reason(reviewer, "Reject")
    expect(reviewer.get_by_role("heading", name="Rejected")).to_be_visible()
    assert pending(api) == []


def test_the_timeline_is_live_filters_exports_and_reverts(api, console):
    versions(api, "team/faq", 2)
    api.publish("other", "text")
    page = console(api, "audit")
    commits = page.locator(".commit")
    expect(commits.first).to_contain_text("Promoted other")
    revision = ok(api.promote("team/faq", 2))["revision"]
    expect(commits.first).to_contain_text(re.compile(r"Promoted team/faq stable\s+v1 → v2"))

    page.get_by_label("Prompts").fill("team/**")
    page.get_by_label("Prompts").press("Enter")
    page.get_by_label("Kind").select_option("Releases")
    page.get_by_label("Since").fill("2020-01-31T09:30")
    page.reload()
    expect(page.get_by_label("Since")).to_have_value(re.compile("2020-01-31T09:30"))
    expect(commits).to_have_count(2)
    with page.expect_download() as saved:
        press(page, "Export CSV")
    assert len(saved.value.path().read_text().splitlines()) == 3

    page.get_by_role("link", name=f"r{revision}", exact=True).click()
    expect(page.locator("ins")).to_have_text("v2")
    press(page, "Revert")
    confirm(page, "Revert")
    expect(page.get_by_role("dialog")).to_contain_text("Live as of revision")
    assert api.text("team/faq") == "v1"


def test_a_past_moment_is_read_only_in_every_view(api, console):
    then = api.publish("p", "Old text")["revision"]
    api.publish("p", "New text")
    guard(api, "locked")
    page = console(api, "audit")
    page.get_by_role("link", name=f"View as of revision {then}").click()
    expect(page.get_by_role("heading", name="Library", exact=True)).to_be_visible()
    page.get_by_role("link", name="p", exact=True).click()
    main = page.get_by_role("main")

    for link, text, buttons in [
        ("Releases", "Old text", ["Promote", "Roll back", "Start a canary", "Remove stable"]),
        ("Layers", "Old text", ["Override"]),
        ("Activity", "Saved v1", []),
    ]:
        main.get_by_role("link", name=link, exact=True).click()
        for button in buttons:
            expect(main.get_by_role("button", name=button)).to_be_disabled()
        expect(main).to_contain_text(text)
        expect(main).not_to_contain_text(re.compile("New text|v2"))
    page.get_by_role("link", name="Operations").click()
    expect(main).to_contain_text("This has no past")
    page.get_by_role("link", name="Policies").click()
    expect(main).to_contain_text("No policies yet")
    page.get_by_role("button", name="New policy").press("Enter")
    expect(main).to_contain_text("The past is read-only.")
    page.get_by_role("link", name="Back to now").click()
    expect(page.get_by_role("row", name="guard")).to_be_visible()


def test_markup_stays_text_and_axe_finds_nothing(api, console):
    name = f"x/{MARKUP}"
    for text in ["a", "b"]:
        api.publish(name, {"system": [{"name": MARKUP, "content": MARKUP + text}]}, reason=MARKUP)
    revision = api.revision()
    guard(api, "approval")
    author = editor(api, MARKUP)
    ok(author.save(name, MARKUP, labels=["stable"], reason=MARKUP), 202)
    page = console(api, "releases", name=name, dark=True, narrow=True)
    press(page, "Promote")
    expect(page.get_by_role("dialog").locator("ins")).to_contain_text(MARKUP)
    check_page(page)
    page.keyboard.press("Escape")
    for view, query, heading in [
        ("releases", {"name": name, "tab": "blame", "version": 2}, "Version 2"),
        ("releases", {"proposal": 1}, "Proposal 1"),
        ("audit", {"revision": revision}, "What it changed"),
        ("releases", {}, "Latest releases"),
        ("audit", {"actor": MARKUP}, "Audit"),
    ]:
        visit(page, view, **query)
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        check_page(page)
