"""The packaged prompts, and composing a conversation with them."""

import anthropic.types
import openai.types.chat
import pydantic
import pytest
from support.daemon import ok, refused

CHAT = "chat/conversation"
SHOP = {"project": "shop"}


def openai_tools(id, result):
    call = {"id": id, "type": "function", "function": {"name": "search", "arguments": '{"q": "x"}'}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


def anthropic_tools(id, result):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "search", "input": {"q": "x"}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]},
    ]


def turn(n, tools, result=""):
    return [
        {"role": "user", "content": f"question {n}"},
        *tools(f"call_{n}", result),
        {"role": "assistant", "content": f"answer {n}"},
    ]


def restrict(api):
    api.publish(CHAT, {"settings": {"disable-extended-context": {"value": True}}}, scope="project:shop")


@pytest.fixture
def api(api):
    ok(api.post("/v1/seed", json={}), 201)
    return api


def test_seeding_creates_what_is_missing_and_changes_nothing_else(start_daemon):
    api = start_daemon().api
    api.publish("chat/persona", "ours")
    seeded = ok(api.post("/v1/seed", json={}), 201)
    assert seeded["kept"] == ["chat/persona"] and len(seeded["created"]) == 10
    assert {str(prompt["labels"]) for prompt in ok(api.read("prompts"))["prompts"]} == {"{'stable': 1}"}
    assert ok(api.post("/v1/seed", json={}), 200)["revision"] == seeded["revision"]
    assert api.text("assistant/system", {"display_name": "d", "email": "e"}).startswith("ours\n")


def test_every_packaged_prompt_renders_cleanly_in_process(api):
    for prompt in ok(api.read("prompts"))["prompts"]:
        content = ok(api.resolve(prompt["name"]))["content"]
        required = {name: "x" for name, variable in content.get("variables", {}).items() if variable.get("required")}
        assert "{{" not in api.text(prompt["name"], required, strict=True)
        assert ok(api.save(prompt["name"], content), 200)["warnings"] == []


def test_the_parts_of_a_conversation_come_in_order(api):
    api.publish("chat/persona", {"system": [{"name": "persona", "content": "PERSONA"}]}, scope="project:shop")
    api.publish(
        "chat/user-instructions", {"system": [{"name": "instructions", "content": "EXTRA"}]}, scope="project:shop"
    )
    api.publish(CHAT, {"settings": {"citation_format": {"value": "CITE"}}}, scope="server")
    api.publish(CHAT, {"settings": {"language": {"value": "LANGUAGE"}}}, scope="user:u1")
    history, scratchpad = turn(1, openai_tools), openai_tools("now", "found")
    variables = {"input": "INPUT", "file_context": "FILE", "history": history, "scratchpad": scratchpad}
    answer = ok(api.render(CHAT, variables, scopes=SHOP | {"user": "u1"}))
    user = answer["messages"][4]["content"]
    assert 0 < answer["system"].index("PERSONA") < answer["system"].index("LANGUAGE") < answer["system"].index("CITE")
    assert user.index("INPUT") < user.index("FILE") < user.index("EXTRA")
    assert answer["messages"] == [*history, {"role": "user", "content": user}, *scratchpad]


@pytest.mark.parametrize("tools", [openai_tools, anthropic_tools])
def test_restricted_context_keeps_questions_answers_and_the_scratchpad(api, tools):
    restrict(api)
    variables = {"input": "x", "history": turn(1, tools) + turn(2, tools, "text"), "scratchpad": tools("now", "")}
    assert ok(api.render(CHAT, variables, scopes={"project": "other"}))["messages"][:8] == variables["history"]
    messages = ok(api.render(CHAT, variables, scopes=SHOP))["messages"]
    assert [message["content"] for message in messages[:4]] == ["question 1", "answer 1", "question 2", "answer 2"]
    assert messages[5:] == variables["scratchpad"]


def test_a_history_that_holds_the_current_turn_keeps_its_tools(api):
    api.publish("bare", {"messages": [{"placeholder": "history"}]})
    api.publish("bare", {"settings": {"disable-extended-context": {"value": True}}}, scope="project:shop")
    current = turn(2, openai_tools)[:3]
    messages = ok(api.render("bare", {"history": turn(1, openai_tools) + current}, scopes=SHOP))["messages"]
    assert len(messages) == 5 and messages[2:] == current


