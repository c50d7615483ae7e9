"""Provider-ready requests, checked with the vendors' SDKs: against their types, and sent through them to a mock."""

import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter
from support.daemon import ok, refused

TYPES = {
    "anthropic": TypeAdapter(MessageCreateParamsNonStreaming),
    "openai": TypeAdapter(CompletionCreateParamsNonStreaming),
}
MARK = {"cache_control": {"type": "ephemeral"}}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
ASK = {"role": "user", "content": "Hi"}
HISTORY = {"messages": [{"placeholder": "history"}]}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def in_full(value):
    """pydantic checks an `Iterable` only as it is read, and leaves out the keys that it does not know."""
    if isinstance(value, dict):
        return {key: in_full(item) for key, item in value.items()}
    return [in_full(item) for item in value] if isinstance(value, list | Iterator) else value


@pytest.fixture(scope="module")
def send():
    """Passes a request to the SDK as it is, and gives the body that arrives."""
    bodies = []

    class Vendor(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Vendor) as server:
        threading.Thread(target=server.serve_forever).start()
        options = {"base_url": f"http://127.0.0.1:{server.server_port}", "api_key": "test", "max_retries": 0}
        create = {
            "anthropic": anthropic.Anthropic(**options).messages.create,
            "openai": openai.OpenAI(**options).chat.completions.create,
        }

        def post(vendor, request):
            named = {key: value for key, value in request.items() if key != "extra_body"}
            assert in_full(TYPES[vendor].validate_python(named)) == named
            create[vendor](**request)
            return bodies.pop()

        yield post
        server.shutdown()


@pytest.fixture
def sent(api, send):
    def render(vendor, content, **variables):
        answer = ok(api.draft({"model": "m", "messages": [ASK]} | content, variables, format=vendor))
        return send(vendor, answer["request"])

    return render


def test_a_version_becomes_either_request(sent):
    params = {"temperature": 0.2, "max_tokens": 64, "stop_sequences": ["END"], "top_k": 5, "seed": 7, "top_p": None}
    content = {"system": "Help {{ who }}.", "params": params | {"min_p": 0.1}}
    shared = {"model": "m", "temperature": 0.2, "max_tokens": 64, "min_p": 0.1}
    assert sent("anthropic", content, who="Ann") == shared | {
        "system": "Help Ann.",
        "messages": [ASK],
        "stop_sequences": ["END"],
        "top_k": 5,
    }
    assert sent("openai", content, who="Ann") == shared | {
        "messages": [{"role": "system", "content": "Help Ann."}, ASK],
        "stop": ["END"],
        "seed": 7,
    }


def test_parameters_take_the_asked_vendors_names(sent):
    assert sent("anthropic", {}) == {"model": "m", "max_tokens": 4096, "messages": [ASK]}
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA}}
    config = {"format": {"type": "json_schema", "schema": SCHEMA}}
    body = sent("anthropic", {"params": {"stop": "END", "max_completion_tokens": 9, "response_format": wanted}})
    assert (body["stop_sequences"], body["max_tokens"], body["output_config"]) == (["END"], 9, config)
    body = sent("openai", {"params": {"output_config": config, "stop_sequences": [], "tool_choice": "auto"}})
    assert body == {"model": "m", "messages": [ASK], "response_format": wanted}


@pytest.mark.parametrize("vendor", TYPES)
def test_the_caller_can_complete_a_prompt_with_no_model_or_messages(api, send, vendor):
    request = ok(api.draft("Be brief.", format=vendor))["request"]
    assert "model" not in request
    body = send(vendor, request | {"model": "m", "messages": [*request["messages"], ASK]})
    assert "Be brief." in json.dumps(body)


