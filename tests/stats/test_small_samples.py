import numpy as np
import pytest

from referee.core.methods.pairing.result_wording import describe
from referee.core.stats import Pair, Rule, confirm_single, decide_exact, decide_single

ANY, TWO_PERCENT = Rule("lower", 0), Rule("lower", 0.02)


@pytest.mark.parametrize(
    ("reference", "candidate", "rule", "tie", "outcome"),
    [
        (1_000_000_000, 999_999_999, ANY, False, "gain"),
        (7, 7, ANY, False, "small_gain"),
        (7, 7, ANY, True, "tie"),
        (7, 8, ANY, True, "worse"),
        (1, 0, ANY, False, "gain"),
        (0, 0, ANY, True, "tie"),
        (0, 1, Rule("higher", 0), False, "gain"),
        (100, 98, TWO_PERCENT, False, "gain"),
        (100, 99, TWO_PERCENT, False, "small_gain"),
        (100, 102, TWO_PERCENT, True, "tie"),
        (100, 103, TWO_PERCENT, True, "worse"),
        (0.3, 0.2, Rule("lower", 0.1, amount=True), False, "gain"),
        (10, 50, Rule("higher", 4), False, "gain"),
        (10, 1, Rule("higher", 4), True, "worse"),
    ],
)
def test_exact(reference, candidate, rule, tie, outcome):
    assert decide_exact({"main": [Pair(reference, candidate)]}, rule, tie=tie).outcome == outcome


def test_exact_numbers():
    finding = decide_exact({"main": [Pair(10, 8)]}, ANY)
    assert (finding.before, finding.after, finding.ratio, finding.interval) == (10, 8, 0.8, (0.8, 0.8))
    finding = decide_exact({"main": [Pair(3, 0)]}, ANY)
    assert (finding.ratio, finding.interval) == (None, (-3, -3))


def test_exact_lets_no_workload_lose():
    finding = decide_exact({"small": [Pair(10, 1)], "large": [Pair(100, 103)]}, TWO_PERCENT)
    assert (finding.outcome, describe(finding)) == ("worse", "3% worse on large, where no workload may lose over 2%")


@pytest.mark.parametrize(
    ("value", "deviation", "tie", "outcome"),
    [
        (0.9, 0.01, False, "gain"),
        (0.9, 0.1, False, "inconclusive"),
        (0.99, 0.001, False, "small_gain"),
        (1.0, 0.001, True, "tie"),
        (1.0, 0.1, True, "small_gain"),
        (1.2, 0.01, False, "worse"),
    ],
)
def test_single(value, deviation, tie, outcome):
    finding = decide_single({"loss": [0.99, 1.01]}, {"loss": value}, {"loss": deviation}, TWO_PERCENT, tie=tie)
    assert finding.outcome == outcome
    assert finding.interval[0] < value < finding.interval[1]


def verify(rng, ratio, rule, needs="gain"):
    pairs = []
    for _ in range(10):
        pairs.append(Pair(*rng.normal([1, ratio], 0.01)))
        outcome = confirm_single({"loss": pairs}, rule, needs=needs).outcome
        if outcome != "undecided":
            break
    return outcome


def test_single_verification_allows_for_repeated_looks():
    rng = np.random.default_rng(0)
    assert [verify(rng, 1, ANY) for _ in range(600)].count("confirmed") <= 30


@pytest.mark.parametrize(
    ("ratio", "needs", "outcome"),
    [
        (0.95, "gain", "confirmed"),
        (1.01, "gain", "rejected"),
        (0.99, "no_loss", "confirmed"),
        (1.06, "no_loss", "rejected"),
    ],
)
def test_single_verification(ratio, needs, outcome):
    rng = np.random.default_rng(0)
    assert [verify(rng, ratio, TWO_PERCENT, needs) for _ in range(40)].count(outcome) >= 38


def test_rounded_values_that_agree_twice_confirm_nothing():
    assert confirm_single({"loss": [Pair(10, 9)] * 2}, ANY).outcome == "undecided"
    assert confirm_single({"loss": [Pair(10, 9)] * 5}, ANY).outcome == "confirmed"
