"""The example programs, against a stand-in for the model that repeats its system prompt."""

import http.server
import json
import sys
import threading

import pytest
from support.clients import EXAMPLES
from support.daemon import ROOT, eventually, ok

pytest_plugins = ["support.clients", "support.nats"]


@pytest.fixture
def model():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.requests.append(request)
            text = request.get("system", request["messages"][0]["content"]).replace("\n", " ")
            anthropic, openai = {"content": [{"type": "text", "text": text}]}, {"message": {"content": text}}
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(anthropic | {"choices": [openai]}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_the_python_assistant(daemon, model, start_program):
    api, env = daemon.api, {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "test"}
    chat = start_program(api, sys.executable, ROOT / "examples/assistant.py", "Guest", "user@example.com", **env)
    assert chat.say("Hi") == "[packaged] You are a helpful assistant. You are talking to Guest."
    api.cli("seed")
    assert "Guest <user@example.com>" in eventually(lambda: "system@1]" in (line := chat.say("Hi")) and line)
    api.publish("assistant/system", {"system": "Brief", "params": {"temperature": 0.5, "max_tokens": 9}})
    eventually(lambda: chat.say("Hi") == "[assistant/system@2] Brief")
    assert [model.requests[-1][name] for name in ("temperature", "max_tokens")] == [0.5, 9]
    daemon.kill()
    eventually(lambda: chat.say("Hi") == "[assistant/system@2, stale] Brief")
    chat.finish()


def test_the_rust_agent(api, model, start_program):
    agent = start_program(api, EXAMPLES / "agent", LLM_URL=model.url, LLM_MODEL="small", LLM_KEY="test")
    assert agent.say("Task") == "Do the task by this plan: List the steps that the task needs."
    api.publish("agent/plan", "Plan")
    api.publish("agent/act", {"system": "Act on {{ plan }}", "params": {"max_tokens": 9}})
    eventually(lambda: agent.say("Task") == "Act on Plan")
    assert [model.requests[-1][name] for name in ("model", "max_tokens")] == ["small", 9]
    agent.finish()


def test_the_node_follower(start_daemon, broker, start_program):
    api = start_daemon("--nats", broker.url).api
    for text in ("old", "new"):
        for name in ("a", "b"):
            api.publish(name, text)
    follower = start_program(api, "node", ROOT / "examples/node/follow.js", "a", "b", "c", NATS_URL=broker.url)
    assert json.loads(follower.read()) == ["new", "new", None]
    ok(api.post("/v1/promotions", json={"moves": [{"name": name, "label": "stable", "version": 1} for name in "ab"]}))
    assert json.loads(follower.read()) == ["old", "old", None]
