"""Finding a row and a value by the names that people type."""

import math
import re
from collections import Counter
from collections.abc import Callable

from referee.core.readers.errors import NoMetric, listing
from referee.core.readers.number_parsing import names_a_time
from referee.core.readers.reading import Reading, ReportRow, ReportValue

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


def key_of(name: str) -> str:
    """A name as it is compared: letter case, spaces and the spelling of micro do not matter."""
    return "_".join(name.casefold().split())


def find_name(row: ReportRow, wanted: str, *, synonyms: bool) -> str | None:
    """The row's own name for a value."""
    if wanted in row.values:
        return wanted
    key = key_of(wanted)
    keys = [key]
    if synonyms:
        key = re.sub(r"^p\(([\d.]+)\)$", r"p\1", key.removesuffix("_latency").removeprefix("latency_"))
        keys += [key, *(name for name, others in _SYNONYMS.items() if key in others)]
    names = {key_of(name): name for name in row.values}
    return next((names[key] for key in keys if key in names), None)


def labelled(reading: Reading) -> list[tuple[str, ReportRow]]:
    """Each row under its name, or under its full name where names repeat."""
    times = Counter(row.name for row in reading.rows)
    return [(row.name if times[row.name] == 1 else row.full_name, row) for row in reading.rows]


def find_row(reading: Reading, wanted: str, name: str | None = None) -> tuple[str, ReportRow]:
    """The one row that `wanted` names: in full, by a short name, or by a name with some of its qualifier."""
    rows = labelled(reading)
    tests: tuple[Callable[[ReportRow], bool], ...] = (
        lambda row: wanted in (row.name, row.full_name),
        lambda row: wanted in row.aliases,
        lambda row: _is_qualified(wanted, row),
        lambda row: key_of(wanted) in map(key_of, (row.name, *row.aliases)),
    )
    for matches in tests:
        if found := [(label, row) for label, row in rows if matches(row)]:
            # JMH lists a benchmark once for each mode, and the value's name says which is meant.
            having = [(label, row) for label, row in found if name and (row.problem or name in row.values)]
            return the_row(having or found, wanted, reading)
    return the_row([], wanted, reading)


def the_row(found: list[tuple[str, ReportRow]], wanted: str, reading: Reading) -> tuple[str, ReportRow]:
    """The only one of the rows that matched, provided that it has a result."""
    labels = [label for label, _ in found]
    if not found:
        others = [label for label, row in labelled(reading) if label and not row.skipped]
        others.sort(key=lambda label: wanted.casefold() not in label.casefold())
        there = f"found {listing(others)}" if others else "the report has no named rows"
        raise NoMetric(f"there is no benchmark {wanted!r}; {there}")
    if len(set(labels)) > 1:
        raise NoMetric(f"{wanted!r} is ambiguous; name one of {listing(labels)}")
    subject = f"the benchmark {labels[0]!r}" if labels[0] else "the report"
    if len(found) > 1:
        raise NoMetric(f"{subject} was printed {len(found)} times, and must be printed once")
    if problem := found[0][1].problem:
        good = [label for label, row in labelled(reading) if not row.problem]
        raise NoMetric(f"{subject} has no result: {problem[:200]}" + (f"; found {listing(good)}" if good else ""))
    return found[0]


def value_in(row: ReportRow, name: str, hint: str = "") -> ReportValue:
    """The named value, provided that it is a result."""
    where = f" of {row.name!r}" if row.name else ""
    if name not in row.values:
        raise NoMetric(f"there is no {name!r}{where}; found {listing(row.values)}" + (f". {hint}" if hint else ""))
    if fault := fault_of(name, row.values[name]):
        raise NoMetric(f"{name!r}{where} {fault}")
    return row.values[name]


def fault_of(name: str, value: ReportValue) -> str | None:
    if value.problem:
        return value.problem
    if not math.isfinite(value.number):
        return f"is {value.number}, which is not a result"
    if value.number <= 0 and (value.unit in ("seconds", "per second") or (not value.unit and names_a_time(name))):
        return f"is {value.number:g}, and a duration or a rate must be above zero"
    return None


def _is_qualified(wanted: str, row: ReportRow) -> bool:
    name = next((name for name in (row.name, *row.aliases) if name and name in wanted), None)
    if not name or not row.qualifier:
        return False
    rest, qualifier = _tokens(wanted.replace(name, " ", 1)), _tokens(row.qualifier)
    return bool(rest) and rest <= qualifier


def _tokens(text: str) -> set[str]:
    return set(re.findall(r"[\w=#-]+(?:\.\d+)?", re.sub(r"""["']?(?:=|: )["']?""", "=", text)))
