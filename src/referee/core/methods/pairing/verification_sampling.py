"""How verification samples: as many fresh pairs as it takes, and solo pairs after a shared core."""

import math
from dataclasses import dataclass, replace

from referee.core import stats
from referee.core.evaluator.metric import overall
from referee.core.methods.pairing import seed_use, wall_clock_check
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.result_wording import describe
from referee.core.methods.pairing.runs import Run
from referee.core.stats import Needs, TestResult

THOROUGH_PAIRS = 45
"""These are enough to meet, 99 times in 100, a slow case that a tenth of the seeds have."""
SOLO_PAIRS = 10
BLAME_PAIRS = 12


@dataclass(frozen=True)
class Conclusion:
    """A test's result, with what its own figures do not say."""

    result: TestResult
    detail: str = ""
    """This is shown in the place of the result's own description."""
    seed: int | None = None
    """This seed shows what is wrong."""
    allowed_loss: float = 0.0
    """The metric may regress by this fraction, where the gain is on another objective."""

    @property
    def is_rejected(self) -> bool:
        return self.result.outcome == "rejected"


def confirm(comparison: Comparison, needs: Needs, thorough_time: float, most_pairs: float = math.inf) -> Conclusion:
    """Samples on for up to `thorough_time` seconds after a gain shows, to meet rare seeds."""
    comparison.executor.set_up(comparison.reference)
    time_left, method = comparison.executor.time_left(), comparison.method
    for_solo_pairs = (
        min(2 * SOLO_PAIRS * comparison.calibration.run_time, time_left / 4) if method.traits.shares_core else 0
    )
    if comparison.metric.counts_cases:
        patience = 0.0
    elif method.traits.provisional:
        patience = math.inf  # its few pairs are all that the claim rests on, so it takes what the time holds
    else:
        patience = min(thorough_time, time_left / 3)
    conclusion = sample(comparison, needs, patience=patience, spare=for_solo_pairs, most_pairs=most_pairs)
    if conclusion.result.outcome == "confirmed" and not wall_clock_check.audit(comparison, conclusion.result):
        return sample(comparison, needs, most_pairs=most_pairs)
    return conclusion


def sample_for_blame(comparison: Comparison, needs: Needs, seed: int | None) -> Conclusion:
    """Takes a few pairs, all on the seed that failed if there is one."""
    if seed and comparison.method.traits.shares_core:
        comparison.method = comparison.method.fallback  # the seed may be one that waits
    return sample(comparison, needs, seed=seed, most_pairs=BLAME_PAIRS)


def sample(
    comparison: Comparison,
    needs: Needs,
    *,
    seed: int | None = None,
    patience: float = 0.0,
    spare: float = 0.0,
    most_pairs: float = math.inf,
) -> Conclusion:
    """Adds pairs until the result is settled and `patience` seconds have passed, or only `spare` seconds are left."""
    comparison.method.get_ready(comparison)
    thorough_until = comparison.executor.now() + patience
    while True:
        comparison.add_round(seed)
        pairs, limit = len(comparison.rounds), min(most_pairs, comparison.method.verification_pairs)
        if SOLO_PAIRS < pairs < limit and pairs % 5 and comparison.round_time < 1 and comparison.has_time(spare):
            continue  # the test goes over every pair so far, and can cost as much as a short pair
        result = comparison.method.confirm(comparison, needs)
        conclusion = Conclusion(result)
        if result.basis == "totals" or (result.basis == "totals_unsure" and pairs % THOROUGH_PAIRS == 0):
            conclusion = _reject_for_a_slow_seed(comparison, conclusion)
        if pairs == seed_use.AGREEING_SEEDS and patience and seed_use.changes_nothing(comparison):
            thorough_until = 0.0
        seeks_rare_seeds = pairs < THOROUGH_PAIRS and comparison.executor.now() < thorough_until
        wants_more = seeks_rare_seeds or result.outcome == "undecided"
        if conclusion.is_rejected or pairs >= limit or not (wants_more and comparison.has_time(spare)):
            return conclusion


def solo_cross_check(comparison: Comparison, conclusion: Conclusion) -> Conclusion:
    """Solo pairs give the reported times. They veto a shared core's gain if they show a regression."""
    solo = comparison.solo_pairs()
    if solo is comparison:
        return conclusion
    rule = replace(solo.rule, confidence=0.95, max_pairs=2 * SOLO_PAIRS)
    while True:
        solo.add_round()
        regression = stats.exceeds(solo.samples(), rule, margin=conclusion.allowed_loss)
        if regression.outcome == "exceeded":
            rejected = replace(conclusion.result, outcome="rejected")
            return Conclusion(rejected, f"solo runs show a loss: {describe(regression)}")
        enough = regression.outcome != "undecided" and (solo.held_out or len(solo.rounds) >= SOLO_PAIRS)
        if enough or not solo.has_time():
            break
    if not conclusion.allowed_loss and stats.loses_in_total(solo.samples(), rule):
        return _reject_for_a_slow_seed(solo, conclusion)
    return conclusion


def _reject_for_a_slow_seed(comparison: Comparison, conclusion: Conclusion) -> Conclusion:
    """Totals that fall short can be one unlucky run. They are not, if the worst pair's loss repeats on its seed."""
    sign = 1 if comparison.metric.better == "lower" else -1

    def loss(pairs: list[tuple[Run, Run]]) -> float:
        before = overall(value for reference, _ in pairs for value in reference.values().values())
        after = overall(value for _, candidate in pairs for value in candidate.values().values())
        return sign * (after - before)

    worst = max(comparison.rounds, key=loss)
    replay, seed = comparison.again(comparison.method, "replay"), worst[0][0].seed
    for _ in range(3):
        if not (loss(worst) > 0 and comparison.has_time()):
            return conclusion
        replay.add_round(seed)
        if loss(replay.rounds[-1]) < loss(worst) / 3:
            return conclusion
    on_that_seed = describe(stats.estimate(replay.samples(), replay.rule))
    detail = f"{describe(conclusion.result)}: it is {on_that_seed} with seed {seed}"
    return Conclusion(replace(conclusion.result, outcome="rejected"), detail, seed)
