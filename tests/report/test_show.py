"""`referee show`."""

import subprocess
import sys
import webbrowser

import pytest

from ledgers import Written
from projects import REFEREE, Project
from referee.core.ledger.folder import locked


@pytest.fixture
def opened(monkeypatch):
    addresses = []
    monkeypatch.setattr(webbrowser, "open", lambda address: addresses.append(address) or True)
    return addresses


def test_open_writes_only_the_page_while_the_series_runs(repo, opened):
    written = Written(repo)
    written.gain()
    page = written.series.directory / "report.html"
    with locked(written.series):
        before = set(page.parent.iterdir())
        with written.series.ledger.path.open("a") as ledger:
            ledger.write('{"type": "trial", "number": 2, "hypo')
        result = repo.referee("show", "--open")
    assert (result.status, result.out, result.err, opened) == (0, f"{page}\n", "", [page.as_uri()])
    assert "The series is still running" in page.read_text() and "referee stop" in page.read_text()
    assert set(page.parent.iterdir()) - before <= {page}


def test_open_without_a_browser_gives_the_path(repo, monkeypatch):
    series = Written(repo).series
    monkeypatch.setattr(webbrowser, "open", lambda address: False)
    result = repo.referee("show", "--open", series.id)
    assert (result.status, result.out) == (0, f"{series.directory / 'report.html'}\n")
    assert "No browser" in result.err and "referee run --resume" in (series.directory / "report.html").read_text()


def test_all_lists_the_repositorys_series_oldest_first_past_a_damaged_one(repo, tmp_path):
    assert "no series yet" in repo.referee("show", "--all").out
    first, damaged, last = Written(repo), Written(repo).series, Written(repo, metric=None).series
    Written(Project(tmp_path / "other"))
    first.gain()
    first.confirm(0.5)
    with damaged.ledger.path.open("a") as ledger:
        ledger.write("rubbish\n")
    result = repo.referee("show", "--all")
    _, improved, running = (" ".join(line.split()) for line in result.out.splitlines())
    assert (
        improved == f"{first.series.id} improved 1 1 wall_time 100 ms 50 ms 50.0% better {first.series.started.branch}"
    )
    assert running.startswith(f"{last.id} running (no process) 0 0 -")
    assert damaged.id in result.err
    assert [each["series"] for each in repo.referee("show", "--all", "--json").json] == [first.series.id, last.id]


@pytest.mark.parametrize("flags", ["--open --json", "--tsv --json", "--all --pr", "--all --tsv", "--all latest"])
def test_flags_that_do_not_go_together(repo, opened, flags):
    Written(repo)
    result = repo.referee("show", *flags.split())
    assert (result.status, result.out, opened) == (2, "", [])


@pytest.mark.parametrize("flags", [[], ["--all"], ["--tsv"]])
def test_show_imports_nothing_heavy(repo, flags):
    written = Written(repo)
    written.gain()
    written.confirm()
    command = [sys.executable, "-X", "importtime", *REFEREE[1:], "show", *flags]
    done = subprocess.run(command, cwd=repo.root, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "pydantic" in imported and not imported & {"pandas", "numpy", "scipy", "prefect"}
