"""Verdicts on three rows under `gain_on: any`, one of them as noisy as a single span of a millisecond."""

import random
import statistics

import pytest

from referee.core import stats

RULE = stats.Rule("lower", 0.02, shared=True, any_row=True)
NOISE = {"small": 0.1, "medium": 0.02, "large": 0.015}


def trial(seed, factors):
    rng, samples = random.Random(seed), {row: [] for row in NOISE}
    while True:
        for row, noise in NOISE.items():
            samples[row].append(stats.Pair(1, factors.get(row, 1) * rng.lognormvariate(0, noise)))
        if (outcome := stats.decide(samples, RULE).outcome) != "undecided":
            return outcome, len(samples["small"])


def test_one_noisy_row_does_not_keep_a_no_op_in_doubt():
    outcomes, pairs = zip(*(trial(seed, {}) for seed in range(40)), strict=True)
    assert outcomes.count("gain") <= 1
    assert statistics.median(pairs) <= 6


@pytest.mark.parametrize("factors", [{"small": 0.85}, {"large": 0.95}, dict.fromkeys(NOISE, 0.96)])
def test_giving_up_early_loses_few_gains(factors):
    assert sum(trial(seed, factors)[0] == "gain" for seed in range(20)) >= 19
