"""Template workers: their confinement, their replacement, and how they are shared."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from support import daemon as launcher
from support.daemon import eventually, ok, refused, run_cli
from support.workers import IN_WORKER, SPIN, pool, process_status, replaced, wait_until_busy, worker_ids

ECHO = IN_WORKER + "{{ word }}"
FOREVER = {"turns": 1000}


@pytest.fixture
def threads():
    with ThreadPoolExecutor(32) as executor:
        yield executor


@pytest.fixture
def serve(start_daemon):
    """A daemon that has the prompts `echo` and `spin`."""

    def start(*args, **options):
        daemon = start_daemon(*args, **options)
        daemon.api.publish("echo", ECHO)
        daemon.api.publish("spin", SPIN)
        return daemon

    return start


def test_a_worker_has_nothing_of_the_daemon(start_daemon, tmp_path):
    with (tmp_path / "inherited").open("w") as inherited:
        daemon = start_daemon(env={"DATABASE_URL": "postgres://secret"}, pass_fds=[inherited.fileno()])
    status = pool(daemon.api)
    assert status.items() >= {"size": 2, "running": 2, "busy": 0, "failed": 0, "rlimits": True, "seccomp": True}.items()
    assert len(worker_ids(daemon)) == 2
    for worker in worker_ids(daemon):
        process = Path(f"/proc/{worker}")
        assert (process / "environ").read_bytes() == b""
        assert os.listdir(process / "fd") == ["0"]
        assert os.readlink(process / "cwd") == "/"
        assert process_status(worker, "Seccomp") == "2"
        assert ["Max", "open", "files", "0", "0", "files"] in map(
            str.split, (process / "limits").read_text().split("\n")
        )


def test_workers_die_with_the_daemon_even_in_a_render(serve, threads):
    daemon = serve("--worker-timeout-ms", 600_000)
    threads.submit(daemon.api.render, "spin", FOREVER)
    wait_until_busy(daemon.api, 1)
    workers = worker_ids(daemon)
    daemon.kill()
    eventually(lambda: all(process_status(worker, "State") in (None, "Z") for worker in workers))


def test_workers_start_after_the_program_file_was_replaced(serve, tmp_path, monkeypatch):
    program = Path(shutil.copy(launcher.BINARY, tmp_path / "promptd"))
    monkeypatch.setattr(launcher, "BINARY", program)
    daemon = serve("--worker-max-renders", 1)
    program.unlink()
    program.write_text("not a program")
    assert [daemon.api.text("echo", {"word": word}) for word in "abcde"] == list("abcde")


def test_a_template_error_keeps_the_worker(serve):
    daemon = serve("--workers", 1)
    before = worker_ids(daemon)
    refused(daemon.api.render("echo"), 422, "word")
    assert daemon.api.text("echo", {"word": "next"}) == "next"
    assert worker_ids(daemon) == before


HOARD = "{% set all = [] %}{% for i in range(99) %}{% set _ = all.append(word * 1000000) %}{% endfor %}"


@pytest.mark.parametrize(
    ("args", "template", "words"),
    [
        (["--worker-timeout-ms", 500], SPIN, ["time_limit", "500 ms"]),
        (["--worker-memory-mb", 32], HOARD, ["memory_limit", "32 MiB"]),
        (["--worker-timeout-ms", 30_000], "{{ " + "-" * 500_000 + "1 }}", ["too_deep"]),
        ([], "{{ word * 1000000 }}", ["output_too_large", "4 MiB"]),
    ],
    ids=["time", "memory", "stack", "output"],
)
def test_a_limit_fails_one_render_and_shows_no_value(serve, args, template, words):
    daemon = serve("--workers", 1, *args)
    problem = refused(daemon.api.draft(template, FOREVER | {"word": "hunter2"}), 422, *words)
    assert daemon.api.text("echo", {"word": "next"}) == "next"
    assert "hunter2" not in str(problem) + daemon.logs()
    assert "allocation" not in daemon.logs()


def test_a_worker_that_sends_too_much_is_replaced(serve):
    api = serve("--workers", 1, "--worker-timeout-ms", 30_000).api
    # The analysis names the section again for each variable in it.
    uses = IN_WORKER + "{{[" + ",".join(f"{a}{b}" for a in "abcdefghjklmpq" for b in range(10)) + "]}}"
    sections = [{"name": f"{number:0240}", "content": uses} for number in range(600)]
    refused(api.save("wide", {"system": sections}), 422, "output_too_large", "16 MiB")
    assert api.text("echo", {"word": "next"}) == "next"
    assert replaced(api, "oversized") == 1


def test_a_killed_worker_fails_only_the_render_that_it_had(serve, threads):
    daemon = serve("--workers", 1, "--worker-timeout-ms", 60_000)
    render = threads.submit(daemon.api.render, "spin", FOREVER)
    wait_until_busy(daemon.api, 1)
    os.kill(*worker_ids(daemon), signal.SIGKILL)
    refused(render.result(), 422, "worker_failed")
    assert daemon.api.text("echo", {"word": "next"}) == "next"

    os.kill(*worker_ids(daemon), signal.SIGKILL)
    eventually(lambda: pool(daemon.api)["failed"] == 2)
    assert daemon.api.text("echo", {"word": "idle"}) == "idle"
    assert replaced(daemon.api, "crash") == 2


def test_a_caller_that_goes_away_frees_the_worker_and_leaves_no_answer(serve):
    api = serve("--workers", 1, "--worker-timeout-ms", 600_000).api
    with pytest.raises(httpx.ReadTimeout):
        api.post("/v1/render", json={"ref": "spin", "variables": FOREVER}, timeout=0.3)
    assert api.text("echo", {"word": "mine"}) == "mine"


def test_a_worker_is_replaced_after_its_renders(serve):
    daemon = serve(env={"PROMPTD_WORKERS": "1", "PROMPTD_WORKER_MAX_RENDERS": "2"})
    seen = []
    for _ in range(3):
        daemon.api.text("echo", {"word": "first"})
        seen += worker_ids(daemon)
        daemon.api.text("echo", {"word": "second"})
    assert len(set(seen)) == len(seen) == 3
    assert pool(daemon.api)["failed"] == 0


def test_an_idle_worker_gives_back_what_a_large_render_took(serve):
    daemon = serve("--workers", 1, "--worker-timeout-ms", 30_000)
    ok(daemon.api.draft("{{ range(200000)|map('string')|list|length }}" + "{{ 'x' * 1000000 }}" * 4))
    eventually(lambda: [int(process_status(it, "RssAnon") or 1e9) < 8 * 1024 for it in worker_ids(daemon)] == [True])


def test_concurrent_renders_each_get_their_own_answer(serve, threads):
    daemon = serve("--worker-max-renders", 50)
    for number in range(3):
        daemon.api.publish(f"echo{number}", f"{number}:{ECHO}")

    def render(number):
        if number % 10 == 0:
            refused(daemon.api.render(f"echo{number % 3}"), 422, "word")
        assert daemon.api.text(f"echo{number % 3}", {"word": number}) == f"{number % 3}:{number}"
        assert pool(daemon.api)["running"] <= 2

    list(threads.map(render, range(400)))
    assert replaced(daemon.api, "retired") >= 5


def test_a_worker_holds_more_plans_than_its_cache(start_daemon):
    api = start_daemon("--workers", 1).api
    for number in range(4):
        api.publish(f"large{number}", IN_WORKER + str(number) * 400_000)
    for number in [0, 1, 0, 2, 3, 0, 3, 1]:
        assert api.text(f"large{number}") == str(number) * 400_000


def test_renders_that_wait_together_with_a_runaway_of_the_same_prompt_succeed(serve, threads):
    daemon = serve("--workers", 1, "--worker-timeout-ms", 60_000)
    assert daemon.api.text("spin", {"turns": 0}) == "done"
    (worker,) = worker_ids(daemon)
    os.kill(worker, signal.SIGSTOP)
    renders = [threads.submit(daemon.api.render, "spin", {"turns": 0}) for _ in range(8)]
    runaway = threads.submit(daemon.api.post, "/v1/render", json={"ref": "spin", "variables": FOREVER}, timeout=1)
    renders += [threads.submit(daemon.api.render, "spin", {"turns": 0}) for _ in range(8)]
    wait_until_busy(daemon.api, 1)
    os.kill(worker, signal.SIGCONT)
    assert [ok(render.result())["system"] for render in renders] == ["done"] * 16
    assert isinstance(runaway.exception(), httpx.ReadTimeout)


@pytest.mark.parametrize("same_token", [False, True])
def test_runaways_on_every_worker_hold_up_no_other_render(serve, threads, same_token):
    """The limit is so long that a render which had to wait for a runaway's end would never be answered."""
    daemon = serve("--worker-timeout-ms", 600_000)
    runaways = [threads.submit(daemon.api.render, "spin", FOREVER) for _ in range(8)]
    wait_until_busy(daemon.api, 2)
    other = daemon.api if same_token else daemon.api.grant("prompt:read")
    try:
        assert [other.text("echo", {"word": word}) for word in "abcde"] == list("abcde")
        assert not any(runaway.done() for runaway in runaways)
    finally:
        daemon.kill()


