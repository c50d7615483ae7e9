"""Keeps the text of one prompt current, with the official NATS client.

    pip install nats-py
    NATS_URL=nats://127.0.0.1:4222 PROMPTD_URL=http://127.0.0.1:7420 PROMPTD_TOKEN=... python subscriber.py team/faq

An event holds no text. It is a cue to fetch the prompt from the daemon, with this program's own token.
"""

import asyncio
import json
import os
import sys
from urllib.request import Request, urlopen

import nats
from nats.aio.msg import Msg


def render(reference: str) -> str:
    request = Request(
        os.environ.get("PROMPTD_URL", "http://127.0.0.1:7420") + "/v1/render",
        data=json.dumps({"ref": reference}).encode(),
        headers={"Authorization": f"Bearer {os.environ['PROMPTD_TOKEN']}", "Content-Type": "application/json"},
    )
    with urlopen(request, timeout=10) as response:
        return str(json.load(response)["system"])


async def follow(reference: str) -> None:
    name = reference.partition("@")[0]
    stale = asyncio.Event()
    checked: bytes | None = None

    async def on_event(message: Msg) -> None:
        event = json.loads(message.data)
        if name in [event["name"], *event.get("affects", [])] or event.get("affects_truncated"):
            if "label" in event:
                print(f"{event['name']}@{event['label']} moved to version {event['version']}", flush=True)
            stale.set()

    async def on_heartbeat(message: Msg) -> None:
        # An event can be lost with a connection, so look again whenever the log has moved.
        nonlocal checked
        if message.data != checked:
            checked = message.data
            stale.set()

    client = await nats.connect(os.environ.get("NATS_URL", "nats://127.0.0.1:4222"), max_reconnect_attempts=-1)
    await client.subscribe("promptd.events.>", cb=on_event)
    await client.subscribe("promptd.head", cb=on_heartbeat)

    text = None
    while await stale.wait():
        stale.clear()
        try:
            fetched = await asyncio.to_thread(render, reference)
        except OSError as error:
            print(f"cannot fetch {reference}: {error}", file=sys.stderr)
            checked = None  # The next heartbeat tries again.
            continue
        if fetched != text:
            text = fetched
            print(f"{reference} is now {text!r}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2 or "PROMPTD_TOKEN" not in os.environ:
        sys.exit(__doc__)
    asyncio.run(follow(sys.argv[1]))
