"""The console's shell and library, in Chromium."""

from playwright.sync_api import expect
from support.browser import MARKUP, check_page, sign_in_link, visit
from support.daemon import ok


def entries(page):
    return page.locator(".entry-name")


def test_signing_in_and_out(api, console):
    reader = api.grant("prompt:read", name="ada")
    page = console(api, signed_in=False, dark=True)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("This token is not known")
    check_page(page)

    page.get_by_label("Token").fill(reader.token)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No prompts here yet")).to_be_visible()
    expect(page.get_by_role("button", name="New prompt").first).to_have_attribute(
        "title", "This token lacks prompt:create."
    )
    assert reader.token not in page.evaluate("JSON.stringify(localStorage)") and page.context.cookies() == []
    ok(api.delete(f"/v1/tokens/{ok(reader.read('rights'))['token']}"))
    expect(page.get_by_role("alert")).to_have_text("This token was revoked")

    link = api.cli("open", "--print").stdout.strip()
    page.goto(link)
    expect(page.locator(".who")).to_have_text("admin")
    assert "code" not in page.url
    page.get_by_role("button", name="Sign out").click()
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("used already")
    page.goto(sign_in_link(api, "nowhere"))
    expect(page.get_by_text("The console has no such page")).to_be_visible()


def test_the_library_filters_searches_and_follows_the_log(daemon, console):
    api = daemon.api
    api.publish("shop/reply", f"Offer a refund. {MARKUP}", tags=["support", MARKUP], description=MARKUP)
    api.publish("shop/eu/校对", "检查错别字")
    before = api.revision()
    page = console(api)
    expect(entries(page)).to_have_text(["shop/eu/校对", "shop/reply"])

    api.publish(MARKUP, "text")
    ok(api.save("shop/reply", "A draft"))
    expect(entries(page)).to_have_text([MARKUP, "shop/eu/校对", "shop/reply"])
    expect(page.locator(".entry-labels").last).to_have_text("draft v2 not livestable v1")
    page.keyboard.press("/")
    page.keyboard.type("REFUND")
    expect(page.locator(".excerpt")).to_contain_text(f"Offer a refund. {MARKUP}")
    check_page(page)

    for link, names in [("Drafts not live", ["shop/reply"]), ("#support", ["shop/reply"]), ("Archived", [])]:
        visit(page)
        expect(entries(page)).to_have_count(3)
        page.get_by_role("link", name=link).click()
        expect(entries(page)).to_have_text(names)
    visit(page, folder="shop/")
    page.get_by_role("link", name="eu 1").click()
    expect(entries(page)).to_have_text(["shop/eu/校对"])

    visit(page)
    page.get_by_role("button", name="See a past moment").click()
    page.get_by_label("Or a revision").fill(str(before))
    page.keyboard.press("Enter")
    expect(entries(page)).to_have_text(["shop/eu/校对", "shop/reply"])
    expect(page.get_by_role("button", name="New prompt")).to_be_disabled()
    page.get_by_role("link", name="Back to now").click()
    expect(entries(page)).to_have_count(3)

    daemon.kill()
    expect(page.get_by_text("may be out of date")).to_be_visible()
    expect(entries(page)).to_have_count(3)
    daemon.start().api.publish("zebra", "text")
    expect(entries(page).last).to_have_text("zebra")
    expect(page.locator(".connection")).to_have_text("Live")
