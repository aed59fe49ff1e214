"""`go test -bench`."""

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
    rate,
    size,
    stray,
    unfinished,
)

OWN_LINES = r"Benchmark|(?:goos|goarch|pkg|cpu): |PASS$|ok\s|\s++\d++\s++[\d.]++ ns/op"
_PAIRS = r"(?:[ \t]++(?:[-+]?[\d.]++(?:e[-+]?\d++)?|NaN|[-+]Inf)[ \t]++[^\s\d]\S*+)"
_WHOLE = re.compile(rf"[ \t]*+(Benchmark(?![a-z])\S*+)[ \t]++(\d++{_PAIRS}++)[ \t]*+")
_OTHER = re.compile(r"[ \t]*+pkg: (\S++)|.*?--- (FAIL|SKIP): (Benchmark\S*+)")
# A benchmark's own output can come before its name, and between its name and its figures, with or without a newline.
_NAME = re.compile(r"(Benchmark(?![a-z])\S{0,500}+) *+\t")
_BARE_NAME = re.compile(r"[ \t]*+(Benchmark(?![a-z])\S++)")  # where tabs have become spaces
_FIGURES = re.compile(rf"(?<!\d)\d++(?=[ \t]++[\d.]++ ns/op){_PAIRS}++")
_DIRECTION = re.compile(r"^Unit (\S++) .*?\bbetter=(higher|lower)", re.M)


def read(source: DecodedOutput) -> Reading | None:
    if "Benchmark" not in source.text:
        return None
    directions: dict[str, Better] = dict(_DIRECTION.findall(source.text))
    runs: dict[tuple[str, str], list[dict[str, ReportValue]]] = defaultdict(list)
    done: dict[tuple[str, str], float] = defaultdict(float)
    stopped: dict[tuple[str, str], str] = {}
    broken: list[ReportRow] = []
    package, pending, latest = "", None, None
    for line in source.text.split("\n"):
        if other := _OTHER.match(line):
            if other[2]:
                stopped[package, other[3]] = other[2]
            broken += [unfinished(pending, package)] if pending and other[1] else []
            package, pending = other[1] or package, None
            continue
        whole, figures = _WHOLE.fullmatch(line), _FIGURES.search(line)
        if named := whole or _NAME.search(line):
            broken += [unfinished(pending, package)] if pending else []
            pending = named[1]
        latest = bare[1] if (bare := _BARE_NAME.match(line)) else latest
        if printed := whole[2] if whole else figures and figures[0]:
            if not (pending := pending or latest):
                broken.append(stray(line))
                continue
            loops, *fields = printed.split()
            done[package, pending] += number(loops)
            pairs = zip(fields[::2], fields[1::2], strict=True)
            runs[package, pending].append(dict(_value(figure, unit, directions) for figure, unit in pairs))
            pending = latest = None
    broken += [unfinished(pending, package)] if pending else []
    if not stopped and not any("time" in found[0] or package for (package, _), found in runs.items()):
        return None

    rows = []
    for (package, name), found in runs.items():
        short = re.sub(r"-\d+$", "", name)  # GOMAXPROCS
        values = {key: median_of([run[key] for run in found if key in run]) for key in found[0]}
        if "time" in values:
            values.setdefault("mean", mean_of([run["time"] for run in found if "time" in run]))
        values |= {} if "iterations" in values else iterations(done[package, name])
        failed = "FAIL" in (stopped.pop((package, name), None), stopped.get((package, short)))
        rows.append(ReportRow(name, values, package, aliases=[short], problem="it failed" if failed else None))
    for (package, name), how in stopped.items():
        problem = "it failed" if how == "FAIL" else "it was skipped"
        rows.append(ReportRow(name, {}, package, [re.sub(r"-\d+$", "", name)], problem, skipped=how == "SKIP"))
    # `-count` repeats a line, so a forged one would otherwise just join the median.
    return Reading(rows + broken, sanity_counts={"repeats": max(map(len, runs.values()), default=0)})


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
