"""An anytime-valid test by betting (a test martingale) on the sign of each pair.

If the true gain is `level`, a pair is as likely to land a distance above it as the same distance below, because the
order of its runs was drawn at random. So a bet on the side is fair whatever the noise, as long as its stake depends
only on earlier pairs and on that distance. By Ville's inequality, fair bets multiply the starting wealth by 100 at most
one time in 100, however often we look. Wealth of 100 is therefore significant at 99%.

The stakes come from a working model: Student's t noise of unknown width, learned as the pairs come in. The model also
gives the estimate, and says when to give up. If it is wrong we waste runs or miss a gain, but the test stays valid.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import beta, expit, ndtri

from referee.core.stats.datatypes import Interval
from referee.core.stats.gain_scale import Array, median

# The working model is a grid of hypotheses: a signal, a kind of noise and a width.
WIDTHS = np.geomspace(0.002, 1.2, 13)  # the scale of the noise in a pair's log ratio
SIGNALS = np.array([*np.geomspace(0.12, 10, 11), 20, 45, 120])  # the gain, as a multiple of the width
# The three kinds of noise are nearly normal, heavy-tailed, and heavy-tailed with disturbed pairs noisier still.
DEGREES_OF_FREEDOM = np.array([16.0, 3.0, 3.0])
DISTURBANCE_SHARES = np.array([0.0, 0.0, 0.6])  # how much of a pair's waiting shows up as noise
PEAK_DENSITIES = 1 / (np.sqrt(DEGREES_OF_FREEDOM) * beta(0.5, DEGREES_OF_FREEDOM / 2))


@dataclass(frozen=True)
class BettingTest:
    """Tests and estimates the typical gain, given the gain of each pair so far."""

    gains: Array
    disturbance: Array | None
    """For each pair, how long its two runs waited, as the log ratio of wall time to CPU time."""
    shared: bool
    """Whether the runs shared a core. It only picks the prior."""
    relative: bool
    """Whether the gains are log ratios. Otherwise they are differences."""
    deadline: int | None
    """The pair at which sampling must end."""

    @cached_property
    def negated(self) -> "BettingTest":
        """The same test with the signs flipped, so that it tests for a regression."""
        return replace(self, gains=-self.gains)

    def significantly_above(self, level: float, confidence: float) -> bool:
        log_wealth_needed = -math.log(1 - confidence)
        # Two shortcuts to a no: a won bet at most doubles the wealth, and the test is stricter than the model.
        wins = np.count_nonzero(self.gains > level)
        if wins * math.log(2) < log_wealth_needed or self.chance_above(level) < 0.9:
            return False
        return _wealth_reaches(self._bets(level), log_wealth_needed, self.deadline)

    def significantly_below(self, level: float, confidence: float) -> bool:
        return self.negated.significantly_above(-level, confidence)

    def interval(self, confidence: float) -> Interval:
        """Return the range of gains that the test does not rule out. Each end holds at `confidence`."""
        low = self._lower_bound(confidence)
        negated_high = self.negated._lower_bound(confidence)
        if low is None or negated_high is None:
            return None
        return low, -negated_high

    @cached_property
    def estimate(self) -> float:
        weights, centres, _ = self._fit
        return float(centres[0] + weights @ (centres - centres[0]))

    def chance_above(self, level: float) -> float:
        """Return the working model's probability that the gain exceeds `level`."""
        weights, centres, errors = self._fit
        return float(weights @ _normal_cdf((centres - level) / errors))

    def chance_of_success(self, level: float, min_estimate: float, confidence: float, pairs: int) -> float:
        """Predict whether, after `pairs`, the gain will be significantly above `level` and reach `min_estimate`."""
        weights, centres, errors = self._fit
        progress = min(len(self.gains) / pairs, 0.9)
        needed = np.maximum(min_estimate, level + critical_value(confidence) * errors * math.sqrt(progress))
        return float(weights @ _normal_cdf((centres - needed) / (errors * math.sqrt(1 - progress))))

    def _bets(self, level: float) -> Array:
        """Return the share of the wealth staked on each pair's landing above `level`, negative where the bet lost."""
        distances = self.gains - level
        differs = distances != 0  # equal runs settle no bet, and would teach the model that there is no noise
        distances = distances[differs]
        count = len(distances)
        running_size = np.cumsum(np.abs(distances)) / np.arange(1, count + 1)
        distances = distances / self._unit(running_size)

        # The axes are pairs, signals, kinds of noise and widths. The last three are then flattened into hypotheses.
        distances = distances[:, None, None, None]
        widths = self._widths[differs][:, None]
        shifts = np.outer(SIGNALS, WIDTHS)[:, None]
        likelihood = _t_density(distances - shifts, widths).reshape(count, -1)
        mirrored_likelihood = _t_density(distances + shifts, widths).reshape(count, -1)

        # The posterior for a pair uses only the pairs before it.
        log_posterior = np.zeros_like(likelihood)
        np.cumsum(np.log(likelihood[:-1]), axis=0, out=log_posterior[1:])
        _, log_prior = _log_priors(self.shared)
        log_posterior += np.tile(log_prior, widths.shape[2]).ravel()
        posterior = np.exp(np.maximum(log_posterior - log_posterior.max(axis=1, keepdims=True), -200))

        # The Kelly bet on the side that the pair landed on, against the opposite side.
        this_side = (posterior * likelihood).sum(axis=1)
        other_side = (posterior * mirrored_likelihood).sum(axis=1)
        bets = np.zeros(len(differs))
        bets[differs] = (this_side - other_side) / (this_side + other_side)
        return bets

    def _lower_bound(self, confidence: float) -> float | None:
        """Step down from the estimate until a level is ruled out, then bisect."""
        weights, _, errors = self._fit
        inside = self.estimate
        step = 3 * float(weights @ errors)
        for _ in range(8):
            outside = inside - step
            # If the gain is significant, the interval must exclude zero, or it would contradict the verdict.
            if outside < 0 < inside and self.significantly_above(0, confidence):
                outside = 0.0
                break
            if self.significantly_above(outside, confidence):
                break
            inside = outside
            step *= 2
        else:
            return None
        for _ in range(6):
            middle = (inside + outside) / 2
            if self.significantly_above(middle, confidence):
                outside = middle
            else:
                inside = middle
        return outside

    @cached_property
    def _fit(self) -> tuple[Array, Array, Array]:
        """For each kind and width of noise: its weight, the best-fitting gain, and that gain's standard error."""
        middle = median(self.gains)
        unit = self._unit(np.abs(self.gains).mean()) if self.gains.any() else 1e-30
        gains = ((self.gains - middle) / unit)[:, None, None]
        widths = self._widths
        variances = widths**2
        degrees = DEGREES_OF_FREEDOM[: widths.shape[1], None]

        centres = np.zeros(widths.shape[1:])
        for _ in range(4):  # iteratively reweighted least squares
            pair_weights = 1 / (degrees * variances + (gains - centres) ** 2)
            centres = (pair_weights * gains).sum(axis=0) / pair_weights.sum(axis=0)
        errors = ((degrees + 1) / (degrees + 3) * (1 / variances).sum(axis=0)) ** -0.5

        log_prior, _ = _log_priors(self.shared)
        log_posterior = np.log(_t_density(gains - centres, widths)).sum(axis=0) + np.log(errors) + log_prior
        weights = np.exp(log_posterior - log_posterior.max()).ravel()
        return weights / weights.sum(), middle + unit * centres.ravel(), unit * errors.ravel()

    @cached_property
    def _widths(self) -> Array:
        """The width of the noise, with axes for pairs, kinds of noise and `WIDTHS`."""
        if self.disturbance is None:  # then only the first two kinds of noise apply
            return np.broadcast_to(WIDTHS, (len(self.gains), 2, len(WIDTHS)))
        widths: Array = np.hypot(WIDTHS, np.outer(self.disturbance, DISTURBANCE_SHARES)[:, :, None])
        return widths

    def _unit(self, size: Array) -> Array:
        """Return the divisor that brings gains of this size within `WIDTHS`. Differences have no natural size."""
        size_in_model = np.clip(size, 0.008, 2) if self.relative else 0.1
        unit: Array = size / size_in_model
        return unit


