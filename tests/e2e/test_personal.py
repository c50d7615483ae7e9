"""Users who choose the same name for their own templates, and a shared prompt that takes it later."""

import pytest
from support.daemon import ok, refused
from support.releases import releaser, revert


@pytest.fixture
def users(api):
    return [releaser(api, user, scopes=f"user:{user}") for user in ("ann", "bob")]


def described(api, scope="base", **query):
    return [(it["description"], it["tags"]) for it in ok(api.read("prompts", scope=scope, **query))["prompts"]]


def test_a_description_is_its_users_alone(daemon, api, users):
    ann, bob = users
    ann.publish("notes", "a", scope="user:ann", description="Ann's divorce", tags=["lawyer"])
    bob.publish("notes", "b", scope="user:bob")
    assert described(bob, "user:bob") == [("", [])] and described(bob, "user:bob", tag="lawyer") == []
    bob.publish("notes", "b", scope="user:bob", description="First")
    revision = ok(bob.update("notes", description="Second"))["revision"]
    refused(ann.post("/v1/reverts", json={"revision": revision}), 403)
    ok(revert(bob, revision))
    refused(api.update("notes", description="Whose?"), 422, "several users")
    for read in [bob.read("changes", **{"from": 0}), bob.read("export"), bob.read("events")]:
        assert read.is_success and "divorce" not in read.text and "user:ann" not in read.text

    api.publish("notes", "shared")
    api = daemon.restart().api
    assert described(api) == [("", [])]
    assert described(api, "user:ann") == [("Ann's divorce", ["lawyer"])]
    assert described(api, "user:bob") == [("First", [])]
    ok(api.post("/v1/erasures", json={"scope": "user:ann"}))
    assert b"divorce" not in (daemon.data / "log.redb").read_bytes()


def test_an_archived_template_keeps_its_name_from_nobody(api, users, tmp_path):
    ann, bob = users
    for name in ("mine", "shared", "pushed"):
        ann.publish(name, "a", scope="user:ann")
        ok(ann.update(name, archived=True))
    refused(ann.save("mine", "again", scope="user:ann"), 422, "archived")
    bob.publish("mine", "b", scope="user:bob")
    releaser(api, scopes="base").publish("shared", "everyone's")
    (tmp_path / "pushed.md").write_text("from git")
    api.cli("push", tmp_path)
    assert bob.text("mine", scopes={"user": "bob"}) == "b"
    assert (api.text("shared"), api.text("pushed")) == ("everyone's", "from git")
