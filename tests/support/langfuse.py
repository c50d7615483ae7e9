"""Langfuse's routes, as its SDKs call them."""

from urllib.parse import quote

import httpx

from support.daemon import ok


def link(name, **selector):
    [(key, value)] = selector.items()
    return f"@@@langfusePrompt:name={name}|{key}={value}@@@"


def keys(api):
    return {"LANGFUSE_BASE_URL": api.url, "LANGFUSE_PUBLIC_KEY": "pk-ignored", "LANGFUSE_SECRET_KEY": api.token}


def declined(response, status, *words):
    message = ok(response, status)["message"]
    assert all(word in message for word in words), message


class Routes(httpx.Client):
    def __init__(self, api):
        super().__init__(base_url=f"{api.url}/api/public", auth=("pk-ignored", api.token), timeout=60, verify=False)

    def create(self, name, prompt, *labels, **fields):
        kind = "text" if isinstance(prompt, str) else "chat"
        return self.post("/v2/prompts", json={"name": name, "prompt": prompt, "type": kind, "labels": labels, **fields})

    def add(self, name, prompt, *labels, **fields):
        return ok(self.create(name, prompt, *labels, **fields), 201)

    def fetch(self, name, **query):
        return self.get(f"/v2/prompts/{quote(name, safe='')}", params=query)

    def text(self, name, **query):
        return ok(self.fetch(name, **query))["prompt"]

    def relabel(self, name, version, *labels):
        return self.patch(f"/v2/prompts/{quote(name, safe='')}/versions/{version}", json={"newLabels": labels})

    def remove(self, name, **query):
        return self.delete(f"/v2/prompts/{quote(name, safe='')}", params=query)

    def versions(self, **query):
        return {row["name"]: row["versions"] for row in ok(self.get("/v2/prompts", params=query))["data"]}
