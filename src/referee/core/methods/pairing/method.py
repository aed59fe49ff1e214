"""What a way to measure is. The defaults are those of pairs whose runs follow each other."""

import statistics
from dataclasses import dataclass, replace

from referee.configs.schema import Metric
from referee.core import stats
from referee.core.evaluator.metric import ChosenMetric
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.executor import Side
from referee.core.methods.pairing.runs import Run, Values
from referee.core.readers import MetricChoice
from referee.core.stats import Needs, TestResult

PAIRS = 4
PAIRS_TIME = 20.0
"""Seconds after which fewer pairs must do, and a run is too dear to repeat for a second opinion."""


class NotApplicable(Exception):
    """Why a method cannot measure this baseline."""

    def __init__(self, why: str, *, tried: bool = True) -> None:
        super().__init__(why)
        self.tried = tried
        """What was found holds for every method of its kind."""


@dataclass(frozen=True)
class CalibrationRun:
    """The baseline against itself."""

    solo: Comparison
    """Every run that is not on a shared core goes here."""
    seed: int
    first: list[Run]
    """Its first run, with that seed."""
    quick: bool
    """Take the fewest pairs that tell anything of the noise."""

    @property
    def asked(self) -> str:
        return self.solo.config.metric.method

    def spread(self, comparison: Comparison) -> float | None:
        executor = comparison.executor
        give_up = executor.now() + min(PAIRS_TIME, executor.time_left() / 10)
        while len(comparison.rounds) < PAIRS - self.quick and (not comparison.rounds or executor.now() < give_up):
            comparison.add_round()
        spreads = [each for each in map(stats.spread, comparison.samples().values()) if each is not None]
        return statistics.median_high(spreads) if spreads else None

    def measured(self, why: str, comparison: Comparison) -> "MethodFit":
        return MethodFit(why, self.spread(comparison), comparison.round_time)


@dataclass(frozen=True)
class MethodFit:
    why: str
    spread: float | None = 0.0
    pair_time: float = 0.0


class Method:
    name: str
    kind: str
    """What `metric.method` and the JSON call it."""
    title: str
    rank: int
    automatic = True
    """`auto` may choose it."""
    sequential = True
    """It samples pairs until the sequential test decides."""
    shares_core = False
    noiseless = False
    provisional = False
    """Its keeps carry no guarantee until they are verified."""
    ballast = False
    clock: str | None = None
    """The value, measured from outside, that it judges in the place of the metric."""
    clock_name = ""
    """Goes before its figures, where they are not on the metric's own clock."""
    default_gain = 0.02
    fewest_pairs = 8
    verification_pairs = 1000

    @property
    def fallback(self) -> "Method":
        """What takes over where this cannot measure. Its runs have the machine to themselves."""
        return self

    def value_name(self, metric: ChosenMetric) -> str:
        """Of what it judges, with the clock."""
        return metric.name

    def distorts(self, name: str) -> bool:
        """Whether a constraint on this value needs runs that have the machine to themselves."""
        return False

    def command(self, command: str, choice: MetricChoice | None) -> str:
        """What a pair runs."""
        return command

    def counted(self, run: Run, choice: MetricChoice | None) -> dict[str, float]:
        """By row, the values of a pair's run that are judged."""
        return run.reading.values

    def fit(self, calibration_run: CalibrationRun) -> MethodFit:
        """Tries it on the baseline. Raises `NotApplicable` if it does not apply."""
        raise NotImplementedError

    def trial_pairs(self, config: Metric) -> int:
        """The most that a trial takes."""
        return config.max_pairs + config.warmup + 2

    def verification_time(self, pair: float) -> float:
        """Ample seconds, given those of a pair. 300 pairs confirm a few percent; slow runs get at least 30."""
        return min(300 * pair, max(1800, 30 * pair))

    def get_ready(self, comparison: Comparison) -> None:
        for side in comparison.sides if self.sequential else ():
            comparison.warm_up(side)

    def run_round(self, comparison: Comparison, seed: int) -> list[tuple[Run, Run]]:
        return [comparison.pair(workload, seed) for workload in comparison.workloads]

    def run_pair(self, comparison: Comparison, sides: list[Side], workload: str, seed: int) -> list[Run]:
        return [comparison.run([side], workload, seed)[0] for side in sides]

    def decide(self, comparison: Comparison, *, tie: bool, recorded: Values) -> TestResult:
        """A trial's finding. `recorded` holds earlier values of the last gain."""
        self.get_ready(comparison)
        return comparison.sample(lambda last: stats.decide(comparison.samples(), comparison.rule, tie=tie, last=last))

    def near_miss(self, comparison: Comparison, short: TestResult) -> tuple[TestResult, bool]:
        """For a finding that fell short: the finding once it is known whether there is any gain, and whether so."""
        if not self.sequential:
            return short, self.noiseless and short.sizes.gain > 0
        pairs = len(comparison.rounds)
        while (real := stats.is_significant(comparison.samples(), comparison.rule)) is None and comparison.has_time():
            comparison.add_round()
        if len(comparison.rounds) > pairs:
            short = stats.decide(comparison.samples(), comparison.rule, last=True)
        if real and short.outcome in ("small_gain", "inconclusive"):
            return replace(short, outcome="small_gain", basis="near"), True
        return short, False

    def gate(self, comparison: Comparison, margin: float) -> TestResult:
        """Whether a loss of more than the margin is shown: exceeded, within or inconclusive."""
        self.get_ready(comparison)
        return comparison.sample(
            lambda last: stats.exceeds(comparison.samples(), comparison.rule, margin=margin, last=last)
        )

    def confirm(self, comparison: Comparison, needs: Needs) -> TestResult:
        """Verification's finding on the pairs so far."""
        return stats.confirm(comparison.samples(), comparison.rule, needs=needs)
