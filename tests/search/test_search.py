"""The search and its budget, on a metric with no noise."""

import threading
import time

import pytest

import offline
import scripted_series
from forked import ledger, stored
from projects import COST, COST_METRIC, reasons, wait_until
from referee.core.proposers import Proposal

project = offline.project
scripted = scripted_series.project


def cost(value):
    return {"cost.txt": f"{value}\n"}


@pytest.fixture
def two_gains(scripted):
    scripted.commit(cost(100))
    scripted.patch("Dearer", cost(150))
    scripted.patch("Cheaper", cost(80))
    scripted.patch("Cheaper still", cost(50), before=cost(80))
    scripted.configure(goal="Spend less")
    return scripted


def test_a_git_lock_is_waited_for_and_costs_no_trial(project):
    project.commit(COST)
    lock = project.root / ".git/refs/heads/faster.lock"
    project.configure(proposer={"command": f"touch {lock}; echo 50 > cost.txt"}, budget={"trials": 1}, branch="faster")

    def release():
        wait_until(lambda: any(each["type"] == "trial" for folder in stored() for each in ledger(folder)))
        time.sleep(0.5)
        lock.unlink()

    (holder := threading.Thread(target=release)).start()
    series = project.run()
    holder.join()
    assert reasons(series) == ["gain"]
    assert project.git("rev-parse", "faster") == series["result"]


def test_one_commit_in_all_on_a_named_branch(two_gains):
    series = two_gains.run("--no-commit-each", "--branch", "faster")
    assert two_gains.git("log", "--format=%s", "main..faster") == "Spend less"
    assert two_gains.git("show", "faster:cost.txt") == "50"
    assert series["result"] == two_gains.git("rev-parse", "faster")


def test_verify_again_keeps_every_verification(two_gains):
    two_gains.costs.checks["true"] = lambda files: True
    two_gains.configure(checks="true")
    first = two_gains.run()
    assert two_gains.referee("verify").status == 0
    two_gains.costs.checks["true"] = lambda files: files["cost.txt"] == "100\n"
    again = two_gains.referee("verify", first["series"], "--json")
    assert again.status == 1
    assert [each["status"] for each in again.json["verifications"]] == ["confirmed", "confirmed", "rejected"]
    assert again.json["result"] == first["baseline"] == two_gains.git("rev-parse", first["branch"])


@pytest.mark.parametrize(
    ("config", "stop_reason", "trials"),
    [
        ({"budget": {"trials": 2}}, "trials", 2),
        ({"budget": {"stall": 1}}, "stall", 1),
        ({"budget": {"keeps": 1}}, "keeps", 2),
        ({"metric": COST_METRIC | {"target": 90}}, "target", 2),
        ({"metric": COST_METRIC | {"target": 100}}, "target", 0),
    ],
)
def test_the_budget_ends_the_search(two_gains, config, stop_reason, trials):
    two_gains.configure(**config)
    series = two_gains.run()
    assert (series["stop_reason"], len(series["trials"])) == (stop_reason, trials)
    assert series["target_met"] is (True if stop_reason == "target" else None)


def test_a_spent_budget_does_not_meet_the_target(two_gains):
    result = two_gains.referee("run", "--target", "10", "--require", "target", "--json")
    assert (result.status, result.json["status"], result.json["target_met"]) == (1, "improved", False)


def test_the_time_runs_out_before_the_reserve(scripted, monkeypatch):
    def propose(request):
        scripted.costs.script.clock.advance(100)
        return Proposal("Cheaper", scripted_series.tree_with(request, cost(100 - request.trial)))

    scripted.commit(cost(100))
    scripted_series.propose_with(monkeypatch, propose)
    budget = {"time": "600s", "reserve": "100s", "trial_timeout": "150s", "trials": "unlimited", "stall": "unlimited"}
    scripted.configure(budget=budget, proposer={"command": "true"})
    series = scripted.run()
    # A fifth trial would start after 400 s, and could then run past the 500 s at which the reserve begins.
    assert (series["stop_reason"], reasons(series), series["status"]) == ("time", ["gain"] * 4, "improved")


