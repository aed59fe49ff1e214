"""What a reader is, and what it hands back."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean, median
from typing import Any, Protocol

from referee.configs.units import Better, Unit
from referee.core.readers.output import DecodedOutput

SECONDS = {
    "ps": 1e-12,
    "ns": 1e-9,
    "nsec": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "μs": 1e-6,
    "usec": 1e-6,
    "ms": 1e-3,
    "msec": 1e-3,
    "s": 1.0,
    "sec": 1.0,
    "m": 60.0,
    "min": 60.0,
    "h": 3600.0,
    "hr": 3600.0,
    "day": 86400.0,
}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})++(?:\.\d*+)?")


@dataclass(frozen=True)
class ReportValue:
    """A number in base units. With a `problem` it is no result, and the problem says why."""

    number: float
    unit: Unit | None = None
    better: Better | None = None
    out_of: float | None = None
    problem: str | None = None
    coarse: bool = False  # printed with too few digits to show a small gain


@dataclass
class ReportRow:
    """One benchmark, or the whole of a report that has no rows. Its first value is its main one."""

    name: str = ""
    values: dict[str, ReportValue] = field(default_factory=dict)
    qualifier: str = ""  # what tells rows of one name apart: a package, parameters, a file
    aliases: Collection[str] = ()
    problem: str | None = None
    skipped: bool = False  # left out on purpose, so it does not spoil the other rows

    @property
    def full_name(self) -> str:
        return f"{self.name} [{self.qualifier}]" if self.qualifier else self.name


@dataclass
class Reading:
    """Everything that one reader found in one output."""

    rows: list[ReportRow]
    exits: Collection[int] = ()  # the non-zero exit statuses with which the numbers still hold
    sanity_counts: dict[str, float] = field(default_factory=dict)
    usual_rows: Collection[str] = ()  # for rows that are not workloads: where to look when none is chosen
    hint: str = ""  # how to get a name that is missing
    gives_way: bool = False  # to a METRIC line: a script that prints one has only let this text through
    logged: Mapping[str, str] = field(default_factory=dict)  # sanity_counts that count a phrase in the command's log


class Reader(Protocol):
    """A format. Each is a module of this package, listed in `registry`."""

    OWN_LINES: str  # a regex for the start of those lines of standard output that are the tool's own; empty for all

    def read(self, source: DecodedOutput) -> Reading | None:
        """What the output holds, or None if it is not in this format."""


def number(printed: Any) -> float:
    """A number from JSON or from a tool's text, where commas separate thousands."""
    if isinstance(printed, bool):
        raise ValueError(f"{printed} is not a number")
    if isinstance(printed, str) and "," in printed:
        if not _THOUSANDS.fullmatch(printed):
            raise ValueError(f"{printed[:40]!r} seems to have a decimal comma; run the tool with LC_ALL=C")
        return float(printed.replace(",", ""))
    return float(printed)


def ungrouped(printed: str) -> float:
    """A number from a tool that follows the locale and never groups these digits, so that a comma is its point."""
    return float(printed.replace(",", "."))


def scaled(figure: float, factor: float) -> float:
    """The product without its binary residue, so that a printed 10ms meets a target of `<= 0.01s`."""
    return figure if factor == 1 else float(f"{figure * factor:.15g}")


def duration(printed: Any, unit: str = "s") -> ReportValue:
    return ReportValue(scaled(number(printed), SECONDS[unit]), "seconds", "lower")


def durations(found: Mapping[str, Any], unit: str, **keys: str) -> dict[str, ReportValue]:
    """The durations that are present, each under our name for its key."""
    return {name: duration(found[key], unit) for name, key in keys.items() if found.get(key) is not None}


def rate(printed: Any, factor: float = 1) -> ReportValue:
    return ReportValue(scaled(number(printed), factor), "per second", "higher")


def size(printed: Any, factor: float = 1) -> ReportValue:
    return ReportValue(scaled(number(printed), factor), "bytes", "lower")


def count(printed: Any, better: Better | None = "lower") -> ReportValue:
    return ReportValue(number(printed), "count", better)


def percent(printed: Any, better: Better = "higher") -> ReportValue:
    return ReportValue(number(printed), "percent", better)


def refused(why: str) -> ReportValue:
    return ReportValue(float("nan"), problem=why)


def median_of(values: list[ReportValue]) -> ReportValue:
    """The median of a benchmark's repeats. One that is no number, or a time of zero, is not outvoted."""
    for value in values:
        if not math.isfinite(value.number) or (value.unit == "seconds" and value.number <= 0):
            return value
    return replace(values[0], number=median(value.number for value in values))


def mean_of(values: list[ReportValue]) -> ReportValue:
    """The mean of a benchmark's repeats, with the same exceptions."""
    middle = median_of(values)
    return replace(middle, number=fmean(value.number for value in values)) if middle.number > 0 else middle


def iterations(printed: Any) -> dict[str, ReportValue]:
    """How often the benchmark ran, if the report says."""
    return {} if printed is None else {"iterations": count(printed, None)}


def stray(line: str) -> ReportRow:
    """Figures that belong to no benchmark. Left out in silence, their row could get any amount slower."""
    return ReportRow(
        "(no name)", problem=f"other output broke up its line, {line.strip()[:80]!r}; keep that output quiet"
    )


def unfinished(name: str, qualifier: str = "") -> ReportRow:
    return ReportRow(
        name, qualifier=qualifier, problem="it started, but its figures are missing or broken up by other output"
    )


def only(values: Iterable[ReportValue]) -> ReportValue:
    """The value, unless it was printed more than once: code under test can print a score of its own."""
    first, *others = values
    return refused(f"was printed {len(others) + 1} times, and must be printed once") if others else first


def tally(
    passed: float, failed: float, errors: float, skipped: float, exits: Collection[int], ran: float | None = None
) -> Reading:
    """The reading of a test run. `failures` is every test that ran and did not pass."""
    ran = passed + failed + errors if ran is None else ran
    values = {
        "passed": count(passed, "higher"),
        "failed": count(failed),
        "errors": count(errors),
        "failures": count(failed + errors) if ran or errors else refused("means nothing: no test ran"),
        "skipped": count(skipped),
        "tests": count(ran, "higher"),
    }
    return Reading([ReportRow(values=values)], exits, {"tests_run": ran, "tests_skipped": skipped})
