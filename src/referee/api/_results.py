"""What the API returns: plain values, so that the ledger's records stay free to change."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from referee.core.ledger.series import Series as Stored

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Series:
    """A series as it stood when it was loaded. The fields are those of `referee show --json`."""

    series: str
    status: str
    stop_reason: str | None
    error: str | None = field(default=None, repr=False)
    target_met: bool | None
    branch: str
    baseline: str = field(repr=False)
    best: str = field(repr=False)
    result: str = field(repr=False)
    metric: dict[str, Any] | None = field(repr=False, hash=False)
    baseline_value: float | None
    result_value: float | None
    verification: dict[str, Any] | None = field(repr=False, hash=False)
    verifications: list[dict[str, Any]] = field(repr=False, hash=False)
    repository: Path = field(repr=False)
    directory: Path = field(repr=False)
    report: Path = field(repr=False)
    _stored: Stored = field(repr=False, compare=False)

    @property
    def trials(self) -> "pd.DataFrame":
        """A new frame with a row for each trial."""
        from referee.core.ledger import frames

        return frames.trials(self._stored)

    @property
    def measurements(self) -> "pd.DataFrame":
        """A new frame with a row for each workload of each run, read from the ledger now."""
        from referee.core.ledger import frames

        return frames.measurements(self._stored)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """One comparison. The fields are those of `referee compare --json`."""

    decision: str
    reason: str
    detail: str
    before: float | None
    after: float | None
    ratio: float | None
    interval: tuple[float, float] | None
    runs: int
    method: str | None
    method_reason: str = field(default="", repr=False)
    host: str | None = field(default=None, repr=False)
    rows: list[dict[str, Any]] = field(default_factory=list, repr=False, hash=False)
    guards: list[dict[str, Any]] = field(default_factory=list, repr=False, hash=False)
    warnings: list[dict[str, Any]] = field(default_factory=list, repr=False, hash=False)
    constraints: list[dict[str, Any]] = field(default_factory=list, repr=False, hash=False)
    wall_ratio: float | None = field(default=None, repr=False)
    cpu_ratio: float | None = field(repr=False)
    memory_ratio: float | None = field(repr=False)
    base: str = field(repr=False)
    commit: str | None = field(repr=False)

    @property
    def accepted(self) -> bool:
        return self.decision == "keep"

    def __bool__(self) -> bool:
        """So that `assert compare(...)` fails on a rejection."""
        return self.accepted


def series_of(stored: Stored) -> Series:
    printed = stored.to_json()
    printed |= {name: Path(printed[name]) for name in ("repository", "directory", "report")} | {"_stored": stored}
    return Series(**{entry.name: printed[entry.name] for entry in fields(Series)})


def verdict_of(printed: dict[str, Any]) -> Verdict:
    printed = printed | {"interval": printed["interval"] and tuple(map(float, printed["interval"]))}
    return Verdict(**{entry.name: printed[entry.name] for entry in fields(Verdict)})
