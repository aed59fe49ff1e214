"""Several proposers at once."""

import signal

import pytest

import offline
import scripted_series
from forked import Forked, ledger, stored
from projects import COST_METRIC, reasons, survivors, wait_until
from referee.core.model.values import Usage
from referee.core.proposers import Proposal

project = offline.project
scripted = scripted_series.project

PARTS = {f"part{number}.sh": "100\n" for number in range(1, 5)}
BENCH = {"bench.sh": "awk '{ sum += $1 } END { print \"METRIC cost=\" sum }' part*.sh\n"}


@pytest.fixture
def served(prefect_api, repo):
    return repo


def together(folder, count):
    """Shell that waits until that many proposers are at work."""
    return f"touch {folder}/at-$REFEREE_TRIAL; until [ $(ls {folder}/at-* | wc -l) -ge {count} ]; do sleep 0.05; done"


def test_independent_gains_all_land_and_each_proposer_has_its_own_part(served, tmp_path):
    served.commit(PARTS | BENCH)
    command = (
        f"cat > {tmp_path}/brief-$REFEREE_TRIAL; {together(tmp_path, 4)}; echo 50 > part$REFEREE_TRIAL.sh; echo Halve"
    )
    served.configure(proposer={"command": command}, budget={"trials": 4})
    series = served.run("--parallel", 4)
    assert (reasons(series), series["result_value"]) == (["gain"] * 4, 200)
    assert [trial["number"] for trial in series["trials"]] == [1, 2, 3, 4]
    assert sorted(trial["before"] for trial in series["trials"]) == [250, 300, 350, 400]
    briefs = [(tmp_path / f"brief-{number}").read_text() for number in range(1, 5)]
    assert {brief.partition("Start from ")[2][:8] for brief in briefs} == set(PARTS)
    assert all(trial["host"] for trial in series["trials"])


def test_a_clash_is_no_stall_and_its_idea_goes_back(project, tmp_path):
    project.commit(PARTS | BENCH)
    command = f"""cat > {tmp_path}/brief-$REFEREE_TRIAL; case $REFEREE_TRIAL in
        1) {together(tmp_path, 2)}; echo 50 > part1.sh; echo First;;
        2) {together(tmp_path, 2)}; until test -e {tmp_path}/brief-3; do sleep 0.05; done
           echo 40 > part1.sh; echo Second;;
        *) if grep -q 'Try this again' {tmp_path}/brief-$REFEREE_TRIAL; then echo 40 > part1.sh; echo Again
           else echo DONE; fi;; esac"""
    project.configure(proposer={"command": command, "parallel": 2}, budget={"stall": 1})
    series = project.run()
    assert [(each["hypothesis"], each["reason"]) for each in series["trials"]] == [
        ("First", "gain"),
        ("Second", "conflict"),
        ("Again", "gain"),
    ]
    assert (series["stop_reason"], series["result_value"]) == ("exhausted", 340)


@pytest.mark.parametrize(("budget", "trials"), [({"cost": 3}, 3), ({"trials": 2}, 2), ({"keeps": 1}, 1)])
def test_four_proposers_do_not_overshoot_the_budget(scripted, monkeypatch, budget, trials):
    def propose(request):
        return Proposal(
            "Less", scripted_series.tree_with(request, {f"{request.trial}.txt": "-9\n"}), usage=Usage(cost=1)
        )

    scripted.commit({"cost.txt": "100\n"})
    scripted_series.propose_with(monkeypatch, propose)
    scripted.configure(proposer={"command": "true", "parallel": 4}, budget=budget)
    assert reasons(scripted.run()) == ["gain"] * trials


def test_a_stop_judges_what_is_under_way(project, tmp_path):
    project.commit(PARTS | BENCH)
    command = f"{together(tmp_path, 3)}; (cd {project.root}; referee stop); echo 50 > part$REFEREE_TRIAL.sh; echo Halve"
    project.configure(proposer={"command": command, "parallel": 3})
    series = project.run()
    assert (reasons(series), series["stop_reason"], series["status"]) == (["gain"] * 3, "stopped", "improved")


@pytest.mark.parametrize("number", [pytest.param(signal.SIGTERM, marks=pytest.mark.slow), signal.SIGKILL])
def test_a_signal_loses_no_finished_proposal(served, tmp_path, number):
    served.commit(PARTS | BENCH)
    command = f"""echo $REFEREE_TRIAL >> {tmp_path}/asked
        test $REFEREE_TRIAL = 1 && test ! -e {tmp_path}/go && sleep 600; echo 50 > part$REFEREE_TRIAL.sh; echo Halve"""
    slow = f"test -e {tmp_path}/go || ! grep -q 50 part*.sh || sleep 600"
    served.configure(proposer={"command": command, "parallel": 3}, budget={"trials": 3}, checks=slow)
    run = Forked(served, "run")
    wait_until(lambda: sum(each["type"] == "proposed" for folder in stored() for each in ledger(folder)) == 2)
    run.process.terminate() if number == signal.SIGTERM else run.process.kill()
    run.wait()
    wait_until(lambda: not survivors())
    (tmp_path / "go").touch()
    series = served.run("--resume")
    assert (reasons(series), series["result_value"]) == (["gain"] * 3, 250)
    assert sorted((tmp_path / "asked").read_text().split()) == ["1", "1", "2", "3"]


def test_a_proposer_can_try_its_edits_and_read_earlier_ones(project, tmp_path):
    project.commit(PARTS | BENCH)
    command = f"""if [ $REFEREE_TRIAL = 1 ]; then echo 150 > part1.sh; echo Dearer; exit; fi
        cat $REFEREE_TRIALS/* > {tmp_path}/earlier; grep -r secret . > {tmp_path}/leaks
        for cost in 7 120 60; do echo $cost > part1.sh; $REFEREE_TRY; echo "status $?"; done > {tmp_path}/tries
        echo Cheaper"""
    metric = COST_METRIC | {"held_out": "bash bench.sh secret"}
    project.configure(
        metric=metric, checks="! grep -qx 7 part1.sh", proposer={"command": command}, budget={"trials": 2}
    )
    project.git("add", "referee.yaml")
    project.git("commit", "-qm", "Configure")
    series = project.run()
    said = [line.partition(":")[0] for line in (tmp_path / "tries").read_text().splitlines()]
    assert [each for each in said if each.startswith(("status", "check", "worse", "gain"))] == [
        *("check_failed", "status 1", "worse", "status 1", "gain", "status 0")
    ]
    assert reasons(series) == ["worse", "gain"]
    assert "Dearer [discard: worse]" in (earlier := (tmp_path / "earlier").read_text()) and "+150" in earlier
    assert (tmp_path / "leaks").read_text() == ""
    assert project.git("diff", "--name-only", "main", series["branch"]) == "part1.sh"
