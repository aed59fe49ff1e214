"""What docs/method.md promises of a verdict and of a series, on scripted runs."""

import csv
import itertools
import random
from pathlib import Path

import pytest

from offline import judged, run_offline
from projects import reasons
from referee.configs.errors import SetupError
from referee.core import methods
from referee.core.evaluator.metric import ChosenMetric
from referee.core.judging import verification_steps
from referee.core.judging.scripted_executor import Script, ScriptedRun
from referee.core.methods.pairing.comparison import DRAWS
from referee.core.proposers import brief
from referee.core.system.git import Repository

TIMED = {"command": "bench", "name": "wall_time"}
COUNTED = {"command": "bench", "better": "lower"}


@pytest.fixture
def rng():
    DRAWS.seed(1)
    return random.Random(1)


def cost(call):
    return float(call.files["cost.txt"])


def counting(value):
    return Script(lambda call: ScriptedRun(f"METRIC cost={value(call)}\n"))


def series_of(repo, script, costs, **config):
    """Each trial sets the next cost."""
    repo.commit({"cost.txt": f"{costs[0]}\n"})
    command = f"set -- {' '.join(map(str, costs[1:]))}; echo ${{!REFEREE_TRIAL}} > cost.txt; echo Try"
    budget = {"trials": len(costs) - 1, "stall": "unlimited"}
    repo.configure(**{"metric": COUNTED, "proposer": {"command": command}, "budget": budget} | config)
    return run_offline(repo, script)


def test_less_work_that_sleeps_on_a_tenth_of_the_seeds_is_not_handed_over(repo, rng):
    def play(call):
        sleeps = cost(call) < 1 and call.seed % 10 == 0
        return ScriptedRun("done\n", 0.2 * cost(call) * rng.gauss(1, 0.01), asleep=1.0 * sleeps)

    series = series_of(repo, Script(play), [1, 0.7], metric=TIMED)
    assert series.baseline.method == "shared"
    assert (series.status, series.result) == ("no_gain", series.base)


def test_a_noisy_discard_leaves_an_exact_series_exact(repo, rng):
    noisy = iter([900, *(1000 + rng.gauss(0, 15) for _ in range(500))])
    script = counting(lambda call: next(noisy) if cost(call) == 7 else cost(call))
    series = series_of(repo, script, [1000, 990, 7, 985])
    found = [(trial.decision, trial.method) for trial in series.trials]
    assert found == [("keep", "exact"), ("discard", "solo"), ("keep", "exact")]
    assert (series.status, series.values) == ("improved", (1000, 985))


@pytest.mark.parametrize("limit", [{"margin": 0.05}, {"constraints": ["peak_memory <= 1x"]}])
def test_a_limit_that_too_few_pairs_could_never_enforce_is_refused(repo, rng, limit):
    repo.commit({"cost.txt": "1\n"})
    repo.configure(metric=TIMED | {"max_pairs": 6}, constraints=limit.get("constraints", []))
    script = Script(lambda call: ScriptedRun("done\n", 0.2 * cost(call) * rng.gauss(1, 0.01)))
    with pytest.raises(SetupError, match="could never reject in 6 pairs"):
        judged(repo, script, {"cost.txt": "9\n"}, **{"margin": 0.05} if "margin" in limit else {})


def test_a_gate_that_runs_out_of_time_does_not_pass(repo, rng):
    repo.commit({"cost.txt": "1\n"})
    repo.configure(metric=TIMED)
    script = Script(lambda call: ScriptedRun("done\n", 0.2 * cost(call) * rng.gauss(1, 0.01)))
    verdict = judged(repo, script, {"cost.txt": "9\n"}, margin=0.05, seconds=9).verdict
    assert (verdict.decision, verdict.runs > 0) == ("discard", True)


