"""The files in schemas/ against what the daemon really sends and loads."""

import json

import pytest
from jsonschema import Draft202012Validator
from support.daemon import ROOT, eventually, ok
from support.nats import bodies, settled

pytest_plugins = ["support.nats"]

CONTENT = {
    "syntax": "jinja",
    "system": [{"name": "persona", "content": "Help {{ user }}.", "order": 1, "overridable": ["server"]}],
    "messages": [{"placeholder": "history"}, {"role": "user", "content": "Hello"}],
    "variables": {"user": {"type": "str", "required": True}, "history": {"type": "list", "default": []}},
    "params": {"temperature": 0.2},
    "settings": {"tone": {"value": "dry"}},
}
WRITER = {"description": "Drafts", "sections": [{"name": "role", "content": "Write {{genre}}.", "order": 1}]}
# For each schema: a file that loads, and one that is refused.
FILES = {
    "prompt-file": (
        CONTENT | {"tags": ["support"], "owner": "kept in extra"},
        {"system": [{"name": "a", "content": 1}]},
    ),
    "sectioned-templates": (
        {"agents": {"writer": WRITER | {"template_variables": [{"key": "genre", "default": "crime"}]}}},
        {"agents": {"broken": {"sections": [{"name": "role", "content": "text", "enabled": "yes"}]}}},
    ),
    "agent-definitions": (
        {"agents": {"poet": {"prompt_template": "writer", "system_prompt_template": "In verse.", "max_turns": 3}}},
        {"agents": {"broken": {"prompt_template": "writer", "include_skills": "no"}}},
    ),
}


def schema(name):
    return json.loads((ROOT / f"schemas/{name}.json").read_text())


def validator(name):
    Draft202012Validator.check_schema(schema(name))
    return Draft202012Validator(schema(name))


def make_history(api):
    api.publish("team/faq", CONTENT, reason="first")
    api.publish("team/faq", {"system": [{"name": "persona", "content": "Layer"}]}, scope="server")
    ok(api.save("team/faq", CONTENT | {"params": {}}))
    ok(api.promote("team/faq", 2))
    ok(api.post("/v1/rollbacks", json={"name": "team/faq", "label": "stable"}))
    api.publish("team/inner", "text")
    api.publish("team/outer", '{% include "team/inner@stable" %}')
    api.publish("team/inner", "other text")
    ok(api.promote("team/outer", None))
    ok(api.update("team/outer", description="Wraps", tags=["a"]))
    ok(api.update("team/outer", archived=True))
    ok(api.put("/v1/projects/shop", json={"document": {"name": "Shop"}}))
    api.grant("prompt:read")


def test_requests_and_answers_match_openapi(broker, start_daemon):
    api, description, answers = settled(start_daemon("--nats", broker.url)).api, schema("openapi"), []
    assert ok(api.get("/openapi.json")) == description
    api.event_hooks["response"] = [answers.append]
    make_history(api)
    ok(api.render("team/faq", {"user": "you"}, blocks=True))
    for route in ["prompts", "events", "tokens", "projects", "status"]:
        ok(api.read(route))
    for route in ["prompt", "versions"]:
        ok(api.read(route, name="team/faq"))
    ok(api.resolve("team/faq@2"))
    ok(api.read("diff", **{"from": "team/faq@1", "to": "team/faq@2"}))
    ok(api.resolve("team/missing"), 404)
    ok(api.render("team/faq"), 422)

    def check(part, media_type, body):
        whole = part["content"][media_type]["schema"] | {"components": description["components"]}
        Draft202012Validator(whole).validate(json.loads(body))

    assert len(answers) > 20
    for answer in answers:
        request = answer.request
        operation = description["paths"][request.url.path.replace("/shop", "/{id}")][request.method.lower()]
        status = str(answer.status_code) if answer.is_success else "default"
        check(operation["responses"][status], answer.headers["content-type"], answer.content)
        if request.content:
            check(operation["requestBody"], "application/json", request.content)


def test_events_match_their_schemas(broker, start_daemon):
    client = broker.connect()
    beats, daemon = client.listen("promptd.head"), start_daemon("--nats", broker.url)
    make_history(daemon.api)
    with settled(daemon).api.watch(after=0) as feed:
        commits = [next(feed)[1] for _ in range(daemon.api.revision())]
    found = {
        "event": daemon.api.events(),
        "watch-commit": commits,
        "nats-event": bodies(client.stored()),
        "nats-heartbeat": bodies(eventually(lambda: beats)),
    }
    for name, values in found.items():
        check = validator(name)
        for value in values:
            check.validate(value)
            assert value.keys() <= check.schema["properties"].keys()
        assert not check.is_valid(values[0] | {"revision": "1"})


@pytest.mark.parametrize(
    ("content", "is_valid"),
    [
        (CONTENT, True),
        ({"system": "One string", "syntax": "plain"}, True),
        ({"messages": [{"role": "user", "content": [{"name": "task", "content": "Go"}]}]}, True),
        ({"sistem": "text"}, False),
        ({"system": "text", "syntax": "mustache"}, False),
        ({"system": [{"name": "a", "content": "text", "order": "first"}]}, False),
        ({"system": "text", "variables": {"a": {"type": "date"}}}, False),
    ],
)
def test_the_content_schema_agrees_with_the_daemon(api, content, is_valid):
    assert validator("content").is_valid(content) == api.save("a/b", content, labels=["stable"]).is_success == is_valid
    if is_valid:
        validator("content").validate(ok(api.resolve("a/b@1"))["content"])


def test_the_file_schemas_agree_with_the_watcher(start_daemon, tmp_path):
    for name, (good, bad) in FILES.items():
        validator(name).validate(good)
        assert not validator(name).is_valid(bad)
        (tmp_path / f"good-{name}.json").write_text(json.dumps(good))
        (tmp_path / f"bad-{name}.json").write_text(json.dumps(bad))
    api = start_daemon("--watch", tmp_path).api
    names = {prompt["name"] for prompt in ok(api.read("prompts"))["prompts"]}
    assert names == {"good-prompt-file", "templates/writer", "agents/poet"}
    assert sum(bool(file["error"]) for file in ok(api.read("status"))["files"]) == len(FILES)
    for event in api.events(type="file"):
        validator("event").validate(event)
