"""What the ledger holds. A change here is a change of the stored format: add fields only, with defaults."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field

from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.definition import Evaluator
from referee.core.model.values import (
    Contribution,
    FrozenModel,
    Limits,
    Measurement,
    StopReason,
    Usage,
    Verdict,
    VerificationAttempt,
)

FORMAT = 1


class LedgerEntry(FrozenModel):
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    elapsed: float = 0.0
    """The series' clock."""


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
    """How many there are, where that is known."""
    conditions: dict[str, str] = {}
    warnings: list[str] = []
    upstream: str | None = None
    """The ref's commit. It is the baseline, unless the series goes on from an earlier result."""
    continues: str | None = None
    """The series whose result it goes on from."""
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
    """The trial whose clashing change its proposer was given."""


class Trial(LedgerEntry, Verdict):
    type: Literal["trial"] = "trial"
    number: int
    hypothesis: str
    reference: str
    commit: str | None = None
    tree: str | None = None
    usage: Usage | None = None
    seconds: float = 0.0
    combines: list[int] = []
    """The near misses that this verdict is on together, its own among them."""


class Combined(LedgerEntry):
    """The verdict on near misses together. A keep takes the place of the last one's own."""

    type: Literal["combined"] = "combined"
    trial: Trial


class Measurements(LedgerEntry):
    type: Literal["measurements"] = "measurements"
    stage: Literal["baseline", "trial", "combination", "verification"]
    number: int
    rows: list[Measurement]


class Trouble(LedgerEntry):
    """A fault of the provider, the host or the set-up. It is no trial."""

    type: Literal["trouble"] = "trouble"
    cause: str
    usage: Usage | None = None
    until: float | None = None
    """When the proposer is asked again, in Unix seconds."""


class Stopped(LedgerEntry):
    """The search has ended."""

    type: Literal["stopped"] = "stopped"
    reason: StopReason
    error: str | None = None
    """The trouble that ended it, which fails the run."""
    resumable: bool = False
    """Once that has passed or is mended, the search can go on."""
    usage: Usage | None = None
    """Of the proposer's last answer, which said that it was done and so was no trial."""


class Verification(LedgerEntry, VerificationAttempt):
    """Its own fields are those of the attempt that decides."""

    type: Literal["verification"] = "verification"
    attempts: list[VerificationAttempt] = []
    """All of them in order, if it took several."""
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
    time: float
    """How many more of each."""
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
    | Stopped
    | Verification
    | Finished
    | Extended
    | Resumed,
    Field(discriminator="type"),
]
