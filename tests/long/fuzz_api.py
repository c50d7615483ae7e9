"""Schemathesis against the OpenAPI description, on a daemon of its own. `scripts/fuzz` runs this."""

import json
import os
import re
import subprocess

import pytest
from support.daemon import CLEAN_ENV, ok

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
ADDRESS = re.compile(r'"(\w+_)?(url|uri|host|address|endpoint)s?":')
FEEDS = ("/v1/watch", "/v1/subscribe", "/mcp")
# Names that exist. Without them nearly every request would end at a 404.
KNOWN = {
    "Name": ["chat/persona", "chat/conversation", "assistant/system", "templates/main", "new/one"],
    "Label": ["stable", "canary"],
    "Reference": ["chat/persona", "chat/conversation@stable", "assistant/system@1", "templates/main"],
    "Scope": ["base", "server", "project:p", "project:p/agent:a", "user:u"],
}


def calls_out(path, operations, schemas):
    """Whether a route runs a model, or takes an address that the daemon could then call."""
    pending, seen = [[it.get("parameters"), it.get("requestBody")] for it in operations.values()], set()
    while pending:
        text = json.dumps(pending.pop())
        if ADDRESS.search(text):
            return True
        names = set(re.findall(r'"#/components/schemas/([^"]+)"', text)) - seen
        seen |= names
        pending += [schemas[name] for name in names]
    return path.endswith("/run")


def description(api):
    document = ok(api.get("/openapi.json"))
    schemas = document["components"]["schemas"]
    outward = {path for path, operations in document["paths"].items() if calls_out(path, operations, schemas)}
    assert outward >= {"/v1/providers/{slug}", "/v1/webhooks/{id}", "/v1/run"}
    print("left out:", *sorted(outward), *FEEDS)
    document["paths"] = {path: it for path, it in document["paths"].items() if path not in {*outward, *FEEDS}}
    # It is checked before any route, so a bad one would keep most requests from reaching theirs.
    for path in document["paths"].keys() - {"/v1/status", "/api/prompt"}:
        for it in document["paths"][path].values():
            it["parameters"] = [one for one in it["parameters"] if one["name"] != "Promptd-Min-Revision"]
    for name, values in KNOWN.items():
        schemas[name] = {"anyOf": [{"type": "string", "enum": values}, schemas[name]]}
    return document


# Revoking tokens is tried apart: it could take away the one that the rest needs.
@pytest.mark.parametrize("revoking", ["exclude", "include"])
def test_no_request_gets_a_500_or_an_answer_that_is_not_described(daemon, tmp_path, revoking):
    api = daemon.api
    ok(api.post("/v1/seed", json={}))
    api.publish("templates/main", {"syntax": "plain", "system": [{"name": "a", "content": "{{x}}"}], "variables": {}})
    (tmp_path / "openapi.json").write_text(json.dumps(description(api)))
    options = {
        "url": api.url,
        "header": f"Authorization: Bearer {api.token}",
        "checks": CHECKS,
        "phases": os.environ.get("FUZZ_PHASES", "coverage,fuzzing"),
        "max-examples": os.environ.get("FUZZ_REQUESTS", "50"),
        "seed": os.environ.get("FUZZ_SEED", "1"),
        "max-redirects": "0",
        "request-timeout": "60",
        "suppress-health-check": "all",
        "generation-database": "none",
        f"{revoking}-path": "/v1/tokens/{id}",
    }
    command = ["schemathesis", "run", "openapi.json", *(f"--{name}={value}" for name, value in options.items())]
    done = subprocess.run(command, cwd=tmp_path, env=CLEAN_ENV | {"NO_PROXY": "*"}, check=False)
    assert done.returncode == 0
    assert revoking == "include" or ok(api.read("webhooks"))["webhooks"] == ok(api.read("providers"))["providers"] == []
