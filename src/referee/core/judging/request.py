"""A request for a verdict, and its answer. Both are plain JSON, so any process or machine can judge."""

import math
from pathlib import Path
from typing import Any, Literal, Self

from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.definition import Evaluator
from referee.core.methods.pairing.runs import Values
from referee.core.model.challenges import Challenge
from referee.core.model.values import Evidence, FrozenModel, Measurement, Verdict
from referee.core.model.verdicts import MEASURED_REASONS, VerificationStatus, verification_status
from referee.core.stats import Needs

Purpose = Literal["baseline", "trial", "gate", "prune", "tuning", "held_out", "blame", "target"]


class JudgeSite(FrozenModel):
    """The folders in which this host judges requests."""

    repository: Path
    objects: Path | None = None
    """This folder of git objects holds the candidates that are not in the repository."""
    folder: Path
    """Checkouts stay here from request to request, with their builds."""
    carried: Path
    owner: str
    """This marks the processes, so that they can be found after a crash."""


class JudgeRequest(FrozenModel):
    """Asks for a verdict on a candidate commit against a reference commit."""

    evaluator: Evaluator
    reference: str
    candidate: str
    parent: str | None = None
    """The candidate is a change to this commit, where that is not the reference."""
    purpose: Purpose
    seconds: float = math.inf
    name: str = ""
    """This tells it from the other requests of its series."""
    label: str = "tuning"
    """Its measurements are filed under this label."""
    method: str | None = None
    """With none, the baseline's method is used."""
    anchor: str | None = None
    """A tie is judged against this commit, the last gain, so that small losses cannot add up."""
    recorded: Values = {}
    """These were measured before: the last gain's values for a trial, the candidate's for a target."""
    margin: float | None = None
    """A gate passes anything that is not shown to lose more than this."""
    needs: Needs = "gain"
    held_out: bool = False
    seed: int | None = None
    """A request for blame runs every pair with this seed."""
    witnesses: list[str] = []
    """`same_behaviour` first tries these counterexamples, which have told two versions apart."""
    discoveries: list[str] = []
    """The inputs from which the search for a difference goes on. Earlier verdicts of the series found them."""
    challenge: Challenge | None = None
    """A second agent tries to break the result with these scripts. Only verification has them."""
    trial: int = 0
    """The request belongs to the trial of this number."""
    banks: bool = False
    """Whether a gain that falls short is sampled on, until it is known whether it is significant."""
    quick: bool = False
    """Whether a baseline takes the fewest pairs that tell anything of the noise."""

    @classmethod
    def of_baseline(cls, evaluator: Evaluator, **fields: Any) -> Self:
        base = evaluator.baseline
        return cls(evaluator=evaluator, reference=base, candidate=base, purpose="baseline", name="baseline", **fields)

    @property
    def verifies(self) -> bool:
        """Whether it is part of verification, which has checkouts of its own, with the hidden paths."""
        return self.purpose not in ("baseline", "trial", "gate")


class Judgment(FrozenModel):
    """The answer to a request. Its status, in every form, follows from the verdict's reason."""

    verdict: Verdict | None = None
    calibration: Calibration | None = None
    """A baseline gives this in the place of a verdict."""
    measurements: list[Measurement] = []
    out_of_time: bool = False
    """Whether the request's own time ended it, as against a command's timeout."""
    evidence: Evidence | None = None
    """It is None if the measurements came to no result."""
    solo: Evidence | None = None
    """This comes from the solo pairs that follow a shared core."""
    recorded: Values = {}
    """These are the candidate's values, from runs that had the machine to themselves."""
    passed: list[str] = []
    """These are the names of the steps that passed."""
    blamed: str | None = None
    """This commit's command failed."""
    seed: int | None = None
    """This seed shows what is wrong."""
    target_met: bool | None = None

    @property
    def status(self) -> VerificationStatus:
        if self.verdict is None or self.out_of_time:
            return "incomplete"
        return verification_status(self.verdict.reason)

    @property
    def failed(self) -> bool:
        """Whether a step failed, as against a measurement that fell short."""
        return self.verdict is not None and self.verdict.reason not in MEASURED_REASONS and not self.out_of_time

    @property
    def too_small(self) -> bool:
        """Whether all that is against the candidate is that its gain is short of min_gain."""
        return self.verdict is not None and self.verdict.reason == "small_gain"

    @property
    def detail(self) -> str:
        return self.verdict.detail if self.verdict else ""

    @property
    def output(self) -> str:
        return self.verdict.output if self.verdict else ""

    @property
    def why(self) -> str:
        return f"{self.verdict.reason}: {self.detail}" if self.verdict and self.failed else self.detail
