"""Crashes, full disks and a lost Prefect server."""

import os
import resource
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

from forked import Forked, ledger, stored
from kills import fault_run
from projects import COST, reasons, survivors, wait_until
from serving import Relay, held_at


def test_sigkills_lose_and_repeat_nothing(project):
    """`make test-kills` is the long form."""
    series, moments = fault_run(project, seed=7, kills=3)
    assert series >= 1 and moments.total() == 3


@pytest.mark.parametrize("afterwards", [pytest.param(("run", "--resume"), marks=pytest.mark.slow), ("clean",)])
def test_the_tmpdir_that_a_crash_left_is_removed(project, tmp_path, afterwards):
    project.commit(COST)
    script = f"echo $TMPDIR > {tmp_path}/where; {held_at(1, tmp_path)['command']}"
    project.configure(proposer={"command": script}, budget={"trials": 1})
    run = Forked(project, "run")
    wait_until((tmp_path / "waiting").exists)
    os.kill(run.pid, signal.SIGKILL)
    run.wait()
    left = Path((tmp_path / "where").read_text().strip())
    assert left.is_dir()
    (tmp_path / "go").touch()
    assert (project.referee(*afterwards).status, left.exists()) == (0, False)


@pytest.mark.slow
def test_losing_the_server_loses_no_trial(project, prefect_api, tmp_path):
    project.commit(COST)
    project.configure(proposer=held_at(2, tmp_path), budget={"trials": 3}, on_finish=f"touch {tmp_path}/delivered")
    relay = Relay(prefect_api)
    run = Forked(project, "run", "--json", env={"PREFECT_API_URL": relay.url})
    wait_until((tmp_path / "waiting").exists)
    relay.cut()
    (tmp_path / "go").touch()
    result = run.wait(120)
    assert result.status == 0, result.err
    assert (reasons(result.json), result.json["status"]) == (["gain"] * 3, "improved")
    assert len(result.json["verifications"]) == 1
    assert "server was lost" in result.err and "Traceback" not in result.err
    assert (tmp_path / "delivered").exists()


@pytest.mark.parametrize("address", ["http://user:hunter2@127.0.0.1:{closed}/api", "{real}/wrong", "no url at all"])
@pytest.mark.slow
def test_an_unreachable_server_leaves_no_series(project, prefect_api, monkeypatch, address):
    project.commit(COST)
    project.configure(proposer={"command": "true"})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PREFECT_API_URL", address.format(closed=closed.getsockname()[1], real=prefect_api))
        result = project.referee("run")
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert "PREFECT_API_URL" in result.err and "hunter2" not in result.err
    assert not list(Path(os.environ["REFEREE_HOME"]).glob("series/*"))
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.slow
def test_a_write_that_fails_tears_no_earlier_trial(project, tmp_path):
    project.commit(COST)
    project.configure(proposer=held_at(2, tmp_path), budget={"trials": 2})
    run = Forked(project, "run")
    wait_until((tmp_path / "waiting").exists)
    (directory,) = stored()
    limit = (directory / "ledger.jsonl").stat().st_size + 40
    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (limit, limit))
    (tmp_path / "go").touch()
    result = run.wait()
    assert result.status == 2
    assert "Cannot write" in result.err and "--resume" in result.err and "Traceback" not in result.err
    assert not (directory / "ledger.jsonl").read_bytes().endswith(b"\n")
    assert reasons(project.referee("show", "--json").json) == ["gain"]
    assert reasons(project.run("--resume")) == ["gain", "gain"]
    assert ledger(directory)[-1]["type"] == "finished"


@pytest.mark.slow
def test_a_full_disk_is_not_blamed_on_the_candidate(project, tmp_path, monkeypatch):
    full, usage = tmp_path / "full", shutil.disk_usage
    project.commit(COST)
    project.configure(
        proposer={"command": f"echo 50 > cost.txt; touch {full}"}, checks=[f"test ! -e {full}"], budget={"trials": 1}
    )
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(path)._replace(**{"free": 0} if full.exists() else {}))
    result = project.referee("run")
    assert (result.status, "No space left" in result.err) == (2, True)
    full.unlink()
    assert reasons(project.run("--resume")) == ["gain"]


@pytest.mark.slow
def test_the_flow_ends_with_its_time_whatever_its_children_do(project):
    stubborn = "trap '' TERM; setsid sleep 600 & sleep 600"
    project.commit(COST)
    budget = {"time": "20s", "trial_timeout": "2s", "reserve": "2s", "trials": 1}
    project.configure(proposer={"command": f"echo 50 > cost.txt; {stubborn}"}, budget=budget, on_finish=stubborn)
    result = project.referee("run", "--json")
    records = ledger(result.json["directory"])
    finished = os.path.getmtime(f"{result.json['directory']}/ledger.jsonl")
    assert records[-1]["elapsed"] + time.time() - finished < 20 + 10
    assert (result.status, "on_finish was stopped at its time limit" in result.err) == (2, True)
    assert not survivors()
    # L4: the edit of a proposer that ran out of time is kept, unjudged.
    (trial,) = result.json["trials"]
    assert (trial["decision"], trial["runs"]) == ("discard", 0)
    assert project.git("show", f"refs/referee/{result.json['series']}/trial-1:cost.txt") == "50"
