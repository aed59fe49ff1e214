"""The gain in the sum over all pairs.

The sequential test judges the typical pair, so it would overlook a rare, large regression. The sum does not.
"""

import math

import numpy as np

from referee.core.stats.gain_scale import Array, GainScale


def total_gain(scale: GainScale, standard_errors: float = 0) -> float:
    """Return the gain in the sum over all pairs, plus the given number of standard errors."""
    reference, candidate = scale.reference, scale.candidate
    if not scale.relative:
        return _add_standard_errors(float(scale.gains.mean()), scale.gains, standard_errors)
    if scale.sign < 0:
        return _log_ratio_of_means(reference, candidate, standard_errors)
    # A sum of rates hides a slow run, so the times behind them must agree too.
    # The floor keeps one score near zero from outweighing all others.
    floor = np.median(reference, axis=1, keepdims=True) / 10
    reference_times = 1 / np.maximum(reference, floor)
    candidate_times = 1 / np.maximum(candidate, floor)
    return min(
        _log_ratio_of_means(candidate, reference, standard_errors),
        _log_ratio_of_means(reference_times, candidate_times, standard_errors),
    )


def _log_ratio_of_means(numerators: Array, denominators: Array, standard_errors: float) -> float:
    numerator = numerators.mean(axis=1, keepdims=True)
    denominator = denominators.mean(axis=1, keepdims=True)
    log_ratio = float(np.log(numerator / denominator).mean())
    influence = numerators / numerator - denominators / denominator  # the delta method
    return _add_standard_errors(log_ratio, influence, standard_errors)


def _add_standard_errors(gain: float, influence: Array, standard_errors: float) -> float:
    """`influence` holds what each pair contributes to the gain; its spread gives the standard error."""
    pairs = influence.shape[1]
    if not standard_errors or pairs < 2:
        return gain
    return gain + standard_errors * float(influence.mean(axis=0).std(ddof=1)) / math.sqrt(pairs)