def test_tools_and_the_choice_among_them_are_converted(sent):
    flat = {"name": "weather", "description": "Looks up", "parameters": SCHEMA}
    theirs = {"name": "weather", "description": "Looks up", "input_schema": SCHEMA}
    wrapped = {"type": "function", "function": flat}
    by_anthropic = {"tool_choice": {"type": "tool", "name": "weather", "disable_parallel_tool_use": True}}
    by_openai = {"tool_choice": {"type": "function", "function": {"name": "weather"}}, "parallel_tool_calls": False}
    for tool, params in [(flat, by_openai), (theirs, by_anthropic), (wrapped, by_openai)]:
        content = {"tools": [tool, {"name": "off", "enabled": False}], "params": params}
        assert sent("anthropic", content).items() >= {"tools": [theirs], **by_anthropic}.items()
        assert sent("openai", content).items() >= {"tools": [wrapped], **by_openai}.items()
    body = sent("anthropic", {"tools": [{"name": "now"}], "params": {"tool_choice": "required"}})
    assert body["tools"] == [{"name": "now", "input_schema": {"type": "object", "properties": {}}}]
    assert body["tool_choice"] == {"type": "any"}


def call(number, arguments):
    return {"id": f"c{number}", "type": "function", "function": {"name": "weather", "arguments": arguments}}


def use(number, arguments):
    return {"type": "tool_use", "id": f"c{number}", "name": "weather", "input": arguments}


def result(number, **fields):
    return {"type": "tool_result", "tool_use_id": f"c{number}", **fields}


IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
IMAGE_URL = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
HISTORIES = {
    "openai": [
        {"role": "user", "content": [text("{{ look }}"), IMAGE_URL]},
        {"role": "assistant", "content": None, "tool_calls": [call(1, '{"city":"Oslo"}'), call(2, "{}")]},
        {"role": "tool", "tool_call_id": "c1", "content": "Rain"},
        {"role": "tool", "tool_call_id": "c2", "content": ""},
        {"role": "assistant", "content": "It rains."},
        ASK,
    ],
    "anthropic": [
        {"role": "user", "content": [text("{{ look }}"), IMAGE]},
        {"role": "assistant", "content": [use(1, {"city": "Oslo"}), use(2, {})]},
        {"role": "user", "content": [result(1, content="Rain"), result(2)]},
        {"role": "assistant", "content": "It rains."},
        ASK,
    ],
}


@pytest.mark.parametrize("written", TYPES)
@pytest.mark.parametrize("asked", TYPES)
def test_history_comes_in_the_asked_shape(sent, written, asked):
    assert sent(asked, HISTORY, history=HISTORIES[written])["messages"] == HISTORIES[asked]


def test_what_openai_lacks_is_moved_or_left_out(sent):
    thinking = {"type": "thinking", "thinking": "Hm", "signature": "s"}
    history = [
        {"role": "assistant", "content": [thinking, text("Looking", citations=None, **MARK), use(1, {})]},
        {"role": "user", "content": [result(1, content=[text("a"), IMAGE, text("b")]), text("Well?")]},
        {"role": "assistant", "content": "Done", "tool_calls": None, "annotations": []},
    ]
    assert sent("openai", HISTORY, history=history)["messages"] == [
        {"role": "assistant", "content": [text("Looking")], "tool_calls": [call(1, "{}")]},
        {"role": "tool", "tool_call_id": "c1", "content": "a\nb"},
        {"role": "user", "content": [IMAGE_URL, text("Well?")]},
        {"role": "assistant", "content": "Done"},
    ]


def test_anthropic_gets_system_messages_hoisted_and_no_blank_text(sent):
    history = [
        {"role": "user", "content": " \n"},
        {"role": "user", "content": [text(""), text("Hi")], "name": "ann"},
        {"role": "developer", "content": "Second"},
        {"role": "assistant", "content": "", "tool_calls": [call(1, "")]},
        {"role": "user", "content": [result(1, content=[text("")])]},
        {"role": "assistant", "content": "Answer:\n"},
    ]
    body = sent("anthropic", HISTORY | {"system": "First"}, history=history)
    assert body["system"] == [text("First"), text("Second")]
    assert body["messages"] == [
        {"role": "user", "content": [text("Hi")]},
        {"role": "assistant", "content": [use(1, {})]},
        {"role": "user", "content": [result(1, content=[])]},
        {"role": "assistant", "content": "Answer:"},
    ]


