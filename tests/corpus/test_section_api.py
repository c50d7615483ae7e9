"""Real templates, read through the section API and sent back."""

import pytest
from support.daemon import ROOT, ok

SECTIONS = "/api/prompt-sections"


@pytest.mark.parametrize(("folder", "count"), [("core", 3), ("bishu-novel", 33)])
def test_saving_real_templates_unedited_writes_nothing(start_daemon, folder, count):
    api = start_daemon("--watch", ROOT.parent / "shared/data/sectioned" / folder).api
    before, templates = api.revision(), ok(api.get("/api/prompt-templates"))["templates"]
    assert len(templates) == count
    for key in templates:
        query = {"prompt_type": key, "include_content": True}
        listed = ok(api.get(SECTIONS, params=query))
        ok(api.put(SECTIONS, params=query, json=listed))
        ok(
            api.put(
                f"{SECTIONS}/template-variables", params=query, json=ok(api.get(f"{SECTIONS}/config", params=query))
            )
        )
        for section in listed["sections"]:
            ok(api.put(f"{SECTIONS}/{section['name']}", params=query, json=section))
    assert api.revision() == before
