"""A series stored in each released format still opens, whole."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from referee import api
from referee.core import report
from referee.core.ledger.file import Ledger
from referee.core.ledger.folder import UNRECORDED
from referee.core.ledger.records import FORMAT, Finished, Measurements, Resumed
from referee.core.ledger.series import Series
from referee.core.model.values import Measurement
from referee.core.proposers import Proposal, runner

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


def test_a_thousand_rows_are_stored_in_a_tenth_of_the_room_and_come_back_whole(tmp_path):
    draw = random.Random(1)
    run = {"comparison": "tuning", "side": "candidate", "first": True, "method": "solo", "seed": 1234567890}
    run |= {"wall_time": 1.2345678901, "cpu_time": 1.2345678, "peak_memory": 123456789}
    rows = [
        Measurement(pair=pair, workload=f"tuning/BenchmarkParse{row}-8", value=round(draw.random(), 9), **run)
        for pair in range(30)
        for row in range(1000)
    ]
    record, file = Measurements(stage="trial", number=1, rows=rows), tmp_path / "ledger.jsonl"
    file.write_text("{}\n")
    stored = Ledger(file)
    stored.append(record)
    assert file.stat().st_size < len(record.model_dump_json()) / 10
    assert list(stored.measurements()) == [record]


def test_a_newer_format_asks_for_an_upgrade(repo):
    folder = Path(os.environ["REFEREE_HOME"]) / "series/20300101-000000-abcd"
    folder.mkdir(parents=True)
    started = {"type": "started", "format": FORMAT + 1, "at": "2030", "repository": str(repo.root), "shape": "new"}
    (folder / "ledger.jsonl").write_text(json.dumps(started) + '\n{"type": "unheard of"}\n')
    for command in (["show"], ["verify"], ["run", "--resume"]):
        result = repo.referee(*command)
        assert (result.status, f"a newer Referee (format {FORMAT + 1}); upgrade." in result.err) == (2, True)


@pytest.mark.parametrize("torn", [b"", b'{"type": "fini'])
def test_an_append_needs_no_earlier_read_and_removes_only_a_torn_line(tmp_path, torn):
    file, whole = tmp_path / "ledger.jsonl", (STORED / "format-1/ledger.jsonl").read_bytes()
    file.write_bytes(whole + torn)
    writer = Ledger(file)
    writer.append(Resumed())
    writer.append(Finished())
    assert file.read_bytes().startswith(whole)
    added = file.read_bytes().removeprefix(whole).splitlines()
    assert [json.loads(line)["type"] for line in added] == ["resumed", "finished"]


def test_a_proposal_that_an_earlier_release_left_unrecorded_keeps_the_trial_that_it_retries(tmp_path):
    file = tmp_path / UNRECORDED / "4" / "proposal.json"
    file.parent.mkdir(parents=True)
    file.write_text('{"hypothesis": "Again", "tree": "abc", "base": "def", "takes_up": 2}')
    assert runner.unrecorded_proposals(tmp_path, finished=True) == {4: Proposal("Again", "abc", base="def", retry_of=2)}
