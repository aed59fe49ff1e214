"""Traces of identical runs to replay: two recorded, and three synthetic kinds calibrated to each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee.core.stats import Pair

Array = NDArray[np.float64]

WINDOW = 60  # a trial's pairs; a replay starts where that many rows remain
SYNTHETIC_ROWS = 50_000


@dataclass(frozen=True)
class Trace:
    """Timings of an unchanged program, in rows of two runs: one after the other (solo), and on a shared core."""

    name: str
    solo: Array
    shared: Array
    stretch: Array | None = None  # each solo run's wall time divided by its CPU time

    def start(self, rng: np.random.Generator) -> int:
        return int(rng.integers(len(self.solo) - WINDOW))

    def pairs(self, rng: np.random.Generator, gain: float, *, shared: bool) -> Iterator[Pair]:
        """Yield consecutive rows from a random start. A coin decides which run is the candidate and gets the gain."""
        runs = self.shared if shared else self.solo
        row = self.start(rng)
        while True:
            first, second = (0, 1) if rng.random() < 0.5 else (1, 0)
            stretch = None if shared or self.stretch is None else (self.stretch[row, first], self.stretch[row, second])
            yield Pair(float(runs[row, first]), float(runs[row, second]) * (1 - gain), stretch)
            row = (row + 1) % len(runs)


def recorded(name: str) -> Trace:
    table = np.loadtxt(Path(__file__).parent / "noise" / f"{name}.csv", delimiter=",", skiprows=1)
    return Trace(name, solo=table[:, [0, 2]], shared=table[:, [4, 5]], stretch=table[:, [0, 2]] / table[:, [1, 3]])


def heavy_tailed(rng: np.random.Generator, runs: int) -> Array:
    """Student's t with three degrees of freedom."""
    return rng.standard_t(3, runs)


def drifting(rng: np.random.Generator, runs: int) -> Array:
    """Normal jitter on a level that wanders by half as much each run, and forgets over about 100 runs."""
    level = rng.normal(0, 0.5, runs)
    for run in range(1, runs):
        level[run] += 0.99 * level[run - 1]
    return level + rng.normal(0, 1, runs)


def two_level(rng: np.random.Generator, runs: int) -> Array:
    """A fast and a slow state, ten times the jitter apart, that swap before one run in five."""
    return np.cumsum(rng.random(runs) < 0.2) % 2 + rng.normal(0, 0.1, runs)


KINDS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "heavy-tailed": heavy_tailed,
    "drifting": drifting,
    "two-level": two_level,
}


def synthetic(kind: str, like: Trace) -> Trace:
    """Make a trace in which the log ratio within a pair has the same standard deviation as in `like`."""
    rng = np.random.default_rng(0)

    def calibrated(runs: Array) -> Array:
        logs = KINDS[kind](rng, 2 * SYNTHETIC_ROWS).reshape(-1, 2)
        scaled: Array = np.exp(logs * np.diff(np.log(runs)).std() / np.diff(logs).std())
        return scaled

    return Trace(f"{kind}, as {like.name}", calibrated(like.solo), calibrated(like.shared))


def traces() -> list[Trace]:
    real = [recorded("idle"), recorded("busy")]
    return real + [synthetic(kind, like) for like in real for kind in KINDS]
