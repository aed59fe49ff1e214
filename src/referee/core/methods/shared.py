"""Both sides at once on one core, so that they meet the same noise. CPU time stands in for wall time."""

import os

from referee.configs.errors import SetupError
from referee.core.methods import solo
from referee.core.methods.pairing import probe
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.executor import Side
from referee.core.methods.pairing.method import Audition, Fit, Method, Unfit
from referee.core.methods.pairing.runs import Run
from referee.core.model.verdicts import Discard


class Shared(Method):
    name = kind = "shared"
    title = "shared core"
    rank = 30
    shares_core = True
    clock: str | None = "cpu_time"

    @property
    def fallback(self) -> Method:
        return solo.METHOD

    def fit(self, audition: Audition) -> Fit:
        config, metric = audition.solo.config, audition.solo.metric
        outside = metric.is_time and not metric.choice
        if not outside or config.service:
            why = "a service runs beside the command" if outside else "the metric is not a time measured from outside"
            if audition.asked == self.kind:
                raise SetupError(f"metric.method: shared cannot be used, because {why}; use auto.")
            raise Unfit(why)
        if not hasattr(os, "sched_setaffinity"):
            raise Unfit("this system cannot pin processes to a core")
        shared = audition.solo.again(self, "baseline")
        self.get_ready(shared)
        if shared.method is self:
            shared.add_round()
        spread = audition.spread(shared) if shared.method is self else None
        if shared.method is not self:
            raise Unfit(shared.why)
        if _is_guarded(shared) and _take_turns(shared):
            raise Unfit("two copies wait for each other")
        return Fit("the command is single-threaded and CPU-bound", spread)

    def get_ready(self, comparison: Comparison) -> None:
        """One of the unmeasured runs is the probe. The reference of a tuning workload has had its own."""
        for side in comparison.sides:
            new = side is comparison.candidate or comparison.held_out
            probing = new and _is_guarded(comparison) and comparison.method is self
            comparison.warm_up(side, less=probing)
            for workload in comparison.workloads if probing else ():
                if objection := probe.look(comparison, side, workload):
                    comparison.fall_back(objection)
                    break

    def run_round(self, comparison: Comparison, seed: int) -> list[tuple[Run, Run]]:
        """A seed on which a side waits, or on which two copies fail, is run again with the sides apart."""
        guarded, why = _is_guarded(comparison), "the command waits on some seeds"
        try:
            pairs = super().run_round(comparison, seed)
            if not (guarded and any(probe.waited(run.activity) for pair in pairs for run in pair)):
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
        return comparison.run(sides, workload, seed, probe.WATCHING)


def _is_guarded(comparison: Comparison) -> bool:
    return comparison.config.metric.method == "auto"


def _take_turns(shared: Comparison) -> bool:
    """Two copies that take turns at a lock end one after the other, where two that share a core end together."""
    pairs = [sorted(run.outside["wall_time"] for run in pair) for pairs in shared.rounds for pair in pairs]
    return all(shorter < 0.65 * longer for shorter, longer in pairs)


METHOD = Shared()
