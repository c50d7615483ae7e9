"""The guides do what they show, and every link leads somewhere."""

import functools
import re
import shutil
import subprocess

import pytest
from support.daemon import BINARY, CLEAN_ENV, ROOT, run_cli
from support.langfuse import Routes, keys

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
END = "--- end of command ---"
# The guide pauses for a person, and `reload` waits for the watcher however slow the machine is. A refusal must fail.
PRELUDE = """
sleep() { promptd reload >/dev/null; }
curl() { command curl --fail-with-body --noproxy '*' "$@"; }
"""

FAQ = "for n in 1 2 3 4; do echo $n | promptd save team/faq - --as md --label stable; done"
# For each page: what it takes for granted, then how each `sh` block that is run begins.
# The others never end, or need a model or a webhook's receiver.
EXAMPLES = {
    "api.md": ["", 'curl "$PROMPTD_URL/v1/render'],
    "cli.md": ["", "echo 'Hello", "promptd promote", "promptd token create"],
    "clients.md": [FAQ, "curl -s $PROMPTD_URL/v1/batch"],
    "erasure.md": [
        "printf leaked-key-123 >secret.txt; promptd save own/notes secret.txt --scope user:u17",
        "promptd erase --text-from",
        "promptd erase --scope",
    ],
    "git.md": ["mkdir prompts; echo Hi >prompts/a.md", "promptd push", "promptd token create"],
    "mcp.md": ["", "curl"],
    "releases.md": [FAQ, "promptd policy set", "promptd canary"],
    "requests.md": ["", "curl"],
    "rights.md": ["", "promptd token create"],
    "sections.md": ["", "echo", "curl"],
    "workers.md": ["", "curl"],
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def run_script(script, api, folder, env=None):
    own = {"PATH": f"{BINARY.parent}:{CLEAN_ENV['PATH']}", "PROMPTD_URL": api.url, "PROMPTD_TOKEN": api.token}
    command, env = ["bash", "-e", "-c", PRELUDE + script], CLEAN_ENV | own | (env or {})
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def follow(page, api, folder, env=None):
    """Runs a page's `console` blocks. `...` in what they show stands for any text."""
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE)
    output = run_script("".join(f"{command}\necho; echo '{END}'\n" for command, _ in steps), api, folder, env)
    assert steps
    for (command, shown), printed in zip(steps, output.split(END)[:-1], strict=True):
        pattern = ".*".join(map(re.escape, shown.strip().split("...")))
        assert re.fullmatch(pattern, printed.strip(), re.DOTALL), f"$ {command}\n{printed}"


@pytest.fixture
def with_examples(start_daemon, tmp_path):
    shutil.copytree(ROOT / "examples/prompts", tmp_path / "examples/prompts")
    return start_daemon("--watch", tmp_path / "examples/prompts").api


@pytest.mark.parametrize("page", ["quickstart.md", "layers.md", "lint.md"])
def test_a_guide_prints_what_it_shows(with_examples, tmp_path, page):
    follow(page, with_examples, tmp_path)


@pytest.mark.parametrize("page", ["from-git.md", "from-prompts-config.md"])
def test_a_move_from_files_goes_as_shown(api, tmp_path, page):
    follow(page, api, tmp_path)


def test_the_move_from_langfuse_goes_as_shown(api, start_daemon, tmp_path):
    # A second daemon stands in for Langfuse.
    source = start_daemon().api
    for text in ["Review {{movie}}.", "Review {{movie}} in one line."]:
        Routes(source).add("movie-critic", text, "production")
    follow("from-langfuse.md", api, tmp_path, keys(source))


@pytest.mark.parametrize("page", EXAMPLES)
def test_a_page_has_examples_that_run(with_examples, tmp_path, page):
    setup, *starts = EXAMPLES[page]
    chosen = [[block for block in blocks(page, "sh") if block.startswith(start)] for start in starts]
    assert all(chosen)
    run_script("\n".join([setup, *(found[0] for found in chosen)]), with_examples, tmp_path)


@functools.cache
def usage(*command):
    """A command's subcommands and flags."""
    text = run_cli(*command, "--help").stdout
    commands = re.search(r"^Commands:\n(.*?)\n\n", text, re.DOTALL | re.MULTILINE)
    return re.findall(r"^  (\S+)", commands[1] if commands else "", re.MULTILINE), re.findall(r"--[\w-]+", text)


def test_every_command_and_flag_that_the_docs_show_exists():
    unknown = []
    for page in PAGES:
        text = page.read_text().replace("\\\n", " ")
        code = "".join(re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL))
        lines = re.findall(r"`promptd ([a-z][^`]*)`", text)
        lines += re.findall(r"(?:^|\$ |\$\(|[|;] )promptd ([a-z][^|;#)\n]*)", code, re.MULTILINE)
        for words in map(str.split, lines):
            command = ()
            while words and words[0] in usage(*command)[0]:
                command += (words.pop(0),)
            commands, flags = usage(*command)
            wrong = [word for word in words[:1] if commands and word.isalpha() and word.islower()]
            wrong += [word for word in words if re.fullmatch(r"--[\w-]+", word) and word not in flags]
            unknown += [f"{page.name}: promptd {' '.join(command)} {word}" for word in wrong]
    assert unknown == [] and usage.cache_info().currsize > 20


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
