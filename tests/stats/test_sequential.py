import dataclasses
import itertools
import json
from collections import Counter

import numpy as np
import pytest

from referee.core.methods.pairing.result_wording import describe
from referee.core.stats import Pair, Rule, confirm, decide, estimate, exceeds, resolvable_gain, spread

SOLO = Rule("lower", 0.02)
SHARED = Rule("lower", 0.02, shared=True)


def noisy(rng, ratio, noise=0.01):
    while True:
        reference, candidate = np.exp(rng.normal(0, noise, 2))
        yield Pair(reference, candidate * ratio)


def steady(reference, candidate):
    return itertools.repeat(Pair(reference, candidate))


def settle(judge, sources, rule, *, least=1, most=300, **options):
    """Adds pairs until there is an outcome; returns the finding and the number of pairs."""
    sources = sources if isinstance(sources, dict) else {"main": sources}
    samples = {name: [] for name in sources}
    for count in range(1, most + 1):
        for name, source in sources.items():
            samples[name].append(next(source))
        finding = judge(samples, rule, **options)
        if finding.outcome != "undecided" and (count >= least or finding.outcome != "confirmed"):
            break
    return finding, count


def tally(judge, source, rule, *, replays=40, **options):
    rng = np.random.default_rng(0)
    return Counter(settle(judge, source(rng), rule, **options)[0].outcome for _ in range(replays))


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("sizes", [[0.3] * 10, [0.03, 0.05, 0.04, 0.4, 0.02, 0.06, 0.03, 0.2, 0.04, 0.05]])
def test_at_most_one_order_in_a_hundred_keeps_a_no_op(sizes, shared):
    """The guarantee itself: over every way that the coins can fall, looking after every pair."""
    rule = Rule("lower", 0, max_pairs=len(sizes), shared=shared)

    def chance_of_keep(pairs):
        outcome = decide({"main": pairs}, rule).outcome if pairs else "undecided"
        if outcome != "undecided":
            return outcome == "gain"
        slow = 1 + sizes[len(pairs)]
        return (chance_of_keep([*pairs, Pair(1, slow)]) + chance_of_keep([*pairs, Pair(slow, 1)])) / 2

    assert 0 < chance_of_keep([]) <= 0.01


@pytest.mark.parametrize("rule", [SOLO, SHARED])
def test_an_overwhelming_win_takes_seven_pairs_and_a_clear_loser_three(rule):
    rng = np.random.default_rng(0)
    finding, pairs = settle(decide, noisy(rng, 0.5), rule)
    assert (finding.outcome, pairs) == ("gain", 7)
    assert finding.interval[0] < 0.5 < finding.interval[1] <= 1
    finding, pairs = settle(decide, noisy(rng, 1.5), rule)
    assert finding.outcome == "worse"
    assert pairs <= 3


@pytest.mark.parametrize(
    ("reference", "candidate", "rule", "outcome", "ratio"),
    [
        (100, 98, SOLO, "gain", 0.98),
        (100, 99, SOLO, "small_gain", 0.99),
        (100, 100, SOLO, "small_gain", 1),
        (100, 110, SOLO, "worse", 1.1),
        (100, 110, Rule("higher", 0.02), "gain", 1.1),
        (100, 400, Rule("higher", 4), "small_gain", 4),
        (100, 600, Rule("higher", 4), "gain", 6),
        (100, 94, Rule("lower", 5, amount=True), "gain", 0.94),
        (100, 96, Rule("lower", 5, amount=True), "small_gain", 0.96),
        (100, 1, Rule("lower", 500, amount=True), "small_gain", 0.01),
        (1e6, 1e6 - 1, Rule("lower", 0), "gain", 0.999999),
        (5, 5, Rule("lower", 0), "small_gain", 1),
        (3, 0, SOLO, "gain", None),
        (0, 0, SOLO, "small_gain", None),
        (0, 1, SOLO, "worse", None),
        (-100, -90, Rule("higher", 0.02), "gain", None),
        (-100, -99, Rule("higher", 0.02), "small_gain", None),
        (-1e-9, -2e-9, SOLO, "gain", None),
    ],
)
def test_values_without_noise(reference, candidate, rule, outcome, ratio):
    finding, _ = settle(decide, steady(reference, candidate), rule)
    assert (finding.outcome, finding.before, finding.after, finding.ratio) == (outcome, reference, candidate, ratio)


