"""Valid requests with one value replaced by an awkward one. None gets a 500, and the log still replays.

Requests made from the schema alone seldom get past validation; these do. None holds an address or runs a model.
"""

import json
import os
import random
import re

import httpx
from support.daemon import ok, run_cli

# With FUZZ_CASES set, as `scripts/fuzz` does, every value is tried in every place.
EVERYTHING = "FUZZ_CASES" in os.environ
NUMBERS = [0, -1, 1, 2, 255, 2**31, 2**32 - 1, 2**63 - 1, -(2**63), 2**64 - 1, 1e308, 0.5]
TEXTS = ["", " ", "\0", "é" * 127, "x" * 3000, "a/b@1", "a/part", "a@4294967295", "**", "{{", "{{> a/b}}", "\nuser:\n"]
TEXTS += ["0", "18446744073709551615", "x:0", "9999-12-31T23:59:59Z", "-009999-01-02T01:59:59Z", "user:u", "%", "İ"]
AWKWARD = [*NUMBERS, *TEXTS, None, True, [], {}, [[]], [None], {"": ""}]

SECTION = {"name": "s", "content": "{{ x }} {% include 'a/part' %}", "order": 1, "cache_break": True}
CONTENT = {
    "system": [SECTION | {"overridable": ["project", "user"]}],
    "messages": [{"placeholder": "history"}, {"role": "user", "content": "{{ x }}"}],
    "variables": {"x": {"type": "str", "default": "d"}, "history": {"type": "list", "default": []}},
    "model": "m",
    "params": {"temperature": 0.2, "max_tokens": 10, "stop": ["a"]},
    "tools": [{"name": "t", "description": "d", "input_schema": {"type": "object"}}],
    "settings": {"k": {"value": 1}},
}
DECISION = {"state": "{{ x }}", "questions": {"q": {"type": "noul", "instructions": "Why?"}}}
HISTORY = [{"role": role, "content": "Some words. " * 9} for role in ["user", "assistant"] * 2]
RENDER = {
    "ref": "a/b",
    "variables": {"x": "v", "history": HISTORY},
    "key": "k",
    "scopes": {"project": "p", "user": "u"},
}
WANT = {"ref": "a/b", "scopes": {"project": "p"}, "context": "chat"}
SPLIT = [{"version": 1, "percent": 30}, {"version": 2, "percent": 70}]
GRANT = {"permissions": ["prompt:read"], "names": "a/**", "labels": ["s*"], "scopes": "user:*"}
FILTER = {"name": "a/**", "actor": "admin", "since": 1, "until": 4}

