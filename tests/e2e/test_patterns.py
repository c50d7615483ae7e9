"""A pattern that nothing can match is refused, since it would guard, grant or deliver nothing.

`test_stored_format.py` covers those that were stored before this rule.
"""

import pytest
from support.cli import failure
from support.daemon import Daemon, ok, refused
from support.server import serving

UNMATCHABLE = {
    "names": ["team/", "/x", "a@b", "team//*"],
    "labels": ["stable, canary", "latest", "7", "a/b"],
    "scopes": ["shop", "users:*", "project:", "user:a, user:b"],
}
MATCHABLE = {
    "names": ["**", "team/**", "*/faq", "team/faq-*", "my team/校对", "a,b"],
    "labels": ["*", "**", "v*", "7*", "v1.0.0", "latest-*"],
    "scopes": ["**", "*", "base", "server", "user:*", "user:u1@example.com", "project:shop/**", "project:*/agent:bot"],
}
FIELDS = {"policy": ["names", "labels"], "grant": ["names", "labels", "scopes"], "webhook": ["names"]}
PLACES = [(holder, field) for holder, fields in FIELDS.items() for field in fields]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("patterns"))
    try:
        yield daemon.start().api
    finally:
        daemon.kill()


@pytest.fixture(scope="module")
def endpoint():
    with serving(lambda _request, _body: (200, {}, {})) as url:
        yield url


@pytest.fixture
def store(api, endpoint):
    def send(holder, field, patterns):
        if holder == "policy":
            policy = {"names": "**", "labels": "stable", "rules": ["locked"], field: patterns}
            return api.put("/v1/policies/guard", json=policy)
        if holder == "grant":
            grant = {"permissions": ["prompt:promote"], "names": "**", field: patterns}
            return api.post("/v1/tokens", json={"name": "tester", "grants": [grant]})
        return api.put("/v1/webhooks/ci", json={"url": endpoint, field: patterns})

    return send


@pytest.mark.parametrize(
    ("holder", "field", "pattern"), [(*place, pattern) for place in PLACES for pattern in UNMATCHABLE[place[1]]]
)
def test_a_pattern_that_nothing_can_match_is_refused(api, store, holder, field, pattern):
    revision = api.revision()
    refused(store(holder, field, pattern), 422, "invalid_pattern", pattern)
    refused(store(holder, field, ["*", pattern]), 422, "invalid_pattern", pattern)
    assert api.revision() == revision


@pytest.mark.parametrize(("holder", "field"), PLACES)
def test_a_pattern_that_nothing_matches_yet_is_stored(store, holder, field):
    ok(store(holder, field, MATCHABLE[field]))


def test_a_partial_update_refuses_them_too(api, store):
    ok(store("policy", "names", "**"))
    ok(store("webhook", "names", "**"))
    for path in ["/v1/policies/guard", "/v1/webhooks/ci"]:
        refused(api.patch(path, json={"names": "team/"}), 422, "invalid_pattern")


@pytest.mark.parametrize("holder", FIELDS)
def test_the_command_line_names_the_pattern(api, endpoint, holder):
    command = {
        "policy": ["policy", "set", "guard", "--labels", "stable", "--rules", "locked"],
        "grant": ["token", "create", "tester", "--permission", "prompt:read"],
        "webhook": ["webhook", "set", "ci", endpoint],
    }[holder]
    assert "team/" in failure(api, *command, "--names", "team/")
