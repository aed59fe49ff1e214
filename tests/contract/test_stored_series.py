"""Series that earlier releases stored go on showing, verifying and resuming."""

from pathlib import Path

import pytest

from projects import Project, reasons
from referee import api
from releasing import restore
from surface import leaves


@pytest.fixture(params=sorted(Path(__file__).parents[1].glob("fixtures/releases/*")), ids=lambda path: path.name)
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
