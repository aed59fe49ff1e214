"""How noisy a metric is, and what gain that noise lets a trial find."""

import math
from collections.abc import Sequence
from statistics import median

from referee.core.stats.betting import errors_to_show
from referee.core.stats.datatypes import Pair, fewest_pairs


def spread(pairs: Sequence[Pair]) -> float | None:
    """A robust standard deviation of the relative difference within a pair; 0.013 is 1.3%. It takes three pairs."""
    differences = [
        2 * (pair.candidate - pair.reference) / (abs(pair.candidate) + abs(pair.reference) or 1) for pair in pairs
    ]
    if len(differences) < 3:
        return None
    middle = median(differences)
    return 1.4826 * median(abs(difference - middle) for difference in differences)


def resolvable_gain(spread: float, pairs: int, confidence: float) -> float:
    """Roughly the smallest gain that `pairs` pairs find four times in five; 1 if they are too few to find any."""
    if 2.0**-pairs > 1 - confidence:
        return 1.0
    return -math.expm1(-(errors_to_show(confidence) + 1.3) * spread / math.sqrt(pairs))


def pairs_needed(spread: float, gain: float, confidence: float) -> float:
    """Roughly how many pairs show a gain of that size."""
    return max(fewest_pairs(confidence), (errors_to_show(confidence) * spread / gain) ** 2)
