"""How noisy a metric is, and what gain that noise lets a trial find."""

import math
from collections.abc import Sequence
from statistics import median

from referee.core.stats.betting import critical_value
from referee.core.stats.datatypes import Pair, fewest_pairs

MAD_TO_STANDARD_DEVIATION = 1.4826  # for the median absolute deviation of normal noise


def spread(pairs: Sequence[Pair]) -> float | None:
    """Return a robust standard deviation of the relative difference within a pair; 0.013 is 1.3%.

    With fewer than three pairs there is none.
    """
    if len(pairs) < 3:
        return None
    differences = [_relative_difference(pair) for pair in pairs]
    middle = median(differences)
    return MAD_TO_STANDARD_DEVIATION * median(abs(difference - middle) for difference in differences)


def _relative_difference(pair: Pair) -> float:
    size = abs(pair.candidate) + abs(pair.reference)
    return 2 * (pair.candidate - pair.reference) / size if size else 0.0


def resolvable_gain(spread: float, pairs: int, confidence: float) -> float:
    """Estimate the smallest gain that `pairs` pairs detect with 80% power, or 1 if they are too few to detect any."""
    if 2.0**-pairs > 1 - confidence:
        return 1.0
    return -math.expm1(-(critical_value(confidence) + 1.3) * spread / math.sqrt(pairs))


def pairs_needed(spread: float, gain: float, confidence: float) -> float:
    """Estimate how many pairs it takes for a gain of this size to be significant."""
    return max(fewest_pairs(confidence), (critical_value(confidence) * spread / gain) ** 2)
