"""The interface of a way to measure. Its defaults are those of pairs whose runs follow each other."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace

from referee.configs.schema import Metric
from referee.core import stats
from referee.core.evaluator.metric import ChosenMetric
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.runs import Run, Values
from referee.core.stats import Needs, TestResult

CALIBRATION_PAIRS = 4
CALIBRATION_TIME = 20.0
"""After this many seconds fewer pairs must do, and a run costs too much to repeat for a second opinion."""


class NotApplicable(Exception):
    """Says why a method cannot measure this baseline."""

    def __init__(self, why: str, *, whole_kind: bool = True) -> None:
        super().__init__(why)
        self.whole_kind = whole_kind
        """Whether the reason rules out every method of the same kind."""


@dataclass(frozen=True)
class MethodFit:
    """Why a method applies to the baseline, how noisy its pairs are, and how long one takes."""

    why: str
    spread: float | None = 0.0
    pair_time: float = 0.0


@dataclass(frozen=True)
class CalibrationRun:
    """An A/A test: the baseline measured against itself, on which the methods are tried."""

    solo: Comparison
    """Every run that is not on a shared core goes here."""
    seed: int
    first: list[Run]
    """The baseline's first run of each workload, with that seed."""
    quick: bool
    """Whether to take the fewest pairs that tell anything of the noise."""

    @property
    def requested_method(self) -> str:
        return self.solo.config.metric.method

    def measure_noise(self, comparison: Comparison, why: str) -> MethodFit:
        executor = comparison.executor
        deadline = executor.now() + min(CALIBRATION_TIME, executor.time_left() / 10)
        wanted = CALIBRATION_PAIRS - 1 if self.quick else CALIBRATION_PAIRS
        while not comparison.rounds or (len(comparison.rounds) < wanted and executor.now() < deadline):
            comparison.add_round()
        spreads = [spread for spread in map(stats.spread, comparison.samples().values()) if spread is not None]
        return MethodFit(why, statistics.median_high(spreads) if spreads else None, comparison.round_time)


@dataclass(frozen=True)
class MethodTraits:
    """How a method differs from solo pairs. Only files under methods/ may look at these."""

    sequential: bool = True
    """It samples pairs until the sequential test decides."""
    shares_core: bool = False
    noiseless: bool = False
    provisional: bool = False
    """Its keeps carry no guarantee until they are verified."""
    keeps_core_busy: bool = False
    clock_can_miss_work: bool = False
    """Its clock leaves out a thread or a child process that the wall clock would wait for."""


class Method:
    """A way to arrange runs and to draw a result from them."""

    name: str
    """The ledger stores this."""
    kind: str
    """This is what `metric.method` and the JSON call it."""
    title: str
    rank: int
    """A baseline tries the lowest rank first."""
    clock: str | None = None
    """This value, measured from outside, is judged in the place of the metric."""
    clock_name = ""
    """This goes before its figures, where they are not on the metric's own clock."""
    default_gain = 0.02
    default_held_out_needs: Needs = "gain"
    fewest_pairs = 8
    verification_pairs = 1000
    traits = MethodTraits()

    @property
    def fallback(self) -> "Method":
        """The method that takes over where this one cannot measure. Its runs have the machine to themselves."""
        return self

    def after_keeps(self, their_methods: Iterable[str | None]) -> "Method":
        """Gives the method for the rest of a series, whose keeps were judged by these methods."""
        return self

    def value_name(self, metric: ChosenMetric) -> str:
        """Names the value that is judged, with its clock."""
        return metric.name

    def distorts(self, name: str) -> bool:
        """Whether a constraint on this value needs runs that have the machine to themselves."""
        return False

    def fit(self, calibration_run: CalibrationRun) -> MethodFit:
        """Tries the method on the baseline. Raises `NotApplicable` if it does not apply."""
        raise NotImplementedError

    def trial_pairs(self, config: Metric) -> int:
        """Gives the most pairs that a trial takes."""
        return config.max_pairs + config.warmup + 2

    def verification_time(self, pair_time: float) -> float:
        """Gives ample seconds for verification: 300 pairs confirm a few percent, and slow runs get at least 30."""
        return min(300 * pair_time, max(1800, 30 * pair_time))

    def recorded_from(self, last_gain: str | None) -> str | None:
        """Gives the commit whose recorded values a trial is held against, or None if it runs the reference."""
        return None

    def get_ready(self, comparison: Comparison) -> None:
        for side in comparison.sides:
            comparison.warm_up(side)

    def run_round(self, comparison: Comparison, seed: int) -> list[tuple[Run, Run]]:
        return [comparison.pair(workload, seed, comparison.run_in_turn) for workload in comparison.workloads]

    def decide(self, comparison: Comparison, *, tie: bool, recorded: Values) -> TestResult:
        """Gives a trial's result. `recorded` holds earlier values of the last gain."""
        self.get_ready(comparison)
        return comparison.sample(lambda last: stats.decide(comparison.samples(), comparison.rule, tie=tie, last=last))

    def near_miss(self, comparison: Comparison, result: TestResult) -> tuple[TestResult, bool]:
        """Samples on after a result that fell short. Gives the new result, and whether its gain is significant."""
        pairs_before = len(comparison.rounds)
        significant = stats.is_significant(comparison.samples(), comparison.rule)
        while significant is None and comparison.has_time():
            comparison.add_round()
            significant = stats.is_significant(comparison.samples(), comparison.rule)
        if len(comparison.rounds) > pairs_before:
            result = stats.decide(comparison.samples(), comparison.rule, last=True)
        if significant and result.outcome in ("small_gain", "inconclusive"):
            return replace(result, outcome="small_gain", basis="near"), True
        return result, False

    def gate(self, comparison: Comparison, margin: float) -> TestResult:
        """Tests for a regression of more than the margin: exceeded, within or inconclusive."""
        self.get_ready(comparison)
        return comparison.sample(
            lambda last: stats.exceeds(comparison.samples(), comparison.rule, margin=margin, last=last)
        )

    def confirm(self, comparison: Comparison, needs: Needs) -> TestResult:
        """Gives verification's result on the pairs so far."""
        return stats.confirm(comparison.samples(), comparison.rule, needs=needs)

    def meets_target(self, metric: ChosenMetric, values: list[float]) -> bool | None:
        """Whether one workload's values meet the target. Gives None while they do not tell at 95%."""
        assert metric.target
        meeting = sum(metric.meets_target({"": value}) for value in values)
        return stats.median_meets_limit(values, metric.target[1], meeting)


class FixedRunsMethod(Method):
    """A method whose trials take a set number of runs, with no warm-up and no sequential test."""

    def after_keeps(self, their_methods: Iterable[str | None]) -> Method:
        return self if all(name == self.name for name in their_methods) else self.fallback

    def get_ready(self, comparison: Comparison) -> None:
        pass

    def near_miss(self, comparison: Comparison, result: TestResult) -> tuple[TestResult, bool]:
        return result, False
