"""The console in Chromium. Each test also fails on a script error, a policy violation or a request to another host."""

import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from support.daemon import ROOT, ok

# If it were ever parsed, it would add an element and raise an error.
MARKUP = "<img src=x onerror=alert(1)><b id=injected>&amp;"
# The deadline only stops a hung test.
PATIENCE_MS = 60_000
WIDE, NARROW = {"width": 1440, "height": 900}, {"width": 390, "height": 800}


def launch(playwright):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "the console's tests need Chromium on PATH"
    return playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


def address(api, view="", **query):
    return f"{api.url}/#/{view}?{urlencode(query)}"


def sign_in_link(api, view="", **query):
    return address(api, view, **query, code=ok(api.post("/v1/sign-in-codes"))["code"])


def visit(page, view="", **query):
    """Goes to another view, as a link would, and waits until the last one is gone."""
    go = "hash => { location.hash = hash; return new Promise(done => requestAnimationFrame(() => setTimeout(done))) }"
    page.evaluate(go, f"#/{view}?{urlencode(query)}")


def give_reason(page, button, reason="A test"):
    """Completes the open dialog."""
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Reason", exact=True).fill(reason)
    dialog.get_by_role("button", name=button, exact=True).click()


def check_page(page):
    """What must hold of any view: no serious finding of axe, no injected markup, no sideways scrolling."""
    expect(page.locator(".loading")).to_have_count(0)
    if not page.evaluate("'axe' in window"):
        page.evaluate((ROOT / "console/node_modules/axe-core/axe.min.js").read_text() + ";0")
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    serious = [it for it in found if it["impact"] in ("serious", "critical")]
    assert [(it["id"], node["html"], node["failureSummary"]) for it in serious for node in it["nodes"]] == []
    assert page.locator("#injected, img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


# Playwright runs an event loop on this thread, which would get in the way of other modules' tests.
@pytest.fixture(scope="module")
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def console(chromium):
    """`console(api, view, **query)` gives a page in a browser of its own, signed in with that client's token."""
    contexts, faults = [], []

    def open_page(api, view="", *, dark=False, narrow=False, signed_in=True, **query):
        context = chromium.new_context(viewport=NARROW if narrow else WIDE, color_scheme="dark" if dark else "light")
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda it: faults.append(it.error.stack or it.error.message))
        context.on("request", lambda it: it.url.startswith((api.url, "blob:")) or faults.append(it.url))
        # A refusal by the API is logged as an error too. A violation of the policy is logged in other words.
        context.on(
            "console",
            lambda it: it.type != "error" or it.text.startswith("Failed to load resource") or faults.append(it.text),
        )
        page = context.new_page()
        page.goto((sign_in_link if signed_in else address)(api, view, **query))
        if signed_in:
            expect(page.locator(".connection")).to_have_text("Live")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
