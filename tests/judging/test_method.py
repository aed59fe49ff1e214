"""How pairs are drawn and methods chosen, as docs/method.md tells it, on scripted runs."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest

from offline import judged
from referee.configs.schema import Config
from referee.core import methods
from referee.core.judging.scripted_executor import Script, ScriptedRun
from referee.core.methods import solo
from referee.core.methods.pairing import method_selection
from referee.core.methods.pairing.comparison import DRAWS
from referee.core.methods.pairing.method import CalibrationRun, MethodFit

TIMED = {"command": "bench", "name": "wall_time"}


@pytest.fixture
def judge(repo):
    """`play` gets the call, and the time that its commit's work takes with 1% of noise."""
    DRAWS.seed(2)
    rng = random.Random(2)
    repo.commit({"cost.txt": "1\n"})

    def judge(play=lambda _, seconds: ScriptedRun("done\n", seconds), cost=0.9, metric=TIMED, **fields):
        repo.configure(metric=metric)
        script = Script(lambda call: play(call, 0.2 * float(call.files["cost.txt"]) * rng.gauss(1, 0.01)))
        return judged(repo, script, {"cost.txt": f"{cost}\n"}, **fields)

    return judge


def test_verification_draws_45_fresh_seeds_and_a_coin_for_each_pair(judge):
    rows = [row for row in judge(purpose="tuning").measurements if row.comparison == "tuning"]
    firsts = Counter(row.side for row in rows if row.first)
    assert len({row.seed for row in rows}) == firsts.total() == 45
    assert min(firsts.values()) > 12


def test_verification_reports_solo_times_and_lets_them_veto(judge):
    def play(call, seconds):
        crowds_out = call.files["cost.txt"] != "1\n" and not call.shared
        return ScriptedRun("done\n", seconds, queued=0.1 * crowds_out)

    found = judge(play, purpose="tuning")
    assert (found.evidence.method, found.solo.method, found.status) == ("shared", "solo", "rejected")
    assert "solo runs show a loss" in found.detail


def test_a_verification_whose_time_ends_first_is_incomplete(judge):
    assert judge(purpose="tuning", seconds=2).status == "incomplete"


@pytest.mark.parametrize(
    "played",
    [
        ScriptedRun("done\n", 0.004),
        ScriptedRun("done\n", 0.2, asleep=0.1),
        ScriptedRun("done\n", 0.2, peak_memory=10**15),
    ],
    ids=["too short to probe", "waits", "two would not fit in memory"],
)
def test_the_probe_sends_a_command_to_solo_pairs_unless_shared_is_asked_for(judge, played):
    assert judge(lambda *_: played).verdict.method == "solo"
    assert judge(lambda *_: played, metric=TIMED | {"method": "shared"}).verdict.method == "shared"


@pytest.mark.parametrize(("confidence", "pairs"), [(0.99, 7), (0.95, 5)])
def test_the_fewest_pairs_of_a_keep(judge, confidence, pairs):
    verdict = judge(cost=0.5, metric=TIMED | {"confidence": confidence}).verdict
    assert (verdict.reason, verdict.runs) == ("gain", 2 * pairs)


def test_a_quick_discard_has_no_interval(judge):
    verdict = judge(cost=2).verdict
    assert (verdict.reason, verdict.interval, verdict.runs <= 6) == ("worse", None, True)


@pytest.mark.parametrize(("line", "method"), [("steps=5", "exact"), ("elapsed=5 ms", "solo")])
def test_a_value_that_repeats_is_exact_unless_it_is_a_time(judge, line, method):
    found = judge(lambda *_: ScriptedRun(f"METRIC {line}\n", 0.004), metric={"command": "bench", "better": "lower"})
    assert found.verdict.method == method


def test_a_rate_that_collapses_on_rare_seeds_is_not_confirmed(judge):
    """Its sum is 8% higher, and the time behind it 70% longer."""

    def play(call, seconds):
        slow = call.files["cost.txt"] != "1\n" and call.seed % 10 == 0
        return ScriptedRun(f"METRIC score={(0.1 if slow else 1) / seconds}\n")

    found = judge(play, cost=0.83, metric={"command": "bench", "better": "higher"}, purpose="tuning")
    assert found.status == "rejected"


@pytest.mark.parametrize(
    ("shared", "apart", "chosen"), [(0.2, 0.01, "solo"), (0.2, 0.1, "shared"), (0.01, 0.001, "shared")]
)
def test_solo_pairs_are_preferred_only_where_they_are_quiet_and_clearly_quicker(monkeypatch, shared, apart, chosen):
    monkeypatch.setattr(solo.METHOD, "fit", lambda _: MethodFit("", apart, 1.0))
    audition = CalibrationRun(SimpleNamespace(config=Config(metric="true")), 0, [], quick=False)
    assert (
        method_selection._against_solo(audition, methods.named("shared"), MethodFit("", shared, 1.0))[0].name == chosen
    )


@pytest.mark.parametrize(
    ("files", "per_seed", "runs"),
    [
        ({"README.md": "$REFEREE_SEED", "sub/referee.yml": "# $REFEREE_SEED"}, 0, 8),
        ({"bench.sh": "$REFEREE_SEED"}, 0, 90),
        ({}, 1, 90),
    ],
)
def test_verifying_an_exact_metric_takes_few_runs_only_where_the_seed_changes_nothing(repo, files, per_seed, runs):
    def play(call):
        return ScriptedRun(f"METRIC cost={int(call.files['cost.txt']) * (1 + per_seed * call.seed)}\n")

    repo.commit({"cost.txt": "100\n", "bench.sh": ""} | files)
    repo.configure(proposer={"command": "true"})
    judgment = judged(repo, Script(play), {"cost.txt": "50\n"}, "tuning")
    assert (judgment.status, judgment.verdict.runs) == ("confirmed", runs)


@pytest.mark.parametrize(("script", "runs"), [("work\n", 8), ("work $REFEREE_SEED\n", 90)])
def test_a_carried_benchmark_that_names_the_seed_is_verified_in_full(repo, script, runs):
    def play(call):
        return ScriptedRun(f"METRIC cost={call.files['cost.txt']}")

    repo.commit({"cost.txt": "100\n", "bench.sh": "", ".gitignore": "private/\n"})
    repo.write({"private/inner.sh": script})
    repo.configure(proposer={"command": "true"}, carry="private")
    judgment = judged(repo, Script(play), {"cost.txt": "50\n"}, "tuning")
    assert (judgment.status, judgment.verdict.runs) == ("confirmed", runs)


@pytest.mark.parametrize(
    ("heeds", "advice"),
    [("OMP_NUM_THREADS=1", "`export OMP_NUM_THREADS=1;`"), ("MKL_NUM_THREADS=1", " MKL_NUM_THREADS=1 "), ("no", None)],
)
def test_threads_of_a_library_are_named_as_the_cause_of_solo_pairs(judge, heeds, advice):
    def play(call, seconds):
        uses_threads = call.files["cost.txt"] != "1\n" and heeds not in call.command
        return ScriptedRun("done\n", seconds, in_parallel=seconds if uses_threads else 0)

    verdict = judge(play).verdict
    assert (verdict.reason, verdict.method) == ("gain", "solo")
    if advice:
        assert "BLAS or OpenMP" in verdict.method_reason and advice in verdict.method_reason
    else:
        assert verdict.method_reason == "the command runs in parallel"
