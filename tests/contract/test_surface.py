"""Every release's commands, keys, JSON, exit statuses, API and deployments are still there."""

import json
from pathlib import Path

import pytest

import surface

RELEASES = list(Path(__file__).parents[1].glob("fixtures/releases/*/surface.json"))


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_that_was_released_is_lost(request, part):
    promised = {fact for file in RELEASES for fact in json.loads(file.read_text()).get(part, ())}
    project = request.getfixturevalue("project" if part == "series" else "repo")
    assert promised
    assert sorted(promised - set(surface.PARTS[part](project))) == []
