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
VERIFICATION_PAIRS = 45, 200  # the least that verification takes of cheap runs, and what the reserve is taken to hold

Replay = Callable[[Trace, np.random.Generator, float], tuple[bool, int]]


def trial(trace: Trace, rng: np.random.Generator, gain: float, *, shared: bool) -> tuple[TestResult, int]:
    rule, source = Rule("lower", MIN_GAIN, shared=shared), trace.pairs(rng, gain, shared=shared)
    pairs = [next(source)]
    while (finding := decide({"": pairs}, rule)).outcome == "undecided":
        pairs.append(next(source))
    return finding, 2 * len(pairs)


def verification(trace: Trace, rng: np.random.Generator, gain: float, *, shared: bool) -> TestResult:
    """Of one workload."""
    rule, (least, most) = Rule("lower", MIN_GAIN, shared=shared), VERIFICATION_PAIRS
    pairs: list[Pair] = []
    for pair in islice(trace.pairs(rng, gain, shared=shared), most):
        pairs.append(pair)
        finding = confirm({"": pairs}, rule)
        if finding.outcome == "rejected" or (finding.outcome == "confirmed" and len(pairs) >= least):
            break
    return finding


def solo_veto(trace: Trace, rng: np.random.Generator, gain: float) -> bool:
    """Whether the 10 to 20 solo pairs that follow a shared core's verification show a loss."""
    rule, source = Rule("lower", MIN_GAIN, confidence=0.95, max_pairs=20), trace.pairs(rng, gain, shared=False)
    pairs = [next(source)]
    while (outcome := exceeds({"": pairs}, rule, margin=0).outcome) != "exceeded":
        if outcome == "within" and len(pairs) >= 10:
            return False
        pairs.append(next(source))
    return True


def referee(trace: Trace, rng: np.random.Generator, gain: float, *, shared: bool) -> tuple[bool, int]:
    finding, runs = trial(trace, rng, gain, shared=shared)
    return finding.outcome == "gain", runs


def one_run(trace: Trace, rng: np.random.Generator, gain: float) -> tuple[bool, int]:
    """Against the best's score from 40 runs earlier."""
    runs = _solo_runs(trace, rng)
    return bool(runs[40] * (1 - gain) < runs[0]), 1


def minimum_of_loops(trace: Trace, rng: np.random.Generator, gain: float) -> tuple[bool, int]:
    """Against the baseline's earlier minimum; needs 5%."""
    runs = _solo_runs(trace, rng)
    return bool(runs[:50].min() > 1.05 * runs[70:].min() * (1 - gain)), 50


def median_of_seven(trace: Trace, rng: np.random.Generator, gain: float) -> tuple[bool, int]:
    best, candidate = np.median(_solo_runs(trace, rng)[:14].reshape(7, 2), axis=0)
    return bool(candidate * (1 - gain) < best * (1 - MIN_GAIN)), 14


def mann_whitney(trace: Trace, rng: np.random.Generator, gain: float) -> tuple[bool, int]:
    """Two-sided p < 0.05, which at ten runs a side is U <= 23."""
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
