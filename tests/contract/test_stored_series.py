"""Series that earlier releases stored go on showing, verifying, resuming and extending."""

from pathlib import Path

import pytest

import offline
from projects import Project, reasons
from referee import api
from referee.core.ledger.series import Series
from releasing import restore
from surface import leaves

project = offline.project
RELEASES = Path(__file__).parents[1] / "fixtures/releases"


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda path: path.name)
def release(request, tmp_path, monkeypatch):
    monkeypatch.setenv("REFEREE_HOME", str(tmp_path / "home"))
    return request.param


def assert_shows(project, then, but=()):
    """Later releases may add fields, and change none."""
    shown = project.referee("show", then["show"]["series"], "--json").json
    expected = {path: value for path, value in leaves(then["show"]) if path not in but}
    assert {path: value for path, value in leaves(shown) if path in expected} == expected
    assert len(shown["trials"]) == len(then["show"]["trials"])
    assert len(api.load(cwd=project.root).measurements) == then["measurements"]
    for flags in ([], ["--tsv"]):
        assert shown["trials"][0]["hypothesis"] in project.referee("show", *flags).out


def test_a_finished_series_shows_and_verifies(release, project):
    then = restore(release / "finished", project)
    assert_shows(project, then)
    assert project.run("--resume")["verifications"] == project.referee("show", "--json").json["verifications"]

    verified = project.referee("verify", "--json")
    assert verified.status == 0, verified.err
    now = verified.json
    assert [each["status"] for each in now["verifications"]] == ["confirmed", "confirmed"]
    assert (now["baseline_value"], now["result_value"], now["target_met"]) == (200, 120, True)
    assert now["verification"]["held_out_ratio"] == pytest.approx(140 / 220)
    assert project.git("rev-parse", now["branch"]) == now["result"] == then["show"]["result"]
    assert "Trim b" in Path(now["report"]).read_text()


def test_a_series_killed_in_mid_trial_resumes_without_proposing_again(release, project, tmp_path, monkeypatch):
    monkeypatch.setenv("PROPOSALS", str(tmp_path / "proposals"))
    then = restore(release / "killed", project)
    assert_shows(project, then)

    now = project.run("--resume")
    assert (now["series"], now["status"], now["stop_reason"]) == (then["show"]["series"], "improved", "trials")
    assert reasons(now) == ["gain", "gain", "worse"]
    assert (tmp_path / "proposals").read_text() == "3\n"
    assert project.git("show", f"{now['branch']}:a.txt", f"{now['branch']}:b.txt").split() == ["500", "600"]

    more = project.run("--extend", "--max-iter", 1)
    assert (reasons(more), more["result"]) == (["gain", "gain", "worse", "no_change"], now["result"])
    assert [trial["parent"] for trial in more["trials"]] == [0, 1, 2, 2]


def test_what_format_1_dropped_stays_out_of_an_extension(project, tmp_path, monkeypatch):
    monkeypatch.setenv("REFEREE_HOME", str(tmp_path / "home"))
    then = restore(RELEASES / "0.1.0-be66e97/dropped", project)
    assert_shows(project, then)
    series = Series(Path(then["show"]["directory"]))
    assert [series.lineage.state(number) for number in (1, 2, 3)] == ["revoked", "excluded", "kept"]
    assert [drop.reason for drop in series.lineage.drops.values()] == ["no_gain", "requested"]
    stored = series.ledger.path.read_bytes()

    now = project.run("--extend", "--max-iter", 1)
    assert project.git("diff", "--name-only", "main", now["branch"]).split() == ["c.txt", "d.txt"]
    assert project.git("rev-parse", f"{now['branch']}^") == then["show"]["result"]
    assert (now["trials"][3]["before"], now["trials"][3]["parent"], now["result_value"]) == (370, 3, 350)
    # It now holds a record that format 1 lacks, so an older release must ask for an upgrade.
    assert series.ledger.path.read_bytes().startswith(stored.replace(b'"format": 1', b'"format": 2', 1))


def test_what_format_1_rejected_is_not_the_reference_of_an_extension(project, tmp_path, monkeypatch):
    monkeypatch.setenv("REFEREE_HOME", str(tmp_path / "home"))
    assert_shows(project, restore(RELEASES / "0.1.0-be66e97/rejected", project))
    now = project.run("--extend", "--max-iter", 1)
    assert (reasons(now), now["status"], now["result_value"]) == (["gain", "gain"], "improved", 350)


def test_a_pushed_series_shows_and_verifies_in_another_clone(release, project, tmp_path):
    then = restore(release / "pushed", project)
    project.git("clone", "--quiet", "--mirror", ".", "../remote.git")
    project.git("clone", "--quiet", "../remote.git", "../clone")
    clone, record = Project(tmp_path / "clone"), f"refs/referee/{then['show']['series']}/record"
    assert_shows(clone, then, but=[".repository"])

    verified = clone.referee("verify", "--json")
    assert verified.status == 0, verified.err
    assert verified.json["result"] == then["show"]["result"]
    assert verified.json["verification"]["ratio"] < 0.6
    assert project.git("-C", "../remote.git", "rev-parse", f"{record}^") == project.git("rev-parse", record)