def critical_value(confidence: float) -> float:
    """Return roughly how many standard errors from a level the estimate must be for the test to rule the level out."""
    return float(ndtri(confidence)) + 0.6


def _wealth_reaches(bets: Array, log_wealth: float, deadline: int | None) -> bool:
    """Say whether the bets turn a wealth of 1 into exp(log_wealth).

    Ending with less is worth nothing, so the stakes are raised when they would not get there by the deadline.
    """
    shortfall = log_wealth
    sum_of_squares = 0.0
    for pairs_done, bet in enumerate(bets.tolist()):
        stake = abs(bet)
        sum_of_squares += stake**2
        if deadline and shortfall > 0 and sum_of_squares:
            stake_needed = math.sqrt(2 * shortfall / (deadline - pairs_done))  # it would get there just in time
            typical_stake = math.sqrt(sum_of_squares / (pairs_done + 1))
            stake = max(stake, min(stake * stake_needed / typical_stake, 0.9))
        shortfall -= math.log(max(1 + math.copysign(stake, bet), 1e-300))
    return shortfall <= 0


@cache
def _log_priors(shared: bool) -> tuple[Array, Array]:
    """Return the prior over widths, and that over signals and widths. Heavy tails let a few pairs overrule them."""
    typical_width, typical_gain = (0.012, 0.04) if shared else (0.06, 0.1)
    widths = -3 * np.log1p(np.log(WIDTHS / typical_width) ** 2 / 1.8)
    gains = -3 * np.log1p(np.log(np.outer(SIGNALS, WIDTHS) / typical_gain) ** 2 / 3.2)
    return widths, widths + gains


def _t_density(deviations: Array, widths: Array) -> Array:
    """Return the density of Student's t. The last two axes are kinds of noise and widths."""
    # Written out because scipy.stats takes a second to import.
    kinds = widths.shape[-2]
    degrees = DEGREES_OF_FREEDOM[:kinds, None]
    peaks = PEAK_DENSITIES[:kinds, None]
    density: Array = peaks / widths * (1 + deviations**2 / (degrees * widths**2)) ** (-(degrees + 1) / 2)
    return density


def _normal_cdf(z: Array) -> Array:
    """Approximate the normal CDF by a logistic curve, whose heavier tails err toward taking more pairs."""
    chances: Array = expit(1.7 * z)
    return chances
