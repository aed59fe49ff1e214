"""Puts verification's cases to a judge, within the reserve."""

import math
from collections.abc import Callable
from typing import Any

from referee.core import methods
from referee.core.judging.request import JudgeRequest, Judgment, Purpose
from referee.core.ledger.records import Trial
from referee.core.model.values import Measurement
from referee.core.search import commits
from referee.core.search.coordinator import Coordinator
from referee.core.stats import Needs

Judging = Callable[[JudgeRequest], Judgment]


class Verifier:
    def __init__(self, coordinator: Coordinator, judge: Judging) -> None:
        self.coordinator, self.series, self._judge = coordinator, coordinator.series, judge
        self.number = len(self.series.verifications) + 1
        self.log: list[Measurement] = []
        limits = coordinator.budget.limits
        # A rerun has a reserve of its own; within the series, the reserve also ends with the series' time.
        self._ends = min(coordinator.clock.now() + limits.reserve, math.inf if self.series.finished else limits.time)
        self._cases = 0
        self._witnesses = self.series.witnesses

    @property
    def time_left(self) -> float:
        return self._ends - self.coordinator.clock.now()

    @property
    def held_out_needs(self) -> Needs:
        assert self.series.baseline
        noiseless = methods.named(self.series.baseline.method).noiseless
        return self.series.config.metric.held_out_needs or ("no_loss" if noiseless else "gain")

    def stack(self, keeps: list[Trial]) -> str | None:
        commit = commits.stack(self.series, self.coordinator.repository, keeps)
        if commit and commit not in (self.series.base, *(keep.commit for keep in keeps)):
            self.coordinator.keep_ref(f"stack-{commit[:10]}", commit)  # or `git gc` could prune it meanwhile
        return commit

    def judge(self, purpose: Purpose, reference: str, candidate: str, seconds: float, **fields: Any) -> Judgment:
        self._cases += 1
        label = fields.setdefault("label", purpose)
        case = JudgeRequest(
            evaluator=self.series.evaluator,
            reference=reference,
            candidate=candidate,
            purpose=purpose,
            seconds=seconds,
            name=f"{label.replace('_', '-')}-{self.number}.{self._cases}",
            method=self.series.method.name,
            witnesses=self._witnesses,
            **fields,
        )
        judgment = self._judge(case)
        self.log += judgment.measurements
        if judgment.verdict and judgment.verdict.behaviour:
            self._witnesses = [*self._witnesses, *judgment.verdict.behaviour.witnesses]
        return judgment
