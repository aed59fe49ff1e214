"""A series stored in each released format still opens, whole."""

import json
import os
import shutil
from pathlib import Path

import pytest

from referee import api
from referee.core import report
from referee.core.ledger.records import FORMAT
from referee.core.ledger.series import Series

STORED = Path(__file__).parents[1] / "fixtures/ledgers"


def holds(now, then):
    """Later releases may add fields, and change none."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_series_opens(repo, version):
    stored = STORED / f"format-{version}"
    expected = json.loads((stored / "expected.json").read_text())
    folder = Path(os.environ["REFEREE_HOME"]) / "series" / expected["show"]["series"]
    shutil.copytree(stored, folder)
    assert holds(repo.referee("show", folder.name, "--json").json, expected["show"])
    assert len(api.load(folder.name).measurements) == expected["measurements"]
    report.write(Series(folder))
    assert (folder / "report.md").read_text().startswith("# Improved")
