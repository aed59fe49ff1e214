"""The records of a ledger. Add fields only, with defaults. A new type of record needs a new `FORMAT`."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field

from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.definition import Evaluator
from referee.core.model.challenges import Challenge
from referee.core.model.values import (
    Contribution,
    FrozenModel,
    Limits,
    Measurement,
    StopReason,
    Summary,
    Usage,
    Verdict,
    VerificationAttempt,
)
from referee.core.model.verdicts import MEASURED_REASONS

FORMAT = 2
ADDED_IN_FORMAT_2 = ("revoked", "excluded", "rebuilt", "exhausted", "challenged")


class LedgerEntry(FrozenModel):
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    elapsed: float = 0.0
    """The seconds of the budget that were spent when this was recorded."""


class Started(LedgerEntry):
    type: Literal["started"] = "started"
    format: int = FORMAT
    series: str
    repository: str
    evaluator: Evaluator
    config_file: str | None = None
    overrides: dict[str, Any] = {}
    """The flags that changed the config."""
    branch: str
    proposals: int | None = None
    """The number of patches to play. Other proposers have no such limit."""
    conditions: dict[str, str] = {}
    warnings: list[str] = []
    upstream: str | None = None
    """The ref's commit. It is the baseline, unless the series continues from an earlier result."""
    continues: str | None = None
    """The id of the series whose result is the baseline of this one."""
    uncommitted: bool = False
    """The baseline is a commit that Referee made of the working tree."""


class Baseline(LedgerEntry, Calibration):
    type: Literal["baseline"] = "baseline"
    limits: Limits


class Proposed(LedgerEntry):
    """A candidate that awaits its verdict. After a crash it is judged, not proposed again."""

    type: Literal["proposed"] = "proposed"
    number: int
    hypothesis: str
    reference: str
    commit: str | None = None
    tree: str | None = None
    usage: Usage | None = None
    failure: str | None = None
    fatal: bool = False
    output: str = ""
    began: float = 0.0
    retry_of: int | None = Field(None, validation_alias=AliasChoices("retry_of", "takes_up"))
    """The trial that ended in a conflict, and whose change this proposer was asked to try again."""


class Trial(LedgerEntry, Verdict):
    type: Literal["trial"] = "trial"
    number: int
    hypothesis: str
    reference: str
    """The commit that the candidate is a change to: its parent."""
    against: str | None = None
    """The best that it was measured against, where that was not its parent."""
    commit: str | None = None
    tree: str | None = None
    usage: Usage | None = None
    seconds: float = 0.0
    combines: list[int] = []
    """The near misses that were judged together for this verdict, this trial included."""

    @property
    def was_measured(self) -> bool:
        """Whether it passed the scope, the checks and the comparison of results, and has a value to trust."""
        has_estimate = self.ratio is not None or self.difference is not None
        return has_estimate and self.reason in (*MEASURED_REASONS, "constraint", "side_effect")

    @property
    def is_trade_off(self) -> bool:
        """Whether all that is against it is that it loses on one objective, while it gains on another."""
        gained = any(objective.gained for objective in self.objectives)
        return self.reason == "worse" and gained and any(objective.lost for objective in self.objectives)

    @property
    def can_be_parent(self) -> bool:
        """Whether it is sound. A known fault would be inherited, and a later gain could hide it."""
        return self.was_measured and self.reason != "side_effect" and not self.has_bad_seeds


class Combined(LedgerEntry):
    """The verdict on several near misses together. If it is a keep, it replaces the verdict of the last of them."""

    type: Literal["combined"] = "combined"
    trial: Trial


class Measurements(LedgerEntry):
    type: Literal["measurements"] = "measurements"
    stage: Literal["baseline", "trial", "combination", "rebuild", "verification"]
    number: int
    rows: list[Measurement]


class Trouble(LedgerEntry):
    """A fault of the provider, the host or the set-up. It does not count as a trial."""

    type: Literal["trouble"] = "trouble"
    cause: str
    usage: Usage | None = None
    until: float | None = None
    """When the proposer is asked again, in Unix seconds."""


