"""What verification revoked, or the user excluded, stays out; and what was confirmed stays in."""

from pathlib import Path

import pytest

import scripted_series
from forked import ledger
from projects import reasons
from referee.core.judging.judge import Judge
from referee.core.judging.request import Judgment
from referee.core.ledger.series import Series
from referee.core.ledger.spending import spent
from referee.core.model.values import Usage, Verdict
from referee.core.proposers import DONE, Proposal
from referee.core.search.coordinator import Coordinator
from scripted_series import WITH_HELD_OUT, propose_edits, propose_with

project = scripted_series.project

A, B, C, D = ({f"{name}.txt": "50 50\n"} for name in "abcd")


@pytest.fixture
def run(project, monkeypatch):
    """Starts a series that proposes these edits, and has a budget of `trials`."""

    def start(*edits, trials, **config):
        project.commit({f"{name}.txt": "100 100\n" for name in "abcd"})
        project.configure(**{"metric": WITH_HELD_OUT, "proposer": {"command": "true"}} | config)
        propose_edits(monkeypatch, *edits)
        return project.run("--max-iter", trials)

    return start


def changed(project, series):
    return project.git("diff", "--name-only", "main", series["branch"]).split()


def drops(series):
    lines = ledger(series["directory"])
    return [(line["type"], line["number"], line["reason"]) for line in lines if line["type"] in ("revoked", "excluded")]


def when_judging(monkeypatch, name, action):
    """Calls `action` in the place of the judge, for the first request whose name starts so."""
    judge, pending = Judge.judge, [action]
    monkeypatch.setattr(
        Judge,
        "judge",
        lambda own, request: pending.pop()() if pending and request.name.startswith(name) else judge(own, request),
    )


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("commit_each", [True, False])
def test_an_excluded_change_stays_out_of_an_extension_even_if_it_is_proposed_again(project, run, commit_each):
    run(A, B, C, B, D, trials=3, commit_each=commit_each)
    assert project.referee("verify", "--without", 2).status == 0
    series = project.run("--extend", "--max-iter", 2)
    assert (changed(project, series), series["result_value"]) == (["a.txt", "c.txt", "d.txt"], 250)
    assert reasons(series) == ["gain", "gain", "gain", "duplicate", "gain"]
    assert [trial["parent"] for trial in series["trials"]] == [0, 1, 2, 3, 3]
    assert [trial["dropped"] for trial in series["trials"]] == [None, "it was left out on request", None, None, None]
    assert (series["trials"][4]["before"], drops(series)) == (300, [("excluded", 2, "requested")])


def test_a_rejected_change_is_not_the_reference_and_is_not_verified_again(project, run):
    first = run({"a.txt": "10 200\n"}, A, trials=1)
    assert (first["status"], drops(first)) == ("no_gain", [("revoked", 1, "no_gain")])
    runs, again = project.costs.runs, project.referee("verify", "--json")
    assert (again.status, again.json, project.costs.runs) == (1, first, runs)
    assert "every gain of the series was revoked" in again.err

    series = project.run("--extend", "--max-iter", 1)
    assert (series["status"], series["result_value"], series["trials"][1]["parent"]) == ("improved", 350, 0)


def test_an_extension_that_finds_nothing_does_not_verify_what_was_rejected(project, run):
    run({"a.txt": "10 200\n"}, {"b.txt": "150 150\n"}, trials=1)
    series = project.run("--extend", "--max-iter", 1)
    assert (reasons(series), series["status"], changed(project, series)) == (["gain", "worse"], "no_gain", [])
    assert series["verification"]["reason"] == "every gain that was kept has been revoked"


def test_the_target_and_the_brief_go_by_the_rebuilt_best(project, run, monkeypatch):
    briefs = []
    assert run(A, B, trials=2, metric=WITH_HELD_OUT | {"target": 300})["target_met"] is True
    assert project.referee("verify", "--without", 1, "--json").json["target_met"] is False
    propose_with(monkeypatch, lambda request: briefs.append(request.brief()) or Proposal(DONE))
    assert project.run("--extend", "--max-iter", 1)["stop_reason"] == "exhausted"
    assert "the best 350" in briefs[0] and "the user left it out" in briefs[0]


