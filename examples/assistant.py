"""A chat assistant that reads its prompt on every turn, and keeps answering when the registry is down.

    pip install ./python anthropic
    promptd seed
    PROMPTD_TOKEN=... ANTHROPIC_API_KEY=... python examples/assistant.py Guest user@example.com

Promote a version of `assistant/system` while it runs: the next answer uses it.
"""

import sys

import promptd
from anthropic import Anthropic
from anthropic.types import MessageParam

SYSTEM = promptd.Prompt(
    "assistant/system@stable",
    "You are a helpful assistant. You are talking to {{ display_name }}.",
    ref_env="ASSISTANT_PROMPT_REF",
    override_env="ASSISTANT_SYSTEM_PROMPT",
    model="claude-sonnet-4-6",
    drivers=["anthropic"],
    max_tokens=1024,
)


def chat(name: str, email: str) -> None:
    claude = Anthropic()
    messages: list[MessageParam] = []
    model = None
    with promptd.Client("assistant") as prompts:
        for question in sys.stdin:
            answer = prompts.ask(SYSTEM, {"display_name": name, "email": email}, conversation_model=model, key=email)
            model = answer.model
            assert model and answer.max_tokens, "SYSTEM gives both"
            messages.append({"role": "user", "content": question.strip()})
            reply = claude.messages.create(
                model=model,
                max_tokens=answer.max_tokens,
                system=answer.system,
                messages=messages,
                extra_body={} if answer.temperature is None else {"temperature": answer.temperature},
            )
            text = "".join(block.text for block in reply.content if block.type == "text")
            messages.append({"role": "assistant", "content": text})
            print(f"[{answer.ref or answer.source}{', stale' if answer.stale else ''}] {text}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: assistant.py NAME EMAIL")
    chat(sys.argv[1], sys.argv[2])
