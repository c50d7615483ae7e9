"""The guides do what they show, and every link leads somewhere."""

import re
import shutil
import subprocess

import pytest
from support.daemon import BINARY, CLEAN_ENV, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
END = "--- end of command ---"


@pytest.mark.parametrize("page", ["quickstart.md", "layers.md"])
def test_a_guide_prints_what_it_shows(start_daemon, tmp_path, page):
    shutil.copytree(ROOT / "examples/prompts", tmp_path / "examples/prompts")
    api = start_daemon("--watch", tmp_path / "examples/prompts").api
    sessions = "".join(re.findall(r"```console\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", sessions, re.MULTILINE)
    # The guide pauses for a person. `reload` waits for the watcher however slow the machine is.
    script = "sleep() { promptd reload >/dev/null; }\n" + "".join(
        f"{command}\necho; echo '{END}'\n" for command, _ in steps
    )
    env = CLEAN_ENV | {
        "PATH": f"{BINARY.parent}:{CLEAN_ENV['PATH']}",
        "PROMPTD_URL": api.url,
        "PROMPTD_TOKEN": api.token,
    }
    done = subprocess.run(
        ["bash", "-e", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(steps) > 5
    for (command, shown), printed in zip(steps, done.stdout.split(END)[:-1], strict=True):
        pattern = ".*".join(map(re.escape, shown.strip().split("...")))
        assert re.fullmatch(pattern, printed.strip(), re.DOTALL), f"$ {command}\n{printed}"


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(
            r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        ):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.is_file() else []
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            if not target.exists() or anchor and anchor not in anchors:
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_test_that_the_docs_name_exists():
    tests = "".join(
        file.read_text()
        for file in (ROOT / "tests").rglob("*")
        if file.suffix in (".py", ".rs") and "node_modules" not in file.parts
    )
    named = {name for page in PAGES for name in re.findall(r"\b(test_\w+)\b(?![.\w])", page.read_text())}
    assert named and [name for name in named if f"{name}(" not in tests] == []
