"""Trouble with the proposer is waited out, or fails the series. Either way it costs no trial."""

import threading
import time

import pytest

from projects import COST, reasons, wait_until
from proposing import notes
from referee.core.ledger import catalog
from referee.core.ledger.folder import STOP_FILE
from referee.core.ledger.spending import spent
from referee.core.operations import resume
from referee.core.report import wording
from referee.core.search.budget import Budget
from referee.core.system import retries
from troubled import GAIN, once, reasons_of, resumed, series_of


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.01)


def out_of_quota(seconds, more=""):
    usage = f'{{\\"retry_at\\": $(($(date +%s) + {seconds})){more}}}'
    return f'echo half an edit > cost.txt; echo "{usage}" > $REFEREE_USAGE; echo No quota >&2; exit 75'


def in_trial(number, flag, command):
    return f"if test $REFEREE_TRIAL = {number} -a ! -e {flag}; then {command}; fi; {GAIN}"


def test_a_limit_is_waited_out_and_what_it_cost_counts(repo, tmp_path):
    repo.commit(COST)
    limit = once(tmp_path, out_of_quota(2, ', \\"cost\\": 0.25'))
    command = f"{limit}; grep -q 100 cost.txt || test $REFEREE_TRIAL = 2 || exit 1; {GAIN}"
    with notes() as heard:
        series = series_of(repo, proposer={"command": command}, budget={"trials": 2})
    assert (reasons_of(series), series.status, series.error) == (["gain", "gain"], "improved", None)
    assert [trial.hypothesis for trial in series.trials] == ["Try 1", "Try 2"]
    assert series.trials[0].at.timestamp() > series.troubles[0].until > series.troubles[0].at.timestamp() + 0.5
    assert spent(series).cost == 0.25
    assert any("out of quota (No quota). Asking again in" in note for note in heard)


@pytest.mark.slow
def test_a_limit_beyond_the_budget_verifies_fails_and_resumes(project, tmp_path):
    project.commit(COST)
    command = in_trial(2, tmp_path / "back", out_of_quota(9 * 3600))
    project.configure(proposer={"command": command}, budget={"trials": 3, "time": "8h"})
    result = project.referee("run", "--json")
    assert (result.status, reasons(result.json), result.json["status"]) == (2, ["gain"], "improved")
    assert result.json["error"].startswith("The proposer is out of quota (No quota). It is due back in")
    assert "Failed: The proposer is out of quota" in result.err and "referee run --resume" in result.err
    (tmp_path / "back").touch()
    series = project.run("--resume")
    assert (reasons(series), series["result_value"], series["error"]) == (["gain"] * 3, 70, None)
    assert (series["series"], series["stop_reason"]) == (result.json["series"], "trials")
    assert project.git("rev-parse", series["branch"]) == series["result"]


@pytest.mark.parametrize("usage", ["", '{"retry_at": "soon"}', '{"retry_at": 5}', '{"retry_at": 1e300}', "[1"])
def test_a_limit_with_no_usable_end_is_tried_again(repo, tmp_path, usage):
    repo.commit(COST)
    limit = once(tmp_path, f"echo '{usage}' > $REFEREE_USAGE; exit 75")
    series = series_of(repo, proposer={"command": f"{limit}; {GAIN}"}, budget={"trials": 1})
    assert (reasons_of(series), len(series.troubles)) == (["gain"], 1)


def test_the_time_spent_waiting_in_vain_is_given_back(repo, tmp_path):
    repo.commit(COST)
    budget = {"trials": 1, "time": "24s", "trial_timeout": "10s", "reserve": "10s"}
    series = series_of(repo, proposer={"command": in_trial(1, tmp_path / "back", "exit 75")}, budget=budget)
    assert (series.trials, series.stopped.reason) == ([], "trouble")
    assert wording.headline(series).startswith("Failed: The proposer is out of quota.")
    assert "No gain" not in wording.headline(series)
    (tmp_path / "back").touch()
    again = resumed(repo)
    assert (reasons_of(again), again.status) == (["gain"], "improved")
    assert again.baseline.limits.time == pytest.approx(24 + series.elapsed - series.baseline.elapsed, abs=0.5)


def test_a_budget_that_ends_during_a_wait_says_why_the_search_gave_up(repo, monkeypatch):
    repo.commit(COST)
    monkeypatch.setattr(Budget, "search_ends", property(lambda budget: 0 if budget.series.outage else 3600))
    series = series_of(repo, proposer={"command": "exit 75"}, budget={"time": "1h"})
    assert [trouble.until is not None for trouble in series.troubles] == [True]
    assert series.error == "The proposer is out of quota. It has not come back, and the budget allows no more waiting."


def test_stop_ends_a_wait(repo):
    def stop():
        (series,) = wait_until(lambda: [each for each in catalog.loaded() if each.outage])
        (series.directory / STOP_FILE).touch()

    repo.commit(COST)
    threading.Thread(target=stop, daemon=True).start()
    series = series_of(repo, proposer={"command": out_of_quota(3600)}, budget={"time": "8h"})
    assert series.stopped.reason == "stopped" and time.time() < series.troubles[0].until


def test_a_proposer_that_cannot_start_fails_the_run_at_once(project):
    project.commit(COST)
    project.configure(proposer={"command": "no-such-cmd"})
    result = project.referee("run", "--json")
    assert (result.status, result.json["trials"]) == (2, [])
    assert "no-such-cmd: command not found" in result.json["error"]
    assert "No gain" not in result.err


@pytest.mark.parametrize(("first", "trials"), [(1, 1), (1, 3), (2, 4)])
def test_a_proposer_that_keeps_failing_fails_the_series_and_its_trials_are_given_back(repo, tmp_path, first, trials):
    repo.commit(COST)
    broken = f"test $REFEREE_TRIAL -lt {first} -o -e {tmp_path}/mended || {{ echo No module named x >&2; exit 1; }}"
    series = series_of(repo, proposer={"command": f"{broken}; {GAIN}"}, budget={"trials": trials})
    assert series.error.startswith("The proposer exited with status 1 (No module named x).")
    assert (series.stopped.reason, series.status) == ("failures", "improved" if first > 1 else "no_gain")
    (tmp_path / "mended").touch()
    assert reasons_of(series := resumed(repo)) == ["gain"] * trials
    assert not resume.is_resumable(series)


def test_one_failure_among_answers_is_only_a_trial(repo):
    repo.commit(COST)
    series = series_of(repo, proposer={"command": f"test $REFEREE_TRIAL = 1 || exit 1; {GAIN}"}, budget={"trials": 2})
    assert (reasons_of(series), series.error) == (["gain", "proposer_failed"], None)


def test_patches_of_which_none_applies_fail_the_series(repo):
    repo.commit(COST)
    for cost in (1, 2, 3):
        repo.patch(f"Try {cost}", {"cost.txt": f"{cost}\n"}, before={"cost.txt": "another file\n"})
    series = series_of(repo)
    assert "does not apply" in series.error and not resume.is_resumable(series)
