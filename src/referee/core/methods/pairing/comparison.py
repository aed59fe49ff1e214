"""Two commits measured afresh, in pairs of runs."""

import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from referee.core import readers, stats
from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.metric import ChosenMetric
from referee.core.methods.pairing import row_filters, runs
from referee.core.methods.pairing.executor import Execution, Executor, Side
from referee.core.methods.pairing.result_wording import describe
from referee.core.methods.pairing.runs import Run
from referee.core.model.text import row_name
from referee.core.model.values import Evidence, Measurement, RowEvidence, Summary
from referee.core.model.verdicts import Discard
from referee.core.model.warnings import VerdictWarning, retried_failure
from referee.core.readers import MetricChoice, NoMetric
from referee.core.stats import Pair, Rule, Samples, TestResult
from referee.core.stats.datatypes import Interval, RowEstimate
from referee.core.system import progress

if TYPE_CHECKING:
    from referee.core.methods.pairing.method import Method

SHORT_RUN = 0.05
"""Under this many seconds, a run or two say nothing of what a change costs in wall time."""
WIDEST_BOUND = 100
"""A bound that is this many times off the estimate bounds nothing, and is not shown."""
DRAWS = random.Random()
"""Draws the seeds and the order within pairs. Tests and simulations seed it."""

RunPair = Callable[[list[Side], str, int], list[Run]]
"""Runs a workload on both sides, in the order given, with a seed."""


def new_seed() -> int:
    # Ten digits always, so that the seed does not change the environment's size.
    return DRAWS.randint(10**9, 2**31 - 1)


@dataclass
class MeasurementLog:
    """What the comparisons of one request share: how runs are read, and the record of them."""

    executor: Executor
    metric: ChosenMetric
    same_output: bool
    measurements: list[Measurement] = field(default_factory=list)
    runs: int = 0
    warnings: list[VerdictWarning] = field(default_factory=list)
    held_out_choices: dict[str, MetricChoice | None] = field(default_factory=dict)

    def note_retry(self, failure: Discard) -> None:
        self.warnings.append(retried_failure(failure.detail, failure.output))