def test_the_keep_that_changes_held_out_output_is_dropped_and_the_rest_is_verified(repo):
    def play(call):
        parts = [name for name in call.files if name.startswith("part")]
        answer = "wrong" if "part3" in parts and call.command == "held" else "right"
        return ScriptedRun(f"{answer}\nMETRIC cost={100 - 10 * len(parts)}\n")

    repo.commit({"base.txt": ""})
    metric = COUNTED | {"held_out": "held", "held_out_needs": "gain"}
    proposer = {"command": "echo x > part$REFEREE_TRIAL; echo Part $REFEREE_TRIAL"}
    repo.configure(metric=metric, proposer=proposer, budget={"trials": 4}, same_output=True)
    series = run_offline(repo, Script(play))
    assert repo.git("diff", "--name-only", "main", series.result).split() == ["part1", "part2", "part4"]
    assert [part.number for part in series.verification.contributions if part.dropped] == [3]


def test_each_attempt_of_a_verification_is_in_the_ledger_and_the_report(repo):
    def play(call):
        parts = [name for name in call.files if name.startswith("part")]
        verifying["began"] |= call.command == "check" and "part2" in parts and next(checks) > 0
        dearer = 50 * ("part2" in parts and verifying["began"])  # it gains in its trial alone
        return ScriptedRun(f"METRIC cost={100 - 10 * len(parts) + dearer}\n")

    checks, verifying = itertools.count(), {"began": False}
    repo.commit({"base.txt": ""})
    proposer = {"command": "echo x > part$REFEREE_TRIAL; echo Part $REFEREE_TRIAL"}
    repo.configure(metric=COUNTED, proposer=proposer, budget={"trials": 2}, checks=["check"])
    series = run_offline(repo, Script(play))
    first, second = series.verification.attempts
    assert (first.status, second.status, series.result) == ("rejected", "confirmed", second.commit)
    report = (series.directory / "report.md").read_text()
    assert first.commit[:10] in report
    assert "30% worse" in report
    assert "attempt_1_tuning" in (series.directory / "measurements.csv").read_text()


def test_ties_of_single_runs_cannot_add_up(repo, rng):
    script = counting(lambda call: cost(call) + rng.gauss(0, 2))
    costs = [1000, 900, 910, 925, 940, 955, 975]
    series = series_of(repo, script, costs, metric=COUNTED | {"method": "single"}, ties="keep")
    assert reasons(series.to_json())[:2] == ["gain", "tie"]
    assert int(repo.git("show", f"{series.result}:cost.txt")) <= 900 * 1.02


@pytest.mark.parametrize("flaky_run", range(5, 12))
def test_one_flaky_run_of_an_exact_metric_keeps_no_comment(repo, flaky_run):
    runs = itertools.count()

    def value(call):
        flaky = next(runs) == flaky_run
        return 100 + 16 * (flaky and cost(call) == 1) - 16 * (flaky and cost(call) > 1)

    repo.commit({"cost.txt": "1\n"})
    repo.configure(metric=COUNTED)
    forgetful = Script(counting(value).play, memory=_Forgetful())
    assert judged(repo, forgetful, {"cost.txt": "2\n"}).verdict.decision == "discard"


class _Forgetful(dict):
    """As on another host, where the reference must be run again."""

    def get(self, key, default=None):
        return default


def test_a_median_that_lies_on_the_target_is_seldom_said_to_meet_it(rng):
    metric, met = ChosenMetric(name="t", unit=None, target=("<", 10)), 0
    for _ in range(600):
        values = [rng.gauss(10, 1) for _ in range(verification_steps.TARGET_RUNS)]
        answers = (
            verification_steps.is_met(metric, {"": values[:seen]}, method=methods.named("solo"))
            for seen in range(1, len(values) + 1)
        )
        met += next((each for each in answers if each is not None), False)
    assert met <= 30


def test_a_relative_constraint_shares_its_risk_among_the_workloads(repo, rng):
    """Seven losses in seven pairs happen by chance to one of ten workloads in about 8% of trials."""

    def play(call):
        over = cost(call) < 100 and call.command == "bench 0" and next(seen) < 9  # two of these are no pair's
        return ScriptedRun(
            f"METRIC cost={cost(call)}\n", peak_memory=round(10**7 * (1.5 if over else rng.gauss(1, 0.01)))
        )

    found = {}
    for workloads in (1, 10):
        seen = itertools.count()
        repo.commit({"cost.txt": "100\n"})
        commands = {f"w{number}": f"bench {number}" for number in range(workloads)}
        repo.configure(metric=COUNTED | {"command": commands}, constraints=["peak_memory <= 1x"])
        found[workloads] = judged(repo, Script(play), {"cost.txt": "50\n"}).verdict.reason
    assert found == {1: "constraint", 10: "gain"}


