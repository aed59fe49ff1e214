"""What `--resume` refuses, and what it finishes."""

import os
import signal

import pytest

from forked import Forked, ledger, stored
from projects import COST, reasons, survivors, wait_until


@pytest.mark.slow
def test_it_goes_on_only_with_the_same_evaluator_and_the_budget_that_is_left(project, tmp_path):
    project.commit(COST)
    project.write({"data/input.txt": "one\n"})
    script = f"""echo $REFEREE_TRIAL >> {tmp_path}/asked; echo $((100 - REFEREE_TRIAL)) > cost.txt
        test $REFEREE_TRIAL = 1 -o -e {tmp_path}/waiting || {{ touch {tmp_path}/waiting; sleep 600; }}"""
    config = {"proposer": {"command": script}, "carry": "data", "checks": ["true"]}
    project.configure(**config)
    run = Forked(project, "run", "--max-iter", 2)
    wait_until((tmp_path / "waiting").exists)
    os.kill(run.pid, signal.SIGKILL)
    run.wait()
    wait_until(lambda: not survivors())
    (directory,) = stored()
    before = ledger(directory)

    def refusal(*arguments):
        result = project.referee(*arguments)
        assert result.status == 2 and ledger(directory) == before
        return result.err

    project.configure(**config | {"checks": ["false"]})
    assert "checks was ['true'] and is ['false']" in refusal("run", "--resume")
    project.configure(**config, goal="Not part of the evaluator")
    project.write({"data/input.txt": "two\n"})
    assert "the carried data" in refusal("run", "--resume", directory.name)
    project.write({"data/input.txt": "one\n"})
    assert "frozen config" in refusal("run", "--resume", "--max-iter", 5)
    assert "is not running" in refusal("stop", directory.name)

    project.commit({"bench.sh": "exit 1\n"})  # the series stays on its own baseline
    series = project.run("--resume")
    assert (reasons(series), series["stop_reason"], series["status"]) == (["gain", "gain"], "trials", "improved")
    assert (tmp_path / "asked").read_text().split() == ["1", "2", "2"]
    assert ledger(directory)[len(before)]["elapsed"] >= before[-1]["elapsed"] > 0

    again = project.referee("run", "--resume", "--json")
    assert (again.json, "already finished" in again.err) == (series, True)


@pytest.mark.slow
def test_on_finish_gets_the_result_and_a_resume_tries_it_again(project, tmp_path):
    project.commit(COST)
    project.patch("Cheaper", {"cost.txt": "50\n"})
    command = f"""test -e {tmp_path}/mended || {{ echo no token >&2; exit 3; }}
        tee -a {tmp_path}/told | cmp - $REFEREE_RESULT && test -d .git && test -z "$PREFECT_API_URL" """
    project.configure(on_finish=command)
    failed = project.referee("run", "--json")
    assert (failed.status, failed.json["status"]) == (2, "improved")
    assert "on_finish exited with status 3" in failed.err and "no token" in failed.err

    (tmp_path / "mended").touch()
    resumed = project.referee("run", "--json", "--resume")
    assert (resumed.status, resumed.json) == (0, failed.json)
    assert project.referee("verify").status == 0
    assert (tmp_path / "told").read_text() == resumed.out
