"""Whether a commit meets the target, from its solo runs."""

import math
from collections.abc import Callable, Mapping

from referee.core.evaluator.metric import ChosenMetric

MOST_RUNS = 30


def is_met(metric: ChosenMetric, values: Mapping[str, list[float]], *, exact: bool) -> bool | None:
    """None when there is no target, or the runs do not tell at 95%."""
    if not metric.target or not values:
        return None
    answers = [_answer(metric, each, exact) for each in values.values()]
    return False if False in answers else None if None in answers else True


def _answer(metric: ChosenMetric, values: list[float], exact: bool) -> bool | None:
    assert metric.target
    met = sum(metric.meets_target({"": value}) for value in values)
    runs, fewer = len(values), min(met, len(values) - met)
    width, distance = max(values) - min(values), min(abs(value - metric.target[1]) for value in values)
    if not fewer and ((exact and not width) or (runs >= 3 and distance > 3 * width)):
        return met > 0
    # A sign test: were the median on the target, runs would fall on either side like a coin.
    chance = sum(math.comb(runs, k) for k in range(fewer + 1)) / 2**runs
    return met > fewer if chance <= 0.05 else None


def decide(
    metric: ChosenMetric, values: Callable[[], Mapping[str, list[float]]], one_more: Callable[[], bool], *, exact: bool
) -> bool | None:
    """Takes more runs, while `one_more` can give them, until it is clear."""
    while (met := is_met(metric, found := values(), exact=exact)) is None and metric.target:
        if max(map(len, found.values()), default=0) >= MOST_RUNS or not one_more():
            break
    return met
