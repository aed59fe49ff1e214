"""A fault of the host or the set-up is never a candidate's verdict."""

import os
import shutil
import signal
import threading
import time

import psutil
import pytest

from forked import Forked
from projects import COST, reasons, wait_until
from referee.core.system import disk, retries, suspension
from troubled import GAIN, once, reasons_of, resumed, series_of

FULL = "echo 'cp: error writing x: No space left on device' >&2; exit 1"
ONE_GAIN = {"proposer": {"command": GAIN}, "budget": {"trials": 1}}


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.05)
    monkeypatch.setattr(retries, "HOST_PATIENCE", 0.2)


@pytest.fixture
def full(tmp_path, monkeypatch):
    """The disk has no room while this file exists."""
    flag, usage = tmp_path / "full", shutil.disk_usage
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(path)._replace(**{"free": 0} if flag.exists() else {}))
    return flag


def on_candidate(command):
    return f"if grep -qx 90 cost.txt; then {command}; fi"


@pytest.mark.parametrize("mishap", [FULL, "kill -9 $$", "echo 'fork: Cannot allocate memory'; exit 1"])
@pytest.mark.parametrize("where", ["checks", "setup", "metric"])
def test_a_mishap_that_has_passed_is_judged_again(repo, tmp_path, where, mishap):
    repo.commit(COST)
    command = on_candidate(once(tmp_path, mishap))
    metric = {"command": f"{command}; bash bench.sh", "better": "lower"}
    series = series_of(repo, **ONE_GAIN, **{where: {"checks": [command], "setup": command, "metric": metric}[where]})
    assert (reasons_of(series), (tmp_path / "once").exists()) == (["gain"], True)


def test_a_candidate_that_fills_the_disk_every_time_is_blamed(repo):
    repo.commit(COST)
    series = series_of(repo, **ONE_GAIN, checks=[on_candidate(FULL)])
    assert (reasons_of(series), series.error) == (["check_failed"], None)


def test_a_check_that_fails_in_silence_on_a_full_disk_is_waited_for(repo, tmp_path, full):
    def free():
        wait_until(full.exists)
        time.sleep(1)
        full.unlink()

    repo.commit(COST)
    threading.Thread(target=free, daemon=True).start()
    check = on_candidate(once(tmp_path, f"touch {full}; exit 1"))
    series = series_of(repo, proposer={"command": GAIN}, budget={"trials": 1, "time": "1h"}, checks=[check])
    assert (reasons_of(series), series.status) == (["gain"], "improved")
    assert "No space left" in series.troubles[0].cause


def test_an_edit_that_a_full_disk_cut_short_is_asked_for_again(repo, tmp_path, full):
    repo.commit(COST)
    spoilt = once(tmp_path, f": > cost.txt; touch {full}; sleep 0.6; rm {full}; echo No space left on device; exit 0")
    series = series_of(repo, proposer={"command": f"{spoilt}; {GAIN}"}, budget={"trials": 1})
    assert reasons_of(series) == ["gain"]


def test_a_disk_with_no_inodes_is_full(tmp_path, monkeypatch):
    assert disk.find_full_disk(tmp_path) is None
    figures = list(os.statvfs(tmp_path))
    figures[5:8] = 1000, 0, 0
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result(figures))
    assert disk.find_full_disk(tmp_path) == tmp_path


def test_a_set_up_that_breaks_for_every_commit_blames_none(repo, tmp_path):
    repo.commit(COST)
    down = tmp_path / "down"
    breaks = f"if test $REFEREE_TRIAL = 2; then {once(tmp_path, f'touch {down}')}; fi"
    check = f"test ! -e {down} || {{ echo The database is down; exit 1; }}"
    series = series_of(repo, proposer={"command": f"{breaks}; {GAIN}"}, budget={"trials": 2}, checks=[check])
    assert reasons_of(series) == ["gain", "interrupted"]
    assert "which worked before" in series.error and "(The database is down)" in series.error
    down.unlink()
    series = resumed(repo)
    assert (reasons_of(series), series.status, series.values) == (["gain", "gain"], "improved", (100, 80))


def test_git_gc_at_every_step_loses_nothing(repo):
    repo.commit(COST | {"secret.txt": "held out\n", "other.txt": "0\n"})
    collect = f"git -C {repo.root} gc --quiet --prune=now"
    series = series_of(
        repo,
        proposer={"command": f"test ! -e secret.txt && {collect} && {GAIN}"},
        budget={"trials": 3},
        scope={"hide": ["secret.txt"]},
        checks=[collect],
    )
    assert (reasons_of(series), series.status, series.troubles) == (["gain"] * 3, "improved", [])


def test_a_busy_thread_is_no_suspension():
    before = suspension.suspended_seconds()
    sum(range(10**7))
    time.sleep(2 * suspension.BEAT)
    assert suspension.suspended_seconds() == before


@pytest.mark.parametrize("where", ["check", "proposer"])
@pytest.mark.slow
def test_a_suspension_is_no_timeout(project, tmp_path, where):
    project.commit(COST)
    held = once(tmp_path, "sleep 600")
    project.configure(
        proposer={"command": f"{held}; {GAIN}" if where == "proposer" else GAIN, "timeout": "3s"},
        checks=[on_candidate(held)],
        budget={"trials": 1, "run_timeout": "3s"},
    )
    run = Forked(project, "run", "--json")
    wait_until((tmp_path / "once").exists)
    tree = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for process in tree:
            if process.is_running():
                process.send_signal(number)
        time.sleep(3.5 * (number == signal.SIGSTOP))
    result = run.wait()
    assert (result.status, reasons(result.json)) == (0, ["gain"]), result.err
    assert "suspended" in result.err


@pytest.mark.parametrize(("queued", "lost"), [(43.0, 0), (0.0, 43 - suspension.BEAT)])
def test_waiting_for_a_core_is_no_suspension(monkeypatch, queued, lost):
    monkeypatch.setattr(suspension.Heartbeat, "_run", lambda _: None)
    heartbeat = suspension.Heartbeat()
    heartbeat._last -= 43
    heartbeat._queued["main"] = 0.0
    real = suspension._seconds_queued
    this_thread = threading.get_ident()
    monkeypatch.setattr(
        suspension, "_seconds_queued", lambda: {"main": queued} if threading.get_ident() == this_thread else real()
    )
    assert heartbeat.beat() == pytest.approx(lost, abs=1)
