"""`search: explore`: which parents are chosen, and what reaches the branch."""

from pathlib import Path

import pytest

import scripted_series
from projects import reasons
from referee.configs.errors import SetupError
from referee.core.ledger.records import Proposed
from referee.core.ledger.series import Series
from referee.core.operations import start
from referee.core.proposers import DONE, Proposal
from referee.core.search.policies.choice import ParentChoice
from referee.core.search.policies.explore import Explore
from scripted_series import METRIC, WITH_HELD_OUT, propose_edits, propose_with, tree_with

project = scripted_series.project
FILES = {f"{name}.txt": "100 100\n" for name in "abc"}


def costs(**files):
    return {f"{name}.txt": f"{cost}\n" for name, cost in files.items()}


@pytest.fixture
def run(project, monkeypatch):
    """Starts a series in which each trial makes its edit to the trial that is named with it, 0 being the baseline."""

    def start(*steps, trials=None, **config):
        def choose(policy, lineage, under_way):
            commits = {0: lineage.baseline} | {trial.number: trial.commit for trial in lineage.trials}
            parent = commits[steps[len(lineage.trials)][0]]
            assert parent in policy.parents(lineage)
            return ParentChoice(parent)

        project.commit(FILES)
        project.configure(**{"metric": METRIC, "proposer": {"command": "true"}, "search": "explore"} | config)
        monkeypatch.setattr(Explore, "choose", choose)
        propose_edits(monkeypatch, *(edit for _, edit in steps))
        return project.run("--max-iter", trials or len(steps))

    return start


def on_branch(project, series):
    return project.git("log", "--reverse", "--format=%s", f"main..{series['branch']}").splitlines()


def parents(series, as_during_the_search=False):
    lineage = Series(Path(series["directory"])).lineage
    if as_during_the_search:
        lineage.confirmed = ()
    return [lineage.path(commit)[-1].number if lineage.path(commit) else 0 for commit in Explore().parents(lineage)]


@pytest.mark.parametrize(("search", "cost"), [("greedy", 100), ("explore", 40)])
def test_only_exploring_crosses_a_dip(project, monkeypatch, search, cost):
    next_step = {"100": "110", "110": "40", "40": "45", "45": "50", "50": "55"}
    briefs = {}

    def propose(request):
        briefs[request.trial] = request.brief()
        now = request.shell.repository.text("show", f"{request.best}:a.txt")
        return Proposal(f"Go to {next_step[now]}", tree_with(request, costs(a=next_step[now])))

    project.commit(costs(a=100))
    project.configure(metric=METRIC, proposer={"command": "true"})
    propose_with(monkeypatch, propose)
    series = project.run("--search", search, "--max-iter", 4)
    assert series["result_value"] == cost
    if search == "explore":
        assert [trial["parent"] for trial in series["trials"]] == [0, 1, 2, 3]
        assert on_branch(project, series) == ["Go to 110", "Go to 40"]
        assert "holds trial 1, at 110. It is NOT the best" in briefs[2]
        assert "must beat the best: the baseline, at 100" in briefs[2]
        assert "ranks 2 of 2 by promise, and 0 earlier trials" in briefs[2]
        report = Path(series["report"]).read_text()
        assert "baseline: 100\n└─ * 1: 110 (worse) Go to 110\n   └─ * 2: 40 (gain) Go to 40\n      └─ 3: 45" in report
        assert "The search tree" in Path(series["directory"], "report.html").read_text()


def test_a_gain_on_its_parent_is_not_kept_unless_it_beats_the_best(project, run):
    series = run((0, costs(a=50)), (0, costs(b=120)), (2, costs(b=60)), ties="keep")
    assert reasons(series) == ["gain", "worse", "worse"]
    last = series["trials"][-1]
    assert (last["before"], last["after"], last["parent"], last["lines_added"]) == (250, 260, 2, 1)
    assert on_branch(project, series) == ["Edit 1"]


def test_a_tie_on_another_branch_does_not_displace_the_gain(project, run):
    series = run((0, costs(a=50)), (0, costs(b=50)), ties="keep")
    assert reasons(series) == ["gain", "small_gain"]
    assert series["status"] == "improved"


def test_parents_are_the_sound_candidates_by_promise_and_none_is_judged_twice(project, run):
    project.costs.checks["check"] = lambda files: files["c.txt"] != "1\n"
    steps = (0, costs(a=130)), (0, costs(a=90)), (0, costs(c=1)), (0, costs(a=95)), (1, costs(a=95))
    series = run(*steps, (2, {"a.txt": FILES["a.txt"]}), checks=["check"])
    assert reasons(series) == ["worse", "gain", "check_failed", "worse", "duplicate", "duplicate"]
    assert parents(series, as_during_the_search=True) == [2, 4, 0, 1]


def test_relatives_lie_on_different_branches_and_proposers_at_once_spread_out(project, run, monkeypatch):
    choose = Explore.choose
    series = run((0, costs(a=50)), (0, costs(b=70)), (2, costs(b=60)), (0, costs(c=110)))
    lineage = Series(Path(series["directory"])).lineage
    lineage.confirmed = ()
    commits = [trial.commit for trial in lineage.trials]
    first = choose(Explore(), lineage, [])
    assert (first.commit, first.relatives) == (commits[0], (commits[2], commits[3]))
    assert choose(Explore(), lineage, [first.commit]).commit == commits[2]