# A GET's fields are its query.
VALID = [
    ("POST /v1/render", RENDER | {"format": "anthropic", "blocks": True, "explain": True, "at": 6}),
    ("POST /v1/render", RENDER | {"format": "openai", "budget": 60, "summary": {"text": "t", "replaces": 2}}),
    ("POST /v1/render", {"draft": CONTENT, "format": "anthropic"}),
    ("POST /v1/render", {"draft": CONTENT, "format": "openai"}),
    ("POST /v1/render", {"draft": DECISION, "variables": {"x": 1}}),
    ("POST /v1/render", {"draft": {"extends": "a/b", "values": {"x": "v"}}, "context": "workflow"}),
    ("POST /v1/render", {"draft": {"body": "user:\n{{x}}", "syntax": "plain"}, "workflow_variables": {"w": "v"}}),
    ("GET /v1/resolve", {"ref": "a/b", "at": 6, "key": "k", "scope": "base"}),
    ("GET /v1/plan", {"ref": "a/b", "at": 6, "project": "p", "agent": "a", "user": "u"}),
    ("GET /v1/prompts", {"prefix": "a", "at": 6, "after": "a", "limit": 1}),
    ("GET /v1/versions", {"name": "a/b", "at": 6, "after": 1, "limit": 1}),
    ("GET /v1/diff", {"from": "a/b@1", "to": "a/b@2", "at": 6}),
    ("GET /v1/events", FILTER | {"after": 1, "limit": 1}),
    ("GET /v1/events", FILTER | {"after": 5, "reverse": True}),
    ("GET /v1/audit", FILTER | {"format": "csv"}),
    ("GET /v1/changes", {"from": 1, "to": 6, "name": "**", "limit": 1}),
    ("GET /v1/blame", {"ref": "a/b", "at": 6}),
    ("GET /v1/export", {"label": "stable", "at": 6}),
    ("GET /v1/tokens", {"at": 6, "limit": 1}),
    ("GET /v1/proposals", {"at": 6, "after": 0, "limit": 1}),
    ("GET /api/prompt/history", {"prompt_type": "main", "after": 1, "limit": 1}),
    ("GET /api/public/v2/prompts", {"page": 1, "limit": 1, "fromUpdatedAt": "2020-01-01T00:00:00Z", "label": "stable"}),
    ("GET /api/public/v2/prompts/a/part", {"version": 1, "resolve": True}),
    ("POST /v1/batch", {"at": 6, "items": [{"render": RENDER}, {"resolve": {"ref": "a/b"}}, {"plan": {"ref": "a/b"}}]}),
    ("POST /v1/refresh", {"wants": [[WANT, "tag"]], "at": "6"}),
    (
        "PUT /v1/consumers/c",
        {"name": "n", "at": "6", "holds": [{"want": WANT, "tag": "t", "versions": [1]}], "ttl": 60},
    ),
    ("GET /v1/consumers", {"limit": 100}),
    ("POST /v1/versions", {"name": "w/one", "content": CONTENT, "labels": ["stable"], "tags": ["t"], "reason": "r"}),
    ("POST /v1/versions", {"name": "a/b", "content": {"system": [SECTION]}, "scope": "user:u", "labels": ["stable"]}),
    ("POST /v1/versions", {"name": "a/b", "content": {"system": "s"}, "parent": 1}),
    ("POST /v1/promotions", {"moves": [{"name": "a/b", "label": "canary", "split": SPLIT}]}),
    (
        "POST /v1/promotions",
        {"moves": [{"name": "a/b", "label": "stable", "version": 1, "expect": 2}], "dry_run": True},
    ),
    ("POST /v1/rollbacks", {"name": "a/b", "label": "stable", "expect": 2, "dry_run": True}),
    ("POST /v1/reverts", {"revision": 4, "dry_run": True}),
    ("POST /v1/edits", {"name": "a/b", "from": 1, "draft": True, "edits": [{"set": SECTION}, {"add": {"name": "n"}}]}),
    (
        "POST /v1/evaluations",
        {"name": "a/b", "version": 1, "verdict": "pass", "metrics": [{"label": "m", "value": 0.5}], "summary": "s"},
    ),
    ("PATCH /v1/prompt", {"name": "a/b", "description": "d", "tags": ["t"]}),
    ("PUT /v1/projects/p", {"document": {"name": "n"}}),
    ("POST /v1/tokens", {"name": "t", "subject": "s", "expires": "2999-01-01T00:00:00Z", "grants": [GRANT]}),
    ("PUT /api/prompt-sections", {"sections": [{"name": "a", "content": "c", "order": 1}]}),
    ("PUT /api/prompt-sections/template-variables", {"template_variables": [{"key": "x", "default": "d"}]}),
    ("POST /api/public/v2/prompts", {"name": "l", "type": "chat", "prompt": HISTORY[:1], "labels": ["production"]}),
    ("PATCH /api/public/v2/prompts/a/part/versions/1", {"newLabels": ["other"]}),
    ("POST /v1/erasures", {"text": "a text that is nowhere", "dry_run": True}),
    ("PUT /v1/policies/p", {"names": "z/**", "labels": "none", "rules": ["approval"]}),
]


def places(value, path=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


def replaced(request, place, value):
    # Not `deepcopy`, which would keep two places that share a value as one.
    holder = changed = json.loads(json.dumps(request))
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    return changed


def test_no_awkward_value_gets_a_500(daemon):
    api, chance, faults = daemon.api, random.Random(1), []

    def send(route, fields):
        method, path = route.split()
        if method == "GET":
            return api.get(
                path, params={key: it if isinstance(it, str) else json.dumps(it) for key, it in fields.items()}
            )
        return api.request(method, path, json=fields)

    api.publish("a/part", "part")
    api.publish("a/b", CONTENT)
    api.publish("a/b", CONTENT | {"params": {"max_tokens": 5}})
    api.publish("templates/main", {"syntax": "plain", "system": [{"name": "a", "content": "{{x}}"}], "variables": {}})
    ok(api.post("/v1/seed", json={}))
    refusals = [f"{route} {it.text}" for route, valid in VALID if not (it := send(route, valid)).is_success]
    assert not refusals, "\n".join(refusals)
    for route, valid in VALID:
        for place in places(valid):
            for value in AWKWARD if EVERYTHING else chance.sample(AWKWARD, 4):
                try:
                    fault = (response := send(route, replaced(valid, place, value))).is_server_error and response.text
                except httpx.TransportError as error:
                    fault = repr(error)
                faults += [f"{route} {place} = {value!r:.40}: {fault}"] if fault else []
    assert not faults, "\n".join([*faults, *re.findall(r".*panicked.*\n.*", daemon.logs())])
    assert daemon.stop() == 0
    run_cli("verify", "--data", daemon.data)
