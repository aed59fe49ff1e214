"""A shared core for a benchmark that times itself by the wall clock.

A busy loop, the ballast, takes the place of the side that ends first, so that the other never runs alone. Means are
judged: a short sample either escapes the other side's time slices or takes a whole one, so a median says nothing.
"""

from referee.core.methods.pairing.core_sharing import SharedCoreMethod
from referee.core.methods.pairing.method import CalibrationRun, MethodTraits, NotApplicable
from referee.core.readers import MetricChoice


class SharedWallClock(SharedCoreMethod):
    name = "ballast"
    title = "shared core, with ballast"
    rank = 50
    traits = MethodTraits(shares_core=True, keeps_core_busy=True)
    clock_name = "shared-core wall"
    why = "the benchmark is single-threaded, and reports means"

    def judged_value(self, choice: MetricChoice) -> str | None:
        return choice.mean

    def require_readable(self, calibration_run: CalibrationRun) -> None:
        metric = calibration_run.solo.metric
        if not (metric.choices and all(choice.mean for choice in metric.choices.values())):
            raise NotApplicable("the benchmark reports neither CPU time nor a mean")
        if metric.amount or metric.target:
            raise NotApplicable(
                "a shared core stretches the benchmark's times, and min_gain or the target is an amount"
            )


METHOD = SharedWallClock()
