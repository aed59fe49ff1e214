"""Two commits measured afresh, in pairs."""

import random
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from referee.core import readers, stats
from referee.core.evaluator.metric import ChosenMetric
from referee.core.methods.pairing import row_filters, runs
from referee.core.methods.pairing.descriptions import describe
from referee.core.methods.pairing.executor import Execution, Executor, Side
from referee.core.methods.pairing.runs import Run
from referee.core.model.text import row_name
from referee.core.model.values import Evidence, Measurement, RowEvidence, Summary
from referee.core.model.verdicts import Discard
from referee.core.readers import MetricChoice, NoMetric
from referee.core.stats import Pair, Rule, Samples, TestResult
from referee.core.system import progress

if TYPE_CHECKING:
    from referee.core.methods.pairing.method import Method

BRIEF = 0.05
"""Seconds under which a run or two say nothing of what a change costs in wall time."""
DRAWS = random.Random()
"""Of seeds and of the order within pairs. A simulation seeds it."""


def new_seed() -> int:
    # Ten digits always, so that the seed does not change the environment's size.
    return DRAWS.randint(10**9, 2**31 - 1)


@dataclass
class MeasurementLog:
    """Reads and logs the runs of one case."""

    executor: Executor
    metric: ChosenMetric
    same_output: bool
    log: list[Measurement] = field(default_factory=list)
    runs: int = 0
    held_out_choices: dict[str, MetricChoice | None] = field(default_factory=dict)


