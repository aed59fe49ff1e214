"""Reads pyperf's JSON, gzipped or not, or its text."""

import re
from collections.abc import Callable
from statistics import fmean, median
from typing import Any

from referee.core.readers.number_parsing import parse_value
from referee.core.readers.output import DecodedOutput, entries_with
from referee.core.readers.reading import Reading, ReportRow, ReportValue, count, duration, iterations, number, size

OWN_LINES = (
    r"\.*+$|.*Mean \+- std dev: |WARNING: the benchmark result"
    r"|\* (?:the (?:standard|minimum|maximum|shortest)|Not enough)"
    r"|Try to rerun the benchmark|Run '.* -m pyperf system tune|Use (?:pyperf stats|--quiet option)"
)
_MEAN = "Mean +- std dev: "
_FIGURES = re.compile(r"([\d.]++ \w++) \+- [\d.]++ \w++")
_UNITS: dict[str, tuple[str, Callable[[float], ReportValue]]] = {
    "second": ("time", duration),
    "byte": ("peak_memory", size),
}


def read(output: DecodedOutput) -> Reading | None:
    return _from_json(output) or _from_text(output)


def _from_text(output: DecodedOutput) -> Reading | None:
    rows = []
    for line in output.lines_with(_MEAN):
        name, _, figures = line.rpartition(_MEAN)
        match = _FIGURES.fullmatch(figures)
        mean = parse_value(match[1]) if match else None
        if mean:
            value_name, make_value = _UNITS["byte" if mean.unit == "bytes" else "second"]
            values = dict.fromkeys((value_name, "mean"), make_value(mean.number)) if mean.unit else {}
            rows.append(ReportRow(name.strip().removesuffix(":"), values))
    rows = [row for row in rows if row.name] or rows  # pyperformance repeats each result, unnamed, below a title
    return Reading(rows, low_priority=True, hint="only the JSON of -o has the median") if rows else None


def _from_json(output: DecodedOutput) -> Reading | None:
    rows = []
    for suite in output.json_objects("benchmarks"):
        if "layout" not in suite:  # that is mitata's JSON, whose benchmarks also have runs
            rows += [_row_from_json(suite, benchmark) for benchmark in entries_with(suite["benchmarks"], "runs")]
    return Reading(rows) if rows else None


def _row_from_json(suite: dict[str, Any], benchmark: dict[str, Any]) -> ReportRow:
    runs = benchmark["runs"]
    metadata = suite.get("metadata", {}) | benchmark.get("common_metadata", {}) | benchmark.get("metadata", {})
    if runs:
        metadata |= runs[-1].get("metadata", {})
    name = str(metadata.get("name", ""))
    # Values are already per loop. Calibration runs have only warm-ups.
    samples = [number(value) for run in runs for value in run.get("values", run.get("samples", ()))]
    if not samples:
        return ReportRow(name, problem="it has only calibration runs")

    value_name, make_value = _UNITS.get(metadata.get("unit", "second"), ("count", count))
    values = {
        value_name: make_value(median(samples)),
        "median": make_value(median(samples)),
        "mean": make_value(fmean(samples)),
        "min": make_value(min(samples)),
        "max": make_value(max(samples)),
    }
    if "loops" in metadata:
        values |= iterations(len(samples) * number(metadata["loops"]) * metadata.get("inner_loops", 1))
    return ReportRow(name, values)
