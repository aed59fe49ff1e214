"""Plain values. The ledger stores them: add fields only, with defaults."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from referee.configs.units import Better, Unit, format_value
from referee.core.model.behaviour import BehaviourEvidence, GuardResult
from referee.core.model.verdicts import DiscardReason, KeepReason
from referee.core.model.warnings import VerdictWarning
from referee.core.system.secrets import redact

StopReason = Literal[
    "interrupted", "stopped", "target", "keeps", "failures", "trouble", "exhausted", "stall", "trials", "cost", "time"
]
Status = Literal["improved", "no_gain", "unverified", "running"]
Redacted = Annotated[str, AfterValidator(redact)]
"""Text that may quote a command or its output. No secret gets into such a field."""


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class Usage(FrozenModel):
    """What a proposal cost. None means unknown, which is not zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class Limits(FrozenModel):
    """The time limits of a series, in seconds."""

    time: float = math.inf
    reserve: float = math.inf
    trial_timeout: float = math.inf
    run_timeout: float = math.inf


class Measurement(FrozenModel):
    """One workload's value in one run."""

    comparison: str
    pair: int
    side: Literal["reference", "candidate"]
    first: bool
    method: str
    workload: str
    seed: int
    value: float
    wall_time: float
    cpu_time: float
    peak_memory: int


class Summary(FrozenModel):
    """The figures of one commit's runs."""

    runs: int
    median: float
    min: float
    max: float
    peak_memory: int
    values: dict[str, float]
    """This holds the median of each workload."""
    output: Redacted = ""
    """This is the end of what the metric's commands last printed."""


class RowEvidence(FrozenModel):
    """One benchmark of a report, or one of several workloads. Its interval allows for the number of rows."""

    name: str
    ratio: float | None
    interval: tuple[float, float] | None


class LayoutEvidence(FrozenModel):
    """The same comparison in builds whose functions lie at other addresses. The interval is over the layouts."""

    count: int
    ratio: float | None
    interval: tuple[float, float] | None


class ObjectiveEvidence(FrozenModel):
    """One value of the runs. `interval` is of the ratio, or of the difference where there is no ratio."""

    name: str
    unit: Unit | None = None
    better: Better = "lower"
    before: float
    after: float
    ratio: float | None
    interval: tuple[float, float] | None
    gained: bool = False
    lost: bool = False
    """These two say what was shown. Only a series with several objectives fills them in."""

    @property
    def text(self) -> str:
        text = f"{self.name} {format_value(self.before, self.unit)} → {format_value(self.after, self.unit)}"
        if self.ratio in (None, 1):
            return text
        low, high = self.interval or (None, None)
        return f"{text}, ratio {self.ratio:.3f}" + (f" ({low:.3f} to {high:.3f})" if low != high else "")

    def to_json(self) -> dict[str, object]:
        return self.model_dump(mode="json", include={"name", "before", "after", "ratio", "interval"})


class Evidence(FrozenModel):
    """A candidate against a reference. `interval` is of the ratio, or of the difference where there is no ratio."""

    before: float | None = None
    after: float | None = None
    ratio: float | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    runs: int = 0
    method: str | None = None
    rows: list[RowEvidence] = []
    """Where there are several, `before`, `after` and `ratio` are their geometric means."""
    gained: str | None = None
    """This row was shown to gain, where the mean was not."""
    layouts: LayoutEvidence | None = None
    wall_ratio: float | None = None
    cpu_ratio: float | None = None
    memory_ratio: float | None = None
    objectives: list[ObjectiveEvidence] = []
    """The metric comes first, and then those of `metric.also`."""
    tail_latency: ObjectiveEvidence | None = None
    """A load test's p99 is shown beside its throughput, and is not judged."""


class ConstraintResult(FrozenModel):
    """The values on which one constraint was judged, for one workload."""

    constraint: str
    name: str
    workload: str | None = None
    value: float
    baseline: float | None = None
    """Only a relative constraint has the baseline's value."""
    unit: Unit | None = None
    met: bool

    @property
    def text(self) -> str:
        value = format_value(self.value, self.unit)
        where = f"on {self.workload}" if self.workload else "since the baseline"
        if self.baseline is None:
            return f"{self.name} is {value} {where}, against {self.constraint}"
        baseline = format_value(self.baseline, self.unit)
        return f"{self.name} is {value} {where} and the baseline's {baseline}, against {self.constraint}"


class Verdict(Evidence):
    """Whether a candidate is kept, why, and the evidence for that."""

    decision: Literal["keep", "discard"] = "discard"
    reason: KeepReason | DiscardReason
    detail: Redacted = ""
    output: Redacted = ""
    """This is the end of a failing command's output."""
    method_reason: str = ""
    checks: Literal["passed", "failed"] | None = None
    lines_added: int = 0
    lines_removed: int = 0
    summary: Summary | None = None
    behaviour: BehaviourEvidence | None = None
    guards: list[GuardResult] = []
    host: str | None = None
    """It was judged on this host."""
    near_miss: bool = False
    """Whether its gain is significant, but short of min_gain."""
    has_bad_seeds: bool = False
    """Whether the total over all runs belies the typical run, so that `ratio` flatters it."""
    warnings: list[VerdictWarning] = []
    constraints: list[ConstraintResult] = []


class VerificationAttempt(FrozenModel):
    """One commit, verified against the baseline."""

    status: Literal["confirmed", "rejected", "incomplete", "skipped"]
    reason: Redacted
    commit: str | None = None
    tuning: Evidence | None = None
    held_out: Evidence | None = None
    solo: Evidence | None = None
    """These are the tuning workloads in solo pairs, which give the reported values."""
    finished: list[str] = []
    """These steps passed."""
    too_small: bool = False
    """Whether it was rejected only because its gain is short of min_gain."""
    output: Redacted = ""
    behaviour: BehaviourEvidence | None = None
    guards: list[GuardResult] = []
    warnings: list[VerdictWarning] = []
    constraints: list[ConstraintResult] = []


def remarks_json(judged: Verdict | VerificationAttempt) -> dict[str, object]:
    """Gives the JSON fields that trials, verifications and `compare` have in common."""
    compared = {"recorded", "varied", "reaching", "left_out", "unexecuted"}
    return {
        "guards": [result.model_dump() for result in judged.guards],
        "behaviour": judged.behaviour and judged.behaviour.model_dump(include=compared),
        "warnings": [warning.to_json() for warning in judged.warnings],
        "constraints": [result.model_dump(mode="json") for result in judged.constraints],
    }


class Contribution(FrozenModel):
    """What one kept trial adds to the result."""

    number: int
    dropped: bool = False
    note: Redacted = ""
    """This says why it was dropped, or why it could not be left out."""
    held_out: Evidence | None = None
    """This compares the result with it against the result without it."""