def test_repeats_are_not_measured_unless_the_best_has_changed(project, tmp_path):
    counted = COST["bench.sh"].replace("$((cost))", "$((cost + $(cat extra.txt)))") + f"echo >> {tmp_path}/runs\n"
    project.commit(COST | {"bench.sh": counted, "extra.txt": "0\n"})
    script = f"""wc -l < {tmp_path}/runs >> {tmp_path}/counts
        case $REFEREE_TRIAL in 1|3|5) echo 5 > extra.txt;; 4) echo 50 > cost.txt;; 6) echo DONE;; esac"""
    project.configure(proposer={"command": script}, budget={"stall": 5})
    series = project.run()
    assert reasons(series) == ["worse", "no_change", "duplicate", "gain", "worse"]
    assert series["stop_reason"] == "exhausted"
    counts = (tmp_path / "counts").read_text().split()
    assert int(counts[0]) < int(counts[1]) == int(counts[2]) == int(counts[3])


def test_three_failures_of_the_proposer_end_the_series(scripted):
    project = scripted
    project.commit(cost(100))
    project.configure(proposer={"command": "echo out of credit >&2; exit 7"})
    result = project.referee("run", "--json")
    series = result.json
    assert (result.status, reasons(series)) == (2, ["proposer_failed"] * 3)
    assert (series["stop_reason"], series["status"]) == ("failures", "no_gain")
    assert series["verification"]["status"] == "skipped"


def test_ties_are_judged_against_the_last_gain_and_are_no_gain(scripted):
    project = scripted

    def code(lines, value):
        return {"pad.py": "x = 1\n" * lines, **cost(value)}

    project.commit(code(5, 100))
    project.patch("Shorter", code(4, 103))
    project.patch("Shorter again", code(3, 106), before=code(4, 103))
    project.patch("Only a comment", {"pad.py": "# note\n" + "x = 1\n" * 4}, before=code(4, 103))
    project.configure(metric=COST_METRIC | {"min_gain": "5%"})
    series = project.run()
    assert reasons(series) == ["simpler", "small_gain", "small_gain"]
    assert (series["status"], series["result"]) == ("no_gain", series["baseline"])


def test_the_proposer_gets_the_brief_and_a_copy_that_is_set_up(project, tmp_path):
    project.commit(COST)
    project.write({"data/input.txt": "carried\n"})
    script = f"""cat > {tmp_path}/stdin-$REFEREE_TRIAL; cmp {tmp_path}/stdin-$REFEREE_TRIAL $REFEREE_BRIEF || exit 1
        test -f built/out && test -f data/input.txt && test $(git rev-list --count HEAD) = 1 || exit 1
        test -z "$PREFECT_API_URL$DO_NOT_TRACK" || exit 1
        touch built/more; echo $((REFEREE_TRIAL * 7)) > cost.txt
        echo Idea $REFEREE_TRIAL > $REFEREE_HYPOTHESIS; echo noise"""
    project.configure(
        goal="Spend less",
        setup="mkdir -p built && cp data/input.txt built/out",
        carry="data",
        checks=["! grep -qx 7 cost.txt || { echo seven is unlucky; exit 1; }"],
        proposer={"command": script},
        budget={"trials": 2},
    )
    series = project.run()
    assert [(trial["hypothesis"], trial["reason"]) for trial in series["trials"]] == [
        ("Idea 1", "check_failed"),
        ("Idea 2", "gain"),
    ]
    assert project.git("diff", "--name-only", "main", series["branch"]) == "cost.txt"
    brief = (tmp_path / "stdin-2").read_text()
    for expected in ("Spend less", "METRIC cost=100", "Idea 1 [check_failed", "seven is unlucky", "1 trial"):
        assert expected in brief


def test_patches_as_people_save_them(scripted):
    project = scripted
    project.commit(cost(100))
    project.patches.mkdir()
    diff = "--- a/cost.txt\n+++ b/cost.txt\n@@ -1 +1 @@\n-{}\n+{}\n"
    mail = "From: a <a@localhost>\nSubject: [PATCH 1/2] =?UTF-8?q?Caf=C3=A9?=\n is cheaper\n\n---\n"
    (project.patches / "1.patch").write_text(mail + diff.format(100, 90))
    (project.patches / "2.DIFF").write_bytes(diff.format(90, 80).replace("\n", "\r\n").encode("utf-16"))
    (project.patches / "3.diff").write_text(diff.format(100, 70))
    project.configure()
    trials = project.run()["trials"]
    assert [(trial["hypothesis"], trial["reason"]) for trial in trials] == [
        ("Café is cheaper", "gain"),
        ("2.DIFF", "gain"),
        ("3.diff", "proposer_failed"),
    ]
