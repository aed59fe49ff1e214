"""Ctrl-C, SIGTERM and `referee stop`."""

import os
import signal
from pathlib import Path

import pytest

from forked import Forked, stored
from projects import COST, reasons, survivors, wait_until
from referee.core.system.signals import defer_signals


def pause(folder):
    """Shell that waits for the test, deaf to SIGTERM."""
    return f"{{ trap '' TERM; touch {folder}/waiting; until test -e {folder}/go; do sleep 0.05; done; }}"


def paused(project, folder, *arguments):
    run = Forked(project, "run", "--json", *arguments)
    wait_until(lambda: (folder / "waiting").exists() or run.has_ended())
    assert not run.has_ended(), run.wait().err
    return run


def test_ctrl_c_keeps_the_edit_unjudged_and_writes_the_report(project, tmp_path):
    project.commit(COST)
    script = f"echo $((100 - REFEREE_TRIAL)) > cost.txt; test $REFEREE_TRIAL != 2 || {pause(tmp_path)}"
    project.configure(proposer={"command": script}, budget={"trials": 3}, on_finish=f"touch {tmp_path}/delivered")
    run = paused(project, tmp_path)
    os.killpg(run.pid, signal.SIGINT)
    result = run.wait(30)
    series = result.json
    assert (result.status, series["stop_reason"], series["status"]) == (130, "interrupted", "unverified")
    assert reasons(series) == ["gain", "interrupted"]
    assert project.git("show", f"refs/referee/{series['series']}/trial-2:cost.txt") == "98"
    assert "interrupted" in Path(series["report"]).read_text()
    assert project.git("rev-parse", series["branch"]) == series["baseline"]
    assert "Traceback" not in result.err and not survivors() and not (tmp_path / "delivered").exists()

    resumed = project.run("--resume")
    assert (reasons(resumed), resumed["status"]) == (["gain", "interrupted", "gain"], "improved")
    assert (tmp_path / "delivered").exists()


@pytest.mark.parametrize(("stage", "number"), [("trial", signal.SIGHUP), ("verification", signal.SIGTERM)])
def test_after_sigterm_or_a_hang_up_a_resume_does_what_was_cut_short(project, tmp_path, stage, number):
    project.commit(COST | {"unseen.txt": "present only in verification\n"})
    project.patch("Cheaper", {"cost.txt": "50\n"})
    elsewhere = "grep -q 100 cost.txt" if stage == "trial" else "test ! -e unseen.txt"
    project.configure(scope={"hide": "unseen.txt"}, checks=[f"{elsewhere} || {pause(tmp_path)}"])
    run = paused(project, tmp_path)
    os.kill(run.pid, number)
    result = run.wait(30)
    assert (result.status, reasons(result.json)) == (143, ["interrupted" if stage == "trial" else "gain"])
    assert Path(result.json["report"]).exists() and not survivors()

    (tmp_path / "go").touch()
    resumed = project.run("--resume")
    assert (reasons(resumed), resumed["status"], resumed["stop_reason"]) == (["gain"], "improved", "exhausted")


def test_an_interrupt_before_the_baseline_leaves_no_series(project, tmp_path):
    project.commit(COST)
    project.configure(proposer={"command": "true"}, checks=[pause(tmp_path)])
    run = paused(project, tmp_path)
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(30).status == 130
    assert not list(Path(os.environ["REFEREE_HOME"]).glob("series/*")) and not survivors()
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_stop_ends_the_search_and_still_verifies(project, tmp_path):
    project.commit(COST)
    project.configure(proposer={"command": f"echo 50 > cost.txt; {pause(tmp_path)}"})
    assert "No series is running" in project.referee("stop").err
    run = paused(project, tmp_path)

    twice = project.referee("run", "--resume")
    assert (twice.status, "is running in another process" in twice.err) == (2, True)
    assert "has not finished" in project.referee("verify").err
    extended = project.referee("run", "--extend", "--max-iter", 1).err
    assert "Wait for it to finish" in extended and "--resume" not in extended
    assert "it is running" in project.referee("clean", "--older-than", "0s", "--unmerged").out
    waiting = Forked(project, "stop", "--wait")
    wait_until(lambda: any((each / "stop").exists() for each in stored()))
    assert project.referee("stop").status == 0
    assert not waiting.has_ended()
    (tmp_path / "go").touch()
    waited = waiting.wait()
    assert (waited.status, "Improved" in waited.out) == (0, True)
    series = run.wait().json
    assert (series["stop_reason"], reasons(series), series["status"]) == ("stopped", ["gain"], "improved")
    assert "already finished" in project.referee("stop", series["series"]).out


def test_cancel_in_the_ui_ends_a_run_that_has_no_runner(project, tmp_path):
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.states import Cancelling

    project.commit(COST)
    project.configure(proposer={"command": pause(tmp_path)})
    run = paused(project, tmp_path)
    (directory,) = stored()
    with get_client(sync_client=True) as client:
        (flow_run,) = client.read_flow_runs(flow_run_filter=FlowRunFilter(name={"any_": [directory.name]}))
        client.set_flow_run_state(flow_run.id, Cancelling())
        result = run.wait()
        assert client.read_flow_run(flow_run.id).state.is_cancelled()
    # The proposer had edited nothing, so no trial is spent.
    assert (result.status, result.json["stop_reason"], result.json["trials"]) == (143, "interrupted", [])


def test_a_signal_waits_until_the_record_is_whole():
    done = []
    with pytest.raises(KeyboardInterrupt), defer_signals():
        signal.raise_signal(signal.SIGINT)
        done.append("first")
    with defer_signals(deliver=False):
        signal.raise_signal(signal.SIGINT)
        done.append("second")
    assert done == ["first", "second"]
