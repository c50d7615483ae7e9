"""Random arguments for an operation, made from its schemas.

A field gets its value from the method `field_NAME` if there is one, else from `type_NAME` for the name of its schema,
else from its JSON type. So a new route that uses the usual fields needs nothing here.
"""

from support.secrecy.model import MESSAGE_SECTION
from support.secrecy.world import MODEL, SPARE, SYSTEM_SECTIONS, render_scopes

# How often an optional field is sent. Fields that mostly lead to an early refusal or an empty page are rare.
USUAL_CHANCE = 0.25
CHANCES = {
    # Without `base_url`, a provider would stand for its vendor's real address.
    **dict.fromkeys(["base_url", "reason"], 1),
    **dict.fromkeys(["scope", "scopes", "prompt_type", "agent_type", "new_content", "rename"], 0.8),
    **dict.fromkeys(["explain", "dry_run", "labels", "content", "include_content", "q"], 0.5),
    **dict.fromkeys(["expect", "expect_latest", "prompt_version", "parent", "kind", "history", "parts"], 0.04),
    **dict.fromkeys(["after", "cursor", "page", "limit", "filter", "tag", "actor", "type", "since", "until"], 0.08),
    **dict.fromkeys(["fromUpdatedAt", "toUpdatedAt", "expires", "budget", "summariser", "format", "stream"], 0.08),
    **dict.fromkeys(["archived", "default_label"], 0.12),
}

# Fields that exclude each other. Where a schema has several of the keys, one is sent, without the fields beside it.
ALTERNATIVES = [
    {"ref": ["name", "scope"], "draft": ["at"], "receipt": ["name", "scope", "scopes", "at", "key", "context"]},
    {"version": [], "split": []},
    {"text": [], "scope": []},
]

# Tells `value` to go by the schema after all.
BY_SCHEMA = object()