def test_the_detail_gives_the_evidence_and_what_was_needed():
    assert describe(settle(decide, steady(1000, 989), SHARED)[0]) == "1.1% better, short of the 2% needed"


def test_rounded_values():
    def rounded(ratio):
        return lambda rng: (Pair(*np.round(rng.normal([10, 10 * ratio], 0.4))) for _ in itertools.count())

    assert tally(decide, rounded(0.9), SOLO)["gain"] >= 37
    assert tally(decide, rounded(1), SOLO)["gain"] <= 1


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_differences_are_judged_alike_in_any_unit(unit):
    def around_zero(gain):
        return lambda rng: (Pair(*rng.normal([0, -gain], 1) * unit) for _ in itertools.count())

    rule = Rule("lower", 0.5 * unit, amount=True)
    assert tally(decide, around_zero(2), rule, replays=20)["gain"] >= 19
    assert tally(decide, around_zero(0), rule, replays=20)["gain"] <= 1
    low, high = settle(decide, around_zero(2)(np.random.default_rng(0)), rule)[0].interval
    assert low < -2 * unit < high <= 0


def test_ties():
    assert tally(decide, lambda rng: noisy(rng, 1), SHARED, tie=True)["tie"] >= 38
    assert tally(decide, lambda rng: noisy(rng, 0.95), SHARED, tie=True) == {"gain": 40}
    assert tally(decide, lambda rng: noisy(rng, 1.025), SHARED, tie=True)["tie"] == 0
    assert settle(decide, steady(5, 5), Rule("lower", 0), tie=True)[0].outcome == "tie"


def test_the_limits_end_a_trial():
    pairs = [Pair(1, 0.5)] * 3
    assert decide({"main": pairs}, SOLO).outcome == "undecided"
    assert decide({"main": pairs}, SOLO, last=True).outcome == "inconclusive"
    assert decide({"main": pairs}, Rule("lower", 0.02, max_pairs=3)).outcome == "inconclusive"
    assert estimate({"main": pairs}, SOLO).interval is None


def test_workloads_gain_by_their_geometric_mean_and_none_may_lose():
    rng = np.random.default_rng(0)
    finding, _ = settle(decide, {"small": steady(1, 0.25), "large": steady(100, 100)}, SHARED)
    assert (finding.outcome, finding.ratio, finding.before) == ("gain", 0.5, pytest.approx(10))
    for judge, outcome in [(decide, "worse"), (confirm, "rejected")]:
        finding, _ = settle(judge, {"small": noisy(rng, 0.5), "large": noisy(rng, 1.05)}, SHARED)
        assert finding.outcome == outcome
        assert "worse on large" in describe(finding)


def test_trading_cpu_time_for_waiting_is_no_gain():
    def traded(rng):
        while True:
            reference, candidate = 1 + rng.exponential(0.3, 2) * (rng.random(2) < 0.5) + rng.normal(0, 0.02, 2)
            yield Pair(reference, candidate, (reference / 1, candidate / 0.7))

    assert tally(decide, traded, SOLO, replays=100)["gain"] <= 2


@pytest.mark.parametrize(("better", "noise"), [("lower", 0.01), ("higher", 0.1)])
def test_a_rare_large_loss_is_not_confirmed(better, noise):
    def usually_faster(rng):
        for pair in noisy(rng, 1, noise):
            times = pair.reference, pair.candidate * (4 if rng.random() < 0.1 else 0.9)
            yield Pair(*(time if better == "lower" else 1 / time for time in times))

    rule = Rule(better, 0.02, shared=noise < 0.1)
    outcomes = tally(confirm, usually_faster, rule, replays=15, least=45, most=100)
    assert outcomes["confirmed"] == 0


def test_totals_that_disagree_end_the_sampling():
    pairs = ([Pair(1, 0.9)] * 9 + [Pair(1, 4)]) * 30
    finding = confirm({"main": pairs}, SHARED)
    assert (finding.outcome, describe(finding)) == ("rejected", "10% better in a typical pair, but 21% worse in total")
    assert confirm({"main": pairs[:10] + pairs[:1] * 35}, SHARED).outcome == "undecided"
    assert decide({"main": pairs[:60]}, SHARED).outcome == "worse"