def test_a_long_render_of_one_token_finishes_amid_the_runaways_of_another(serve, threads):
    daemon = serve("--worker-timeout-ms", 600_000)
    other = daemon.api.grant("prompt:read")
    for _ in range(8):
        threads.submit(daemon.api.render, "spin", FOREVER)
    wait_until_busy(daemon.api, 2)
    try:
        assert other.text("spin", {"turns": 25}) == "done"
    finally:
        daemon.kill()


def test_the_wait_for_a_worker_is_bounded(serve, threads):
    api = serve("--worker-timeout-ms", 500).api
    answers = list(threads.map(lambda _: api.render("spin", FOREVER), range(16)))
    assert {(answer.status_code, answer.json()["code"]) for answer in answers} == {(422, "time_limit"), (429, "busy")}
    wait_until_busy(api, 0)
    assert api.text("spin", {"turns": 0}) == "done"


def test_in_process_rendering_starts_no_worker(serve):
    daemon = serve(env={"PROMPTD_RENDER_IN_PROCESS": "1"})
    assert daemon.api.text("echo", {"word": "here"}) == "here"
    assert not worker_ids(daemon)
    assert not any(pool(daemon.api).values())


@pytest.mark.parametrize("flag", ["--workers", "--worker-max-renders", "--worker-memory-mb", "--worker-timeout-ms"])
def test_a_setting_of_zero_is_refused(flag, tmp_path):
    done = run_cli("serve", "--data", tmp_path, "--listen", "127.0.0.1:0", flag, 0, check=False, timeout=30)
    assert done.returncode != 0
    assert flag in done.stderr


