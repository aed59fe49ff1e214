"""The check on totals. The test judges the typical pair, which says nothing of a rare, large loss."""

import math

import numpy as np

from referee.core.stats.scale import Array, Scale


def total_gain(scale: Scale, errors: float = 0) -> float:
    """The gain in the sum over all pairs, moved by so many standard errors."""
    reference, candidate = scale.reference, scale.candidate
    if not scale.relative:
        return _moved(float(scale.gains.mean()), scale.gains, errors)
    if scale.sign < 0:
        return _log_ratio(reference, candidate, errors)
    # A sum of rates hides a slow run, so the times behind them must agree too.
    # The floor keeps one score near zero from outweighing all others.
    floor = np.median(reference, axis=1, keepdims=True) / 10
    times = 1 / np.maximum(reference, floor), 1 / np.maximum(candidate, floor)
    return min(_log_ratio(candidate, reference, errors), _log_ratio(*times, errors))


def _log_ratio(top: Array, bottom: Array, errors: float) -> float:
    tops, bottoms = top.mean(axis=1, keepdims=True), bottom.mean(axis=1, keepdims=True)
    return _moved(float(np.log(tops / bottoms).mean()), top / tops - bottom / bottoms, errors)


def _moved(gain: float, influence: Array, errors: float) -> float:
    pairs = influence.shape[1]
    if not errors or pairs < 2:
        return gain
    return gain + errors * float(influence.mean(axis=0).std(ddof=1)) / math.sqrt(pairs)