def sections(*texts, prefix="s"):
    """A text that starts with `|` has a cache break."""
    return [
        {"name": f"{prefix}{index}", "content": words.removeprefix("|"), "cache_break": words.startswith("|")}
        for index, words in enumerate(texts)
    ]


def test_the_marked_prefix_is_the_same_whatever_follows_it(sent):
    content = {"system": sections("Rules", "More", "|{{ now }}")}
    prefix = text("Rules\n\nMore\n\n", **MARK)
    assert sent("anthropic", content, now="noon")["system"] == [prefix, text("noon")]
    assert sent("anthropic", content, now=" ")["system"] == [prefix]
    assert sent("openai", content, now="noon")["messages"][0]["content"] == "Rules\n\nMore\n\nnoon"


def test_a_break_at_the_start_marks_what_comes_before(sent):
    body = sent("anthropic", {"system": sections("|a"), "tools": [{"name": "now", "input_schema": SCHEMA}]})
    assert (body["system"], body["tools"]) == ("a", [{"name": "now", "input_schema": SCHEMA, **MARK}])
    messages = [{"placeholder": "history"}, {"role": "user", "content": sections("|b", "|c", prefix="m")}]
    assert sent("anthropic", {"messages": messages}, history=[ASK])["messages"] == [
        {"role": "user", "content": [text("Hi", **MARK)]},
        {"role": "user", "content": [text("b\n\n", **MARK), text("c")]},
    ]


@pytest.mark.parametrize("written", [0, 1, 4])
def test_there_are_never_more_than_four_marks(sent, written):
    history = [{"role": "user", "content": [text("Hi", **MARK)]}] * written + [ASK]
    body = sent("anthropic", HISTORY | {"system": sections("a", "|b", "|", "|c", "|d", "|e", "|f")}, history=history)
    assert json.dumps(body).count("cache_control") == 4
    blocks = [text(body["system"])] if written == 4 else body["system"]
    assert "".join(block["text"] for block in blocks) == "a\n\nb\n\n\n\nc\n\nd\n\ne\n\nf"
    assert all(block["text"].strip() for block in blocks)


def test_what_cannot_be_a_request_is_refused_by_place_and_without_values(api):
    cases = [
        ("anthropic", {"params": {"temperature": 1.5}}, [], "params.temperature"),
        ("anthropic", {"params": {"response_format": {"type": "json_object"}}}, [], "params.response_format"),
        ("openai", {"tools": [{"name": "two words"}]}, [], "tools[0]"),
        ("openai", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, [], "tools[0]"),
        ("anthropic", HISTORY, [ASK, {"role": "assistant", "tool_calls": [call(1, "{hunter2")]}], "messages[1]"),
        ("anthropic", HISTORY, [{"role": "user", "content": [text("hunter2", **MARK)] * 5}], "the limit is 4"),
        ("openai", HISTORY, [{"role": "user", "content": [{"type": "hunter2"}]}], "messages[0]"),
        ("openai", {"state": "s", "questions": {"q": {"type": "noul", "instructions": "?"}}}, [], "decision"),
    ]
    for vendor in TYPES:
        cases.append((vendor, HISTORY, [{"role": "hunter2", "content": "x"}], "role"))
        cases.append((vendor, HISTORY, [{"role": "tool", "content": "hunter2"}], "tool_call_id"))
        cases.append((vendor, HISTORY, [{"role": "user", "content": {"a": "hunter2"}}], "content"))
    for vendor, content, history, word in cases:
        problem = refused(api.draft(content, {"history": history}, format=vendor), 422, "invalid_request", word)
        assert "hunter2" not in str(problem)