class Comparison:
    def __init__(
        self,
        meter: MeasurementLog,
        reference: Side,
        candidate: Side,
        method: "Method",
        label: str,
        held_out: bool = False,
    ) -> None:
        self.meter, self.executor, self.metric = meter, meter.executor, meter.metric
        self.reference, self.candidate, self.method, self.label = reference, candidate, method, label
        self.sides, self.held_out, self.config = [reference, candidate], held_out, meter.executor.evaluator.config
        self.workloads = self.config.metric.workloads(held_out)
        self.rounds: list[list[tuple[Run, Run]]] = []
        """In each, a pair for every workload."""
        self.unpaired: list[Run] = []
        """Runs of the candidate alone."""
        self.why = ""
        """Why its first method was given up."""
        self.round_time = 0.0
        self._outputs: dict[str, str] = {}
        self._only: list[str] = []
        """The rows that pairs are narrowed to."""
        self._may_narrow = len(self.workloads) == 1

    def again(self, method: "Method", label: str) -> "Comparison":
        return Comparison(self.meter, self.reference, self.candidate, method, label, self.held_out)

    def fall_back(self, why: str) -> None:
        self.method, self.why, self.rounds, self._only = self.method.fallback, why, [], []

    @property
    def rule(self) -> Rule:
        return self.metric.rule(self.config.metric, shared=self.method.shares_core)

    def warm_up(self, side: Side, less: int = 0) -> None:
        cold = self.held_out or not self.executor.is_warm(side)
        for workload in list(self.workloads) * (self.config.metric.warmup * cold - less):
            progress.step("warming up")
            self.run([side], workload, new_seed())

    def run(
        self, sides: list[Side], workload: str, seed: int, probe: float | None = None, method: "Method | None" = None
    ) -> list[Run]:
        """As the user wrote it, unless a `method` has its own way to run and to read it."""
        command, choice = self.workloads[workload], self.choice(workload)
        if choice and self._only:
            command = row_filters.narrowed(command, choice.format, self._only) or command
            choice = choice.model_copy(update={"rows": self._only})
        try:
            command = method.command(command, choice) if method else command
            executions = self.executor.execute(sides, command, seed, probe, bool(method and method.ballast))
            done = [self._read(each, side, workload, choice) for each, side in zip(executions, sides, strict=True)]
            for run in done if method else ():
                run.reading = run.reading.model_copy(update={"values": method and method.counted(run, choice)})
            return done
        except Discard as discard:
            discard.seed = seed
            raise

    def run_as(self, command: str, side: Side, workload: str, seed: int) -> Run:
        """Another command, read as the workload's."""
        (execution,) = self.executor.execute([side], command, seed)
        return runs.read(execution, workload, self.metric.name, self.choice(workload), side.commit, self.config)

    def _read(self, execution: Execution, side: Side, workload: str, choice: MetricChoice | None) -> Run:
        execution = replace(execution, command=self.workloads[workload])
        run = runs.read(execution, workload, self.metric.name, choice, side.commit, self.config)
        if side is self.candidate and not self._only:
            self._outputs[workload] = run.output
        return run

    def choice(self, workload: str) -> MetricChoice | None:
        """A held-out report has the same metric and format, but may have other rows. The reference says which."""
        known, tuning, side = self.meter.held_out_choices, self.metric.choice, self.reference
        if not self.held_out:
            return self.metric.choices.get(workload)
        if tuning and workload not in known:
            (execution,) = self.executor.execute([side], self.workloads[workload], new_seed())
            same = {"name": tuning.name, "format": tuning.format, "better": self.metric.better}
            try:
                known[workload] = readers.choose(self.config.metric.model_copy(update=same), execution.output)
            except NoMetric as error:
                raise runs.failure(execution, error, side.commit) from None
        return known.get(workload)

    def add_round(self, seed: int | None = None) -> None:
        """One more pair of every workload. A reference that fails gets a second try: it is not what is on trial."""
        seed, began = seed or new_seed(), self.executor.now()
        progress.step(f"measuring {self.label}: pair {len(self.rounds) + 1}")
        try:
            pairs = self.method.run_round(self, seed)
        except Discard as discard:
            if self._only:  # the harness did not take the filter
                self._only, self._may_narrow = [], False
            elif discard.commit != self.reference.commit or discard.commit == self.candidate.commit:
                raise
            pairs = self.method.run_round(self, seed)
        self.rounds.append(pairs)
        self.round_time = self.executor.now() - began

    def pair(self, workload: str, seed: int) -> tuple[Run, Run]:
        order = DRAWS.choice((1, -1))
        sides = self.sides[::order]
        done = self.method.run_pair(self, sides, workload, seed)
        for side, run in zip(sides, done, strict=True):
            self._log(run, side, len(self.rounds) + 1, first=side is sides[0])
        reference, candidate = done[::order]
        self.require_alike([reference], [candidate])
        reference.lighten()
        candidate.lighten()
        return reference, candidate

    def require_alike(self, reference: list[Run], candidate: list[Run]) -> None:
        for old, new in zip(reference, candidate, strict=True):
            runs.require_alike(old, new, same_output=self.meter.same_output)

    def run_alone(self, side: Side, seed: int) -> list[Run]:
        """One run of every workload, outside any pair."""
        progress.step(f"measuring {self.label}")
        done = [self.run([side], workload, seed)[0] for workload in self.workloads]
        for run in done:
            self._log(run, side, 0, first=True)
        self.unpaired += done if side is self.candidate else []
        return done

    def _log(self, run: Run, side: Side, pair: int, first: bool) -> None:
        self.meter.runs += 1
        self.meter.log += [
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

    def samples(self, name: str | None = None) -> Samples:
        found: dict[str, list[Pair]] = {}
        noisy_clock = name is None and not self.method.shares_core and self.metric.is_time
        for reference, candidate in (pair for pairs in self.rounds for pair in pairs):
            stretch = (_stretch(reference), _stretch(candidate)) if noisy_clock else None
            values = candidate.values(name or self.method.clock)
            for workload, value in reference.values(name or self.method.clock).items():
                if workload not in values:
                    raise Discard("no_metric", f"it gives no {name} for {workload}")
                found.setdefault(workload, []).append(Pair(value, values[workload], stretch))
        return found

    def has_time(self, spare: float = 0.0) -> bool:
        return self.executor.time_left() - spare > 1.5 * self.round_time + 0.2

    def sample(self, judge: Callable[[bool], TestResult]) -> TestResult:
        """Adds pairs until `judge`, which is told whether time is up, has decided."""
        while True:
            if self.rounds:
                finding = judge(not self.has_time())
                self._narrow(finding.unsettled_rows)
                if finding.outcome != "undecided":
                    return finding
                progress.so_far(describe(finding))
            self.add_round()

    def _narrow(self, doubtful: tuple[str, ...]) -> None:
        workload, command = next(iter(self.workloads.items()))
        rows, choice = [each.removeprefix(f"{workload}/") for each in doubtful], self.choice(workload)
        self._only = (
            rows if rows and self._may_narrow and choice and row_filters.narrowed(command, choice.format, rows) else []
        )

    def candidate_runs(self) -> list[Run]:
        return [*self.unpaired, *(candidate for pairs in self.rounds for _, candidate in pairs)]

    def summary(self, series: "Method") -> Summary | None:
        """On the clock of the series' method. After a fall-back, only a clock that is outside can still be read."""
        done = self.candidate_runs()
        if not done or not (series.clock or series.clock_name == self.method.clock_name):
            return None
        return runs.summarize(done, "\n".join(self._outputs.values())[-3000:], series.clock)

    def evidence(self, finding: TestResult | None = None) -> Evidence:
        samples = self.samples()
        finding = finding or (stats.estimate(samples, self.rule) if self.rounds else None)
        names = ("before", "after", "ratio", "difference", "interval") if finding else ()
        rows = stats.by_row(samples, self.rule) if self.method.sequential else finding.rows if finding else ()
        choice = self.metric.choice
        # A harness runs faster code more often, so what its whole run costs says nothing of the change.
        fixed_work = not (choice and choice.is_time and not choice.is_own_timer)
        return Evidence(
            **{name: getattr(finding, name) for name in names},
            runs=len(self.unpaired) + 2 * len(self.rounds) * len(self.workloads),
            method=self.method.name,
            rows=[RowEvidence(name=row_name(name), ratio=ratio, interval=interval) for name, ratio, interval in rows],
            gained=row_name(finding.gained) if finding and finding.gained else None,
            wall_ratio=self._wall_ratio() if fixed_work and not self.method.shares_core else None,
            cpu_ratio=self._typical_ratio("cpu_time") if fixed_work else None,
            memory_ratio=self._typical_ratio("peak_memory"),
        )

    def _wall_ratio(self) -> float | None:
        """With no pairs, against the baseline's runs."""
        found = self.executor.evaluator.calibration
        usual, own = found.usual.get("wall_time") if found else None, runs.by_workload(self.unpaired, "wall_time")
        if all(run.outside["wall_time"] < BRIEF for run in self.candidate_runs()):
            return None
        if self.rounds or not (usual and own):
            return self._typical_ratio("wall_time")
        return sum(map(statistics.median, own.values())) / sum(usual.values())

    def _typical_ratio(self, name: str) -> float | None:
        pairs = ((old.outside[name], new.outside[name]) for pairs in self.rounds for old, new in pairs)
        ratios = [new / old for old, new in pairs if old]
        return statistics.median(ratios) if ratios else None


def _stretch(run: Run) -> float:
    return run.outside["wall_time"] / max(run.outside["cpu_time"], 1e-6)
