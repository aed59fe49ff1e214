"""The rules under replay. Each takes a trace and a true gain, and says whether it kept the change, in how many runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import islice
from unittest.mock import patch

import numpy as np

from referee.core.stats import Pair, Rule, TestResult, betting, confirm, decide, exceeds, sequential
from replay_noise import Array, Trace

MIN_GAIN = 0.02
MIN_VERIFICATION_PAIRS = 45  # what verification takes at least, when runs are cheap
MAX_VERIFICATION_PAIRS = 200  # what the time reserved for verification is assumed to allow

Replay = Callable[[Trace, np.random.Generator, float], tuple[bool, int]]


def trial(trace: Trace, rng: np.random.Generator, gain: float, *, shared: bool) -> tuple[TestResult, int]:
    rule = Rule("lower", MIN_GAIN, shared=shared)
    source = trace.pairs(rng, gain, shared=shared)
    pairs = [next(source)]
    while (result := decide({"": pairs}, rule)).outcome == "undecided":
        pairs.append(next(source))
    return result, 2 * len(pairs)


def verification(trace: Trace, rng: np.random.Generator, gain: float, *, shared: bool) -> TestResult:
    """Replay the verification of one workload."""
    rule = Rule("lower", MIN_GAIN, shared=shared)
    pairs: list[Pair] = []
    for pair in islice(trace.pairs(rng, gain, shared=shared), MAX_VERIFICATION_PAIRS):
        pairs.append(pair)
        result = confirm({"": pairs}, rule)
        if result.outcome == "rejected" or (result.outcome == "confirmed" and len(pairs) >= MIN_VERIFICATION_PAIRS):
            break
    return result


def solo_veto(trace: Trace, rng: np.random.Generator, gain: float) -> bool:
    """Say whether the 10 to 20 solo pairs that follow a verification on a shared core show a regression."""
    rule = Rule("lower", MIN_GAIN, confidence=0.95, max_pairs=20)
    source = trace.pairs(rng, gain, shared=False)
    pairs = [next(source)]
    while (outcome := exceeds({"": pairs}, rule, margin=0).outcome) != "exceeded":
        if outcome == "within" and len(pairs) >= 10:
            return False
        pairs.append(next(source))
    return True


def referee(trace: Trace, rng: np.random.Generator, gain: float, *, shared: bool) -> tuple[bool, int]:
    result, runs = trial(trace, rng, gain, shared=shared)
    return result.outcome == "gain", runs


def one_run(trace: Trace, rng: np.random.Generator, gain: float) -> tuple[bool, int]:
    """Compare one run with the best's score from 40 runs earlier."""
    runs = _solo_runs(trace, rng)
    return bool(runs[40] * (1 - gain) < runs[0]), 1


def minimum_of_loops(trace: Trace, rng: np.random.Generator, gain: float) -> tuple[bool, int]:
    """Compare the minimum of 50 runs with the baseline's earlier minimum, and require 5%."""
    runs = _solo_runs(trace, rng)
    return bool(runs[:50].min() > 1.05 * runs[70:].min() * (1 - gain)), 50


def median_of_seven(trace: Trace, rng: np.random.Generator, gain: float) -> tuple[bool, int]:
    best, candidate = np.median(_solo_runs(trace, rng)[:14].reshape(7, 2), axis=0)
    return bool(candidate * (1 - gain) < best * (1 - MIN_GAIN)), 14


def mann_whitney(trace: Trace, rng: np.random.Generator, gain: float) -> tuple[bool, int]:
    """Require a two-sided p < 0.05, which at ten runs a side is U <= 23."""
    best, candidate = _solo_runs(trace, rng)[:20].reshape(10, 2).T
    return bool(np.greater.outer(candidate * (1 - gain), best).sum() <= 23), 20


def _solo_runs(trace: Trace, rng: np.random.Generator) -> Array:
    start = trace.start(rng)
    return trace.solo[start : start + 60].ravel()


OTHERS: dict[str, Replay] = {
    "one run": one_run,
    "minimum of 50 loops": minimum_of_loops,
    "median of 7, alternating": median_of_seven,
    "Mann-Whitney, 10 a side": mann_whitney,
}
RULES: dict[str, Replay] = OTHERS | {
    "Referee, solo pairs": partial(referee, shared=False),
    "Referee, shared core": partial(referee, shared=True),
}


def variants() -> dict[str, AbstractContextManager[object]]:
    """Referee's rule with one part switched off, to show what the part is worth."""
    wealth_reaches = betting._wealth_reaches
    return {
        "Referee": nullcontext(),
        "the same stake on every pair": patch.object(
            betting.BettingTest, "_bets", lambda self, level: 0.4 * np.sign(self.gains - level)
        ),
        "no smaller stakes on disturbed pairs": patch.object(sequential, "_disturbance", lambda samples: None),
        "no larger stakes near the last pair": patch.object(
            betting, "_wealth_reaches", lambda bets, needed, deadline: wealth_reaches(bets, needed, None)
        ),
        "no giving up early": patch.object(sequential.PairedSamples, "is_futile", lambda *arguments: False),
    }
