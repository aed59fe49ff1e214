"""What the methods on a shared core have in common: the guards against waiting and parallel work."""

import os

from referee.core.evaluator.metric import ChosenMetric
from referee.core.methods import solo
from referee.core.methods.pairing import activity_probe
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.executor import Side
from referee.core.methods.pairing.method import CalibrationRun, Method, MethodFit, NotApplicable
from referee.core.methods.pairing.runs import Run
from referee.core.model.verdicts import Discard

_UNTIMED = ("cpu_time", "peak_memory", "allocated_bytes", "allocations")


class SharedCoreMethod(Method):
    kind = "shared"
    shares_core = True
    clock_name = "CPU"
    why: str

    @property
    def fallback(self) -> Method:
        return solo.METHOD

    def value_name(self, metric: ChosenMetric) -> str:
        return f"{self.clock or f'{metric.name} ({self.clock_name})'} on a shared core"

    def distorts(self, name: str) -> bool:
        return name not in _UNTIMED

    def require_readable(self, calibration_run: CalibrationRun) -> None:
        """Raises `NotApplicable` unless the metric means something on a shared core."""
        raise NotImplementedError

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
        if shared.method is self:
            shared.add_round()
        fit = calibration_run.measured(self.why, shared) if shared.method is self else None
        if not fit or shared.method is not self:
            raise NotApplicable(shared.why)
        self.require_faithful(calibration_run, shared)
        return fit

    def require_faithful(self, calibration_run: CalibrationRun, shared: Comparison) -> None:
        """Two copies that take turns at a lock end one after the other, where two that share a core end together."""
        pairs = [sorted(run.outside["wall_time"] for run in pair) for pairs in shared.rounds for pair in pairs]
        if _is_guarded(shared) and all(shorter < 0.65 * longer for shorter, longer in pairs):
            raise NotApplicable("two copies wait for each other")

    def get_ready(self, comparison: Comparison) -> None:
        """One of the unmeasured runs is the probe. The reference of a tuning workload has had its own."""
        for side in comparison.sides:
            new = side is comparison.candidate or comparison.held_out
            probing = new and _is_guarded(comparison) and comparison.method is self
            comparison.warm_up(side, less=probing)
            for workload in comparison.workloads if probing else ():
                if objection := activity_probe.look(comparison, side, workload):
                    comparison.fall_back(objection)
                    break

    def run_round(self, comparison: Comparison, seed: int) -> list[tuple[Run, Run]]:
        """A seed on which a side waits, or on which two copies fail, is run again with the sides apart."""
        guarded, why = _is_guarded(comparison), "the command waits on some seeds"
        try:
            pairs = super().run_round(comparison, seed)
            if not (guarded and any(activity_probe.waited(run.activity) for pair in pairs for run in pair)):
                return pairs
        except Discard as discard:
            if not guarded or discard.reason == "scope":
                raise
            why = "two copies conflict"
        rounds = comparison.rounds
        comparison.fall_back(why)
        try:
            return self.fallback.run_round(comparison, seed)
        except Discard:
            comparison.method, comparison.rounds, comparison.why = self, rounds, ""  # sharing was not the cause
            raise

    def run_pair(self, comparison: Comparison, sides: list[Side], workload: str, seed: int) -> list[Run]:
        return comparison.run(sides, workload, seed, activity_probe.WATCHING, self)


def _is_guarded(comparison: Comparison) -> bool:
    return comparison.config.metric.method == "auto"