class Comparison:
    """The pairs of runs that one method has taken of a reference and a candidate."""

    def __init__(
        self,
        log: MeasurementLog,
        reference: Side,
        candidate: Side,
        method: "Method",
        label: str,
        held_out: bool = False,
    ) -> None:
        self.log = log
        self.executor = log.executor
        self.metric = log.metric
        self.config = log.executor.evaluator.config
        self.reference = reference
        self.candidate = candidate
        self.sides = [reference, candidate]
        self.method = method
        self.label = label
        self.held_out = held_out
        self.workloads = self.config.metric.workloads(held_out)
        self.rounds: list[list[tuple[Run, Run]]] = []
        """Each round has a pair for every workload."""
        self.unpaired: list[Run] = []
        """The candidate's runs outside any pair."""
        self.solo: Comparison | None = None
        """The solo pairs that check a result from a shared core."""
        self.fallback_reason = ""
        self.round_time = 0.0
        self._outputs: dict[str, str] = {}
        self._only_rows: list[str] = []
        self._may_narrow = len(self.workloads) == 1 and not self.config.metric.also

    @property
    def calibration(self) -> Calibration:
        assert self.executor.evaluator.calibration
        return self.executor.evaluator.calibration

    @property
    def rule(self) -> Rule:
        return self.metric.rule(self.config.metric, shared=self.method.traits.shares_core)

    @property
    def is_narrowed(self) -> bool:
        """Whether pairs now run only the rows that are still in doubt."""
        return bool(self._only_rows)

    def again(self, method: "Method", label: str) -> "Comparison":
        """Starts another comparison of the same two commits."""
        return Comparison(self.log, self.reference, self.candidate, method, label, self.held_out)

    def solo_pairs(self) -> "Comparison":
        """Gives the comparison of these commits in which each run has the machine to itself."""
        if not self.method.traits.shares_core:
            return self
        self.solo = self.solo or self.again(self.method.fallback, f"{self.label}_solo")
        return self.solo

    def fall_back(self, why: str) -> None:
        """Gives up the method and its pairs, for its fallback."""
        self.method = self.method.fallback
        self.fallback_reason = why
        self.rounds = []
        self.solo = None
        self._only_rows = []

    def warm_up(self, side: Side, skip: int = 0) -> None:
        if self.executor.is_warm(side) and not self.held_out:
            return
        for _ in range(self.config.metric.warmup - skip):
            for workload in self.workloads:
                progress.step("warming up")
                self.run([side], workload, new_seed())

    def run(
        self,
        sides: list[Side],
        workload: str,
        seed: int,
        probe_interval: float | None = None,
        *,
        adapt_command: Callable[[str, MetricChoice], str] | None = None,
        keep_core_busy: bool = False,
    ) -> list[Run]:
        """Runs a workload once on each side. Two sides run at once, on one core."""
        command, choice = self.workloads[workload], self.choice(workload)
        if choice and self._only_rows:
            command = row_filters.narrowed(command, choice.format, self._only_rows) or command
            choice = choice.model_copy(update={"rows": self._only_rows})
        if choice and adapt_command:
            command = adapt_command(command, choice)
        try:
            executions = self.executor.execute(sides, command, seed, probe_interval, keep_core_busy)
            return [
                self._read(execution, side, workload, choice) for execution, side in zip(executions, sides, strict=True)
            ]
        except Discard as discard:
            discard.seed = seed
            raise

    def run_in_turn(self, sides: list[Side], workload: str, seed: int) -> list[Run]:
        return [self.run([side], workload, seed)[0] for side in sides]

    def run_as(self, command: str, side: Side, workload: str, seed: int) -> Run:
        """Runs another command, and reads it as the workload's."""
        (execution,) = self.executor.execute([side], command, seed)
        return runs.read(execution, workload, self.metric.name, self.choice(workload), side.commit, self.config)

    def run_alone(self, side: Side, seed: int) -> list[Run]:
        """Runs every workload once, outside any pair."""
        progress.step(f"measuring {self.label}")
        new_runs = [self.run([side], workload, seed)[0] for workload in self.workloads]
        for run in new_runs:
            self._record(run, side, pair=0, first=True)
        if side is self.candidate:
            self.unpaired += new_runs
        return new_runs

    def _read(self, execution: Execution, side: Side, workload: str, choice: MetricChoice | None) -> Run:
        execution = replace(execution, command=self.workloads[workload])
        run = runs.read(execution, workload, self.metric.name, choice, side.commit, self.config)
        if side is self.candidate and not self._only_rows:
            self._outputs[workload] = run.output
        return run

    def choice(self, workload: str) -> MetricChoice | None:
        """Says how to read a workload. A held-out report has the same metric and format, but may have other rows."""
        if not self.held_out:
            return self.metric.choices.get(workload)
        choices, tuning = self.log.held_out_choices, self.metric.choice
        if tuning and workload not in choices:
            (execution,) = self.executor.execute([self.reference], self.workloads[workload], new_seed())
            as_tuning = {"name": tuning.name, "format": tuning.format, "better": self.metric.better}
            try:
                choices[workload] = readers.choose(self.config.metric.model_copy(update=as_tuning), execution.output)
            except NoMetric as error:
                raise runs.failure(execution, error, self.reference.commit) from None
        return choices.get(workload)

    def add_round(self, seed: int | None = None) -> None:
        """Adds a pair of every workload. A reference that fails gets a second try, since it is not on trial."""
        seed, began = seed or new_seed(), self.executor.now()
        progress.step(f"measuring {self.label}: pair {len(self.rounds) + 1}")
        try:
            pairs = self.method.run_round(self, seed)
        except Discard as failure:
            reference_failed = failure.commit == self.reference.commit != self.candidate.commit
            if self._only_rows and (reference_failed or not self._takes_filter(seed)):
                self._only_rows, self._may_narrow = [], False
            elif reference_failed:
                self.log.note_retry(failure)
            else:
                raise
            pairs = self.method.run_round(self, seed)
        self.rounds.append(pairs)
        self.round_time = self.executor.now() - began

    def _takes_filter(self, seed: int) -> bool:
        """Whether the harness accepts the filter for the narrowed rows, as a run of the reference shows."""
        try:
            self.run([self.reference], next(iter(self.workloads)), seed)
        except Discard:
            return False
        return True

    def pair(self, workload: str, seed: int, run_pair: RunPair) -> tuple[Run, Run]:
        """Runs one pair in a random order, and gives the reference's run and the candidate's."""
        order = DRAWS.choice((1, -1))
        sides = self.sides[::order]
        pair = run_pair(sides, workload, seed)
        for side, run in zip(sides, pair, strict=True):
            self._record(run, side, pair=len(self.rounds) + 1, first=side is sides[0])
        reference, candidate = pair[::order]
        self.require_alike([reference], [candidate])
        reference.drop_text()
        candidate.drop_text()
        return reference, candidate

    def require_alike(self, reference_runs: list[Run], candidate_runs: list[Run]) -> None:
        for reference, candidate in zip(reference_runs, candidate_runs, strict=True):
            runs.require_alike(reference, candidate, same_output=self.log.same_output)

    def _record(self, run: Run, side: Side, pair: int, first: bool) -> None:
        self.log.runs += 1
        self.log.measurements += [
            Measurement(
                comparison=self.label,
                pair=pair,
                side="candidate" if side is self.candidate else "reference",
                first=first,
                method=self.method.kind,
                workload=workload,
                seed=run.seed,
                value=value,
                **run.outside,
            )
            for workload, value in run.values(self.method.clock).items()
        ]

    def pairs(self) -> list[tuple[Run, Run]]:
        return [pair for pairs in self.rounds for pair in pairs]

    def candidate_runs(self) -> list[Run]:
        return self.unpaired + [candidate for _, candidate in self.pairs()]

    def samples(self, name: str | None = None) -> Samples:
        """Gives the paired values of the metric, or of another value that the runs gave."""
        samples: dict[str, list[Pair]] = {}
        is_solo_time = name is None and not self.method.traits.shares_core and self.metric.is_time
        for reference, candidate in self.pairs():
            stretch = (_wall_over_cpu(reference), _wall_over_cpu(candidate)) if is_solo_time else None
            candidate_values = candidate.values(name or self.method.clock)
            for workload, value in reference.values(name or self.method.clock).items():
                if workload not in candidate_values:
                    raise Discard("no_metric", f"it gives no {name} for {workload}")
                samples.setdefault(workload, []).append(Pair(value, candidate_values[workload], stretch))
        return samples

    def has_time(self, spare: float = 0.0) -> bool:
        """Whether another round fits, with `spare` seconds left over."""
        return self.executor.time_left() - spare > 1.5 * self.round_time + 0.2

    def sample(self, test: Callable[[bool], TestResult]) -> TestResult:
        """Adds pairs until the test, which is told whether time is up, has decided."""
        while True:
            if self.rounds:
                result = test(not self.has_time())
                self._narrow(result.unsettled_rows)
                if result.outcome != "undecided":
                    return result
                progress.so_far(describe(result))
            self.add_round()

    def _narrow(self, unsettled_rows: tuple[str, ...]) -> None:
        workload, command = next(iter(self.workloads.items()))
        rows = [name.removeprefix(f"{workload}/") for name in unsettled_rows]
        choice = self.choice(workload)
        can_narrow = rows and self._may_narrow and choice and row_filters.narrowed(command, choice.format, rows)
        self._only_rows = rows if can_narrow else []

    def summary(self, series_method: "Method") -> Summary | None:
        """Summarises the candidate's runs on the series' clock. After a fallback, only an outside clock is left."""
        candidate_runs = self.candidate_runs()
        has_clock = series_method.clock or series_method.clock_name == self.method.clock_name
        if not (candidate_runs and has_clock):
            return None
        return runs.summarize(candidate_runs, "\n".join(self._outputs.values())[-3000:], series_method.clock)

    def evidence(self, result: TestResult | None = None) -> Evidence:
        """Gives the figures of a result, or with none, the estimate from the pairs so far."""
        if result is None and self.rounds:
            result = stats.estimate(self.samples(), self.rule)
        choice = self.metric.choice
        # A harness runs faster code more often, so what its whole run costs says nothing of the change.
        fixed_work = not (choice and choice.is_time and not choice.is_own_timer)
        evidence = Evidence(
            runs=len(self.unpaired) + 2 * len(self.rounds) * len(self.workloads),
            method=self.method.name,
            rows=[
                RowEvidence(name=row_name(name), ratio=ratio, interval=informative(interval, ratio))
                for name, ratio, interval in self._row_estimates(result)
            ],
            wall_ratio=self._wall_ratio() if fixed_work and not self.method.traits.shares_core else None,
            cpu_ratio=self._typical_ratio("cpu_time") if fixed_work else None,
            memory_ratio=self._typical_ratio("peak_memory"),
        )
        if result is None:
            return evidence
        figures = {
            "before": result.before,
            "after": result.after,
            "ratio": result.ratio,
            "difference": result.difference,
            "interval": informative(result.interval, result.ratio),
            "gained": row_name(result.gained) if result.gained else None,
        }
        return Evidence.model_validate(dict(evidence) | figures)

    def _row_estimates(self, result: TestResult | None) -> Sequence[RowEstimate]:
        if self.method.traits.sequential:
            return stats.by_row(self.samples(), self.rule)
        return result.rows if result else ()

    def _wall_ratio(self) -> float | None:
        """With no pairs, the candidate's runs are held against the baseline's first ones."""
        if all(run.outside["wall_time"] < SHORT_RUN for run in self.candidate_runs()):
            return None
        calibration = self.executor.evaluator.calibration
        baseline_times = calibration.usual.get("wall_time") if calibration else None
        candidate_times = runs.by_workload(self.unpaired, "wall_time")
        if self.rounds or not (baseline_times and candidate_times):
            return self._typical_ratio("wall_time")
        return sum(map(statistics.median, candidate_times.values())) / sum(baseline_times.values())

    def _typical_ratio(self, name: str) -> float | None:
        ratios = [new.outside[name] / old.outside[name] for old, new in self.pairs() if old.outside[name]]
        return statistics.median(ratios) if ratios else None


def informative(interval: Interval, ratio: float | None) -> Interval:
    if interval and ratio and not ratio / WIDEST_BOUND < interval[0] <= interval[1] < ratio * WIDEST_BOUND:
        return None
    return interval


def _wall_over_cpu(run: Run) -> float:
    return run.outside["wall_time"] / max(run.outside["cpu_time"], 1e-6)