@pytest.mark.parametrize(
    ("ratio", "needs", "outcome"),
    [(0.95, "gain", "confirmed"), (1, "gain", "rejected"), (1, "no_loss", "confirmed"), (1.05, "no_loss", "rejected")],
)
def test_verification(ratio, needs, outcome):
    assert tally(confirm, lambda rng: noisy(rng, ratio), SHARED, needs=needs)[outcome] >= 39


def test_verification_samples_past_max_pairs():
    rng = np.random.default_rng(0)
    pairs = list(itertools.islice(noisy(rng, 0.96, 0.15), 1000))
    finding = confirm({"main": pairs}, SOLO)
    assert finding.outcome == "confirmed"
    assert 0.92 < finding.interval[0] < 0.96 < finding.interval[1] < 1


@pytest.mark.parametrize(
    ("better", "ratio", "margin", "outcome"),
    [
        ("lower", 1.1, 0.05, "exceeded"),
        ("lower", 1, 0.05, "within"),
        ("higher", 0.9, 0.05, "exceeded"),
        ("higher", 1.1, 0, "within"),
        ("lower", 0.6, -0.5, "exceeded"),
        ("lower", 0.4, -0.5, "within"),
    ],
)
def test_a_margin_is_settled_early_both_ways(better, ratio, margin, outcome):
    source = noisy(np.random.default_rng(0), ratio)
    finding, pairs = settle(exceeds, source, Rule(better, 0.02, shared=True), margin=margin)
    assert finding.outcome == outcome
    assert pairs <= (8 if outcome == "exceeded" else 3)


@pytest.mark.parametrize(
    ("reference", "candidate", "margin", "outcome"),
    [(0, 0, 0.02, "within"), (0, 1, 0.02, "exceeded"), (100, 105, 0.05, "within"), (8, 0, -0.5, "within")],
)
def test_a_margin_on_zeros_and_on_the_limit(reference, candidate, margin, outcome):
    assert settle(exceeds, steady(reference, candidate), SOLO, margin=margin)[0].outcome == outcome


def test_one_workload_can_exceed_a_margin():
    finding, _ = settle(exceeds, {"small": steady(2, 1), "large": steady(10, 12)}, SHARED, margin=0.05)
    assert (finding.outcome, "on large" in describe(finding)) == ("exceeded", True)


@pytest.mark.filterwarnings("error")
def test_findings_hold_plain_finite_values_whatever_the_input():
    rng = np.random.default_rng(0)
    values = [0, 1, 1, 2, -1, 1e-12, 1e15, 0.999, 3.5]
    for _ in range(75):
        pool, count = rng.choice(values, rng.integers(1, 4)), rng.integers(1, 25)
        stretch = [None, (1, 3), (0, 1), (np.inf, 1)][rng.integers(4)]
        samples = {name: [Pair(*rng.choice(pool, 2), stretch) for _ in range(count)] for name in "ab"[: count % 2 + 1]}
        rule = Rule(rng.choice(["lower", "higher"]), rng.choice([0, 0.02, 4]), rng.random() < 0.3, max_pairs=20)
        ended = decide(samples, rule, tie=True, last=True), exceeds(samples, rule, margin=0, last=True)
        assert "undecided" not in [finding.outcome for finding in ended]
        for finding in (*ended, confirm(samples, rule)):
            json.dumps(dataclasses.asdict(finding), allow_nan=False)
            assert {type(value) for value in (finding.before, finding.after, *(finding.interval or ()))} == {float}


@pytest.mark.parametrize("pairs", [[], [Pair(1, float("nan"))]])
def test_no_pairs_or_no_number_is_refused(pairs):
    with pytest.raises(ValueError, match="at least one pair"):
        decide({"main": pairs}, SOLO)


def test_the_resolvable_gain_is_found_most_of_the_time():
    pairs = list(itertools.islice(noisy(np.random.default_rng(0), 1, 0.05), 2000))
    assert spread([*pairs, Pair(1, 1000)]) == pytest.approx(0.05 * 2**0.5, rel=0.1)
    assert spread([Pair(0, 0)] * 3) == 0
    gain = resolvable_gain(spread(pairs), 60, 0.99)
    assert tally(decide, lambda rng: noisy(rng, 1 - gain, 0.05), SOLO)["gain"] > 24
    assert tally(decide, lambda rng: noisy(rng, 1 - gain / 2, 0.05), SOLO)["gain"] < 20
    assert resolvable_gain(0.001, 6, 0.99) == 1
