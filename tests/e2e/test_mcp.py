"""MCP with the official SDK, over both transports and both generations of the protocol."""

import contextlib
import json

import anyio
import httpx
import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from support.daemon import BINARY, eventually, ok, run_cli

pytestmark = pytest.mark.anyio
MAIN = {"syntax": "plain", "system": [{"name": "b", "content": "B", "order": 2}, {"name": "a", "content": "A"}]}
FAQ = {
    "system": '{% include "templates/main" %} {{ n + 1 }} {{ who }} {{ tags | join("+") }}',
    "messages": [{"placeholder": "history"}, {"role": "user", "content": "Go."}],
    "variables": {
        "n": {"type": "int", "required": True, "description": "A count"},
        "who": {"type": "str", "default": "you"},
        "tags": {"type": "list", "default": []},
    },
}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def agent(api):
    api.publish("templates/main", MAIN)
    api.publish("team/校对", FAQ, description="Answers")
    api.publish("secret/plan", "Hidden.")
    return api.grant("prompt:read", "prompt:update", names=["templates/*", "team/*"], name="agent")


@contextlib.asynccontextmanager
async def client_of(api, transport, **options):
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {api.token}"}, timeout=60, verify=False) as http:
        if transport == "http":
            server = streamable_http_client(f"{api.url}/mcp", http_client=http)
        else:
            env = {"PROMPTD_URL": api.url, "PROMPTD_TOKEN": api.token}
            server = StdioServerParameters(command=str(BINARY), args=["mcp"], env=env)
        with anyio.fail_after(60):
            async with Client(server, **options) as client:
                yield client


@pytest.fixture(params=["http auto", "http legacy", "stdio auto", "stdio legacy"])
def connect(request):
    transport, mode = request.param.split()
    return lambda api, **options: client_of(api, transport, mode=mode, **options)


