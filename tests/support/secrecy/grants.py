"""Random grants, and what they match."""

import functools
import re

READ = "prompt:read"
CREATE = "prompt:create"
UPDATE = "prompt:update"
PROMOTE = "prompt:promote"
DELETE = "prompt:delete"
AGENT_WRITE = "agent:write"
PROJECT_READ = "project:read"
AUDIT = "audit:read"
METRICS = "metrics:read"
ADMIN = "admin"
PERMISSIONS = [READ, CREATE, UPDATE, PROMOTE, DELETE, AGENT_WRITE, PROJECT_READ, AUDIT, METRICS]
OWNER = [READ, CREATE, UPDATE, PROMOTE, DELETE]
ROLES = [[READ], [PROMOTE], [UPDATE], [AUDIT], [READ, PROMOTE], [READ, CREATE, UPDATE], OWNER, [ADMIN]]

# Stands for "at whichever scope".
ANY_SCOPE = None


@functools.cache
def matches(pattern, text):
    """`*` stays within a segment, and `**` at the end matches everything below."""
    expression = re.escape(pattern).replace(r"\*\*", ".*").replace(r"\*", "[^/]*")
    return re.fullmatch(expression, text) is not None


def has(grant, permissions):
    return any(held == ADMIN or held in permissions for held in grant["permissions"])


def reaches(grant, scope):
    if "scopes" not in grant:
        return scope in ("base", "server") or ADMIN in grant["permissions"]
    # `project:P/**` takes in `project:P` itself.
    return any(matches(it, scope) or matches(it.removesuffix("/**"), scope) for it in grant["scopes"])


class Rights:
    """What a list of grants allows. A limit on labels is left out, since it hides nothing."""

    def __init__(self, grants):
        self.grants = grants
        self.on = functools.cache(self._on)

    def _on(self, name):
        """The grants that match a name."""
        return [grant for grant in self.grants if any(matches(pattern, name) for pattern in grant["names"])]

    def holds(self, permissions, name, scope=ANY_SCOPE):
        """Whether it holds at least one of the permissions."""
        return any(has(grant, permissions) and (scope is ANY_SCOPE or reaches(grant, scope)) for grant in self.on(name))

    def holds_everywhere(self, permissions):
        return any(has(grant, permissions) and "**" in grant["names"] for grant in self.grants)


def random_grant(random, world):
    permissions = random.choice(ROLES) if random.random() < 0.6 else random.sample(PERMISSIONS, random.randint(1, 4))
    folders = [f"{folder}/{random.choice(['*', '**'])}" for folder in world.folders]
    names = random.choice(
        [
            ["**"],
            random.sample(folders, 1),
            random.sample(folders, 2),
            random.sample(world.names(), 3) + random.sample(world.projects, 1),
        ]
    )
    grant = {"permissions": permissions, "names": names}
    project = random.choice([scope for scope in world.scopes if scope.startswith("project:")]).split("/")[0]
    scopes = random.choice(
        [None, None, ["**"], ["**"], ["base"], ["user:*"], [f"{project}/**"], random.sample(world.scopes, 2)]
    )
    if scopes:
        grant["scopes"] = scopes
    if random.random() < 0.2:
        grant["labels"] = [random.choice(world.labels)]
    # An administrator of everything may read everything, and would test nothing.
    if permissions == [ADMIN] and names == ["**"]:
        grant["scopes"] = [f"{project}/**"]
    return grant


def random_tokens(random, world, count):
    """The grants of `count` tokens. The first few have shapes that chance alone would seldom give in a short run."""
    own, other = ([f"{folder}/**"] for folder in random.sample(world.teams, 2))
    owner = {"permissions": OWNER, "names": own, "scopes": ["**"]}
    shapes = [
        [{"permissions": [READ], "names": random.choice([own, ["**"]])}],
        [{"permissions": [PROMOTE], "names": random.choice([other, ["**"]])}],
        # These two can read more scopes of one name than of another, so a link or a rename could carry layers over.
        [owner, {"permissions": [READ], "names": other}],
        [owner, {"permissions": OWNER, "names": other}],
    ]
    while len(shapes) < count:
        shapes.append([random_grant(random, world) for _ in range(random.randint(1, 3))])
    random.shuffle(shapes)
    return shapes
