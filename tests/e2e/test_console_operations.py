"""The console's operations view, in Chromium."""

import re

from playwright.sync_api import expect
from support.browser import MARKUP, check_page, give_reason, visit
from support.daemon import Api, eventually, ok, refused
from support.server import serving

pytest_plugins = ["support.nats", "support.cluster"]


def add(page, noun, button, **fields):
    page.get_by_role("button", name=f"New {noun}").click()
    for label, text in fields.items():
        page.get_by_role("dialog").get_by_label(label, exact=True).fill(text)
    give_reason(page, button)


def take_secret(page):
    secret = page.get_by_label("Secret", exact=True).input_value()
    page.get_by_role("button", name="Done").click()
    return secret


def test_health_names_each_fault_and_charts_the_traffic(broker, start_daemon, console, tmp_path):
    (file := tmp_path / "<b id=injected>.j2").write_text("fine")
    api = start_daemon("--watch", tmp_path, "--nats", broker.url).api
    page = console(api, "operations")
    expect(page.get_by_text("All is well.")).to_be_visible()

    file.write_text("{% if")
    broker.kill()
    report = {"name": MARKUP, "fallbacks": [{"ref": "p", "source": "packaged", "cause": MARKUP}]}
    assert api.put("/v1/consumers/1", json=report).is_success
    refusals = page.get_by_label("Requests a second").locator("dd").nth(1)
    eventually(lambda: refused(api.resolve("missing"), 404) and refusals.inner_text() not in ("0", "–"), 60)
    for fault in ["1 file could not be loaded", "NATS: ", "1 on a fallback"]:
        expect(page.get_by_role("alert")).to_contain_text(fault)
    expect(page.get_by_label("Refused files")).to_contain_text(re.compile("<b id=injected>.j2.*syntax error"))
    page.get_by_text("By route").click()
    expect(page.get_by_role("row", name="GET /v1/resolve")).to_contain_text(" ms")
    check_page(page)
    page.get_by_role("link", name="1 on a fallback").click()
    expect(page.get_by_role("row", name=MARKUP)).to_contain_text(f"packaged text: {MARKUP}")
    check_page(page)


def test_health_lists_a_clusters_nodes_and_replicas_and_tells_of_a_lost_node(servers, console):
    kept, lost = servers.start_nodes(count=2)
    page = console(kept.api, "operations", dark=True)
    expect(page.get_by_label("Nodes").get_by_text("current")).to_have_count(2)
    expect(page.get_by_label("Replicas").get_by_role("row", name="nats-")).to_have_count(3)
    lost.kill()
    expect(page.get_by_role("alert")).to_contain_text("is silent.")
    check_page(page)


def test_an_administrator_keeps_tokens_policies_models_and_webhooks(api, console):
    page = console(api, "operations", tab="tokens", narrow=True)
    add(page, "token", "Create", Name=MARKUP, Prompts="support/**\nshared/*")
    token = Api(api.url, take_secret(page))
    (own,) = ok(token.read("tokens"))["tokens"]
    assert own["grants"] == [{"permissions": ["prompt:read"], "names": ["support/**", "shared/*"]}] and own["expires"]
    expect(page.get_by_role("row", name=MARKUP)).to_contain_text("support/**")
    check_page(page)
    page.get_by_role("button", name=f"Revoke {MARKUP}").click()
    give_reason(page, "Revoke")
    expect(page.get_by_role("row", name=MARKUP)).to_contain_text("revoked")
    refused(token.read("status"), 401)

    visit(page, "operations", tab="policies")
    add(page, "policy", "Save", Name="review", Prompts=MARKUP)
    page.get_by_role("button", name="Edit review").click()
    page.get_by_label("Locked").check()
    check_page(page)
    give_reason(page, "Save")
    expect(page.get_by_role("row", name=MARKUP)).to_contain_text("locked")
    assert ok(api.read("policies"))["policies"]["review"]["rules"] == ["approval", "locked"]

    with serving(lambda *_: (500, {}, {})) as url:
        visit(page, "operations", tab="models")
        add(page, "provider", "Save", Name="claude", Address=f"{url}/v1", **{"API key": "a-key"})
        expect(page.get_by_label("Providers")).to_contain_text("stored")
        add(page, "model", "Save", Name="sonnet", **{"The provider's id for it": MARKUP})
        expect(page.get_by_label("Models")).to_contain_text(MARKUP)
        page.get_by_role("button", name="Remove claude").click()
        give_reason(page, "Remove")
        expect(page.get_by_role("alert")).to_contain_text("sonnet")
        page.keyboard.press("Escape")

        visit(page, "operations", tab="webhooks")
        add(page, "webhook", "Save", Name="ci", Address=url)
        assert take_secret(page).startswith("whsec_")
        api.publish("p", "text")
        expect(page.get_by_role("row", name="ci")).to_contain_text("answered 500")
        check_page(page)


def test_what_a_reader_may_not_do_is_shown_as_such(api, console):
    api.publish("p", "text")
    page = console(api.grant("prompt:read"), "operations")
    main = page.get_by_role("main")
    for text in ["All that this token can see is well.", "Takes admin", "lacks metrics:read"]:
        expect(main).to_contain_text(text)
    for view, query, button, lacks in [
        ("operations", {"tab": "tokens"}, "New token", "admin"),
        ("operations", {"tab": "models"}, "New model", "admin"),
        ("releases", {"name": "p"}, "Roll back", "prompt:promote on p"),
        ("layers", {"name": "p"}, "Override", "prompt:update"),
    ]:
        visit(page, view, **query)
        expect(page.get_by_role("button", name=button)).to_be_disabled()
        expect(page.get_by_role("button", name=button)).to_have_attribute("title", f"This token lacks {lacks}.")
