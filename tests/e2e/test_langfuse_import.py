"""`promptd import langfuse`, from a second daemon and from a stand-in for Langfuse."""

import json
from urllib.parse import parse_qs, unquote, urlsplit

from support.daemon import ok
from support.langfuse import Routes, keys, link
from support.server import serving


def run(api, env, code=0):
    done = api.cli("import", "langfuse", "--json", env=env, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def everything(lf):
    fields = ["type", "prompt", "config", "labels", "tags", "commitMessage"]
    return {
        (name, number): [ok(lf.fetch(name, version=number, resolve=False))[field] for field in fields]
        for page in (1, 2)
        for name, numbers in lf.versions(limit=100, page=page).items()
        for number in numbers
    }


def test_every_version_and_label_is_copied_and_a_second_run_adds_only_the_new(api, start_daemon):
    source = start_daemon().api
    there, here = Routes(source), Routes(api)
    for text in ["one", "one", "gone", "{{> x}}"]:
        there.add("z/tone", text, "production", tags=["t"], config={"a": 1}, commitMessage=text)
    there.remove("z/tone", version=3)
    there.add("a b/é", [{"role": "user", "content": link("z/tone", label="production")}], "staging")
    there.add("m", link("z/tone", version=2), "production")
    there.add("z/tone", link("m", label="production"))
    for index in range(101):
        there.add(f"many/{index}", "t")

    done = api.cli("import", "langfuse", env=keys(source))
    assert "104/104" in done.stderr and "107 versions copied" in done.stdout
    assert everything(here) == everything(there)
    revision = api.revision()
    assert run(api, keys(source))["present"] == 107
    assert api.revision() == revision

    there.add("m", "newer", tags=["x"])
    ok(there.relabel("z/tone", 1, "production"))
    report = run(api, keys(source))
    assert (report["copied"], report["labels_moved"]) == (1, 1)
    assert everything(here) == everything(there)


def test_what_cannot_be_kept_is_named(api):
    prompts = {
        "gaps": {2: ("two", ["2024"]), 5: ("five", ["production", "latest"])},
        "taken": {1: ("theirs", ["production"])},
        "bare": {1: ("bare", ["latest"])},
        "user": {
            1: (link("taken", version=1) + link("gaps", label="latest") + link("gaps", label="2024"), ["production"]),
            2: (link("absent", version=1), ["broken"]),
            3: (link("bare", version=1), ["staging"]),
        },
        "a@b": {1: ("t", [])},
    }
    limited = []

    def answer(request, _):
        url = urlsplit(request.path)
        if request.headers["authorization"] != "Basic cGs6c2s=":
            return 401, {}, {"message": "Invalid credentials"}
        if not limited:
            limited.append(url)
            return 429, {"Retry-After": "0"}, {}
        if url.path == "/api/public/v2/prompts":
            rows = [{"name": name, "versions": list(versions)} for name, versions in prompts.items()]
            return 200, {}, {"data": rows, "meta": {"totalPages": 1}}
        name, query = unquote(url.path.split("/")[-1]), parse_qs(url.query)
        assert query["resolve"] == ["false"]
        text, labels = prompts[name][int(query["version"][0])]
        return 200, {}, {"name": name, "type": "text", "prompt": text, "labels": labels, "config": {}, "tags": []}

    here = Routes(api)
    here.add("taken", "ours")
    with serving(answer) as url:
        env = {"LANGFUSE_BASE_URL": url, "LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk"}
        wrong = api.cli("import", "langfuse", env=env | {"LANGFUSE_SECRET_KEY": "bad"}, check=False)
        assert wrong.returncode == 1 and "Invalid credentials" in wrong.stderr
        report, revision = run(api, env, 1), api.revision()
        again = run(api, env, 1)
    assert (again["failed"], again["changed"], api.revision()) == (report["failed"], report["changed"], revision)
    assert [line.split(":")[0] for line in report["failed"]] == ["`a@b`", "`user` version 2"]
    for words in ["`taken` version 1 is version 2", "`2024` is `label-2024`", "`latest` is `imported-latest`"]:
        assert words in "\n".join(report["changed"])
    assert here.versions() == {"bare": [1], "gaps": [2, 5], "taken": [1, 2], "user": [1, 3]}
    assert (here.text("user"), here.text("user", label="staging")) == ("theirsfivetwo", "bare")
