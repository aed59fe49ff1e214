"""Two commits measured afresh, in pairs."""

import random
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from referee.core import readers, stats
from referee.core.evaluator.metric import ChosenMetric
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.executor import Execution, Executor, Side
from referee.core.methods.pairing.runs import Run
from referee.core.model.values import Evidence, Measurement, Summary
from referee.core.model.verdicts import Discard
from referee.core.readers import Choice, NoMetric
from referee.core.stats import Finding, Pair, Rule, Samples
from referee.core.system import progress

if TYPE_CHECKING:
    from referee.core.methods.pairing.method import Method

DRAWS = random.Random()
"""Of seeds and of the order within pairs. A simulation seeds it."""


def new_seed() -> int:
    # Ten digits always, so that the seed does not change the environment's size.
    return DRAWS.randint(10**9, 2**31 - 1)


@dataclass
class Meter:
    """Reads and logs the runs of one case."""

    executor: Executor
    metric: ChosenMetric
    same_output: bool
    log: list[Measurement] = field(default_factory=list)
    runs: int = 0
    held_out_choices: dict[str, Choice | None] = field(default_factory=dict)


class Comparison:
    def __init__(
        self, meter: Meter, reference: Side, candidate: Side, method: "Method", label: str, held_out: bool = False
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

    def again(self, method: "Method", label: str) -> "Comparison":
        return Comparison(self.meter, self.reference, self.candidate, method, label, self.held_out)

    def fall_back(self, why: str) -> None:
        self.method, self.why, self.rounds = self.method.fallback, why, []

    @property
    def rule(self) -> Rule:
        return self.metric.rule(self.config.metric, shared=self.method.shares_core)

    def warm_up(self, side: Side, less: int = 0) -> None:
        cold = self.held_out or not self.executor.is_warm(side)
        for workload in list(self.workloads) * (self.config.metric.warmup * cold - less):
            progress.step("warming up")
            self.run([side], workload, new_seed())

    def run(self, sides: list[Side], workload: str, seed: int, probe: float | None = None) -> list[Run]:
        try:
            executions = self.executor.execute(sides, self.workloads[workload], seed, probe)
            return [self._read(execution, side, workload) for execution, side in zip(executions, sides, strict=True)]
        except Discard as discard:
            discard.seed = seed
            raise

    def _read(self, execution: Execution, side: Side, workload: str) -> Run:
        choice = (
            self._held_out_choice(execution, side, workload) if self.held_out else self.metric.choices.get(workload)
        )
        run = runs.read(execution, workload, self.metric.name, choice, side.commit, self.config)
        if side is self.candidate:
            self._outputs[workload] = run.output
        return run

    def _held_out_choice(self, execution: Execution, side: Side, workload: str) -> Choice | None:
        """The same metric and format, but a held-out report may have other rows. The reference says which."""
        known, tuning = self.meter.held_out_choices, self.metric.choice
        if tuning and workload not in known:
            if side is not self.reference:
                side = self.reference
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
            if discard.commit != self.reference.commit or discard.commit == self.candidate.commit:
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

    def sample(self, judge: Callable[[bool], Finding]) -> Finding:
        """Adds pairs until `judge`, which is told whether time is up, has decided."""
        while True:
            if self.rounds and (finding := judge(not self.has_time())).outcome != "undecided":
                return finding
            self.add_round()

    def candidate_runs(self) -> list[Run]:
        return [*self.unpaired, *(candidate for pairs in self.rounds for _, candidate in pairs)]

    def summary(self, clock: str | None) -> Summary | None:
        done = self.candidate_runs()
        return runs.summarize(done, "\n".join(self._outputs.values())[-3000:], clock) if done else None

    def evidence(self, finding: Finding | None = None) -> Evidence:
        finding = finding or (stats.estimate(self.samples(), self.rule) if self.rounds else None)
        names = ("before", "after", "ratio", "difference", "interval") if finding else ()
        return Evidence(
            **{name: getattr(finding, name) for name in names},
            runs=len(self.unpaired) + 2 * len(self.rounds) * len(self.workloads),
            method=self.method.name,
            cpu_ratio=self._typical_ratio("cpu_time"),
            memory_ratio=self._typical_ratio("peak_memory"),
        )

    def _typical_ratio(self, name: str) -> float | None:
        pairs = ((old.outside[name], new.outside[name]) for pairs in self.rounds for old, new in pairs)
        ratios = [new / old for old, new in pairs if old]
        return statistics.median(ratios) if ratios else None


def _stretch(run: Run) -> float:
    return run.outside["wall_time"] / max(run.outside["cpu_time"], 1e-6)