def validate(kind, value):
    """The SDKs' types hold lazy iterables, which are checked only when read."""

    def read(item):
        if isinstance(item, dict):
            return {key: read(inner) for key, inner in item.items()}
        return [read(inner) for inner in item] if hasattr(item, "__iter__") and not isinstance(item, str) else item

    adapter = pydantic.TypeAdapter(kind)
    return read(adapter.validate_python(value))


@pytest.mark.parametrize("tools", [openai_tools, anthropic_tools])
@pytest.mark.parametrize("scopes", [{}, SHOP])
def test_composed_requests_fit_the_vendors_types(api, tools, scopes):
    restrict(api)
    api.publish("bot", {"extends": CHAT, "model": "m", "tools": [{"name": "search", "parameters": {"type": "object"}}]})
    variables = {"input": "x", "history": turn(1, tools) + turn(2, tools, "text"), "scratchpad": tools("call_now", "")}
    for format, kind in [
        ("anthropic", anthropic.types.message_create_params.MessageCreateParamsNonStreaming),
        ("openai", openai.types.chat.completion_create_params.CompletionCreateParamsNonStreaming),
    ]:
        request = ok(api.render("bot", variables, scopes=scopes, format=format))["request"]
        assert validate(kind, request) == request
        # Once in the call and once in its result.
        assert [str(request).count(id) for id in ("call_1", "call_2", "call_now")] == (
            [0, 0, 2] if scopes else [2, 2, 2]
        )


@pytest.mark.parametrize("tools", [openai_tools, anthropic_tools])
def test_over_budget_nothing_is_dropped_until_a_summary_replaces_it(api, tools):
    history = [message for n in range(6) for message in turn(n, tools, "word " * 800)]
    variables = {"input": "x", "history": history}
    assert ok(api.render(CHAT, variables, budget=100_000))["budget"]["condense"] is None

    answer = ok(api.render(CHAT, variables, budget=4000))
    condense = answer["budget"]["condense"]
    assert answer["budget"]["used"] > 4000 and answer["messages"][:-1] == history
    assert (condense["turns"], condense["replaces"], condense["enough"]) == (3, 12, True)
    asked = condense["prompt"]["messages"][0]["content"]
    assert "question 2" in asked and "question 3" not in asked

    summary = {"text": "THE SUMMARY", "replaces": condense["replaces"]}
    answer = ok(api.render(CHAT, variables, budget=4000, summary=summary))
    assert "THE SUMMARY" in answer["messages"][0]["content"] and answer["messages"][1:-1] == history[12:]
    assert answer["budget"]["used"] <= 4000 and answer["budget"]["condense"] is None

    again = ok(api.render(CHAT, variables, budget=100, summary=summary))["budget"]["condense"]
    assert (again["turns"], again["replaces"], again["enough"]) == (3, 24, False)
    assert "THE SUMMARY" in again["prompt"]["messages"][0]["content"]
    refused(api.render(CHAT, variables, summary=summary | {"replaces": 2}), 422, "middle of a turn")
    refused(api.render(CHAT, variables, summary=summary | {"replaces": 99}), 422, "has 24")


def test_deployment_defaults_enter_the_log_and_outlast_the_environment(daemon):
    ok(daemon.api.post("/v1/seed", json={}))
    names = ["PERSONA", "USER_PROMPT_EXTRA", "ASSISTANT_LANG_INSTRUCTION", "RETRIEVAL_LANG_INSTRUCTION"]
    daemon.env = {f"PROMPTD_DEFAULT_{name}": f"<{name}>" for name in names}
    revision = daemon.restart().api.revision()
    assert daemon.restart().api.revision() == revision
    daemon.env = {}
    api = daemon.restart().api
    rendered = api.render(CHAT, {"input": "x"}).text + api.text("chat/query-formulation", {"question": "x"})
    assert all(f"<{name}>" in rendered for name in names)
    assert api.events(name="chat/persona", type="label.moved")[-1]["actor"] == "source:environment"


def test_a_default_merges_like_a_file(start_daemon):
    daemon = start_daemon(env={"PROMPTD_DEFAULT_PERSONA": "first"})
    assert ok(daemon.api.post("/v1/seed", json={}))["kept"] == ["chat/persona"]
    daemon.api.publish("chat/persona", {"syntax": "plain", "system": [{"name": "persona", "content": "edited"}]})
    assert daemon.restart().api.text("chat/persona") == "edited"
    daemon.env = {"PROMPTD_DEFAULT_PERSONA": "second"}
    api = daemon.restart().api
    assert api.text("chat/persona") == "edited" and "persona" in ok(api.read("status"))["files"][0]["error"]
    api.cli("reload", "--force")
    assert api.text("chat/persona") == "second"