def test_a_change_that_needs_the_excluded_one_goes_with_it_unless_nothing_would_be_left(project, run):
    run(A, {"a.txt": "20 20\n"}, B, trials=2)
    refused = project.referee("verify", "--without", 1)
    assert (refused.status, "do not apply without what you left out" in refused.err) == (2, True)
    assert drops(project.run("--extend", "--max-iter", 1)) == []
    series = project.referee("verify", "--without", 1, "--json").json
    assert drops(series) == [("excluded", 1, "requested"), ("excluded", 2, "dependent")]
    assert changed(project, series) == ["b.txt"]


def test_a_rerun_revokes_only_the_change_that_is_at_fault(project, run):
    project.costs.checks["true"] = lambda files: True
    run(A, B, C, trials=3, checks="true")
    project.costs.checks["true"] = lambda files: files["b.txt"] == "100 100\n"
    series = project.referee("verify", "--json").json
    assert (changed(project, series), drops(series)) == (["a.txt", "c.txt"], [("revoked", 2, "check_failed")])


@pytest.mark.parametrize("during", ["trial-3", "tuning-2"])
def test_ctrl_c_in_an_extension_leaves_the_confirmed_result(project, run, monkeypatch, during):
    first = run(A, B, C, trials=1)
    when_judging(monkeypatch, during, interrupt)
    result = project.referee("run", "--extend", "--max-iter", 2, "--json")
    series = result.json
    assert (result.status, series["status"], series["result_value"]) == (130, "improved", 350)
    assert project.git("rev-parse", series["branch"]) == series["result"] == first["result"]
    assert "kept later, not verified, and not in the result" in Path(series["report"]).read_text()
    assert "Edit 2" not in project.referee("show", "--pr").out
    assert changed(project, project.run("--resume")) == ["a.txt", "b.txt", "c.txt"]


def test_a_rerun_that_runs_out_of_time_leaves_the_confirmed_result(project, run, monkeypatch):
    first = run(A, trials=1)
    when_judging(monkeypatch, "tuning-2", lambda: Judgment(verdict=Verdict(reason="inconclusive", detail="no time")))
    series = project.referee("verify", "--json").json
    assert [verification["status"] for verification in series["verifications"]] == ["confirmed", "incomplete"]
    assert project.git("rev-parse", series["branch"]) == series["result"] == first["result"]


def test_a_tree_that_timed_out_is_judged_again(run, monkeypatch):
    when_judging(monkeypatch, "trial-1", lambda: Judgment(verdict=Verdict(reason="timeout")))
    assert reasons(run(A, A, trials=2)) == ["timeout", "gain"]


def test_an_answer_of_done_is_paid_for_once_despite_an_interrupt(project, monkeypatch):
    asked = []
    project.commit(A)
    project.configure(proposer={"command": "true"})
    propose_with(monkeypatch, lambda request: asked.append(request) or Proposal(DONE, usage=Usage(cost=0.5)))
    with monkeypatch.context() as patch:
        tell = Coordinator.tell
        patch.setattr(Coordinator, "tell", lambda *arguments: tell(*arguments) or (asked and interrupt()))
        interrupted = project.referee("run", "--json").json
    assert (interrupted["stop_reason"], spent(Series(Path(interrupted["directory"]))).cost) == ("interrupted", 0.5)
    assert (project.run("--resume")["stop_reason"], len(asked)) == ("exhausted", 1)


def test_an_extension_plays_every_new_or_edited_patch_whatever_its_name(project):
    def write(name, old, new):
        (project.patches / name).write_text(f"--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-{old}\n+{new}\n")

    project.commit({"a.txt": "100\n"})
    project.patches.mkdir()
    project.configure()
    write("9.patch", 100, 150)
    project.run()
    write("10.patch", 100, 80)
    project.run("--extend", "--max-iter", 5)
    write("9.patch", 80, 60)
    series = project.run("--extend", "--max-iter", 5)
    played = [(trial["hypothesis"], trial["after"]) for trial in series["trials"]]
    assert played == [("9.patch", 150), ("10.patch", 80), ("9.patch", 60)]
