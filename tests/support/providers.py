"""A loopback stand-in for the model providers. The vendors' SDKs check all that it takes and gives."""

import json
import select
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pydantic
import pytest
from anthropic.types import Message, MessageCreateParams, RawMessageStreamEvent
from openai.types.chat import ChatCompletion, ChatCompletionChunk, CompletionCreateParams
from typesafe_sdk._schemas.models import SystemOneRequest, SystemOneResponse

from support.daemon import ok

KEY = "sk-test-7Hq2LmZx9VbN4cRt8Wy1"
WORDS = ["It ", "is ", "dimmable ✓"]
TEXT = "".join(WORDS)
QUESTIONS = {
    "urgent": {"type": "noul", "instructions": "Is it urgent?"},
    "team": {"type": "choice", "instructions": "Whose is it?", "criteria": {"ops": "Outages", "other": None}},
    "harm": {"type": "score", "instructions": "How bad is it?", "criteria": ["Low", "High"]},
}
ANSWERS = {
    "urgent": {"type": "noul", "noul": 0.97},
    "team": {"type": "choice", "choice": "ops", "confidence": 0.9, "probabilities": {"ops": 0.95, "other": 0.05}},
    "harm": {
        "type": "score",
        "score": 0.8,
        "confidence": 0.7,
        "legend": {"0": "Low", "1": "High"},
        "probabilities": {"0": 0.2, "1": 0.8},
    },
}
REQUESTS = {
    "/v1/systemone": pydantic.TypeAdapter(SystemOneRequest),
    "/v1/messages": pydantic.TypeAdapter(MessageCreateParams),
    "/v1/chat/completions": pydantic.TypeAdapter(CompletionCreateParams),
}
# Anthropic's API takes these, and its SDK no longer names them.
SAMPLING = {"temperature", "top_p", "top_k"}


def chat(model, **fields):
    return {"system": "Be brief.", "messages": [{"role": "user", "content": "{{ q }}"}], "model": model, **fields}


def decision(model, **fields):
    return {"state": '{"ticket": {{ q | tojson }}}', "questions": QUESTIONS, "model": model, **fields}


def run(api, content, q="Why?", **fields):
    return api.post("/v1/run", json={"draft": content, "variables": {"q": q}, **fields})


def events_of(response):
    """The name and data of each event of a streamed run."""
    assert response.headers["content-type"] == "text/event-stream", response.text
    blocks = [dict(line.split(": ", 1) for line in block.split("\n")) for block in response.text.strip().split("\n\n")]
    return [(block["event"], json.loads(block["data"])) for block in blocks]


def checked(kind, value):
    pydantic.TypeAdapter(kind).validate_python(value)
    return value


def drained(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: drained(item) for key, item in value.items()}
    return [drained(item) for item in value] if isinstance(value, list) or hasattr(value, "__next__") else value


def system_one(answers=ANSWERS):
    usage = {"input_tokens": 90, "output_tokens": 9}
    return checked(SystemOneResponse, {"model": "answering-1", "answers": answers, "usage": usage})


def message(text=TEXT, stop="end_turn", blocks=()):
    content = [{"type": "text", "text": text}] * bool(text) + list(blocks)
    usage = {"input_tokens": 4, "cache_read_input_tokens": 8, "output_tokens": 3}
    fields = {"id": "msg_1", "type": "message", "role": "assistant", "model": "answering-1"}
    return checked(Message, fields | {"content": content, "stop_reason": stop, "usage": usage})


def message_events(stop="end_turn", arguments=()):
    text = [{"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in WORDS]]
    pieces = [{"type": "input_json_delta", "partial_json": piece} for piece in arguments]
    tool = [{"type": "tool_use", "id": "call_1", "name": "search", "input": {}}, pieces]
    events = [{"type": "message_start", "message": message("", None)}]
    for index, (block, deltas) in enumerate([text, tool] if arguments else [text]):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 3}})
    first, *rest = [checked(RawMessageStreamEvent, event) for event in [*events, {"type": "message_stop"}]]
    return [first, {"type": "ping"}, *rest]


