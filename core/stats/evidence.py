"""The sequential test: a bet on the sign of each pair.

If the true gain is `level`, a pair is as likely to land a distance above it as the same distance below, because the
order of its runs was drawn at random. So a bet on the side is fair whatever the noise, as long as its stake depends
only on earlier pairs and on that distance. By Ville's inequality, fair bets ever turn 1 into 100 at most one time in
100, however often we look.

The stakes come from a working model: Student's t noise of unknown width, learned as the pairs come in. The model also
gives the estimate, and says when to give up. If it is wrong we lose runs or miss a gain; the bets stay fair.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import NormalDist

import numpy as np

from referee.core.stats.scale import Array, median
from referee.core.stats.values import Interval

WIDTHS = np.geomspace(0.002, 1.2, 13)  # of the noise in a pair's log ratio
SIGNALS = np.geomspace(0.12, 16, 12)  # the gain, in widths
DISTURBANCE_SHARES = np.array([0.0, 0.6])  # how much of a pair's waiting shows up as noise: none, or most


@dataclass(frozen=True)
class _Expectation:
    """What the working model expects before the first pair."""

    width: float
    gain: float
    tails: int  # Student's degrees of freedom


SHARED = _Expectation(width=0.012, gain=0.04, tails=6)
SOLO = _Expectation(width=0.06, gain=0.1, tails=3)


@dataclass(frozen=True)
class Evidence:
    """One gain a pair, and what they show."""

    gains: Array
    disturbance: Array | None  # by pair: how long its two runs waited, as a log ratio to their CPU time
    shared: bool
    relative: bool
    deadline: int | None  # the pair at which sampling must end

    def __neg__(self) -> "Evidence":
        return Evidence(-self.gains, self.disturbance, self.shared, self.relative, self.deadline)

    def shows_above(self, level: float, confidence: float) -> bool:
        """Whether the gain is shown to exceed `level`."""
        needed = -math.log(1 - confidence)
        if np.count_nonzero(self.gains > level) * math.log(2) < needed:  # a bet at most doubles the stake
            return False
        return _pays(self._bets(level), needed, self.deadline)

    def shows_below(self, level: float, confidence: float) -> bool:
        return (-self).shows_above(-level, confidence)

    def bounds(self, confidence: float) -> Interval:
        """The gains that the test does not rule out. Each end holds at `confidence`."""
        low, high = self._lower_bound(confidence), (-self)._lower_bound(confidence)
        return None if low is None or high is None else (low, -high)

    @cached_property
    def estimate(self) -> float:
        weights, centres, _ = self._fit
        return float(centres[0] + weights @ (centres - centres[0]))

    def chance_above(self, level: float) -> float:
        """The working model's belief that the gain exceeds `level`."""
        weights, centres, errors = self._fit
        return float(weights @ _normal_cdf((centres - level) / errors))

    def chance_to_show(self, level: float, reach: float, confidence: float, pairs: int) -> float:
        """The working model's odds that, by `pairs`, the gain is shown above `level` and estimated at `reach`."""
        weights, centres, errors = self._fit
        done = min(len(self.gains) / pairs, 0.9)
        needed = np.maximum(reach, level + errors_to_show(confidence) * errors * math.sqrt(done))
        return float(weights @ _normal_cdf((centres - needed) / (errors * math.sqrt(1 - done))))

    def _bets(self, level: float) -> Array:
        """For each pair, the share of the wealth staked on its landing above `level`; negative where it lost."""
        distances = self.gains - level
        moved = distances != 0  # equal runs settle no bet, and would teach the model that there is no noise
        distances = distances[moved]
        distances = distances / self._unit(np.cumsum(np.abs(distances)) / np.arange(1, len(distances) + 1))
        widths = self._widths[moved][:, :, :, None]
        distances, shifts = distances[:, None, None, None], WIDTHS[:, None] * SIGNALS
        seen = self._density((distances - shifts) / widths) / widths
        mirrored = self._density((distances + shifts) / widths) / widths
        seen, mirrored = seen.reshape(len(seen), -1), mirrored.reshape(len(seen), -1)
        belief = np.zeros_like(seen)
        np.cumsum(np.log(seen[:-1]), axis=0, out=belief[1:])
        belief += np.tile(_log_prior(self._expected)[1].ravel(), widths.shape[1])
        belief = np.exp(np.maximum(belief - belief.max(axis=1, keepdims=True), -200))
        won, lost = (belief * seen).sum(axis=1), (belief * mirrored).sum(axis=1)
        bets = np.zeros(len(moved))
        bets[moved] = (won - lost) / (won + lost)
        return bets

    def _lower_bound(self, confidence: float) -> float | None:
        weights, _, errors = self._fit
        inside, step = self.estimate, 3 * float(weights @ errors)
        for _ in range(8):
            outside = inside - step
            if outside < 0 < inside and self.shows_above(0, confidence):  # so that it agrees with the verdict
                outside = 0.0
                break
            if self.shows_above(outside, confidence):
                break
            inside, step = outside, 2 * step
        else:
            return None
        for _ in range(6):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if self.shows_above(middle, confidence) else (middle, outside)
        return outside

    @cached_property
    def _fit(self) -> tuple[Array, Array, Array]:
        """For each width of the noise: its weight, the best-fitting gain, and that gain's standard error."""
        middle = median(self.gains)
        unit = self._unit(np.abs(self.gains).mean()) if self.gains.any() else 1e-30
        gains, widths = ((self.gains - middle) / unit)[:, None], self._widths.reshape(len(self.gains), -1)
        variances, centres, nu = widths**2, np.zeros(widths.shape[1]), self._expected.tails
        for _ in range(4):
            pull = 1 / (nu * variances + (gains - centres) ** 2)
            centres = (pull * gains).sum(axis=0) / pull.sum(axis=0)
        errors = ((nu + 1) / (nu + 3) * (1 / variances).sum(axis=0)) ** -0.5
        fit = np.log(self._density((gains - centres) / widths) / widths).sum(axis=0) + np.log(errors)
        fit += np.tile(_log_prior(self._expected)[0], len(fit) // len(WIDTHS))
        weights = np.exp(fit - fit.max())
        return weights / weights.sum(), middle + unit * centres, unit * errors

    @cached_property
    def _widths(self) -> Array:
        """Pairs by disturbance shares by widths."""
        if self.disturbance is None:
            return np.broadcast_to(WIDTHS, (len(self.gains), 1, len(WIDTHS)))
        return np.hypot(WIDTHS, np.outer(self.disturbance, DISTURBANCE_SHARES)[:, :, None])

    @property
    def _expected(self) -> _Expectation:
        return SHARED if self.shared else SOLO

    def _density(self, deviations: Array) -> Array:
        return (1 + deviations**2 / self._expected.tails) ** (-(self._expected.tails + 1) / 2)

    def _unit(self, size: Array) -> Array:
        """What to divide by, so that the model's widths span values of this size. Differences have no natural size."""
        return size / (np.clip(size, 0.008, 2) if self.relative else 0.1)


def errors_to_show(confidence: float) -> float:
    """About how many standard errors from a level the estimate lies when the test rules that level out."""
    return NormalDist().inv_cdf(confidence) + 0.6


def _pays(bets: Array, needed: float, deadline: int | None) -> bool:
    """Whether the bets multiply the stake by exp(needed). Wealth short of that is worthless, so a deadline raises them."""
    staked = 0.0
    for done, bet in enumerate(bets.tolist()):
        stake = abs(bet)
        staked += stake**2
        if deadline and needed > 0 and staked:
            pace = math.sqrt(2 * needed / (deadline - done))  # the typical stake that would get there just in time
            stake = max(stake, min(stake * pace / math.sqrt(staked / (done + 1)), 0.9))
        needed -= math.log(max(1 + math.copysign(stake, bet), 1e-300))
    return needed <= 0


@cache
def _log_prior(expected: _Expectation) -> tuple[Array, Array]:
    """Over widths, and over widths by signals. Heavy-tailed, so that a few pairs overrule it."""
    widths = -3 * np.log1p(np.log(WIDTHS / expected.width) ** 2 / 1.8)
    gains = -3 * np.log1p(np.log(np.outer(WIDTHS, SIGNALS) / expected.gain) ** 2 / 3.2)
    return widths, widths[:, None] + gains


def _normal_cdf(z: Array) -> Array:
    return (1 + np.tanh(0.85 * z)) / 2  # the logistic approximation; its heavier tails err toward sampling on