async def call(client, tool, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert bool(result.is_error) == fails, result
    return json.loads(result.content[0].text)


async def test_an_agent_tunes_its_template_as_a_draft(api, agent, connect):
    async with connect(agent) as client:
        assert (await call(client, "list_agent_types")).items() >= {"agent_types": ["main"], "count": 1}.items()
        read = await call(client, "get_system_prompt")
        assert read["data"] == {"sections": MAIN["system"][::-1], "preambles": {}, "sections_count": 2}
        assert not (await call(client, "update_system_prompt", section_name="a", new_content="A"))["created"]
        assert not (await call(client, "update_system_prompt", section_name="a", new_content=" "))["success"]
        await call(client, "update_system_prompt", section_name="a", new_content="A2", reason="clearer")
        last = await call(client, "update_system_prompt", section_name="b", workflow_only="YES", reason="noise")
        assert (last["success"], last["live"], last["agent_type"]) == (True, False, "main")
        typo = await call(client, "update_system_prompt", fails=True, section_name="aa", new_content="x")
        assert typo["code"] == "section_not_found"
        await call(client, "get_system_prompt", fails=True, agent_type="nothing")
    assert api.text("templates/main") == "A\n\nB"
    drafts = ok(api.read("versions", name="templates/main"))["versions"][1:]
    assert [(it["actor"], it["reason"], it["draft"]) for it in drafts] == [
        ("agent", "clearer", True),
        ("agent", "noise", True),
    ]
    ok(api.promote("templates/main", last["version"]))
    assert api.text("templates/main") == "A2"


async def test_tools_for_any_prompt(api, agent, connect):
    name = "team/校对"
    ok(api.save(name, "Someone's draft."))
    async with connect(agent) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert {key for key, tool in tools.items() if not tool.annotations.read_only_hint} == {
            "update_system_prompt",
            "edit",
            "save",
        }
        assert all(
            "reason" in tools[key].input_schema["properties"] for key in ("update_system_prompt", "edit", "save")
        )
        assert [it["name"] for it in (await call(client, "list"))["prompts"]] == [name, "templates/main"]
        assert (await call(client, "render", ref=name, variables={"n": 1, "history": []}))["system"] == "A\n\nB 2 you "

        content = (await call(client, "show", ref=name))["content"]
        same = await call(client, "save", name=name, content=content)
        assert (same["version"], same["created"], same["live"]) == (1, False, True)
        saved = await call(client, "save", name=name, content=content | {"model": "m"}, reason="faster")
        assert (saved["version"], saved["live"]) == (3, False)
        difference = await call(client, "diff", **{"from": name, "to": f"{name}@3"})
        assert [change["field"] for change in difference["changes"]] == ["model"]
        assert not (await call(client, "edit", name=name, edits=[{"add": {"name": "more"}}]))["live"]

        assert (await call(client, "save", fails=True, name=name, content={}, labels=["stable"]))["code"] == "forbidden"
        assert (await call(client, "show", fails=True, ref="secret/plan"))["code"] == "forbidden"
        assert "name" in (await call(client, "save", fails=True, content={}))["message"]
        with pytest.raises(MCPError, match="no tool"):
            await client.call_tool("promote", {})


async def test_labelled_prompts_are_mcp_prompts(api, agent, connect):
    api.publish("team/trial", "Try.", label="canary")
    ok(api.save("team/draft", "Not yet."))
    async with connect(agent) as client:
        prompts = {prompt.name: prompt for prompt in (await client.list_prompts()).prompts}
        assert list(prompts) == ["team/trial@canary", "team/校对", "templates/main"]
        faq = prompts["team/校对"]
        assert [(it.name, it.required) for it in faq.arguments[:3]] == [("n", True), ("who", False), ("tags", False)]
        assert (faq.description, faq.arguments[0].description) == ("Answers", "A count (int, as JSON)")

        history = '[{"role": "assistant", "content": "Hi."}]'
        got = await client.get_prompt("team/校对", {"n": "41", "who": "7", "tags": '["x", "y"]', "history": history})
        expected = [("user", "A\n\nB 42 7 x+y"), ("assistant", "Hi."), ("user", "Go.")]
        assert [(it.role, it.content.text) for it in got.messages] == expected
        for name, arguments, cause in [
            ("team/校对", {"n": "many", "tags": ""}, "`n` must be `int`"),
            ("team/draft", {}, "no label"),
            ("secret/plan", {}, "prompt:read"),
        ]:
            with pytest.raises(MCPError, match=cause):
                await client.get_prompt(name, arguments)


@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_a_change_is_announced_to_a_listener(api, agent, transport):
    async with client_of(agent, transport) as client, client.listen(prompts_list_changed=True) as changes:
        api.publish("team/new", "New.")
        await anext(changes)
        assert "team/new" in [prompt.name for prompt in (await client.list_prompts()).prompts]


@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_a_change_is_announced_in_a_session(api, agent, transport):
    told = anyio.Event()

    async def receive(message):
        if getattr(message, "method", None) == "notifications/prompts/list_changed":
            told.set()

    async with client_of(agent, transport, mode="legacy", message_handler=receive) as client:
        api.publish("secret/plan", "Not for the agent.")
        ok(api.save("templates/main", "A draft."))
        await client.list_prompts()
        await anyio.sleep(0.2)
        assert not told.is_set()
        api.publish("templates/main", "Changed.")
        await told.wait()


async def test_stdio_outlives_a_restart(daemon, agent):
    async with client_of(agent, "stdio") as client, client.listen(prompts_list_changed=True) as changes:
        assert daemon.stop() == 0
        assert (await call(client, "list", fails=True))["code"] == "unreachable"
        daemon.start()
        await anext(changes)
        assert (await call(client, "list_agent_types"))["count"] == 1


def test_stdio_never_takes_the_admin_token(daemon):
    done = run_cli("mcp", env={"PROMPTD_DATA": str(daemon.data), "PROMPTD_URL": daemon.url}, input="", check=False)
    assert (done.returncode, done.stdout) == (1, "") and "PROMPTD_TOKEN" in done.stderr


def post(api, message, **headers):
    headers = {"Accept": "application/json, text/event-stream"} | headers
    return api.post("/mcp", json={"jsonrpc": "2.0", "id": 1, **message}, headers=headers)


def initialize(api, **headers):
    params = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    return post(api, {"method": "initialize", "params": params}, **headers)


def test_a_session_belongs_to_its_token_and_ends_with_it(api, agent):
    assert httpx.post(f"{api.url}/mcp", json={}).status_code == 401
    session = {"mcp-session-id": initialize(agent, Host="prompts.example:8443").headers["mcp-session-id"]}
    assert post(agent, {"method": "ping"}, **session).status_code == 200
    assert post(api, {"method": "ping"}, **session).status_code == 404

    token = next(it for it in ok(api.read("tokens"))["tokens"] if it["name"] == "agent")
    with agent.stream("GET", "/mcp", headers=session | {"Accept": "text/event-stream"}) as stream:
        assert stream.status_code == 200
        ok(api.delete(f"/v1/tokens/{token['id']}"))
        stream.read()
    assert post(agent, {"method": "ping"}, **session).status_code == 401


def test_a_tokens_sessions_are_bounded(api, agent):
    sessions = [initialize(agent).headers["mcp-session-id"] for _ in range(256)]
    assert "256" in ok(initialize(agent), 429)["detail"]
    assert initialize(api).status_code == 200
    assert agent.delete("/mcp", headers={"mcp-session-id": sessions[0]}).status_code == 204
    eventually(lambda: initialize(agent).status_code == 200)


def test_the_route_is_described_and_counted(api):
    assert ok(api.get("/openapi.json"))["paths"]["/mcp"].keys() == {"get", "post", "delete"}
    assert api.post("/mcp", json={}, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert 'promptd_http_requests_total{method="POST",route="/mcp",status="4xx"} 1\n' in api.get("/metrics").text


@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_a_huge_integer_is_refused_and_not_rounded(agent, transport):
    async with client_of(agent, transport) as client:
        answer = await client.call_tool("render", {"ref": "team/校对", "variables": {"n": 1, "tags": [10**30]}})
    assert answer.is_error and "64 bits" in answer.content[0].text
