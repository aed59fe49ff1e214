"""A request for a verdict, and its answer. Both are plain JSON, so any process or machine can judge."""

import math
from pathlib import Path
from typing import Any, Literal, Self

from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.definition import Evaluator
from referee.core.methods.pairing.runs import Values
from referee.core.model.values import Evidence, FrozenModel, Measurement, Verdict
from referee.core.stats import Needs

Purpose = Literal["baseline", "trial", "gate", "prune", "tuning", "held_out", "blame", "target"]


class JudgeSite(FrozenModel):
    """Where, on this host, cases are judged."""

    repository: Path
    objects: Path | None = None
    """A folder of git objects, for candidates that are not in the repository."""
    folder: Path
    """Checkouts stay here from case to case, with their builds."""
    carried: Path
    owner: str
    """Marks the processes, so that they can be found after a crash."""


class JudgeRequest(FrozenModel):
    evaluator: Evaluator
    reference: str
    candidate: str
    purpose: Purpose
    seconds: float = math.inf
    name: str = ""
    """Tells it from the other cases of its series."""
    label: str = "tuning"
    """Of its measurements."""
    method: str | None = None
    """Default: the baseline's."""
    anchor: str | None = None
    """The last gain. A tie is judged against it, so that small losses cannot add up."""
    recorded: Values = {}
    """Values measured before: the last gain's for a trial, the candidate's for a target."""
    margin: float | None = None
    """For a gate: anything passes that is not shown to lose more than this."""
    needs: Needs = "gain"
    held_out: bool = False
    seed: int | None = None
    """For blame: the seed of every pair."""
    witnesses: list[str] = []
    """For same_behaviour: the inputs that have told two versions apart."""
    trial: int = 0
    """The number of the trial that it is part of."""
    banks: bool = False
    """A gain that falls short is sampled on, until it is known whether it is real."""
    quick: bool = False
    """For a baseline: take the fewest pairs that tell anything of the noise."""

    @classmethod
    def of_baseline(cls, evaluator: Evaluator, **fields: Any) -> Self:
        base = evaluator.baseline
        return cls(evaluator=evaluator, reference=base, candidate=base, purpose="baseline", name="baseline", **fields)

    @property
    def verifies(self) -> bool:
        """Such a case has checkouts of its own, with the hidden paths."""
        return self.purpose not in ("baseline", "trial", "gate")


class Judgment(FrozenModel):
    verdict: Verdict | None = None
    calibration: Calibration | None = None
    """What a baseline gives in the place of a verdict."""
    measurements: list[Measurement] = []
    status: Literal["confirmed", "rejected", "incomplete"] = "incomplete"
    """The verdict in verification's terms."""
    evidence: Evidence | None = None
    """Of a finding. None if it did not come to one."""
    solo: Evidence | None = None
    """From pairs apart, after a shared core."""
    recorded: Values = {}
    """The candidate's values, from runs that had the machine to themselves."""
    passed: list[str] = []
    """The names of the steps."""
    failed: bool = False
    """A step failed, as against a finding that fell short."""
    blamed: str | None = None
    seed: int | None = None
    """The commit whose command failed, and a seed that shows what is wrong."""
    target_met: bool | None = None
    too_small: bool = False
    """All that is against it is that its gain is short of min_gain."""

    @property
    def detail(self) -> str:
        return self.verdict.detail if self.verdict else ""

    @property
    def why(self) -> str:
        return f"{self.verdict.reason}: {self.detail}" if self.verdict and self.failed else self.detail
