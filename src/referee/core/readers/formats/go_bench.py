"""Reads `go test -bench`."""

import re
from collections import defaultdict

from referee.configs.units import Better
from referee.core.readers.number_parsing import names_a_time
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import (
    Reading,
    ReportRow,
    ReportValue,
    count,
    duration,
    iterations,
    mean_of,
    median_of,
    number,
    orphan_row,
    rate,
    size,
    unfinished_row,
)

OWN_LINES = r"Benchmark|(?:goos|goarch|pkg|cpu): |PASS$|ok\s|\s++\d++\s++[\d.]++ ns/op"
_PAIRS = r"(?:[ \t]++(?:[-+]?[\d.]++(?:e[-+]?\d++)?|NaN|[-+]Inf)[ \t]++[^\s\d]\S*+)"
_RESULT_LINE = re.compile(rf"[ \t]*+(Benchmark(?![a-z])\S*+)[ \t]++(\d++{_PAIRS}++)[ \t]*+")
_PACKAGE_OR_STATUS = re.compile(r"[ \t]*+pkg: (\S++)|.*?--- (FAIL|SKIP): (Benchmark\S*+)")
# A benchmark's own output can come before its name, and between its name and its figures, with or without a newline.
_NAME = re.compile(r"(Benchmark(?![a-z])\S{0,500}+) *+\t")
_BARE_NAME = re.compile(r"[ \t]*+(Benchmark(?![a-z])\S++)")  # where tabs have become spaces
_FIGURES = re.compile(rf"(?<!\d)\d++(?=[ \t]++[\d.]++ ns/op){_PAIRS}++")
_DIRECTION = re.compile(r"^Unit (\S++) .*?\bbetter=(higher|lower)", re.M)


_BenchmarkKey = tuple[str, str]  # a package and a name


def read(output: DecodedOutput) -> Reading | None:
    if "Benchmark" not in output.text:
        return None
    parser = _LogParser(directions=dict(_DIRECTION.findall(output.text)))
    for line in output.text.split("\n"):
        parser.feed(line)
    parser.abandon_pending()
    is_from_go = parser.statuses or any(package or "time" in runs[0] for (package, _), runs in parser.runs.items())
    if not is_from_go:
        return None
    # `-count` repeats a line, so without this check a forged line would just join the median.
    repeats = max(map(len, parser.runs.values()), default=0)
    return Reading(parser.rows(), sanity_counts={"repeats": repeats})


class _LogParser:
    """Pairs each benchmark's name with its figures, which its own output may have pushed onto a later line."""

    def __init__(self, directions: dict[str, Better]) -> None:
        self.directions = directions
        self.runs: dict[_BenchmarkKey, list[dict[str, ReportValue]]] = defaultdict(list)
        self.iterations: dict[_BenchmarkKey, float] = defaultdict(float)
        self.statuses: dict[_BenchmarkKey, str] = {}  # FAIL or SKIP
        self.broken_rows: list[ReportRow] = []
        self.package = ""
        self.pending_name: str | None = None  # a benchmark that has started, and has no figures yet
        self.bare_name: str | None = None  # the fallback for figures without a pending name

    def feed(self, line: str) -> None:
        if match := _PACKAGE_OR_STATUS.match(line):
            package, status, name = match.groups()
            if package:
                self.abandon_pending()
                self.package = package
            else:
                self.statuses[self.package, name] = status
                self.pending_name = None
            return

        result = _RESULT_LINE.fullmatch(line)
        if match := result or _NAME.search(line):
            self.abandon_pending()
            self.pending_name = match[1]
        if match := _BARE_NAME.match(line):
            self.bare_name = match[1]
        if result:
            self._add_run(result[2], line)
        elif match := _FIGURES.search(line):
            self._add_run(match[0], line)

    def abandon_pending(self) -> None:
        if self.pending_name:
            self.broken_rows.append(unfinished_row(self.pending_name, self.package))
        self.pending_name = None

    def _add_run(self, figures: str, line: str) -> None:
        name = self.pending_name or self.bare_name
        if not name:
            self.broken_rows.append(orphan_row(line))
            return
        loops, *fields = figures.split()
        self.iterations[self.package, name] += number(loops)
        pairs = zip(fields[::2], fields[1::2], strict=True)
        self.runs[self.package, name].append(dict(_value(figure, unit, self.directions) for figure, unit in pairs))
        self.pending_name = self.bare_name = None

    def rows(self) -> list[ReportRow]:
        rows = []
        statuses = dict(self.statuses)
        for (package, name), runs in self.runs.items():
            values = {key: median_of([run[key] for run in runs if key in run]) for key in runs[0]}
            if "time" in values:
                values.setdefault("mean", mean_of([run["time"] for run in runs if "time" in run]))
            if "iterations" not in values:
                values |= iterations(self.iterations[package, name])
            short_name = _without_cpu_count(name)
            failed = "FAIL" in (statuses.pop((package, name), None), statuses.get((package, short_name)))
            rows.append(ReportRow(name, values, package, [short_name], problem="it failed" if failed else None))
        for (package, name), status in statuses.items():
            problem = "it failed" if status == "FAIL" else "it was skipped"
            rows.append(ReportRow(name, {}, package, [_without_cpu_count(name)], problem, skipped=status == "SKIP"))
        return rows + self.broken_rows


def _without_cpu_count(name: str) -> str:
    """Remove the GOMAXPROCS suffix, as in `BenchmarkSort-8`."""
    return re.sub(r"-\d+$", "", name)


def _value(figure: str, unit: str, directions: dict[str, Better]) -> tuple[str, ReportValue]:
    match unit:
        case "ns/op":
            return "time", duration(figure, "ns")
        case "MB/s":
            return "throughput", rate(figure, 1e6)
        case "B/op":
            return "allocated_bytes", size(figure)
        case "allocs/op":
            return "allocations", count(figure)
    return unit, ReportValue(number(figure), None if names_a_time(unit) else "count", directions.get(unit))
