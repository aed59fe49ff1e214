"""Finds a row and a value in a reading by the names that people type."""

import math
import re
from collections import Counter
from collections.abc import Callable

from referee.core.readers.errors import NoMetric, listing
from referee.core.readers.number_parsing import names_a_time
from referee.core.readers.reading import Reading, ReportRow, ReportValue

LabelledRow = tuple[str, ReportRow]
"""A row with the label that identifies it in its report."""

_SYNONYMS = {
    "time": ("wall_time", "real_time", "elapsed", "duration", "latency", "ns/op", "ns/iter", "http_req_duration"),
    "throughput": ("rate", "ops", "ops/s", "ops/sec", "hz", "rps", "req/s", "requests/sec", "mb/s", "thrpt"),
    "allocated_bytes": ("b/op", "allocated", "gc.alloc.rate.norm"),
    "allocations": ("allocs/op", "allocs"),
    "peak_memory": ("max_rss", "memory"),
    "percent": ("coverage", "cover", "total", "percent_covered"),
    "failures": ("all_pass", "failure", "failing", "fails", "failed_tests", "failing_tests", "test_failures"),
    "errors": ("error", "errorcount", "all_pass", "failures", "failure"),
    "warnings": ("warning", "warningcount"),
    "passed": ("pass", "passes", "passing", "tests_passed"),
    "median": ("p50", "med"),
    "mean": ("avg", "average"),
}


def normalize_name(name: str) -> str:
    """Return the form in which names are compared, so that case, spaces and the spelling of micro do not matter."""
    return "_".join(name.casefold().split())


def find_name(row: ReportRow, wanted: str, *, synonyms: bool) -> str | None:
    """Return the row's own name for the wanted value, if it has that value."""
    if wanted in row.values:
        return wanted
    key = normalize_name(wanted)
    keys = [key]
    if synonyms:
        key = key.removesuffix("_latency").removeprefix("latency_")
        key = re.sub(r"^p\(([\d.]+)\)$", r"p\1", key)  # k6 writes p99 as p(99)
        keys += [key, *(name for name, others in _SYNONYMS.items() if key in others)]
    names = {normalize_name(name): name for name in row.values}
    return next((names[key] for key in keys if key in names), None)


def labelled_rows(reading: Reading) -> list[LabelledRow]:
    """Label each row with its name, or with its full name where names repeat."""
    occurrences = Counter(row.name for row in reading.rows)
    return [(row.name if occurrences[row.name] == 1 else row.full_name, row) for row in reading.rows]


def find_row(reading: Reading, wanted: str, value_name: str | None = None) -> LabelledRow:
    """Find the one row that `wanted` names: in full, by an alias, or by a name with part of its qualifier."""
    rows = labelled_rows(reading)
    strictest_first: tuple[Callable[[ReportRow], bool], ...] = (
        lambda row: wanted in (row.name, row.full_name),
        lambda row: wanted in row.aliases,
        lambda row: _matches_name_and_qualifier(wanted, row),
        lambda row: normalize_name(wanted) in map(normalize_name, (row.name, *row.aliases)),
    )
    matches: list[LabelledRow] = []
    for is_match in strictest_first:
        matches = [(label, row) for label, row in rows if is_match(row)]
        if matches:
            break
    if value_name:
        # JMH lists a benchmark once for each mode, and the value's name says which is meant.
        with_value = [(label, row) for label, row in matches if row.problem or value_name in row.values]
        matches = with_value or matches
    return require_one_row(matches, wanted, reading)


def require_one_row(matches: list[LabelledRow], wanted: str, reading: Reading) -> LabelledRow:
    """Return the only match. Raise NoMetric if there is none, if there are several, or if it has no result."""
    if not matches:
        others = [label for label, row in labelled_rows(reading) if label and not row.skipped]
        others.sort(key=lambda label: wanted.casefold() not in label.casefold())  # similar names first
        available = f"found {listing(others)}" if others else "the report has no named rows"
        raise NoMetric(f"there is no benchmark {wanted!r}; {available}")
    labels = [label for label, _ in matches]
    if len(set(labels)) > 1:
        raise NoMetric(f"{wanted!r} is ambiguous; name one of {listing(labels)}")
    label, row = matches[0]
    subject = f"the benchmark {label!r}" if label else "the report"
    if len(matches) > 1:
        raise NoMetric(f"{subject} was printed {len(matches)} times, and must be printed once")
    if row.problem:
        message = f"{subject} has no result: {row.problem[:200]}"
        usable = [name for name, other in labelled_rows(reading) if not other.problem]
        if usable:
            message += f"; found {listing(usable)}"
        raise NoMetric(message)
    return label, row


def require_value(row: ReportRow, name: str, hint: str = "") -> ReportValue:
    """Return the named value. Raise NoMetric if it is missing or invalid."""
    where = f" of {row.name!r}" if row.name else ""
    if name not in row.values:
        advice = f". {hint}" if hint else ""
        raise NoMetric(f"there is no {name!r}{where}; found {listing(row.values)}{advice}")
    problem = why_invalid(name, row.values[name])
    if problem:
        raise NoMetric(f"{name!r}{where} {problem}")
    return row.values[name]


def why_invalid(name: str, value: ReportValue) -> str | None:
    if value.problem:
        return value.problem
    if not math.isfinite(value.number):
        return f"is {value.number}, which is not a result"
    is_time = value.unit in ("seconds", "per second") if value.unit else names_a_time(name)
    if is_time and value.number <= 0:
        return f"is {value.number:g}, and a duration or a rate must be above zero"
    return None


def _matches_name_and_qualifier(wanted: str, row: ReportRow) -> bool:
    """Say whether `wanted` is one of the row's names plus some of its qualifier, as in `sort size=10`."""
    name = next((name for name in (row.name, *row.aliases) if name and name in wanted), None)
    if not name or not row.qualifier:
        return False
    remaining_tokens = _tokens(wanted.replace(name, " ", 1))
    return bool(remaining_tokens) and remaining_tokens <= _tokens(row.qualifier)


def _tokens(text: str) -> set[str]:
    text = re.sub(r"""["']?(?:=|: )["']?""", "=", text)  # `size: "10"` is the same as `size=10`
    return set(re.findall(r"[\w=#-]+(?:\.\d+)?", text))
