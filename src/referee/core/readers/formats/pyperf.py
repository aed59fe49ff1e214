"""pyperf's JSON, gzipped or not, or its text."""

import re
from collections.abc import Callable
from statistics import fmean, median

from referee.core.readers.number_parsing import parse_figure
from referee.core.readers.output import DecodedOutput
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


def read(source: DecodedOutput) -> Reading | None:
    return _from_json(source) or _from_text(source)


def _from_text(source: DecodedOutput) -> Reading | None:
    rows = []
    for line in source.lines(_MEAN):
        name, _, figures = line.rpartition(_MEAN)
        if (match := _FIGURES.fullmatch(figures)) and (mean := parse_figure(match[1])):
            key, kind = _UNITS["byte" if mean.unit == "bytes" else "second"]
            values = dict.fromkeys((key, "mean"), kind(mean.number)) if mean.unit else {}
            rows.append(ReportRow(name.strip().removesuffix(":"), values))
    rows = [row for row in rows if row.name] or rows  # pyperformance repeats each one below a title
    return Reading(rows, gives_way=True, hint="only the JSON of -o has the median") if rows else None


def _from_json(source: DecodedOutput) -> Reading | None:
    rows = []
    for suite in source.objects("benchmarks"):
        for benchmark in (
            () if "layout" in suite else DecodedOutput.listed(suite["benchmarks"], "runs")
        ):  # mitata's has runs
            runs = benchmark["runs"]
            metadata = suite.get("metadata", {}) | benchmark.get("common_metadata", {}) | benchmark.get("metadata", {})
            metadata |= runs[-1].get("metadata", {}) if runs else {}
            # Values are already per loop. Calibration runs have only warm-ups.
            pooled = [number(value) for run in runs for value in run.get("values", run.get("samples", ()))]
            row = ReportRow(str(metadata.get("name", "")), problem=None if pooled else "it has only calibration runs")
            if pooled:
                unit = metadata.get("unit", "second")
                name, kind = _UNITS.get(unit, ("count", count))
                statistics = {name: median(pooled), "median": median(pooled), "mean": fmean(pooled)}
                for key, figure in (statistics | {"min": min(pooled), "max": max(pooled)}).items():
                    row.values[key] = kind(figure)
                if "loops" in metadata:
                    row.values |= iterations(len(pooled) * number(metadata["loops"]) * metadata.get("inner_loops", 1))
            rows.append(row)
    return Reading(rows) if rows else None
