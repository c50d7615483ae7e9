"""Policies, proposals and splits, as the tests of releases use them."""

from .daemon import ok

EDIT = ("prompt:read", "prompt:create", "prompt:update", "prompt:delete")


def guard(api, rule, names="**", labels="stable", policy="guard"):
    return ok(api.put(f"/v1/policies/{policy}", json={"names": names, "labels": labels, "rules": [rule]}))


def editor(api, name="editor", **limits):
    return api.grant(*EDIT, name=name, **{"scopes": "**"} | limits)


def releaser(api, name="releaser", **limits):
    return api.grant(*EDIT, "prompt:promote", name=name, **{"scopes": "**"} | limits)


def pending(api):
    return ok(api.read("proposals", status="pending"))["proposals"]


def approve(api, proposal):
    return api.post(f"/v1/proposals/{proposal}/approve", json={})


def reject(api, proposal):
    return api.post(f"/v1/proposals/{proposal}/reject", json={})


def evaluate(api, name, version, verdict="pass", **fields):
    ok(api.post("/v1/evaluations", json={"name": name, "version": version, "verdict": verdict, **fields}))


def split(api, name, shares, label="stable", **fields):
    shares = [{"version": version, "percent": percent} for version, percent in shares.items()]
    return api.post("/v1/promotions", json={"moves": [{"name": name, "label": label, "split": shares, **fields}]})


def rollback(api, name, **fields):
    return api.post("/v1/rollbacks", json={"name": name, **fields})


def revert(api, revision, **fields):
    return api.post("/v1/reverts", json={"revision": revision, **fields})


def versions(api, name, count):
    """Saves the texts v1, v2... and leaves `stable` at the first."""
    api.publish(name, "v1")
    for number in range(2, count + 1):
        ok(api.save(name, f"v{number}"))
