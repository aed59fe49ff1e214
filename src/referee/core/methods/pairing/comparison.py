"""Two commits measured afresh, in pairs."""

import random
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

from referee.core import readers, stats
from referee.core.evaluator.metric import ChosenMetric
from referee.core.judging.bench import Bench, Execution, Side, new_seed
from referee.core.methods.pairing import probe, runs
from referee.core.methods.pairing.runs import Run
from referee.core.model.values import Evidence, Measurement, Summary
from referee.core.model.verdicts import Discard, Method
from referee.core.readers import Choice, NoMetric
from referee.core.stats import Finding, Pair, Rule, Samples
from referee.core.system import progress


@dataclass
class Measuring:
    """What the comparisons of one trial or verification share."""

    bench: Bench
    metric: ChosenMetric
    same_output: bool
    log: list[Measurement] = field(default_factory=list)
    runs: int = 0
    held_out_choices: dict[str, Choice | None] = field(default_factory=dict)


class Comparison:
    def __init__(
        self, measuring: Measuring, reference: Side, candidate: Side, method: Method, label: str, held_out: bool = False
    ) -> None:
        self.measuring, self.bench, self.metric = measuring, measuring.bench, measuring.metric
        self.reference, self.candidate, self.method, self.label = reference, candidate, method, label
        self.held_out = held_out
        self.workloads = self.bench.config.metric.workloads(held_out)
        self.rounds: list[list[tuple[Run, Run]]] = []
        """In each, a pair for every workload."""
        self.unpaired: list[Run] = []
        """Runs of the candidate alone."""
        self.why = ""
        """Why a shared core was given up."""
        self.round_time = 0.0
        self._outputs: dict[str, str] = {}

    def again(self, method: Method, label: str) -> "Comparison":
        return Comparison(self.measuring, self.reference, self.candidate, method, label, self.held_out)

    @property
    def rule(self) -> Rule:
        return self.metric.rule(self.bench.config.metric, self.method)

    def warm_up(self, *, probe_reference: bool = False) -> None:
        """Unmeasured runs. On the way to a shared core, one of them is the probe."""
        config = self.bench.config.metric
        for side in (self.reference, self.candidate):
            probing = (
                self.method == "shared" and config.method == "auto" and (probe_reference or side is self.candidate)
            )
            cold = self.method in ("shared", "solo") and (self.held_out or not side.checkout.warm)
            for workload in self.workloads:
                for _ in range(config.warmup * cold - probing):
                    progress.step("warming up")
                    self._run([side], workload, new_seed())
                if probing:
                    self._probe(side, workload)

    def _probe(self, side: Side, workload: str) -> None:
        for _ in range(2):
            progress.step("probing")
            execution = self.bench.execute([side], self.workloads[workload], new_seed(), probe=True)[0]
            self._read(execution, side, workload)
            objection = probe.objection(execution.outcome.activity, execution.outcome.peak_memory)
            if not objection or not probe.is_marginal(execution.outcome.activity):
                break
        if objection:
            self.method, self.why = "solo", objection

    def _run(self, sides: list[Side], workload: str, seed: int) -> list[Run]:
        executions = self.bench.execute(sides, self.workloads[workload], seed)
        return [self._read(execution, side, workload) for execution, side in zip(executions, sides, strict=True)]

    def _read(self, execution: Execution, side: Side, workload: str) -> Run:
        choice = (
            self._held_out_choice(execution, side, workload) if self.held_out else self.metric.choices.get(workload)
        )
        run = runs.read(execution, workload, self.metric.name, choice, side.commit, self.bench.config)
        if side is self.candidate:
            self._outputs[workload] = run.output
        return run

    def _held_out_choice(self, execution: Execution, side: Side, workload: str) -> Choice | None:
        """The same metric and format, but a held-out report may have other rows. The reference says which."""
        known, tuning = self.measuring.held_out_choices, self.metric.choice
        if tuning and workload not in known:
            if side is not self.reference:
                execution, side = self.bench.execute([self.reference], execution.command, new_seed())[0], self.reference
            same = {"name": tuning.name, "format": tuning.format, "better": self.metric.better}
            try:
                known[workload] = readers.choose(self.bench.config.metric.model_copy(update=same), execution.output)
            except NoMetric as error:
                raise runs.failure(execution, error, side.commit) from None
        return known.get(workload)

    def add_round(self, seed: int | None = None) -> None:
        """One more pair of every workload."""
        seed, began = seed or new_seed(), self.bench.shell.clock.now()
        progress.step(f"measuring {self.label}: pair {len(self.rounds) + 1}")
        try:
            pairs = [self._pair(workload, seed) for workload in self.workloads]
        except Discard as discard:
            if self.method != "shared" or self.bench.config.metric.method != "auto" or discard.reason == "scope":
                raise
            # If the same seed works alone, the two copies were in each other's way.
            self.method = "solo"
            try:
                pairs = [self._pair(workload, seed) for workload in self.workloads]
            except Discard:
                self.method = "shared"
                raise
            self.why, self.rounds = "two copies conflict", []
        self.rounds.append(pairs)
        self.round_time = self.bench.shell.clock.now() - began

    def _pair(self, workload: str, seed: int) -> tuple[Run, Run]:
        reference_first = random.SystemRandom().random() < 0.5
        sides = [self.reference, self.candidate][:: 1 if reference_first else -1]
        if self.method == "shared":
            done = self._run(sides, workload, seed)
        else:
            done = [self._run([side], workload, seed)[0] for side in sides]
        for side, run in zip(sides, done, strict=True):
            self._log(run, side, seed, len(self.rounds) + 1, first=side is sides[0])
        reference, candidate = done[:: 1 if reference_first else -1]
        runs.require_alike(reference, candidate, seed, same_output=self.measuring.same_output)
        reference.lighten()
        candidate.lighten()
        return reference, candidate

    def run_alone(self, side: Side, seed: int) -> list[Run]:
        """One run of every workload, outside any pair."""
        progress.step(f"measuring {self.label}")
        done = [self._run([side], workload, seed)[0] for workload in self.workloads]
        for run in done:
            self._log(run, side, seed, 0, first=True)
        self.unpaired += done if side is self.candidate else []
        return done

    def _log(self, run: Run, side: Side, seed: int, pair: int, first: bool) -> None:
        self.measuring.runs += 1
        self.measuring.log += [
            Measurement(
                comparison=self.label,
                pair=pair,
                side="candidate" if side is self.candidate else "reference",
                first=first,
                method=self.method,
                workload=workload,
                seed=seed,
                value=value,
                **run.outside,
            )
            for workload, value in run.values(self._judged_name()).items()
        ]

    def _judged_name(self) -> str | None:
        """On a shared core, wall time is that of both sides together. CPU time stands in for it."""
        return "cpu_time" if self.method == "shared" else None

    def samples(self, name: str | None = None) -> Samples:
        found: dict[str, list[Pair]] = {}
        noisy_clock = name is None and self.method == "solo" and self.metric.is_time
        for reference, candidate in (pair for pairs in self.rounds for pair in pairs):
            stretch = (_stretch(reference), _stretch(candidate)) if noisy_clock else None
            values = candidate.values(name or self._judged_name())
            for workload, value in reference.values(name or self._judged_name()).items():
                if workload not in values:
                    raise Discard("no_metric", f"it gives no {name} for {workload}")
                found.setdefault(workload, []).append(Pair(value, values[workload], stretch))
        return found

    def has_time(self) -> bool:
        return self.bench.shell.time_left > 1.5 * self.round_time + 0.2

    def sample(self, judge: Callable[[bool], Finding]) -> Finding:
        """Adds pairs until `judge`, which is told whether time is up, has decided."""
        while True:
            if self.rounds and (finding := judge(not self.has_time())).outcome != "undecided":
                return finding
            self.add_round()

    def candidate_runs(self) -> list[Run]:
        return [*self.unpaired, *(candidate for pairs in self.rounds for _, candidate in pairs)]

    def summary(self) -> Summary | None:
        done = self.candidate_runs()
        return runs.summarize(done, "\n".join(self._outputs.values())[-3000:], self._judged_name()) if done else None

    def evidence(self, finding: Finding | None = None) -> Evidence:
        finding = finding or (stats.estimate(self.samples(), self.rule) if self.rounds else None)
        numbers = (
            {name: getattr(finding, name) for name in ("before", "after", "ratio", "difference", "interval")}
            if finding
            else {}
        )
        return Evidence(
            **numbers,
            runs=len(self.unpaired) + 2 * len(self.rounds) * len(self.workloads),
            method=self.method,
            cpu_ratio=self._typical_ratio("cpu_time"),
            memory_ratio=self._typical_ratio("peak_memory"),
        )

    def _typical_ratio(self, name: str) -> float | None:
        pairs = ((old.outside[name], new.outside[name]) for pairs in self.rounds for old, new in pairs)
        ratios = [new / old for old, new in pairs if old]
        return statistics.median(ratios) if ratios else None


def _stretch(run: Run) -> float:
    return run.outside["wall_time"] / max(run.outside["cpu_time"], 1e-6)
