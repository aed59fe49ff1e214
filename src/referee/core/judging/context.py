"""One request while it is being judged: what its steps have established so far."""

from functools import cached_property
from typing import Literal

from referee.core import methods
from referee.core.guards.context import GuardContext
from referee.core.judging.request import JudgeRequest
from referee.core.methods.pairing.comparison import Comparison, MeasurementLog
from referee.core.methods.pairing.executor import Executor, Side
from referee.core.methods.pairing.objectives import ObjectiveTests
from referee.core.methods.pairing.verification_sampling import Conclusion
from referee.core.model.behaviour import BehaviourEvidence, GuardResult
from referee.core.model.values import ConstraintResult, LayoutEvidence
from referee.core.model.verdicts import KEEP_REASONS, reason_for


class JudgingContext:
    """Each step of judging reads this and adds to it. The verdict is made from it at the end."""

    def __init__(self, request: JudgeRequest, executor: Executor) -> None:
        assert request.evaluator.calibration
        self.request = request
        self.executor = executor
        self.config = request.evaluator.config
        self.calibration = request.evaluator.calibration
        compares_output = bool(self.config.same_output) and request.purpose != "gate"
        self.log = MeasurementLog(executor, self.calibration.metric, compares_output)
        self.warnings = self.log.warnings
        self.comparison: Comparison | None = None
        self.conclusion: Conclusion | None = None
        self.objective_tests: ObjectiveTests | None = None
        self.checks: Literal["passed", "failed"] | None = None
        self.layouts: LayoutEvidence | None = None
        self.behaviour: BehaviourEvidence | None = None
        self.guard_context: GuardContext | None = None
        self.guard_results: dict[str, GuardResult] = {}
        self.constraints: list[ConstraintResult] = []
        self.target_met: bool | None = None
        self.near_miss = False

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        """The reference's side and the candidate's."""
        reference = self.executor.side(self.request.reference)
        return reference, self.executor.side(self.request.candidate, reference)

    def compare(self) -> Comparison:
        """Starts the comparison that the verdict's figures come from."""
        method = methods.named(self.request.method or self.calibration.method)
        self.comparison = Comparison(self.log, *self.sides, method, self.request.label, self.request.held_out)
        return self.comparison

    @property
    def holds(self) -> bool:
        """Whether the measurements so far would keep the candidate."""
        return self.conclusion is not None and reason_for(self.conclusion.result.outcome) in KEEP_REASONS