class Exhausted(LedgerEntry):
    """A proposer answered that it has no more ideas. That does not count as a trial, but it was paid for."""

    type: Literal["exhausted"] = "exhausted"
    number: int
    reference: str | None = None
    """The commit that it was asked to improve."""
    usage: Usage | None = None


class Stopped(LedgerEntry):
    """The search has ended."""

    type: Literal["stopped"] = "stopped"
    reason: StopReason
    error: str | None = None
    """The trouble that ended it, which fails the run."""
    resumable: bool = False
    """The search can be resumed once the trouble has passed or is fixed."""
    usage: Usage | None = None
    """Only format 1 has this: what the answers cost that `Exhausted` now records."""


class DropReason(StrEnum):
    """Why a kept change was taken out of the result."""

    REQUESTED = "requested"
    DEPENDENT = "dependent"
    """It does not apply without another change that was taken out."""
    NO_GAIN = "no_gain"
    """Its gain did not hold on fresh runs or on the held-out workload."""
    EVALUATOR_CHANGED = "evaluator_changed"
    OUTPUT_CHANGED = "output_changed"
    SIDE_EFFECT = "side_effect"
    CHECK_FAILED = "check_failed"
    CRASH = "crash"
    CONSTRAINT = "constraint"
    OTHER_FAILURE = "other_failure"

    @classmethod
    def for_failure(cls, discard_reason: str) -> "DropReason":
        """Returns the reason to drop a change for which a step of judging failed with this discard reason."""
        return next((reason for reason in cls if reason == discard_reason), cls.OTHER_FAILURE)


class Drop(LedgerEntry):
    """A kept change is taken out of the result, for the rest of the series."""

    number: int
    reason: DropReason
    detail: str
    """This is for people. It may quote the held-out workload, so a proposer must not see it."""


class Revoked(Drop):
    """Verification took the change out."""

    type: Literal["revoked"] = "revoked"


class Excluded(Drop):
    """The user took the change out, with `verify --without`."""

    type: Literal["excluded"] = "excluded"


class Rebuilt(LedgerEntry):
    """The search continues from a new best, which holds only the keeps that were not dropped."""

    type: Literal["rebuilt"] = "rebuilt"
    commit: str
    keeps: list[int]
    summary: Summary | None = None
    """The runs of that commit, if it had not been measured before."""


class Challenged(LedgerEntry, Challenge):
    """The challenger's answer. It was paid for, so no later verification of these keeps asks again."""

    type: Literal["challenged"] = "challenged"
    commit: str
    keeps: list[int]
    """The trials whose changes it was shown."""
    usage: Usage | None = None
    may_ask_again: bool = False
    """The agent could not be reached, so it did none of the work."""


class Verification(LedgerEntry, VerificationAttempt):
    """The outcome of a verification. The fields that it inherits are those of the attempt that decided it."""

    type: Literal["verification"] = "verification"
    attempts: list[VerificationAttempt] = []
    """Every attempt in order, if there were several."""
    keeps: list[int] | None = None
    """The trials whose changes `commit` holds. Format 1 did not record them."""
    contributions: list[Contribution] = []
    target_met: bool | None = None
    interrupted: bool = False


class Finished(LedgerEntry):
    type: Literal["finished"] = "finished"
    warnings: list[str] = []


class Extended(LedgerEntry):
    """A finished series gets more budget."""

    type: Literal["extended"] = "extended"
    trials: float
    """The number of further trials."""
    time: float
    """The further seconds."""
    proposals: int | None = None


class Resumed(LedgerEntry):
    type: Literal["resumed"] = "resumed"


Record = Annotated[
    Started
    | Baseline
    | Proposed
    | Trial
    | Combined
    | Measurements
    | Trouble
    | Exhausted
    | Stopped
    | Revoked
    | Excluded
    | Rebuilt
    | Challenged
    | Verification
    | Finished
    | Extended
    | Resumed,
    Field(discriminator="type"),
]
