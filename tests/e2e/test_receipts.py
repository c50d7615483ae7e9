"""A receipt, or a revision, gives back what was served."""

import base64
import json
import random

import pytest
from support.daemon import ok, refused
from support.releases import revert, rollback, split, versions

LAYERS = ["server", "project:x", "project:x/agent:a", "user:u"]
READERS = [{}, {"project": "x"}, {"project": "x", "agent": "a"}, {"user": "u"}, {"project": "x", "user": "u"}]


def again(api, receipt, variables=None):
    return api.post("/v1/render", json={"receipt": receipt, "variables": variables or {}})


def change_something(api, draw, names, step):
    """Many of these are refused, which is part of a history too."""
    name, label, version = draw.choice(names), draw.choice(["stable", "stable", "next"]), draw.randint(1, 3)
    link = "".join(f'{{% include "{it}" %}}' for it in draw.sample(names, draw.randint(0, 1)))
    base = [
        {"name": "a", "content": f"{step} {{{{ q }}}}", "overridable": ["server", "project", "agent", "user"]},
        {"name": "b", "content": link},
        {"name": "c", "content": '{{ project("x").tier }}' if draw.random() < 0.1 else "c", "workflow_only": True},
    ]
    layer = {"system": [{"name": "a", "content": f"layer {step}"}]}
    scope = draw.choice(["base", "base", *LAYERS])

    def rename():
        if api.update(name, rename=f"n{step}").is_success:
            names[names.index(name)] = f"n{step}"

    changes = [
        (5, lambda: api.save(name, {"system": base}, labels=[label])),
        (4, lambda: api.save(name, layer, scope=draw.choice(LAYERS), labels=[label])),
        (2, lambda: api.promote(name, draw.choice([version, version, None]), label, scope=scope)),
        (4, lambda: split(api, name, {1: 40, version + 1: 60}, label, scope=scope)),
        (1, lambda: rollback(api, name, label=label, scope=scope)),
        (1, lambda: revert(api, api.revision())),
        (1, lambda: api.update(name, default_label=label)),
        (1, lambda: api.update(name, archived=draw.random() < 0.3)),
        (1, lambda: api.put("/v1/projects/x", json={"document": {"tier": step}})),
        (1, rename),
    ]
    weights, actions = zip(*changes, strict=True)
    draw.choices(actions, weights)[0]()


@pytest.mark.parametrize("seed", range(3))
def test_every_receipt_and_revision_reproduces_its_render(daemon, seed):
    api, draw, names, served = daemon.api, random.Random(seed), ["p", "q", "r"], []
    ok(api.put("/v1/projects/x", json={"document": {"tier": 0}}))
    for name in names:
        api.publish(name, {"system": [{"name": "a", "content": "{{ q }}"}]})
    for step in range(90):
        change_something(api, draw, names, step)
        for _ in range(4):
            request = {
                "ref": draw.choice(names) + draw.choice(["", "", "@stable", "@next", "@2"]),
                "variables": {"q": draw.random()},
                "scopes": draw.choice(READERS),
                "context": draw.choice(["chat", "workflow"]),
                "key": draw.choice([None, str(draw.random())]),
            }
            answer = api.post("/v1/render", json=request)
            if answer.is_success:
                served.append((request, answer))
    assert len(served) > 100

    api = daemon.restart().api
    for request, answer in served:
        assert again(api, answer.json()["receipt"], request["variables"]).text == answer.text, request
        at = int(answer.headers["promptd-revision"])
        assert api.post("/v1/render", json=request | {"at": at}).text == answer.text, request


def test_a_receipt_is_short_stores_nothing_and_holds_no_values(api):
    api.publish("payroll", {"system": [{"name": "a", "content": "{{ q }}", "overridable": ["user"]}]})
    api.publish("payroll", {"system": [{"name": "a", "content": "{{ q }}!"}]}, scope="user:someone")
    revision = api.revision()
    [receipt] = {ok(api.render("payroll", {"q": q}, scopes={"user": "someone"}))["receipt"] for q in ("one", "two")}
    held = base64.urlsafe_b64decode(receipt[2:] + "==")
    assert len(receipt) < 48 and b"someone" not in held and b"payroll" not in held
    assert api.revision() == revision
    assert (
        json.loads(api.cli("render", "--receipt", receipt, "--variables", '{"q": 3}', "--json").stdout)["system"]
        == "3!"
    )
    refused(again(api, receipt), 422, "q")


def test_a_receipt_grants_no_access(api):
    versions(api, "p", 2)
    api.publish("p", "for x", scope="project:x")
    plain, layered = (ok(api.render("p", scopes=scopes))["receipt"] for scopes in ({}, {"project": "x"}))
    draft = ok(api.render("p@2"))["receipt"]
    reader, stranger = api.grant("prompt:read", names="p"), api.grant("prompt:read", names="other")
    assert ok(again(reader, plain))["system"] == "v1"
    assert ok(again(api.grant("prompt:read", scopes="project:x"), layered))["system"] == "for x"
    refused(again(reader, layered), 403)
    refused(again(reader, draft), 403)
    refused(again(stranger, plain), 403)


def test_a_refusal_does_not_name_the_receipts_prompt_or_user(api):
    api.publish("payroll", {"system": [{"name": "a", "content": "A", "overridable": ["user"]}]})
    api.publish("payroll", {"system": [{"name": "a", "content": "B"}]}, scope="user:someone")
    receipt = ok(api.render("payroll", scopes={"user": "someone"}))["receipt"]
    for names in "other", "payroll":
        answer = again(api.grant("prompt:read", names=names), receipt)
        assert answer.status_code == 403 and "someone" not in answer.text and "payroll" not in answer.text


def test_a_mistyped_receipt_is_refused(api):
    versions(api, "p", 1)
    receipt = ok(api.render("p"))["receipt"]
    typos = [receipt[:at] + "AB"[receipt[at] == "A"] + receipt[at + 1 :] for at in range(len(receipt))]
    for typo in [*typos, receipt[:-2], receipt[:5], "", "r1" + "A" * 5000]:
        assert again(api, typo).status_code in (409, 422), typo
    refused(api.render("p", receipt=receipt), 422, "in place of")


def test_a_receipt_from_another_registry_is_refused(api, start_daemon):
    other = start_daemon().api
    for registry in api, other:
        versions(registry, "p", 1)
    refused(again(other, ok(api.render("p"))["receipt"]), 409, "other_history")
    api.publish("p", "later")
    refused(again(other, ok(api.render("p"))["receipt"]), 409, "other_history")
