"""What can be asked of the daemon, as it says itself: the route table, and the tools and prompts of MCP."""

import json
from dataclasses import dataclass, field
from urllib.parse import quote

MCP_PATH = "/mcp"
MCP_HEADERS = {"Accept": "application/json, text/event-stream"}
MCP_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@dataclass
class Operation:
    method: str
    path: str
    # The schemas of the path's parameters, the query and the body, by the names `path`, `query` and `body`.
    schemas: dict = field(default_factory=dict)
    # The document that a `$ref` in those points into.
    document: dict = field(default_factory=dict)
    # Whether its answer goes on until the token is revoked.
    is_feed: bool = False
    # For MCP, the JSON-RPC method and the tool.
    rpc: str | None = None
    tool: str | None = None

    def __str__(self):
        return " ".join(filter(None, ["MCP", self.rpc, self.tool] if self.rpc else [self.method, self.path]))

    def request(self, arguments):
        """The request for these arguments, as keywords for httpx."""
        body = arguments.get("body")
        if self.rpc:
            params = {"name": self.tool, "arguments": body} if self.tool else body or {}
            body = {"jsonrpc": "2.0", "id": 1, "method": self.rpc, "params": params}
        url = self.path.format_map({key: quote(str(value)) for key, value in arguments.get("path", {}).items()})
        request = {"method": self.method, "url": url, "params": arguments.get("query"), "json": body}
        return {key: value for key, value in request.items() if value is not None}

    def succeeded(self, response):
        if not (self.rpc and response.is_success):
            return response.is_success
        message = rpc_message(response)
        return "result" in message and not message["result"].get("isError")


def rpc_message(response):
    """In a session, the answer comes as the last of some server-sent events."""
    data = [line.removeprefix("data:") for line in response.text.splitlines() if line.startswith("data:")]
    return json.loads(data[-1] if data else response.text)


def parameters_schema(parameters, place):
    found = [parameter for parameter in parameters if parameter["in"] == place]
    return {
        "properties": {parameter["name"]: parameter["schema"] for parameter in found},
        "required": [parameter["name"] for parameter in found if parameter.get("required")],
    }


def http_operations(openapi):
    for path, methods in openapi["paths"].items():
        for method, described in methods.items():
            schemas = {place: parameters_schema(described.get("parameters", []), place) for place in ["path", "query"]}
            if "requestBody" in described:
                schemas["body"] = described["requestBody"]["content"]["application/json"]["schema"]
            is_feed = list(described["responses"].get("200", {}).get("content", {})) == ["text/event-stream"]
            yield Operation(method.upper(), path, schemas, openapi, is_feed)


def mcp_operations(tools):
    for tool in tools:
        schema = tool["inputSchema"]
        yield Operation("POST", MCP_PATH, {"body": schema}, schema, rpc="tools/call", tool=tool["name"])
    yield Operation("POST", MCP_PATH, rpc="prompts/list")
    by_reference = {"properties": {"name": {"$ref": "#/Reference"}}, "required": ["name"]}
    yield Operation("POST", MCP_PATH, {"body": by_reference}, {"Reference": {"type": "string"}}, rpc="prompts/get")
