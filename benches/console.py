"""Times the console in Chromium over a large registry: `python benches/console.py BINARY [--quick]`.

Each figure is taken in the page, from the navigation or the key press to the frame that shows its result.
"""

import argparse
import contextlib
import http.client
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

TOKEN = "benchmark-token-of-no-value"
WRITERS = 32
RANDOM = random.Random(1)
WORDS = ["".join(RANDOM.choices("abcdefghijklmnopqrstuvwxyz", k=RANDOM.randint(3, 9))) for _ in range(20_000)]

# Resolves with the time since the navigation or the last key press, once `isDone` holds and a frame is drawn.
WATCH = """
let pressed = 0;
addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
window.timeUntil = (isDone) => new Promise((resolve, reject) => {
  setTimeout(() => reject(new Error(`nothing showed: ${document.body.innerText.slice(0, 300)}`)), 60000);
  const observer = new MutationObserver(() => {
    if (!isDone()) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - pressed)));
  });
  observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
});
window.firstView = timeUntil(() => document.querySelector(".entry, .turns pre"));
"""
SEARCHED = """q => {
  const isDone = () => document.querySelector(".search input").value === q && location.hash.endsWith(q)
    && document.querySelector(".library > [aria-busy=false]");
  window.shown = timeUntil(isDone);
}"""
PREVIEWED = """typed => {
  window.shown = timeUntil(() => document.querySelector(".turns pre").textContent.startsWith(typed));
}"""


def post(connection: http.client.HTTPConnection, route: str, body: object = None) -> Any:
    connection.request("POST", f"/v1/{route}", json.dumps(body).encode(), {"Authorization": f"Bearer {TOKEN}"})
    answer = connection.getresponse()
    text = answer.read()
    assert answer.status < 300, text
    return json.loads(text)


@contextlib.contextmanager
def daemon(binary: Path, data: str) -> Iterator[str]:
    """Gives its address."""
    command = [str(binary), "serve", "--data", data, "--listen", "127.0.0.1:0", "--log", "error"]
    env = {key: value for key, value in os.environ.items() if not key.startswith("PROMPTD_")}
    with subprocess.Popen(command, env=env | {"PROMPTD_ADMIN_TOKEN": TOKEN}, stdout=subprocess.PIPE) as process:
        try:
            ready = process.stdout and re.search(r"http://(\S+)\. ", process.stdout.readline().decode())
            assert ready, "the daemon did not start"
            yield ready[1]
        finally:
            process.terminate()


def prose(seed: object, size: int) -> str:
    words = random.Random(str(seed)).choices(WORDS, k=size // 6)
    return "\n".join(" ".join(words[start : start + 20]) for start in range(0, len(words), 20))[:size]


def fill(address: str, prompts: int, commits: int) -> None:
    """Prompts of 3 KB in 100 folders. Each commit rewrites a third of one, and every tenth ends on a draft."""

    def write(writer: int) -> None:
        connection, rounds = http.client.HTTPConnection(address), commits // prompts
        for number in range(writer, prompts, WRITERS):
            kept = {"name": "kept", "content": prose(number, 2000)}
            for version in range(rounds):
                content = {"system": [kept, {"name": "edited", "content": prose((number, version), 1000)}]}
                labels = [] if version == rounds - 1 and number % 10 == 0 else ["stable"]
                about = {"description": prose(-number, 60), "tags": [f"tag-{number % 30}"]} if version == 0 else {}
                name = f"team-{number % 100}/prompt-{number}"
                post(connection, "versions", {"name": name, "content": content, "labels": labels, **about})

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS)))
    parts = [{"name": f"part-{n}", "content": prose(n, 5000) + " {{ user }}"} for n in range(20)]
    loop = "{% for n in range(3) %}{{ user | upper }}{% endfor %}"
    for name, system in {"one-text": prose(0, 100_000), "sections": parts, "worker": prose(0, 100_000) + loop}.items():
        large = {"name": f"large/{name}", "content": {"system": system}, "labels": ["stable"]}
        post(http.client.HTTPConnection(address), "versions", large)


def open_view(browser: Browser, address: str, view: str) -> tuple[Page, float]:
    """In a browser with nothing cached, signing in on the way."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(WATCH)
    code = post(http.client.HTTPConnection(address), "sign-in-codes")["code"]
    page.goto(f"http://{address}/#/{view}code={code}")
    return page, page.evaluate("firstView")


def type_slowly(page: Page, text: str, watcher: str) -> list[float]:
    times = []
    for end in range(1, len(text) + 1):
        page.evaluate(watcher, text[:end])
        page.keyboard.press(text[end - 1])
        times.append(page.evaluate("shown"))
        time.sleep(0.1)
    return times


def report(case: str, times: list[float], goal: int) -> None:
    p95 = sorted(times)[min(len(times) - 1, int(len(times) * 0.95))]
    figures = f"median {statistics.median(times):5.0f} ms, p95 {p95:5.0f} ms, worst {max(times):5.0f} ms"
    print(f"{case:34} {figures} of {len(times):2}; goal {goal} ms {'met' if p95 <= goal else 'MISSED'}", flush=True)


def measure(browser: Browser, address: str, repeats: int) -> None:
    # First, since opening the library makes the daemon read what it searches. This races that.
    page, times = open_view(browser, address, "?")[0], []
    for word in ["q", "prompt-142", *WORDS[:repeats]]:
        page.locator(".search input").fill("")
        page.locator(".library > [aria-busy=false]").wait_for()
        times += type_slowly(page, word, SEARCHED)
    report("search: the first after a start", times[:1], 100)
    report("search: each key", times[1:], 100)
    page.close()

    for case, view in [("first view: library", "?"), ("first view: editor, 100 KB", "prompt?name=large/sections&")]:
        times = []
        for _ in range(repeats):
            page, took = open_view(browser, address, view)
            times.append(took)
            page.close()
        report(case, times, 1000)

    for name in ["one-text", "sections", "worker"]:
        page = open_view(browser, address, f"prompt?name=large/{name}&")[0]
        page.locator(".cm-content").first.press("Control+Home")
        time.sleep(1)
        report(f"preview: 100 KB, {name}", type_slowly(page, "Typed" * repeats, PREVIEWED), 100)
        page.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--quick", action="store_true", help="200 prompts and 400 commits, to check that it runs")
    arguments = parser.parse_args()
    prompts, commits, repeats = (200, 400, 3) if arguments.quick else (10_000, 100_000, 10)
    with tempfile.TemporaryDirectory() as data:
        with daemon(arguments.binary, data) as address:
            fill(address, prompts, commits)
        print(f"{prompts} prompts, {commits} commits, on a daemon that has just started", flush=True)
        with daemon(arguments.binary, data) as address, sync_playwright() as playwright:
            path = shutil.which("chromium") or shutil.which("chromium-browser")
            measure(playwright.chromium.launch(executable_path=path, args=["--disable-gpu"]), address, repeats)


if __name__ == "__main__":
    main()
