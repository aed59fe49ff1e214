"""Whole series, on a metric with no noise."""

import csv
import json
from pathlib import Path

import pytest

from projects import COST, reasons, survivors


def cost(value):
    return {"cost.txt": f"{value}\n"}


@pytest.fixture
def two_gains(project):
    project.commit(COST)
    project.patch("Dearer", cost(150))
    project.patch("Cheaper", cost(80))
    project.patch("Cheaper still", cost(50), before=cost(80))
    project.configure(goal="Spend less", checks=["test -s cost.txt"])
    return project


def test_a_series_hands_over_a_verified_branch_and_its_record(two_gains):
    project, base = two_gains, two_gains.git("rev-parse", "HEAD")
    series = project.run()

    assert reasons(series) == ["worse", "gain", "gain"]
    assert (series["status"], series["stop_reason"], series["target_met"]) == ("improved", "exhausted", None)
    assert (series["baseline_value"], series["result_value"]) == (100, 50)
    assert series["verification"]["status"] == "confirmed"
    assert series["verification"]["ratio"] == pytest.approx(0.5)
    assert {trial["method"] for trial in series["trials"]} == {"exact"}
    assert series["baseline"] == base
    assert series["best"] == series["result"] == series["trials"][2]["commit"]
    assert project.git("rev-parse", series["branch"]) == series["result"]
    assert project.git("log", "--format=%s", f"main..{series['branch']}").splitlines() == ["Cheaper still", "Cheaper"]
    assert "cost: 80 -> 50" in project.git("log", "-1", "--format=%b", series["branch"])
    kept_by_refs = project.git("for-each-ref", "--format=%(objectname)", f"refs/referee/{series['series']}").split()
    assert {trial["commit"] for trial in series["trials"]} <= set(kept_by_refs)

    folder = Path(series["directory"])
    rows = list(csv.DictReader((folder / "results.tsv").read_text().splitlines(), delimiter="\t"))
    assert [(row["number"], row["median"], row["decision"]) for row in rows] == [
        ("0", "100", "keep"),
        ("1", "150", "discard"),
        ("2", "80", "keep"),
        ("3", "50", "keep"),
    ]
    assert json.loads((folder / "ledger.jsonl").read_text().splitlines()[0])["format"] == 2
    assert "verification" in (folder / "measurements.csv").read_text()
    assert Path(series["report"]).read_text().strip()
    assert project.referee("show", "--json").json == series
    assert project.referee("show", series["series"], "--tsv").out == (folder / "results.tsv").read_text()
    assert "KEEP (gain): Cheaper still" in project.referee("show").out
    assert not survivors()


def test_prefect_shows_named_tasks_a_subflow_and_artifacts(two_gains):
    from prefect import get_client
    from prefect.artifacts import Artifact
    from prefect.client.schemas.filters import FlowRunFilter

    from projects import wait_until

    name = two_gains.run()["series"]
    assert Artifact.get(f"report-{name}").data
    assert len(json.loads(Artifact.get(f"trials-{name}").data)) == 3
    with get_client(sync_client=True) as client:
        (flow_run,) = client.read_flow_runs(flow_run_filter=FlowRunFilter(name={"any_": [name]}))
        assert (flow_run.state.is_completed(), flow_run.state_name) == (True, "Improved 50.0%")
        assert (
            len(client.read_flow_runs(flow_run_filter=FlowRunFilter(parent_flow_run_id={"any_": [flow_run.id]}))) == 1
        )

        def states():
            found = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [flow_run.id]}))
            return {(run.name, run.state_name) for run in found}

        expected = {"baseline", "trial-1", "trial-3", "propose-2"}
        wait_until(lambda: {(each, "Completed") for each in expected} <= states())


@pytest.mark.slow
def test_a_rerun_that_rejects_a_series_shows_on_its_own_run_and_among_all_series(two_gains, tmp_path):
    from prefect import get_client
    from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter

    two_gains.configure(checks=[f"test ! -e {tmp_path}/broken || grep -q 100 cost.txt"])
    name = two_gains.run()["series"]
    (tmp_path / "broken").touch()
    assert two_gains.referee("verify").status == 1
    with get_client(sync_client=True) as client:
        (run,) = client.read_flow_runs(flow_run_filter=FlowRunFilter(name={"any_": [name]}))
        own = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [run.id]}))
        every = client.read_artifacts(artifact_filter=ArtifactFilter(key={"like_": "all-series-"}))
    assert run.state_name == "Rejected"
    assert {each.type for each in own} == {"markdown", "table", "progress"}
    assert not [each.key for each in own if "Improved" in f"{each.data} {each.description}"]
    assert any(f"`{name}` | Rejected" in each.data for each in every)


def runs_named(name):
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter

    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(flow_run_filter=FlowRunFilter(name={"any_": [name]}))
    return [(run.state.type.value, run.state_name) for run in sorted(runs, key=lambda run: run.created)]


def test_without_and_then_extend_leave_the_change_out_and_supersede_earlier_verifications(project):
    project.commit({f"part{number}": "100\n" for number in (1, 2, 3)})
    metric = {"command": "awk '{ sum += $1 } END { print sum }' part?", "better": "lower"}
    project.configure(metric=metric, proposer={"command": "echo 10 > part$REFEREE_TRIAL"}, budget={"trials": 2})
    project.run()
    assert project.referee("verify", "--without", 1).status == 0
    series = project.run("--extend", "--max-iter", 1)
    assert project.git("diff", "--name-only", "main", series["branch"]).split() == ["part2", "part3"]
    assert [trial["dropped"] for trial in series["trials"]] == ["it was left out on request", None, None]
    assert runs_named(f"verify-{series['series']}") == [
        ("COMPLETED", "Superseded"),
        ("COMPLETED", "Superseded"),
        ("COMPLETED", "Improved 60.0%"),
    ]


def test_trouble_fails_the_run_of_the_search_and_not_that_of_its_verification(project):
    project.commit(COST)
    project.configure(proposer={"command": "test $REFEREE_TRIAL = 1 || exec no-such-cmd; echo 50 > cost.txt"})
    name = project.referee("run", "--json").json["series"]
    assert runs_named(name) == [("FAILED", "Failed")]
    assert runs_named(f"verify-{name}") == [("COMPLETED", "Improved 50.0%")]
