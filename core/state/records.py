"""What the ledger holds. A change here is a change of the stored format: add fields only, with defaults."""

import math
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from referee.core.evaluator.frozen import Evaluator
from referee.core.evaluator.metric import ChosenMetric
from referee.core.verdicts import DiscardReason, KeepReason, Method

FORMAT = 1
StopReason = Literal[
    "interrupted", "stopped", "target", "keeps", "failures", "exhausted", "stall", "trials", "cost", "time"
]
Status = Literal["improved", "no_gain", "unverified", "running"]


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class Usage(Value):
    """What a proposal cost. None means unknown, which is not zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class Limits(Value):
    """In seconds."""

    time: float = math.inf
    reserve: float = math.inf
    trial_timeout: float = math.inf
    run_timeout: float = math.inf


class Measurement(Value):
    """One workload's value in one run."""

    comparison: str
    pair: int
    side: Literal["reference", "candidate"]
    first: bool
    method: Method
    workload: str
    seed: int
    value: float
    wall_time: float
    cpu_time: float
    peak_memory: int


class Summary(Value):
    """One commit's runs."""

    runs: int
    median: float
    min: float
    max: float
    peak_memory: int
    values: dict[str, float]
    """The median of each workload."""
    output: str = ""
    """The end of what the metric's commands last printed."""


class Evidence(Value):
    """A candidate against a reference. `interval` is of the ratio, or of the difference where there is no ratio."""

    before: float | None = None
    after: float | None = None
    ratio: float | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    runs: int = 0
    method: Method | None = None
    cpu_ratio: float | None = None
    memory_ratio: float | None = None


class Verdict(Evidence):
    decision: Literal["keep", "discard"] = "discard"
    reason: KeepReason | DiscardReason
    detail: str = ""
    output: str = ""
    """The end of a failing command's output."""
    checks: Literal["passed", "failed"] | None = None
    lines_added: int = 0
    lines_removed: int = 0
    summary: Summary | None = None


class Entry(Value):
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    elapsed: float = 0.0
    """The series' clock."""


class Started(Entry):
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


class Calibration(Value):
    """What running the baseline against itself showed."""

    metric: ChosenMetric
    method: Method
    why: str = ""
    """Why that method."""
    seed: int
    summary: Summary
    recorded: dict[str, list[float]]
    """Each workload's solo values."""
    spread: float
    setup_time: float
    check_time: float
    run_time: float
    """One run of every workload."""
    rewrites: list[str] = []
    """Protected files that the baseline's own commands rewrite."""
    warnings: list[str] = []


class Baseline(Entry, Calibration):
    type: Literal["baseline"] = "baseline"
    limits: Limits


class Proposed(Entry):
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


class Trial(Entry, Verdict):
    type: Literal["trial"] = "trial"
    number: int
    hypothesis: str
    reference: str
    commit: str | None = None
    tree: str | None = None
    usage: Usage | None = None
    seconds: float = 0.0


class Measurements(Entry):
    type: Literal["measurements"] = "measurements"
    stage: Literal["baseline", "trial", "verification"]
    number: int
    rows: list[Measurement]


class Stopped(Entry):
    """The search has ended."""

    type: Literal["stopped"] = "stopped"
    reason: StopReason
    error: str | None = None
    """What the user must mend before another series can work."""
    usage: Usage | None = None
    """Of the proposer's last answer, which said that it was done and so was no trial."""


class Contribution(Value):
    """What one kept trial adds to the result."""

    number: int
    dropped: bool = False
    note: str = ""
    """Why it was dropped, or why it could not be left out."""
    held_out: Evidence | None = None
    """The result with it, against the result without it."""


class Verification(Entry):
    type: Literal["verification"] = "verification"
    status: Literal["confirmed", "rejected", "incomplete", "skipped"]
    reason: str
    commit: str | None = None
    """What was verified."""
    tuning: Evidence | None = None
    held_out: Evidence | None = None
    solo: Evidence | None = None
    """The tuning workloads in solo pairs, which give the reported values."""
    contributions: list[Contribution] = []
    target_met: bool | None = None
    finished: list[str] = []
    """The steps that passed."""
    output: str = ""
    interrupted: bool = False


class Finished(Entry):
    type: Literal["finished"] = "finished"
    warnings: list[str] = []


class Resumed(Entry):
    type: Literal["resumed"] = "resumed"


Record = Annotated[
    Started | Baseline | Proposed | Trial | Measurements | Stopped | Verification | Finished | Resumed,
    Field(discriminator="type"),
]
