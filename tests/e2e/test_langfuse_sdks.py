"""Langfuse's official SDKs, given only our address and a token."""

import subprocess
import uuid

import pytest
from langfuse import Langfuse
from langfuse.api import NotFoundError
from support.daemon import CLEAN_ENV, ROOT
from support.langfuse import keys, link
from support.server import serving


def client(api, **options):
    # The SDK keeps one set of connections for each public key.
    return Langfuse(base_url=api.url, public_key=f"pk-{uuid.uuid4()}", secret_key=api.token, **options)


def test_the_python_sdk(api):
    sdk, name, fresh = client(api, tracing_enabled=False), "team/a b+é%", {"cache_ttl_seconds": 0, "max_retries": 0}
    assert sdk.auth_check()
    sdk.create_prompt(name="shared/tone", prompt="Be {{tone}}.", labels=["production"])
    text = link("shared/tone", label="production") + " Help {{user}}."
    first = sdk.create_prompt(name=name, prompt=text, labels=["production"], tags=["a"], config={"top_p": 1})
    assert (first.version, first.prompt) == (1, text)
    sdk.create_prompt(name=name, prompt="Second {{user}}", commit_message="shorter")

    live = sdk.get_prompt(name, **fresh)
    assert (live.compile(tone="kind", user="Ana"), live.config, live.tags) == (
        "Be kind. Help Ana.",
        {"top_p": 1},
        ["a"],
    )
    assert sdk.update_prompt(name=name, version=2, new_labels=["production"]).labels == ["production", "latest"]
    assert sdk.get_prompt(name, **fresh).commit_message == "shorter"

    messages = [{"role": "system", "content": "Help {{user}}"}, {"type": "placeholder", "name": "history"}]
    sdk.create_prompt(name="team/chat", type="chat", prompt=messages, labels=["production"])
    history = [{"role": "user", "content": "Hi"}]
    compiled = sdk.get_prompt("team/chat", type="chat", **fresh).compile(user="Ana", history=history)
    assert compiled == [{"role": "system", "content": "Help Ana"}, *history]

    assert [row.versions for row in sdk.api.prompts.list().data] == [[1], [1, 2], [1]]
    assert [row.production_version for row in sdk.api.prompts.list_v3().data] == [1, 2, 1]
    sdk.api.prompts.delete("team/chat")
    with pytest.raises(NotFoundError):
        sdk.get_prompt("team/chat", **fresh)
    assert sdk.create_prompt(name="team/chat", prompt="Again").version == 2
    sdk.api.prompts.delete("team/chat", label="latest")
    assert [row.name for row in sdk.api.prompts.list_v3().data] == ["shared/tone", name]


def test_two_python_clients_keep_prompts_here_and_traces_elsewhere(api):
    posted = []
    api.publish("p", "Hi", "production")
    with serving(lambda request, body: posted.append((request.path, body)) or (200, {}, {})) as url:
        traces = Langfuse(base_url=url, public_key=f"pk-{uuid.uuid4()}", secret_key="sk")
        prompt = client(api, tracing_enabled=False).get_prompt("p")
        with traces.start_as_current_observation(name="answer", as_type="generation", input=prompt.compile()):
            pass
        traces.shutdown()
    assert [path for path, _ in posted] == ["/api/public/otel/v1/traces"]


def test_the_javascript_sdk(api):
    script = ROOT / "tests/node/langfuse.js"
    done = subprocess.run(["node", script], env=CLEAN_ENV | keys(api), capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "done" in done.stdout, done.stdout + done.stderr
