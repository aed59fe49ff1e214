"""The `Reader` protocol, the types that a reader returns, and helpers for building them."""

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
    """One number of a report, in its base unit."""

    number: float
    unit: Unit | None = None
    better: Better | None = None
    out_of: float | None = None
    """The denominator of a score such as 13/15."""
    problem: str | None = None
    """Why the number cannot be used, worded to follow its name: "was printed 2 times"."""
    coarse: bool = False
    """Whether it was printed with too few digits to show a small gain."""


@dataclass
class ReportRow:
    """One benchmark of a report. A report without benchmarks, such as a test summary, is one row with no name."""

    name: str = ""
    values: dict[str, ReportValue] = field(default_factory=dict)
    """The values by name. The first is the default metric."""
    qualifier: str = ""
    """What tells rows of the same name apart, such as a package, parameters or a file."""
    aliases: Collection[str] = ()
    problem: str | None = None
    """Why the benchmark has no result."""
    skipped: bool = False
    """Whether it was left out on purpose, in which case its problem does not invalidate the other rows."""

    @property
    def full_name(self) -> str:
        return f"{self.name} [{self.qualifier}]" if self.qualifier else self.name


@dataclass
class Reading:
    """Everything that one reader found in one output."""

    rows: list[ReportRow]
    valid_exit_codes: Collection[int] = ()
    """The non-zero exit statuses with which the numbers are still valid."""
    sanity_counts: dict[str, float] = field(default_factory=dict)
    """Counts, such as of tests run, that show whether two runs did the same work. See `comparability.py`."""
    default_rows: Collection[str] = ()
    """For a report whose rows are not benchmarks: the rows to use when the user names none, best first."""
    hint: str = ""
    """Advice for a user who asks for a value that is missing."""
    low_priority: bool = False
    """Whether a METRIC line takes precedence. A script that prints one may pass this report through by accident."""
    phrases_to_count: Mapping[str, str] = field(default_factory=dict)
    """Further sanity counts, each given as a phrase to count in the command's log."""


class Reader(Protocol):
    """A parser for one format. Each is a module in `formats/`, listed in `registry.py`."""

    OWN_LINES: str
    """A regex for the start of the lines that the tool itself prints, which `same_output` ignores. Empty means all."""

    def read(self, output: DecodedOutput) -> Reading | None:
        """Parse the output, or return None if it is not in this format."""


def number(printed: Any) -> float:
    """Parse a number from JSON, or from a tool's text in which commas separate thousands."""
    if isinstance(printed, bool):
        raise ValueError(f"{printed} is not a number")
    if isinstance(printed, str) and "," in printed:
        if not _THOUSANDS.fullmatch(printed):
            raise ValueError(f"{printed[:40]!r} seems to have a decimal comma; run the tool with LC_ALL=C")
        return float(printed.replace(",", ""))
    return float(printed)


def locale_number(printed: str) -> float:
    """Parse a number that has no thousands separators, and may have the locale's decimal comma."""
    return float(printed.replace(",", "."))


def scaled(figure: float, factor: float) -> float:
    """Multiply and round off the floating-point error, so that a printed 10ms meets a target of `<= 0.01s`."""
    return figure if factor == 1 else float(f"{figure * factor:.15g}")


def duration(printed: Any, unit: str = "s") -> ReportValue:
    return ReportValue(scaled(number(printed), SECONDS[unit]), "seconds", "lower")


def durations(fields: Mapping[str, Any], unit: str, **keys: str) -> dict[str, ReportValue]:
    """Pick durations out of a tool's fields. Each keyword is our name for one, and its value is the tool's key."""
    return {name: duration(fields[key], unit) for name, key in keys.items() if fields.get(key) is not None}


def reciprocal(figure: float) -> float:
    """Convert a rate to a duration or back. Zero stays zero, and is refused later with a clear message."""
    return 1 / figure if figure else figure


def rate(printed: Any, factor: float = 1) -> ReportValue:
    return ReportValue(scaled(number(printed), factor), "per second", "higher")


def size(printed: Any, factor: float = 1) -> ReportValue:
    return ReportValue(scaled(number(printed), factor), "bytes", "lower")


def count(printed: Any, better: Better | None = "lower") -> ReportValue:
    return ReportValue(number(printed), "count", better)


def percent(printed: Any, better: Better = "higher") -> ReportValue:
    return ReportValue(number(printed), "percent", better)


def invalid_value(why: str) -> ReportValue:
    return ReportValue(float("nan"), problem=why)


def median_of(values: list[ReportValue]) -> ReportValue:
    """Return the median of a benchmark's repeats. If one is invalid, return that one, so that it is not hidden."""
    for value in values:
        if not math.isfinite(value.number) or (value.unit == "seconds" and value.number <= 0):
            return value
    return replace(values[0], number=median(value.number for value in values))


def mean_of(values: list[ReportValue]) -> ReportValue:
    """Return the mean of a benchmark's repeats. As in `median_of`, an invalid one is not hidden."""
    middle = median_of(values)
    return replace(middle, number=fmean(value.number for value in values)) if middle.number > 0 else middle


def iterations(printed: Any) -> dict[str, ReportValue]:
    """Return the `iterations` value to merge into a row, or nothing if the report does not give it."""
    return {} if printed is None else {"iterations": count(printed, None)}


def orphan_row(line: str) -> ReportRow:
    """Make a failed row for figures that have no name. If they were ignored, a regression in them would go unseen."""
    return ReportRow(
        "(no name)", problem=f"other output broke up its line, {line.strip()[:80]!r}; keep that output quiet"
    )


def unfinished_row(name: str, qualifier: str = "") -> ReportRow:
    """Make a failed row for a benchmark whose name was printed, but not its figures."""
    return ReportRow(
        name, qualifier=qualifier, problem="it started, but its figures are missing or broken up by other output"
    )


def printed_once(values: Iterable[ReportValue]) -> ReportValue:
    """Return the only value. Several make it invalid, since the code under test could print a score of its own."""
    first, *others = values
    if others:
        return invalid_value(f"was printed {len(others) + 1} times, and must be printed once")
    return first


def reading_of_tests(
    passed: float,
    failed: float,
    errors: float,
    skipped: float,
    valid_exit_codes: Collection[int],
    ran: float | None = None,
) -> Reading:
    """Build the reading of a test run. Its `failures` value counts both failed tests and errors."""
    if ran is None:
        ran = passed + failed + errors
    values = {
        "passed": count(passed, "higher"),
        "failed": count(failed),
        "errors": count(errors),
        "failures": count(failed + errors) if ran or errors else invalid_value("means nothing: no test ran"),
        "skipped": count(skipped),
        "tests": count(ran, "higher"),
    }
    return Reading([ReportRow(values=values)], valid_exit_codes, {"tests_run": ran, "tests_skipped": skipped})
