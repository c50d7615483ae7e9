"""Agent definitions, and the checks that an operator makes after changing a template."""

import json

import pytest
from support.daemon import ok, refused

WRITER = [
    {"name": "role", "content": "You write {{genre}}.", "order": 1},
    {"name": "custom_task_context", "content": "Task: {{custom_append}}", "order": 2},
    {"name": "skills_guidance", "content": "Skills: {{skills_section}}", "order": 3},
    {"name": "chat", "content": "Ask first.", "order": 4, "chat_only": True},
    {"name": "flow", "content": "Do not ask.", "order": 5, "workflow_only": True},
]
AGENTS = {
    "poet": {"prompt_template": "writer", "system_prompt_template": "Rhyme.", "include_skills": False},
    "default": {"prompt_template": "writer"},
}


@pytest.fixture
def write(tmp_path):
    def write(sections=WRITER, agents=AGENTS, variables=({"key": "genre", "default": "verse"},)):
        templates = {"writer": {"sections": sections, "template_variables": variables}, "subagent": {"sections": []}}
        (tmp_path / "prompts_config.json").write_text(json.dumps({"agents": templates}))
        (tmp_path / "agents_config.json").write_text(json.dumps({"agents": agents}))

    write()
    return write


@pytest.fixture
def api(start_daemon, tmp_path, write):
    return start_daemon("--watch", tmp_path).api


def reload(api):
    return api.post("/api/prompt-sections/reload")


def test_an_agents_text_fills_custom_append_before_the_callers(api):
    assert api.text("agents/default") == "You write verse.\n\nAsk first."
    assert api.text("agents/poet") == "You write verse.\n\nTask: Rhyme.\n\nAsk first."
    sent = {"custom_append": "Of {{genre}}.", "skills_section": "metre"}
    assert api.text("agents/poet", sent) == "You write verse.\n\nTask: Rhyme.\n\nOf {{genre}}.\n\nAsk first."
    assert "Skills: metre" in api.text("agents/default", sent)


def test_an_agent_follows_its_template_and_can_override_a_section(api):
    ok(api.put("/api/prompt-sections/role?prompt_type=writer", json={"content": "You edit."}))
    api.cli("section", "set", "agents/poet", "chat", "--text", "Just write.")
    assert api.text("agents/poet") == "You edit.\n\nTask: Rhyme.\n\nJust write."
    assert api.text("agents/default") == "You edit.\n\nAsk first."


def test_a_template_stays_until_its_agents_have_moved(api, write):
    assert "agents/" in ok(api.delete("/api/prompt-templates/writer"), 422)["detail"][0]["msg"]
    refused(api.update("templates/writer", rename="templates/author"), 422, "agents/")
    write(agents={key: {"prompt_template": "subagent"} for key in AGENTS})
    ok(reload(api))
    ok(api.update("templates/writer", rename="templates/author"))
    assert ok(api.delete("/api/prompt-templates/author"))["success"]


def test_acceptance_checklist(api, write, tmp_path):
    def refused_reload(word):
        assert word in ok(reload(api), 422)["detail"][0]["msg"]
        assert api.text("agents/poet").startswith("You write verse.")

    # The JSON parses, and template keys and section names are unique.
    (tmp_path / "prompts_config.json").write_text("{")
    refused_reload("prompts_config.json")
    (tmp_path / "prompts_config.json").write_text('{"agents": {"twice": {"sections": []}, "twice": {"sections": []}}}')
    refused_reload("twice")
    write(sections=[*WRITER, WRITER[0]])
    refused_reload("role")

    # Each agent's template exists.
    write(agents=AGENTS | {"lost": {"prompt_template": "nowhere"}})
    refused_reload("templates/nowhere")
    refused(api.save("agents/lost", {"extends": "templates/nowhere"}), 422, "templates/nowhere")

    # A reload succeeds, and reads give the new text and order.
    write(sections=[{"name": "role", "content": "You craft {{genre}} {{typo}}", "order": 9}, *WRITER[1:]])
    ok(reload(api))
    last = ok(api.get("/api/prompt-sections?prompt_type=writer&include_content=true"))["sections"][-1]
    assert (last["name"], last["content"]) == ("role", "You craft {{genre}} {{typo}}")

    # Each context gets its own sections.
    assert api.text("agents/default", context="chat").startswith("Ask first.\n\nYou craft")
    assert api.text("agents/default", context="workflow").startswith("Do not ask.\n\nYou craft")

    # Custom variables are filled, and a placeholder that is left over does not pass unseen.
    rendered = ok(api.render("agents/default", {"genre": "prose"}))
    assert rendered["system"].endswith("You craft prose {{typo}}") and rendered["unresolved"] == ["typo"]
    refused(api.render("agents/default", strict=True), 422, "typo")

    # The next turn gets an edit, and not just the cache.
    ok(api.put("/api/prompt-sections/role?prompt_type=writer", json={"content": "Fresh."}))
    assert ok(api.get("/api/prompt?prompt_type=writer"))["prompt"].endswith("Fresh.")
    assert api.text("agents/default").endswith("Fresh.")
