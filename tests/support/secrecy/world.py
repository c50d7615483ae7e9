"""Builds a random registry, in which every text, name and id has a marker."""

import json

from support.daemon import Api, ok
from support.secrecy.markers import Markers
from support.secrecy.model import MESSAGE_SECTION, Model

LEVELS = ["server", "project", "agent", "tool", "user"]
SYSTEM_SECTIONS = ["role", "rules"]
# The section API has fixed paths with these names, which edit the section of the same name.
ROUTE_SECTIONS = ["config", "reload", "template-variables"]
MODEL = "mock"
# Whatever is replaced or removed by id is this one, so that the rest of the registry keeps working.
SPARE = "spare"


def render_scopes(scope):
    """The `scopes` of a render that the layer at `scope` applies to."""
    parts = dict(part.split(":") for part in scope.split("/") if ":" in part)
    return {level: value for level, value in parts.items() if level != "tool"}


class World:
    teams = ("sales", "legal", "shared")
    folders = (*teams, "templates", "agents")
    labels = ("stable", "canary")
    projects = ("shop", "bank")

    def __init__(self, random, url):
        self.random = random
        self.url = url
        self.markers = Markers()
        self.users = [f"user:{self.markers.new('user id')}" for _ in range(3)]
        self.scopes = ["base", "server", *self.users]
        for _ in range(2):
            project = f"project:{self.markers.new('scope id')}"
            agent = f"{project}/agent:{self.markers.new('scope id')}"
            self.scopes += [project, agent, f"{agent}/tool:search"]
        self.receipts = []

    def names(self):
        return sorted({prompt.name for prompt in self.model.prompts})

    def reason(self):
        return self.markers.new("reason")

    def text(self, include=None):
        return self.markers.text() + (f" {{{{> {include}}}}}" if include else "")

    def content(self, scope="base", include=None, extends=None):
        """A whole prompt for the base, and overrides for any other scope."""
        if "/tool:" in scope:
            return {"tools": [{"name": "search", "description": self.text()}]}
        if extends:
            return {"extends": extends, "system": [{"name": "role", "content": self.text()}]}
        if scope != "base":
            system = [{"name": self.random.choice(SYSTEM_SECTIONS), "content": self.text(include)}]
            if self.random.random() < 0.4:
                system.append({"name": MESSAGE_SECTION, "content": self.text()})
            return {"system": system}

        def section(name, include=None):
            return {"name": name, "content": self.text(include), "overridable": LEVELS}

        return {
            "syntax": "plain",
            "system": [section("role"), section("rules", include)],
            "messages": [{"role": "user", "content": [section(MESSAGE_SECTION)]}],
            "tools": [{"name": "search", "description": self.text(), "input_schema": {"type": "object"}}],
            "model": MODEL,
        }

    def write_files(self, folder):
        """A base and a user's layer of it, for the daemon to watch."""
        name = self.markers.name(self.random.choice(self.teams))
        for scope in ["base", self.random.choice(self.users)]:
            document = {"prompt_name": name, "scope": scope, **self.content(scope)}
            (folder / f"{self.markers.new('file')}.json").write_text(json.dumps(document))

    def token(self, subject, grants):
        """Gives a client with the new token, and the token's id."""
        created = ok(self.admin.post("/v1/tokens", json={"name": subject, "grants": grants, "reason": self.reason()}))
        return Api(self.admin.url, created["token"]), created["id"]

    def build(self, admin):
        self.admin = admin
        self.model = Model(admin)
        self.author, _ = self.token("author", [{"permissions": ["admin"], "names": ["**"]}])
        self._put(f"providers/{MODEL}", driver="openai_compatible", base_url=self.url)
        self._put(f"models/{MODEL}", provider=MODEL, model_id=MODEL, kind="generative")
        for project in self.projects:
            self._put(f"projects/{project}", document={"note": self.markers.new("project")})

        folders = list(self.teams) * 3
        self.random.shuffle(folders)
        names = []
        for folder in [*folders, "templates", "agents"]:
            # Links lead only to the first few prompts, so that they do not nest too deep.
            names.append(self._add_prompt(folder, targets=names[:5]))
        self._add_personal_templates(names)
        self._add_broken_links(names)
        self._add_renamed_prompts(names)
        self._add_pushed_files()
        self._add_consumers(names)
        self._add_policies(names)
        self.restock()

    def restock(self):
        """Adds one of each thing that a request can use up, so that every operation has a way to succeed."""
        _, self.spare_token = self.token(SPARE, [{"permissions": ["metrics:read"], "names": ["**"]}])
        content = self.content()
        content["system"] += [{"name": name, "content": self.text()} for name in ROUTE_SECTIONS]
        self._save(self.markers.name("templates"), content, labels=["stable"])

        name = self.markers.name(self.random.choice(self.teams))
        self._save(name, self.content(), labels=["stable"])
        self._put(f"policies/review-{len(self.markers.kinds)}", names=[name], labels=["stable"], rules=["approval"])
        self._save(name, self.content(), labels=["stable"])
        self.model.catch_up()

    def _put(self, route, **fields):
        ok(self.author.put(f"/v1/{route}", json=fields | {"reason": self.reason()}), 200, 201, 202)

    def _post(self, route, **fields):
        return ok(self.author.post(f"/v1/{route}", json=fields | {"reason": self.reason()}), 200, 201, 202)

    def _save(self, name, content, **fields):
        return self._post("versions", name=name, content=content, **fields)["version"]

    def _publish_with_link(self, name, scope, include):
        """Drops the link if it makes a cycle, as it does where it leads to a prompt that this one extends."""
        answer = self.author.save(
            name, self.content(scope, include), scope=scope, labels=["stable"], reason=self.reason()
        )
        if include and answer.json().get("code") == "include_cycle":
            return self._publish_with_link(name, scope, None)
        return ok(answer, 201, 202)

    def _describe(self):
        return self.markers.new("description")

    def _link(self, targets, chance):
        if not targets or self.random.random() >= chance:
            return None
        return self.random.choice(targets) + self.random.choice(["", "@stable", "@1"])

    def _evaluate(self, name, scope, version):
        if self.random.random() < 0.5:
            summary = self.markers.new("evaluation")
            self._post("evaluations", name=name, scope=scope, version=version, verdict="pass", summary=summary)

    def _add_prompt(self, folder, targets):
        random = self.random
        name = self.markers.name(folder)

        def base():
            return self.content(include=self._link(targets, 0.7), extends=self._link(targets, 0.15))

        self._evaluate(name, "base", self._save(name, base(), labels=["stable"], description=self._describe()))
        if random.random() < 0.5:
            second = self._save(name, base(), labels=[random.choice(self.labels)])
            if random.random() < 0.5:
                split = [{"version": 1, "percent": 50}, {"version": second, "percent": 50}]
                self._post("promotions", moves=[{"name": name, "label": "stable", "split": split}])

        for scope in dict.fromkeys([random.choice(self.users), *random.sample(self.scopes[1:], 2)]):
            self._publish_with_link(name, scope, self._link(targets, 0.25))
            if random.random() < 0.3:
                self._evaluate(name, scope, self._save(name, self.content(scope), scope=scope))
            if random.random() < 0.5:
                self.receipts.append(ok(self.author.render(name, scopes=render_scopes(scope)))["receipt"])
        if random.random() < 0.7:
            self._evaluate(name, "base", self._save(name, base()))
        return name

    def _add_personal_templates(self, targets):
        common = self.markers.name(self.random.choice(self.teams))
        own = [(self.markers.name(self.random.choice(self.teams)), user) for user in self.users]
        for name, user in own + [(common, user) for user in self.users[:2]]:
            content = self.content(include=self._link(targets, 0.5))
            self._save(name, content, scope=user, labels=["stable"], description=self._describe())
            self.receipts.append(ok(self.author.render(name, scopes=render_scopes(user)))["receipt"])

    def _add_broken_links(self, names):
        """No write may break a label, so these break what is left: an old version, and a user's layer."""
        target, middle, top = (self.markers.name(folder) for folder in self.random.sample(self.teams, 3))
        self._save(target, self.content(), labels=["stable"], description=self._describe())
        self._save(middle, self.content(include=f"{target}@1"), labels=["stable"])
        self._save(top, self.content(include=f"{middle}@1"), labels=["stable"])
        self._save(top, self.content(), labels=["stable"])
        self._save(middle, self.content(), labels=["stable"])
        user = self.random.choice(self.users)
        self._save(self.random.choice(names[5:]), self.content(user, include=target), scope=user, labels=["stable"])
        ok(self.author.update(target, archived=True, reason=self.reason()))

    def _add_renamed_prompts(self, names):
        for _ in range(2):
            old, new = self.random.sample(self.teams, 2)
            name = self._add_prompt(old, targets=names[:5])
            renamed = self.markers.name(new)
            ok(self.author.update(name, rename=renamed, reason=self.reason()))
            self._save(renamed, self.content(), labels=["stable"], description=self._describe())

    def _add_pushed_files(self):
        name = self.markers.name(self.random.choice(self.teams))
        prompts = [
            {"file": self.markers.new("file"), "prompt": {"name": name, "scope": scope, "content": self.content(scope)}}
            for scope in ["base", self.random.choice(self.users)]
        ]
        self._post("push", source="repository", prompts=prompts)

    def _add_consumers(self, names):
        holds = [
            {
                "want": {"ref": name, "scopes": render_scopes(self.random.choice(self.scopes))},
                "tag": "a",
                "versions": [1],
            }
            for name in names
        ]
        fallbacks = [{"ref": name, "source": "packaged"} for name in self.random.sample(names, 3)]
        report = {"name": "application", "holds": holds, "fallbacks": fallbacks, "ttl": 3600}
        assert self.author.put("/v1/consumers/first", json=report).is_success

    def _add_policies(self, names):
        """The last prompts are guarded: they include others, so a policy of theirs meets writes to those."""
        reviewed = self.random.sample(names[5:], 3)
        looks_up = self.markers.name(self.random.choice(self.teams))
        lookup = {"system": f'{self.text()} {{{{ project("shop").note }}}}', "model": MODEL}
        self._save(looks_up, lookup, labels=["stable"])
        self._put("policies/review", names=[*reviewed, looks_up], labels=["stable"], rules=["approval"])
        self._put("projects/shop", document={"note": self.markers.new("project")})

        for name in reviewed:
            for scope in ["base", self.random.choice(self.users)]:
                answer = self._publish_with_link(name, scope, self._link(names[:5], 0.5))
                verdict = self.random.choice(["approve", "reject", None, None])
                if verdict and answer.get("proposal"):
                    ok(self.admin.post(f"/v1/proposals/{answer['proposal']}/{verdict}", json={"reason": self.reason()}))

        others = [name for name in names[5:] if name not in reviewed]
        for rule, name in zip(["locked", "evaluation"], self.random.sample(others, 2), strict=True):
            self._put(f"policies/{rule}", names=[name], labels=["stable"], rules=[rule])
