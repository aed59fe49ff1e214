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

import numpy as np
from scipy.special import beta, expit, ndtri

from referee.core.stats.datatypes import Interval
from referee.core.stats.scale import Array, median

WIDTHS = np.geomspace(0.002, 1.2, 13)  # of the noise in a pair's log ratio
SIGNALS = np.array([*np.geomspace(0.12, 10, 11), 20, 45, 120])  # the gain, in widths
# Kinds of noise, as Student's degrees of freedom and the share of a pair's waiting that shows up as noise:
# nearly normal, heavy-tailed, and heavy-tailed with disturbed pairs noisier still.
TAILS, DISTURBANCE_SHARES = np.array([16.0, 3.0, 3.0]), np.array([0.0, 0.0, 0.6])
PEAKS = 1 / (np.sqrt(TAILS) * beta(0.5, TAILS / 2))


@dataclass(frozen=True)
class BettingTest:
    """One gain a pair, and what they show."""

    gains: Array
    disturbance: Array | None  # by pair: how long its two runs waited, as a log ratio to their CPU time
    shared: bool
    relative: bool
    deadline: int | None  # the pair at which sampling must end

    @cached_property
    def losses(self) -> "BettingTest":
        return BettingTest(-self.gains, self.disturbance, self.shared, self.relative, self.deadline)

    def shows_above(self, level: float, confidence: float) -> bool:
        """Whether the gain is shown to exceed `level`."""
        needed = -math.log(1 - confidence)
        # Two cheap ways to a no: a bet at most doubles the stake, and the test is stricter than the model.
        if np.count_nonzero(self.gains > level) * math.log(2) < needed or self.chance_above(level) < 0.9:
            return False
        return _pays(self._bets(level), needed, self.deadline)

    def shows_below(self, level: float, confidence: float) -> bool:
        return self.losses.shows_above(-level, confidence)

    def bounds(self, confidence: float) -> Interval:
        """The gains that the test does not rule out. Each end holds at `confidence`."""
        low, high = self._lower_bound(confidence), self.losses._lower_bound(confidence)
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
        distances, widths = distances[:, None, None, None], self._widths[moved][:, None]
        shifts = np.outer(SIGNALS, WIDTHS)[:, None]  # so the axes are pairs, signals, kinds of noise and widths
        seen = _density(distances - shifts, widths).reshape(len(distances), -1)
        mirrored = _density(distances + shifts, widths).reshape(len(distances), -1)
        belief = np.zeros_like(seen)
        np.cumsum(np.log(seen[:-1]), axis=0, out=belief[1:])
        belief += np.tile(_log_prior(self.shared)[1], widths.shape[2]).ravel()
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
        """For each kind and width of noise: its weight, the best-fitting gain, and that gain's standard error."""
        middle = median(self.gains)
        unit = self._unit(np.abs(self.gains).mean()) if self.gains.any() else 1e-30
        gains, widths = ((self.gains - middle) / unit)[:, None, None], self._widths
        variances, centres, tails = widths**2, np.zeros(widths.shape[1:]), TAILS[: widths.shape[1], None]
        for _ in range(4):
            pull = 1 / (tails * variances + (gains - centres) ** 2)
            centres = (pull * gains).sum(axis=0) / pull.sum(axis=0)
        errors = ((tails + 1) / (tails + 3) * (1 / variances).sum(axis=0)) ** -0.5
        fit = np.log(_density(gains - centres, widths)).sum(axis=0) + np.log(errors) + _log_prior(self.shared)[0]
        weights = np.exp(fit - fit.max()).ravel()
        return weights / weights.sum(), middle + unit * centres.ravel(), unit * errors.ravel()

    @cached_property
    def _widths(self) -> Array:
        """Pairs by kinds of noise by widths."""
        if self.disturbance is None:
            return np.broadcast_to(WIDTHS, (len(self.gains), 2, len(WIDTHS)))
        widths: Array = np.hypot(WIDTHS, np.outer(self.disturbance, DISTURBANCE_SHARES)[:, :, None])
        return widths

    def _unit(self, size: Array) -> Array:
        """What to divide by, so that the model's widths span values of this size. Differences have no natural size."""
        unit: Array = size / (np.clip(size, 0.008, 2) if self.relative else 0.1)
        return unit


def errors_to_show(confidence: float) -> float:
    """About how many standard errors from a level the estimate lies when the test rules that level out."""
    return float(ndtri(confidence)) + 0.6


def _pays(bets: Array, needed: float, deadline: int | None) -> bool:
    """Whether the bets multiply the stake by exp(needed). Less is worthless, so a deadline raises the stakes."""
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
def _log_prior(shared: bool) -> tuple[Array, Array]:
    """Over widths, and over signals by widths. Heavy-tailed, so that a few pairs overrule it."""
    width, gain = (0.012, 0.04) if shared else (0.06, 0.1)
    widths = -3 * np.log1p(np.log(WIDTHS / width) ** 2 / 1.8)
    gains = -3 * np.log1p(np.log(np.outer(SIGNALS, WIDTHS) / gain) ** 2 / 3.2)
    return widths, widths + gains


def _density(deviations: Array, widths: Array) -> Array:
    """Student's t; the last two axes are kinds of noise and widths. scipy.stats takes a second to import."""
    tails, peaks = TAILS[: widths.shape[-2], None], PEAKS[: widths.shape[-2], None]
    density: Array = peaks / widths * (1 + deviations**2 / (tails * widths**2)) ** (-(tails + 1) / 2)
    return density


def _normal_cdf(z: Array) -> Array:
    """The logistic approximation, whose heavier tails err toward sampling on."""
    chances: Array = expit(1.7 * z)
    return chances