class Arguments:
    """The arguments of one request. They are about one layer of one prompt, so that they fit together."""

    def __init__(self, world, rights, operation):
        self.world = world
        self.random = world.random
        self.markers = world.markers
        self.rights = rights
        self.operation = operation
        # Of the field that is being filled, for where one name has several meanings.
        self.schema_name = None
        self.json_type = None

        layers = world.model.layers()
        if self.is_under("/api/prompt") or "agent_type" in self.names_of_fields():
            layers = [it for it in layers if it.scope == "base" and it.prompt.name.startswith("templates/")] or layers
        self.layer = self.pick(layers)
        self.prompt = self.layer.prompt
        self.name = self.prompt.name if self.chance(0.9) else self.random.choice(self.prompt.names_since(0))
        self.scope = self.layer.scope if self.chance(0.85) else self.random.choice(world.scopes)

    def build(self):
        return {place: self.by_schema(schema) for place, schema in self.operation.schemas.items()}

    def names_of_fields(self):
        schemas = [self.resolve(schema)[1] for schema in self.operation.schemas.values()]
        return {field for schema in schemas for field in schema.get("properties", {})}

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, layers):
        """Mostly a layer on whose prompt the token has a right, since other requests end at the first check."""
        near = [layer for layer in layers if self.rights.on(layer.prompt.name)]
        layers = near if near and self.chance(0.8) else layers
        bases = [layer for layer in layers if layer.scope == "base"]
        return self.random.choice(bases if bases and self.chance(0.4) else layers)

    def reference_to(self, layer, name):
        selector = self.random.choice([None, *layer.labels, self.random.choice(list(layer.versions))])
        return f"{name}@{selector}" if selector else name

    def other_reference(self):
        layer = self.pick([layer for layer in self.world.model.layers() if layer.scope == "base"])
        return self.reference_to(layer, layer.prompt.name)

    def link(self, probability):
        return self.other_reference() if self.chance(probability) else None

    def is_under(self, path):
        return self.operation.path.startswith(path)

    # By the schema.

    def resolve(self, schema):
        """The name of a schema if it has one, and the schema without references or the choice of null."""
        if not isinstance(schema, dict):
            return None, {}
        if "$ref" in schema:
            target = self.operation.document
            for key in schema["$ref"].split("/")[1:]:
                target = target[key]
            return key, target
        choices = [it for it in schema.get("anyOf", schema.get("oneOf", [])) if it != {"type": "null"}]
        return self.resolve(self.random.choice(choices)) if choices else (None, schema)

    def value(self, field, schema):
        if maker := getattr(self, f"field_{field}", None):
            self.schema_name, resolved = self.resolve(schema)
            self.json_type = json_type(resolved)
            if (value := maker()) is not BY_SCHEMA:
                return value
        return self.world.url if field.endswith("url") else self.by_schema(schema)

    def by_schema(self, schema):
        name, schema = self.resolve(schema)
        if maker := getattr(self, f"type_{name}", None):
            return maker()
        if "const" in schema or "enum" in schema:
            return self.random.choice(schema.get("enum") or [schema["const"]])
        if "properties" in schema:
            return {field: self.value(field, schema["properties"][field]) for field in self.fields(schema)}
        if {"$ref", "anyOf", "oneOf"} & schema.keys():
            return self.by_schema(schema)
        match json_type(schema):
            case "array":
                return [self.by_schema(schema.get("items")) for _ in range(self.random.choice([1, 1, 2]))]
            case "object":
                return {}
            case "boolean":
                return self.chance(0.6)
            case "integer" | "number":
                return self.random.randint(1, 3)
            case _:
                return SPARE

    def fields(self, schema):
        """Which fields of an object to send."""
        known = schema["properties"]
        required = set(schema.get("required", []))
        left_out = set()
        for alternatives in ALTERNATIVES:
            present = [field for field in alternatives if field in known]
            if len(present) > 1 and not required.intersection(present):
                [chosen] = self.random.choices(present, [4, 3, 1][: len(present)])
                required |= {chosen, "name"} if chosen == "draft" and self.chance(0.9) else {chosen}
                left_out |= {*present, *alternatives[chosen]} - {chosen}
        # A feed is opened once, so it starts at the beginning of the log.
        if self.operation.is_feed:
            required.add("after")
            left_out.add("at")
        wanted = [field for field in known if field in required or self.chance(CHANCES.get(field, USUAL_CHANCE))]
        return [field for field in wanted if field not in left_out]

    # By the name of the schema.

    def type_Name(self):
        return self.name

    def type_Reference(self):
        return self.reference_to(self.layer, self.name)

    def type_Scope(self):
        return self.scope

    def type_Scopes(self):
        # A layer of an included prompt applies too, so the scope need not be one at which this prompt has a layer.
        return render_scopes(self.random.choice(self.world.scopes)) | render_scopes(self.scope)

    def type_Label(self):
        return self.random.choice([*self.layer.labels, *self.world.labels])

    def type_At(self):
        return self.random.randint(1, self.world.model.revision)

    def type_Cursor(self):
        return "0" if self.operation.is_feed else str(self.type_At())

    def type_Time(self):
        return self.random.choice(["2020-01-01T00:00:00Z", "2100-01-01T00:00:00Z"])

    def type_Receipt(self):
        return self.random.choice(self.world.receipts)

    def type_Patterns(self):
        return [SPARE]

    def type_Content(self):
        is_whole = self.scope in ("base", self.prompt.home)
        extends = self.link(0.15) if is_whole else None
        return self.world.content("base" if is_whole else self.scope, self.link(0.6), extends)

    # By the name of the field.

    def field_name(self):
        if self.operation.method == "PATCH" and self.is_under("/api/public/"):
            return f"{self.name}/versions/{self.field_version()}"
        if self.is_under("/api/public/"):
            return self.name
        if self.is_under("/api/prompt-templates/"):
            return self.field_prompt_type()
        if self.is_under("/api/prompt-sections"):
            return self.random.choice([*SYSTEM_SECTIONS, SPARE])
        if self.is_under("/v1/settings/"):
            return "condensing_model"
        if self.operation.path == "/v1/versions" and self.operation.method == "POST" and self.chance(0.2):
            return self.field_rename()
        return BY_SCHEMA

    def field_rename(self):
        """A new name, mostly in a folder where the token has a right."""
        near = [folder for folder in self.world.folders if self.rights.on(f"{folder}/{SPARE}")]
        return self.markers.name(self.random.choice(near if near and self.chance(0.9) else self.world.folders))

    def field_id(self):
        if self.is_under("/v1/proposals/"):
            proposals = self.world.model.proposals
            pending = [number for number, status in proposals.items() if status == "pending"]
            return self.random.choice(pending if pending and self.chance(0.7) else list(proposals))
        if self.is_under("/v1/projects/"):
            return self.random.choice(self.world.projects)
        return self.world.spare_token if self.is_under("/v1/tokens/") else BY_SCHEMA

    def field_version(self):
        if self.json_type == "object":
            return self.world.content(include=self.link(0.6))
        return self.random.choice(list(self.layer.versions))

    def field_from(self):
        return self.field_version() if self.json_type == "integer" else BY_SCHEMA

    def field_split(self):
        return [{"version": number, "percent": 50} for number in list(self.layer.versions)[-2:]]

    def field_revision(self):
        return self.random.choice([note.revision for note in self.layer.notes])

    def field_label(self):
        return self.random.choice([self.type_Label(), "latest"]) if self.is_under("/api/") else self.type_Label()

    def field_labels(self):
        return [self.type_Label()]

    field_newLabels = field_labels

    def field_scopes(self):
        return ["**"] if self.schema_name == "Patterns" else BY_SCHEMA

    def field_project(self):
        return render_scopes(self.scope).get("project", SPARE)

    def field_agent(self):
        return render_scopes(self.scope).get("agent", SPARE)

    def field_user(self):
        return render_scopes(self.scope).get("user") or render_scopes(self.random.choice(self.world.users))["user"]

    def field_key(self):
        return str(self.random.randrange(100))

    def field_namespace(self):
        return self.name.partition("/")[0]

    def field_prefix(self):
        return self.field_namespace() + "/"

    def field_prompt_type(self):
        return self.name.partition("/")[2]

    field_agent_type = field_prompt_type

    def field_slug(self):
        return self.field_prompt_type() if self.is_under("/api/") else SPARE

    def field_q(self):
        """A word of every text, so that the answer has excerpts."""
        return "say"

    def field_reason(self):
        return self.world.reason()

    field_commitMessage = field_reason

    def field_description(self):
        return self.markers.new("description")

    def field_summary(self):
        return self.markers.new("evaluation") if self.json_type == "string" else BY_SCHEMA

    def field_file(self):
        return self.markers.new("file")

    def field_source(self):
        return BY_SCHEMA if self.schema_name else "repository"

    def field_document(self):
        return {"note": self.markers.new("project")}

    def field_content(self):
        return self.world.text(self.link(0.5)) if self.json_type == "string" else BY_SCHEMA

    field_new_content = field_content

    def field_text(self):
        return self.markers.text()

    def field_prompt(self):
        if not self.is_under("/api/public/"):
            return BY_SCHEMA
        target = self.other_reference().partition("@")[0]
        return self.markers.text() + self.random.choice(["", f" @@@langfusePrompt:name={target}|label=stable@@@"])

    def field_section_name(self):
        return self.random.choice(SYSTEM_SECTIONS)

    def field_sections(self):
        return [{"name": name, "content": self.world.text(self.link(0.3))} for name in SYSTEM_SECTIONS]

    def field_template_variables(self):
        return [{"key": "topic", "default": "orders"}]

    def field_edits(self):
        section = self.field_section_name()
        edits = [
            {"set": {"name": section, "content": self.world.text(self.link(0.6))}},
            {"set": {"name": MESSAGE_SECTION, "content": self.world.text()}},
            # This one strands the layers that override the section, and so gets warnings about them.
            {"set": {"name": section, "overridable": []}},
            {"remove": section},
        ]
        return self.random.choices(edits, [4, 1, 1, 1])

    def want(self):
        """Of a shared prompt: a consumer that reported the name of a personal template would give it away itself."""
        return {"ref": self.other_reference(), "scopes": render_scopes(self.random.choice(self.world.scopes))}

    def field_wants(self):
        own = {"ref": self.type_Reference(), "scopes": self.type_Scopes()}
        return [[want, None] for want in [own, *(self.want() for _ in range(8))]]

    def field_holds(self):
        return [{"want": self.want(), "tag": "a", "versions": [1]}]

    def field_fallbacks(self):
        return [{"ref": self.other_reference(), "source": "packaged"}]

    def field_driver(self):
        """The only driver that has no address of its own to fall back on."""
        return "openai_compatible"

    def field_provider(self):
        return MODEL

    field_value = field_provider

    def field_ttl(self):
        return 3600


def json_type(schema):
    kind = schema.get("type")
    return kind[0] if isinstance(kind, list) else kind
