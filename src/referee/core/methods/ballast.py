"""A shared core for a benchmark that times itself by the wall clock.

A loop takes the place of the side that ends first, so that the other never runs alone. Means are judged: a short
sample either escapes the other side's time slices or takes a whole one, so a median says nothing.
"""

from referee.core.methods.pairing.method import Audition, Unfit
from referee.core.methods.pairing.runs import Run
from referee.core.methods.pairing.sharing import Sharing
from referee.core.readers import Choice


class Ballast(Sharing):
    name = "ballast"
    title = "shared core, with ballast"
    rank = 50
    ballast = True
    clock_name = "shared-core wall"
    why = "the benchmark is single-threaded, and reports means"

    def counted(self, run: Run, choice: Choice | None) -> dict[str, float]:
        return run.instead(choice.mean if choice else None)

    def require_readable(self, audition: Audition) -> None:
        metric = audition.solo.metric
        if not (metric.choices and all(choice.mean for choice in metric.choices.values())):
            raise Unfit("the benchmark reports neither CPU time nor a mean")
        if metric.amount or metric.target:
            raise Unfit("a shared core stretches the benchmark's times, and min_gain or the target is an amount")


METHOD = Ballast()
