"""A `set` command changes only what its flags name, and a PATCH only the fields that it is given."""

import pytest
from standardwebhooks import Webhook
from support.daemon import eventually, ok, refused
from support.releases import releaser
from support.server import serving

KINDS = ["webhooks", "providers", "models", "policies"]


@pytest.fixture
def deliveries():
    return []


@pytest.fixture
def url(deliveries):
    def answer(request, body):
        deliveries.append((dict(request.headers), body))
        return 200, {}, {}

    with serving(answer) as address:
        yield address


@pytest.fixture
def settings(api, url):
    """Stores one of each kind as `it`, with no field at its default, and gives the bodies that were sent."""
    bodies = {
        "webhooks": {"url": url, "names": ["team/**"], "auth_header": {"name": "X-Key", "value": "header-secret"}},
        "providers": {"driver": "openai_compatible", "base_url": f"{url}/v1", "api_key": "old-key", "enabled": False},
        "models": {"provider": "it", "model_id": "a", "kind": "decision", "structured_output": True, "enabled": False},
        "policies": {"names": ["live/**"], "labels": ["production"], "rules": ["approval"]},
    }
    for kind, body in bodies.items():
        ok(api.put(f"/v1/{kind}/it", json=body))
    return bodies


def stored(api, kind, id="it"):
    if kind == "webhooks":
        [webhook] = [it for it in ok(api.read(kind))[kind] if it["id"] == id]
        return {field: webhook[field] for field in ("origin", "names", "auth_header")}
    return ok(api.read(kind))[kind][id] if kind == "policies" else ok(api.read(f"{kind}/{id}"))


@pytest.mark.parametrize("how", ["command", "PATCH"])
def test_a_new_signing_secret_keeps_the_names_and_the_auth_header(api, settings, url, deliveries, how):
    before = stored(api, "webhooks")
    if how == "command":
        secret = api.cli("webhook", "set", "it", url, "--rotate-secret").stdout.strip()
    else:
        secret = ok(api.patch("/v1/webhooks/it", json={"rotate_secret": True}))["secret"]
    assert stored(api, "webhooks") == before

    api.publish("other/p", "text")
    api.publish("team/p", "text")
    headers, body = eventually(lambda: deliveries)[0]
    assert Webhook(secret).verify(body, headers)["data"]["name"] == "team/p"
    assert headers["x-key"] == "header-secret"


# In a command, URL stands for the address of the test's server.
COMMANDS = [
    ("webhooks", "webhook set it URL --names other/**", {"names": ["other/**"]}),
    ("webhooks", "webhook set it --rotate-secret", {}),
    ("providers", "provider set it --driver openai_compatible --base-url URL/v1 --key-file -", {}),
    ("providers", "provider set it --driver openai_compatible --base-url URL/v1 --no-key", {"key_status": "none"}),
    ("providers", "provider set it --key-file -", {}),
    ("models", "model set it --provider it --model-id b", {"model_id": "b"}),
    ("models", "model set it --model-id b", {"model_id": "b"}),
    ("policies", "policy set it --rules locked", {"rules": ["locked"]}),
    ("policies", "policy set it --names other/**", {"names": ["other/**"]}),
]


@pytest.mark.parametrize(("kind", "command", "changed"), COMMANDS, ids=[command for _, command, _ in COMMANDS])
def test_a_command_changes_only_what_its_flags_name(api, settings, url, kind, command, changed):
    before = stored(api, kind)
    revision = api.revision()
    api.cli(*command.replace("URL", url).split(), input="new-key")
    assert stored(api, kind) == before | changed
    assert api.revision() == revision + 1


def test_a_command_still_creates_with_the_defaults(api, url):
    api.cli("webhook", "set", "it", url)
    api.cli("provider", "set", "it", "--driver", "openai_compatible", "--base-url", f"{url}/v1")
    api.cli("model", "set", "it", "--provider", "it", "--model-id", "a")
    assert stored(api, "webhooks")["names"] == ["**"]
    assert stored(api, "models").items() >= {"kind": "generative", "usable": True}.items()


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("webhooks", {"names": ["other/**"]}),
        ("providers", {"enabled": True}),
        ("models", {"model_id": "b"}),
        ("policies", {"labels": ["stable"]}),
    ],
    ids=KINDS,
)
def test_a_patch_changes_only_the_fields_given(api, settings, kind, fields):
    before = stored(api, kind)
    ok(api.patch(f"/v1/{kind}/it", json=fields))
    assert stored(api, kind) == before | fields
    refused(releaser(api).patch(f"/v1/{kind}/it", json=fields), 403)


@pytest.mark.parametrize("kind", KINDS)
def test_a_patch_creates_what_is_missing_if_its_fields_suffice(api, settings, kind):
    ok(api.patch(f"/v1/{kind}/new", json=settings[kind]))
    assert stored(api, kind, "new") | {"slug": "it"} == stored(api, kind) | {"slug": "it"}
    revision = api.revision()
    assert api.patch(f"/v1/{kind}/incomplete", json={}).is_client_error
    assert api.revision() == revision


def test_a_patch_does_not_send_a_stored_key_to_a_new_address(api, settings, url):
    refused(api.patch("/v1/providers/it", json={"base_url": f"{url}/other/v1"}), 422, "key_needed")


def test_a_put_still_replaces(api, settings, url):
    ok(api.put("/v1/webhooks/it", json={"url": url}))
    ok(api.put("/v1/providers/it", json={"driver": "openai_compatible", "base_url": f"{url}/v1"}))
    assert stored(api, "webhooks") == {"origin": url, "names": ["**"], "auth_header": None}
    assert stored(api, "providers")["enabled"]