COMPLETION = {"id": "chatcmpl-1", "created": 1, "model": "answering-1"}
COUNTS = {"usage": {"prompt_tokens": 12, "completion_tokens": 3, "total_tokens": 15}}


def completion(text=TEXT, stop="stop", **fields):
    choice = {"index": 0, "finish_reason": stop, "message": {"role": "assistant", "content": text, **fields}}
    return checked(ChatCompletion, COMPLETION | COUNTS | {"object": "chat.completion", "choices": [choice]})


def completion_events(stop="stop", arguments=()):
    calls = [{"id": "call_1", "type": "function", "function": {"name": "search"}}] * bool(arguments)
    calls += [{"function": {"arguments": piece}} for piece in arguments]
    deltas = [{"content": word} for word in WORDS] + [{"tool_calls": [call | {"index": 0}]} for call in calls]
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": stop}]
    chunks = [{"choices": [choice | {"index": 0}]} for choice in choices] + [{"choices": [], **COUNTS}]
    common = COMPLETION | {"object": "chat.completion.chunk"}
    return [*(checked(ChatCompletionChunk, common | chunk) for chunk in chunks), "[DONE]"]


@dataclass
class Reply:
    """A `body` that is a list is sent as events. `hang` then waits for the caller to leave; `cut` breaks off."""

    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    hang: bool = False
    cut: bool = False


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict
    port: int
    time: float


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        mock, body = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        mock.seen.append(Seen(self.path, headers, body, self.client_address[1], time.time()))
        reply = mock.script.pop(0) if mock.script else mock.answer(self.path, body)
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        try:
            if reply.body is not None:
                self.send(reply)
            if reply.hang:
                select.select([self.connection], [], [], 60)
                mock.abandoned.append(body)
            self.close_connection = reply.hang or reply.cut
        except ConnectionError:
            self.close_connection = True

    def send(self, reply):
        def event(data):
            name = f"event: {data['type']}\n" if isinstance(data, dict) and "type" in data else ""
            return f"{name}data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()

        is_stream = isinstance(reply.body, list)
        whole = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        own = {"content-type": "text/event-stream" if is_stream else "application/json", "transfer-encoding": "chunked"}
        for name, value in (own | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in filter(None, map(event, reply.body) if is_stream else [whole]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if not (reply.hang or reply.cut):
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class Mock(ThreadingHTTPServer):
    """Gives the replies in `script` first, and after them those of `answer`."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.seen, self.abandoned = [], [], []

    def answer(self, path, body):
        if path == "/v1/systemone":
            return system_one()
        whole, events = (message, message_events) if path == "/v1/messages" else (completion, completion_events)
        return events() if body.get("stream") else whole()

    def install(self, api):
        """Adds a provider and a model under each driver's name, and `DRIVER-judge` for structured output."""
        for driver in ["typesafe", "anthropic", "openai", "openai_compatible"]:
            ok(api.put(f"/v1/providers/{driver}", json={"driver": driver, "base_url": self.url, "api_key": KEY}))
            model = {"provider": driver, "model_id": f"{driver}-1", "kind": "decision"}
            if driver != "typesafe":
                ok(api.put(f"/v1/models/{driver}-judge", json=model | {"structured_output": True}))
                model["kind"] = "generative"
            ok(api.put(f"/v1/models/{driver}", json=model))
        return api

    def check_requests(self):
        for seen in self.seen:
            taken = drained(REQUESTS[seen.path].validate_python(seen.body))
            # Validation drops the fields that the vendor does not know.
            if isinstance(taken, dict):
                assert taken == {name: value for name, value in seen.body.items() if name in taken}
                assert set(seen.body) - set(taken) <= SAMPLING


@pytest.fixture
def mock():
    with Mock() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
    server.check_requests()


@pytest.fixture
def stocked(api, mock):
    """The API, with the mock's providers and models in its catalogue."""
    return mock.install(api)
