"""One case while it is being judged: what its steps have found so far."""

from functools import cached_property
from typing import Literal

from referee.core import methods
from referee.core.judging.request import JudgeRequest
from referee.core.methods.pairing.comparison import Comparison, MeasurementLog
from referee.core.methods.pairing.executor import Executor, Side
from referee.core.model.behaviour import Guarded
from referee.core.model.values import ConstraintResult
from referee.core.model.warnings import VerdictWarning
from referee.core.stats import TestResult


class JudgingContext:
    def __init__(self, request: JudgeRequest, executor: Executor) -> None:
        assert request.evaluator.calibration
        self.request, self.executor, self.config = request, executor, request.evaluator.config
        self.calibration = request.evaluator.calibration
        self.meter = MeasurementLog(
            executor, self.calibration.metric, bool(self.config.same_output) and request.purpose != "gate"
        )
        self.comparison: Comparison | None = None
        self.solo: Comparison | None = None
        self.finding: TestResult | None = None
        self.detail = ""
        """In the place of the finding's own words."""
        self.checks: Literal["passed", "failed"] | None = None
        self.behaviour: Guarded | None = None
        self.seed: int | None = None
        self.target_met: bool | None = None
        self.near_miss = False
        self.warnings: list[VerdictWarning] = []
        self.constraints: list[ConstraintResult] = []

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        reference = self.executor.side(self.request.reference)
        return reference, self.executor.side(self.request.candidate, reference)

    def compare(self) -> Comparison:
        method = methods.named(self.request.method or self.calibration.method)
        self.comparison = Comparison(self.meter, *self.sides, method, self.request.label, self.request.held_out)
        return self.comparison

    @property
    def holds(self) -> bool:
        return bool(self.finding and self.finding.outcome in ("gain", "tie", "within", "confirmed"))