def test_a_proposal_is_merged_with_a_gain_that_was_kept_on_its_parent_meanwhile(project, run):
    lineage = Series(Path(run((0, costs(a=50)))["directory"])).lineage
    lineage.confirmed, kept_at = (), lineage.trials[0].elapsed
    proposed = Proposed(number=2, hypothesis="", reference=lineage.baseline, began=kept_at - 0.1)
    assert Explore().rebase_targets(lineage, proposed) == [lineage.best, lineage.baseline]
    assert Explore().rebase_targets(lineage, proposed.model_copy(update={"began": kept_at})) == [lineage.baseline]


@pytest.mark.parametrize("commit_each", [True, False])
def test_a_stepping_stone_that_the_gain_does_not_need_is_left_out(project, run, commit_each):
    series = run((0, costs(a=110)), (1, costs(b=50)), commit_each=commit_each)
    assert series["trials"][0]["dropped"] == "the result is no worse without it"
    assert series["result_value"] == 250
    assert on_branch(project, series) == ["Edit 2"]


def test_small_gains_add_up_along_a_path(project, run):
    series = run((0, costs(a=96)), (1, costs(b=96)), metric=METRIC | {"min_gain": "2%"})
    assert reasons(series) == ["small_gain", "gain"]
    assert (on_branch(project, series), series["result_value"]) == (["Edit 1", "Edit 2"], 292)


def test_when_the_best_fails_verification_the_keep_that_it_displaced_is_delivered(project, run):
    steps = (0, costs(c="90 90")), (1, costs(a="50 50")), (1, costs(b="120 120")), (3, costs(b="10 900"))
    series = run(*steps, metric=WITH_HELD_OUT)
    assert reasons(series) == ["gain", "gain", "worse", "gain"]
    assert on_branch(project, series) == ["Edit 1", "Edit 2"]
    assert series["verification"]["status"] == "confirmed"


def test_a_displaced_keep_is_still_delivered_after_a_needless_stepping_stone_below_it_was_dropped(project, run):
    steps = (0, costs(c="101 101")), (1, costs(a="50 50")), (1, costs(b="10 900"))
    series = run(*steps, metric=WITH_HELD_OUT)
    assert reasons(series) == ["small_gain", "gain", "gain"]
    assert on_branch(project, series) == ["Edit 2"]


def test_a_stepping_stone_that_fails_in_verification_is_blamed_and_not_the_gain_on_it(project, run):
    play = project.costs.play

    def crashes_on_held_out(call):
        crashes = call.command == scripted_series.HELD_OUT and call.files["a.txt"] == "96\n"
        return scripted_series.ScriptedRun(exit_code=1) if crashes else play(call)

    project.costs.script.play = crashes_on_held_out
    series = run((0, costs(a=96)), (1, costs(b=50)), metric=WITH_HELD_OUT)
    assert "crash" in series["trials"][0]["dropped"]
    assert on_branch(project, series) == ["Edit 2"]


def test_leaving_out_a_keep_takes_its_stepping_stones_with_it(project, run):
    series = run((0, costs(a=50)), (1, costs(b=120)), (2, costs(b=40)))
    assert on_branch(project, series) == ["Edit 1", "Edit 2", "Edit 3"]
    assert project.referee("verify", "--without", 3).status == 0
    assert on_branch(project, series) == ["Edit 1"]


def test_an_extension_builds_on_the_confirmed_result(project, run):
    series = run((0, costs(b=120)), (0, costs(a=50)), (2, costs(b=120)), (3, costs(b=40)), trials=3)
    assert parents(series) == [2, 3]
    extended = project.run("--extend", "--max-iter", 1)
    assert on_branch(project, extended) == ["Edit 2", "Edit 3", "Edit 4"]
    assert project.git("merge-base", series["result"], extended["result"]) == series["result"]


def test_no_more_ideas_for_one_parent_ends_only_that_branch(project, monkeypatch):
    def propose(request):
        now = request.shell.repository.text("show", f"{request.best}:a.txt")
        if request.trial > 4 or (request.trial > 2 and now != "120"):
            return Proposal(DONE)
        return Proposal("Edit", tree_with(request, costs(a={1: 120, 2: 130, 3: 50}.get(request.trial, 60))))

    project.commit(costs(a=100))
    project.configure(metric=METRIC, proposer={"command": "true"}, search="explore")
    propose_with(monkeypatch, propose)
    series = project.run("--max-iter", 30)
    assert (series["result_value"], series["stop_reason"]) == (50, "exhausted")


def test_the_search_key(project):
    def planned(**config):
        project.configure(proposer={"command": "true"}, **config)
        return start.plan(None, {}, project.root, dry_run=True).evaluator.config

    project.commit({"bench.sh": ""})
    assert (planned().budget.stall, planned(search="Explore").budget.stall) == (3, 20)
    assert planned(search="explore", budget={"stall": 3}).budget.stall == 3
    with pytest.raises(SetupError, match=r"search.*greedy.*explore"):
        planned(search="beam")