def test_the_noise_of_one_pair_is_unknown_and_is_warned_of(repo, rng):
    series = series_of(repo, Script(lambda _: ScriptedRun("done\n", 30 * rng.uniform(0.8, 1.2))), [1, 2], metric=TIMED)
    assert series.baseline.spread is None
    assert "The noise is unknown" in series.baseline.warnings[0]


def test_a_series_on_a_shared_core_shows_one_clock(repo, rng):
    def play(call):
        return ScriptedRun("done\n", 0.3 * cost(call) * rng.gauss(1, 0.005), queued=0.8)

    series = series_of(repo, Script(play), [1, 0.92], metric=TIMED)
    with Path(series.directory / "results.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert [float(row["median"]) for row in rows] == pytest.approx([0.3, 0.276], rel=0.02)
    assert {(row["clock"], row["unit"]) for row in rows} == {("cpu_time on a shared core", "seconds")}
    text = brief.write(series, Repository.open(repo.root), "1 trial", [], 2)
    assert "cpu_time on a shared core" in text
    assert "1.1" not in text.replace(series.id, "")


def test_twenty_changes_that_do_nothing_are_no_gain(repo, rng):
    script = counting(lambda _: 100 * rng.uniform(0.9, 1.1))
    series = series_of(repo, script, range(21), metric=COUNTED | {"max_pairs": 12})
    assert [trial.method for trial in series.trials] == ["solo"] * 20
    assert (series.status, series.result) == ("no_gain", series.base)


def test_one_lucky_run_of_the_best_does_not_block_a_real_gain(repo, rng):
    runs = itertools.count()
    series = series_of(repo, counting(lambda call: cost(call) if next(runs) else 50), [100, 90])
    assert (reasons(series.to_json()), series.status) == (["gain"], "improved")
    assert series.trials[0].ratio == pytest.approx(0.9)


@pytest.mark.parametrize("noise", [0, 0.1], ids=["exact", "noisy"])
def test_a_gain_that_a_tenth_of_the_seeds_pay_for_is_rejected(repo, rng, noise):
    def value(call):
        is_slow_seed = cost(call) < 100 and call.seed % 10 == 0
        return (400 if is_slow_seed else cost(call)) * rng.uniform(1 - noise, 1 + noise)

    repo.commit({"cost.txt": "100\n", "bench.sh": "work $REFEREE_SEED\n"})
    repo.configure(metric=COUNTED)
    assert judged(repo, counting(value), {"cost.txt": "90\n"}, purpose="tuning").status == "rejected"


def test_an_exact_metric_that_disagrees_with_itself_is_sampled_from_then_on(repo, rng):
    script = counting(lambda call: cost(call) + (rng.random() if cost(call) == 50 else 0))
    series = series_of(repo, script, [100, 50, 99])
    assert [(trial.reason, trial.method) for trial in series.trials] == [("gain", "solo"), ("worse", "solo")]


def test_values_below_zero_are_judged_as_differences(repo, rng):
    repo.commit({"cost.txt": "-100\n"})
    repo.configure(metric=COUNTED)
    verdict = judged(repo, counting(lambda call: cost(call) * rng.uniform(0.9, 1.1)), {"cost.txt": "-200\n"}).verdict
    assert (verdict.reason, verdict.ratio) == ("gain", None)
    assert verdict.difference == pytest.approx(-100, abs=15)


def test_the_single_method_takes_one_run_a_trial(repo, rng):
    script = counting(lambda call: cost(call) * rng.uniform(0.99, 1.01))
    series = series_of(repo, script, [100, 200, 50], metric=COUNTED | {"method": "single"})
    assert [(trial.reason, trial.runs) for trial in series.trials] == [("worse", 1), ("gain", 1)]
    assert series.status == "improved"