class Fails(str):
    """In place of the text of a render: a word of its error."""


def declared(text, **variables):
    return {"system": text, "variables": {name: {"type": kind} for name, kind in variables.items()}}


RENDERS = [
    ({"system": "{{ a }}", "variables": {"a": {"required": True}}}, {}, Fails("missing_variable")),
    ({"system": "{{ a }}", "variables": {"a": {"default": None}}}, {}, "None"),
    (declared("{{ a }}", a="int"), {"a": 1, "unused": 2}, "1"),
    (declared("{{ a }}", a="int"), {"a": True}, Fails("wrong_type")),
    (declared("{{ a }}", a="int"), {"a": 1.0}, Fails("wrong_type")),
    (declared("{{ a }}", a="str"), {"a": None}, Fails("wrong_type")),
    (declared("{{ a }}", a="float"), {"a": 1}, "1"),
    (declared("{{ o }}", o="str"), {}, Fails("`o`")),
    (declared("{% if o %}{% endif %}", o="str"), {}, Fails("`o`")),
    (declared("{{ o|default('d') }} {{ o is defined }}", o="str"), {}, "d False"),
    ("{{ a }}", {"a": "{{ y }} <b>"}, "{{ y }} <b>"),
    ("{{ a }}", {"a": {"z": [1.0, None, 2**64 - 1], "b": True}}, f"{{'z': [1.0, None, {2**64 - 1}], 'b': True}}"),
    ("a\r\nb\n", {}, "a\nb\n"),
    ("{{ {'b': [1, 2], 'a': '<é>'}|tojson }}", {}, '{"b": [1, 2], "a": "<é>"}'),
    ("{{ [1]|tojson(indent=1) }}", {}, "[\n 1\n]"),
    ("{{ range(1001)|length }}", {}, "1001"),
    ("{{ 'é' * 2097152 }}", {}, "é" * 2097152),
    ("{{ 'é' * 2097152 }}.", {}, Fails("output_too_large")),
    (
        {"system": "{{ a }}", "messages": [{"role": "user", "content": "{{ a }}"}]},
        {"a": "x" * 2_200_000},
        Fails("output_too_large"),
    ),
    ("{{ 'x' * 1000000000 }}", {}, Fails("limit")),
    ("{% set s = 'x' * 20000000 %}{{ s ~ s }}", {}, Fails("limit")),
    ("{{ 10 ** 100000000 }}", {}, Fails("integer")),
    ("{{ 'x\ny'|indent(1000000000) }}", {}, Fails("limit")),
    ("{{ ('x' * 10000)|replace('', 'y' * 10000) }}", {}, Fails("limit")),
    ("{% for a in range(128) %}{% for b in range(128) %}{% endfor %}{% endfor %}", {}, ""),
    ("{{ ''.__class__ }}", {}, Fails("unsupported")),
    ("{{ [3, 1].index(1) }} {{ {'a': 1}.copy() }} {{ namespace(a=1).a }} {{ '%s' % 1 }}", {}, "1 {'a': 1} 1 1"),
    ("{{ {'a': 1}.get('a') }}", {}, "1"),
    ("{{ range(3)|join(', ') }}|{{ range(3)|map('string')|join }}|{{ 'a\nb'|indent(2) }}", {}, "0, 1, 2|012|a\n  b"),
    ("{% macro down(n) %}{% if n %}{{ down(n - 1) }}{% endif %}{% endmacro %}{{ down(240) }}", {}, ""),
]


@pytest.mark.parametrize("prefix", ["", IN_WORKER], ids=["as written", "in a worker"])
def test_the_rules_of_rendering_are_the_same_everywhere(api, prefix):
    for content, variables, expected in RENDERS:
        content = {"system": content} if isinstance(content, str) else content
        answer = api.draft(content | {"system": prefix + content["system"]}, variables)
        if isinstance(expected, Fails):
            refused(answer, 422, expected)
        else:
            assert ok(answer)["system"] == expected, content
    assert pool(api)["failed"] == 0


def test_a_decision_from_a_worker_keeps_its_shapes(api):
    questions = {"team": {"type": "choice", "instructions": "Who?", "criteria": {"ops": "{{ text }}", "other": None}}}
    for text, state in [("[1, 2]", [1, 2]), ("42", "42"), ('"s"', '"s"'), ("{not json", "{not json")]:
        answer = ok(api.draft({"state": IN_WORKER + "{{ text }}", "questions": questions}, {"text": text}))
        assert answer["state"] == state
        assert answer["questions"]["team"]["criteria"] == {"ops": text, "other": None}
