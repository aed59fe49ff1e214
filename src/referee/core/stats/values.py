"""What the statistics take and return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Literal

Interval = tuple[float, float] | None
Needs = Literal["gain", "no_loss"]

VERIFICATION_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Pair:
    """One run of each commit. `stretch` is each run's wall time over its CPU time, for solo pairs of a time."""

    reference: float
    candidate: float
    stretch: tuple[float, float] | None = None


Samples = Mapping[str, Sequence[Pair]]  # by workload, of equal lengths


@dataclass(frozen=True)
class Rule:
    """What counts as a gain. `min_gain` is a fraction or, with `amount`, in the metric's unit."""

    better: Literal["lower", "higher"]
    min_gain: float
    amount: bool = False
    confidence: float = 0.99
    max_pairs: int = 60
    shared: bool = False


class _OnDemand:
    """A field worked out when first read: an interval costs twenty tests, and most findings are never shown."""

    def __get__(self, finding: "Finding | None", owner: type) -> Interval:
        if finding is None:
            raise AttributeError("interval")  # tells dataclasses that the field has no default
        if callable(vars(finding)["_interval"]):
            vars(finding)["_interval"] = vars(finding)["_interval"]()
        interval: Interval = vars(finding)["_interval"]
        return interval

    def __set__(self, finding: "Finding", interval: Interval | Callable[[], Interval]) -> None:
        vars(finding)["_interval"] = interval


@dataclass(frozen=True)
class Finding:
    """An outcome and its evidence.

    `before` and `after` are medians. `ratio` is candidate / reference within a typical pair, and None if any value
    is zero or negative. `interval` bounds the ratio, or else candidate - reference, and is None while unbounded.
    """

    outcome: str
    before: float
    after: float
    ratio: float | None
    interval: _OnDemand = _OnDemand()
    detail: str = ""
    difference: float | None = None  # the estimate of candidate - reference, where there is no ratio

    def __reduce__(self) -> tuple[type["Finding"], tuple[object, ...]]:
        return Finding, astuple(self)  # works out the interval, which a copy could not
