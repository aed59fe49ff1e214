"""What the methods on a shared core have in common: running both sides at once, and knowing when not to."""

import os
from functools import partial

from referee.core.evaluator.metric import ChosenMetric
from referee.core.methods import solo
from referee.core.methods.pairing import activity_probe
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.executor import Side
from referee.core.methods.pairing.method import CalibrationRun, Method, MethodFit, MethodTraits, NotApplicable
from referee.core.methods.pairing.runs import Run
from referee.core.model.verdicts import Discard
from referee.core.readers import MetricChoice

_UNDISTORTED_VALUES = ("cpu_time", "peak_memory", "allocated_bytes", "allocations")
CONFLICT_REPEATS = 3
"""A failure beside the other copy gets this many chances to repeat, which marks it as a conflict between the two."""


class SharedCoreMethod(Method):
    """Both sides run at once, pinned to one core. This is related to duet benchmarking."""

    kind = "shared"
    traits = MethodTraits(shares_core=True)
    clock_name = "CPU"
    why: str

    @property
    def fallback(self) -> Method:
        return solo.METHOD

    def value_name(self, metric: ChosenMetric) -> str:
        value = self.clock or f"{metric.name} ({self.clock_name})"
        return f"{value} on a shared core"

    def distorts(self, name: str) -> bool:
        return name not in _UNDISTORTED_VALUES

    def command(self, command: str, choice: MetricChoice) -> str:
        """Gives the command that a pair runs in the place of the user's."""
        return command

    def judged_value(self, choice: MetricChoice) -> str | None:
        """Names the value of the benchmark's report that is judged in the place of the metric."""
        return None

    def require_readable(self, calibration_run: CalibrationRun) -> None:
        """Raises `NotApplicable` unless the metric means something on a shared core."""
        raise NotImplementedError

    def require_faithful(self, calibration_run: CalibrationRun, shared: Comparison) -> None:
        """Two copies that take turns at a lock end one after the other, where two that share a core end together."""
        wall_times = [sorted(run.outside["wall_time"] for run in pair) for pair in shared.pairs()]
        if _may_fall_back(shared) and all(shorter < 0.65 * longer for shorter, longer in wall_times):
            raise NotApplicable("two copies wait for each other")

    def fit(self, calibration_run: CalibrationRun) -> MethodFit:
        if calibration_run.solo.config.service:
            raise NotApplicable("a service runs beside the command")
        if not calibration_run.solo.metric.is_time:
            raise NotApplicable("the metric is not a time")
        if not hasattr(os, "sched_setaffinity"):
            raise NotApplicable("this system cannot pin processes to a core")
        self.require_readable(calibration_run)
        shared = calibration_run.solo.again(self, "baseline")
        self.get_ready(shared)
        self._require_still_shared(shared)
        shared.add_round()
        self._require_still_shared(shared)
        fit = calibration_run.measure_noise(shared, self.why)
        self._require_still_shared(shared)
        self.require_faithful(calibration_run, shared)
        return fit

    def _require_still_shared(self, comparison: Comparison) -> None:
        if comparison.method is not self:
            raise NotApplicable(comparison.fallback_reason)

    def get_ready(self, comparison: Comparison) -> None:
        """One of the unmeasured runs is the probe. The reference of a tuning workload has had its own."""
        for side in comparison.sides:
            is_new = side is comparison.candidate or comparison.held_out
            if not (is_new and _may_fall_back(comparison) and comparison.method is self):
                comparison.warm_up(side)
                continue
            comparison.warm_up(side, skip=1)
            for workload in comparison.workloads:
                if objection := activity_probe.probe(comparison, side, workload):
                    comparison.fall_back(objection)
                    break

    def run_round(self, comparison: Comparison, seed: int) -> list[tuple[Run, Run]]:
        """A seed on which a side waits, or on which two copies fail, is run again in solo pairs."""
        try:
            pairs = self._run_shared_round(comparison, seed)
        except Discard as failure:
            if not _may_fall_back(comparison) or failure.reason == "scope":
                raise
            return self._run_after_failure(comparison, seed, failure)
        if _may_fall_back(comparison) and any(activity_probe.waited(run.activity) for pair in pairs for run in pair):
            return self._run_solo_round(comparison, seed, "the command waits on some seeds")
        return pairs

    def _run_shared_round(self, comparison: Comparison, seed: int) -> list[tuple[Run, Run]]:
        run_together = partial(self._run_together, comparison)
        return [comparison.pair(workload, seed, run_together) for workload in comparison.workloads]

    def _run_together(self, comparison: Comparison, sides: list[Side], workload: str, seed: int) -> list[Run]:
        choice = comparison.choice(workload)
        runs = comparison.run(
            sides,
            workload,
            seed,
            activity_probe.WATCH_INTERVAL,
            adapt_command=self.command,
            keep_core_busy=self.traits.keeps_core_busy,
        )
        if choice and (name := self.judged_value(choice)):
            for run in runs:
                run.use_as_metric(name)
        return runs

    def _run_solo_round(self, comparison: Comparison, seed: int, why: str) -> list[tuple[Run, Run]]:
        shared_rounds = comparison.rounds
        comparison.fall_back(why)
        try:
            return self.fallback.run_round(comparison, seed)
        except Discard:
            # Sharing the core was not the cause, so the pairs so far still count.
            comparison.method, comparison.rounds, comparison.fallback_reason = self, shared_rounds, ""
            raise

    def _run_after_failure(self, comparison: Comparison, seed: int, failure: Discard) -> list[tuple[Run, Run]]:
        """A failure that comes only beside the other copy is excused. One that comes and goes is the candidate's."""
        was_narrowed = comparison.is_narrowed
        pairs = self._run_solo_round(comparison, seed, "two copies conflict")
        if comparison.reference.commit == comparison.candidate.commit or was_narrowed:
            return pairs
        if failure.commit != comparison.reference.commit and not self._copies_conflict(comparison, seed):
            failure.detail += "; it does so only now and then"
            raise failure
        comparison.log.note_retry(failure)
        return pairs

    def _copies_conflict(self, comparison: Comparison, seed: int) -> bool:
        repeat = comparison.again(self, "replay")
        try:
            for _ in range(CONFLICT_REPEATS):
                self._run_shared_round(repeat, seed)
        except Discard:
            return True
        return False


def _may_fall_back(comparison: Comparison) -> bool:
    return comparison.config.metric.method == "auto"
