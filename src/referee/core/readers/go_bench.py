"""`go test -bench`."""

import re
from collections import defaultdict

from referee.configs.units import Better
from referee.core.readers.figures import names_a_time
from referee.core.readers.reading import (
    Reading,
    Row,
    Value,
    count,
    duration,
    iterations,
    mean_of,
    median_of,
    number,
    rate,
    size,
)
from referee.core.readers.source import Source

OWN_LINES = r"Benchmark|(?:goos|goarch|pkg|cpu): |PASS$|ok\s|\s++\d++\s++[\d.]++ ns/op"
_FIGURES = r"[ \t]++(\d++(?:[ \t]++(?:[-+]?[\d.]++(?:e[-+]?\d++)?|NaN|[-+]Inf)[ \t]++[^\s\d]\S*+)++)[ \t]*+$"
_LINE = re.compile(
    rf"^[ \t]*+(?:pkg: (\S++)|--- (FAIL|SKIP): (Benchmark\S*+)|(Benchmark(?![a-z])\S*+)(?:{_FIGURES})?)|^{_FIGURES}",
    re.M,
)
_DIRECTION = re.compile(r"^Unit (\S++) .*?\bbetter=(higher|lower)", re.M)


def read(source: Source) -> Reading | None:
    if "Benchmark" not in source.text:
        return None
    directions: dict[str, Better] = dict(_DIRECTION.findall(source.text))
    runs: dict[tuple[str, str], list[dict[str, Value]]] = defaultdict(list)
    done: dict[tuple[str, str], float] = defaultdict(float)
    stopped: dict[tuple[str, str], str] = {}
    package, pending = "", None
    for match in _LINE.finditer(source.text):
        if match[1]:
            package = match[1]
        elif match[2]:
            stopped[package, match[3]] = match[2]
        elif match[4] and not match[5]:
            pending = match[4]  # the benchmark printed something, and its figures follow on a later line
        elif name := match[4] or ("ns/op" in match[6] and pending):
            loops, *fields = (match[5] or match[6]).split()
            done[package, name] += number(loops)
            pairs = zip(fields[::2], fields[1::2], strict=True)
            runs[package, name].append(dict(_value(figure, unit, directions) for figure, unit in pairs))
            pending = None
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
        rows.append(Row(name, values, package, aliases=[short], problem="it failed" if failed else None))
    for (package, name), how in stopped.items():
        problem = "it failed" if how == "FAIL" else "it was skipped"
        rows.append(Row(name, {}, package, [re.sub(r"-\d+$", "", name)], problem, skipped=how == "SKIP"))
    # `-count` repeats a line, so a forged one would otherwise just join the median.
    return Reading(rows, guards={"repeats": max(map(len, runs.values()), default=0)})


def _value(figure: str, unit: str, directions: dict[str, Better]) -> tuple[str, Value]:
    match unit:
        case "ns/op":
            return "time", duration(figure, "ns")
        case "MB/s":
            return "throughput", rate(figure, 1e6)
        case "B/op":
            return "allocated_bytes", size(figure)
        case "allocs/op":
            return "allocations", count(figure)
    return unit, Value(number(figure), None if names_a_time(unit) else "count", directions.get(unit))
