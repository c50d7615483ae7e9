"""Several reads at one revision, and the routes that keep a consumer's plans current."""

import json

from support.daemon import ok, refused


def batch(api, *items, **fields):
    return api.post("/v1/batch", json={"items": items, **fields})


def codes(answer):
    return [item.get("error", {}).get("code") for item in answer["items"]]


def test_each_item_is_its_routes_answer_or_its_own_error(api):
    api.publish("team/a", "A {{ x }}")
    api.publish("other/b", "B")
    reader = api.grant("prompt:read", names="team/*")
    answer = ok(
        batch(
            reader,
            {"resolve": {"ref": "team/a"}},
            {"render": {"ref": "team/a", "variables": {"x": 1}}},
            {"plan": {"ref": "team/a"}},
            {"resolve": {"ref": "team/missing"}},
            {"render": {"ref": "team/a", "variables": {"x": 1}, "at": 1}},
            {"render": {"ref": "other/b"}},
            {"render": {"ref": "not//valid"}},
            {"delete": {}},
        )
    )
    assert answer["revision"] == api.revision()
    assert answer["items"][:3] == [
        {"resolve": ok(reader.resolve("team/a"))},
        {"render": ok(reader.render("team/a", {"x": 1}))},
        {"plan": ok(reader.read("plan", ref="team/a"))},
    ]
    assert codes(answer)[3:] == ["prompt_not_found", "invalid_field", "forbidden", "invalid_field", "invalid_field"]


def test_a_batch_reads_the_past_of_its_own_history(api):
    first = api.publish("team/a", "old")["revision"]
    api.publish("team/a", "new")
    item = {"render": {"ref": "team/a"}}
    answer = ok(batch(api, item, at=first, history=ok(api.read("status"))["history"]))
    assert (answer["revision"], answer["items"][0]["render"]["system"]) == (first, "old")
    refused(batch(api, item, at=first, history="another"), 409, "other_history")
    refused(batch(api, item, at=99), 404, "revision_not_found")


def test_a_batch_is_bounded(api):
    api.publish("team/big", {"syntax": "plain", "system": "x" * 500_000})
    refused(batch(api, *[{"resolve": {"ref": "team/big"}}] * 257), 422, "256")
    assert codes(ok(batch(api, *[{"resolve": {"ref": "team/big"}}] * 70))) == [None] * 67 + ["answer_full"] * 3


def test_a_subscription_sends_only_what_changed_and_only_what_may_be_read(api):
    api.publish("team/part", "one")
    api.publish("team/a", '{% include "team/part" %}')
    api.publish("team/b", "b")
    api.publish("other/c", "secret")
    reader = api.grant("prompt:read", names="team/*")
    wants = [[{"ref": ref}, None] for ref in ["team/a", "team/b", "other/c"]]
    # The outcome that an administrator has just been sent must not reach the reader.
    assert "secret" in api.post("/v1/refresh", json={"wants": wants}).text
    with reader.stream("POST", "/v1/subscribe", json={"wants": wants}) as response:
        updates = (json.loads(line[5:]) for line in response.iter_lines() if line)
        first = next(updates)
        assert [list(first["outcomes"][tag]) for _, tag in first["changed"]] == [["plans"], ["plans"], ["error"]]
        assert "secret" not in json.dumps(first)

        def changed_by(revision):
            return [index for index, _ in next(it for it in updates if it["revision"] == revision).get("changed", [])]

        assert changed_by(api.publish("other/c", "secret too")["revision"]) == []
        assert changed_by(api.publish("team/part", "two")["revision"]) == [0]
    refused(api.post("/v1/subscribe", json={"wants": wants * 334}), 422, "1000")
