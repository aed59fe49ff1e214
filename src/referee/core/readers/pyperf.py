"""pyperf's JSON, gzipped or not."""

from collections.abc import Callable
from statistics import fmean, median

from referee.core.readers.reading import Reading, Row, Value, count, duration, iterations, number, size
from referee.core.readers.source import Source

OWN_LINES = r"\.*+$|.*Mean \+- std dev: "
_UNITS: dict[str, tuple[str, Callable[[float], Value]]] = {"second": ("time", duration), "byte": ("peak_memory", size)}


def read(source: Source) -> Reading | None:
    rows = []
    for suite in source.objects("benchmarks"):
        for benchmark in Source.listed(suite["benchmarks"], "runs"):
            runs = benchmark["runs"]
            metadata = suite.get("metadata", {}) | benchmark.get("common_metadata", {}) | benchmark.get("metadata", {})
            metadata |= runs[-1].get("metadata", {}) if runs else {}
            # Values are already per loop. Calibration runs have only warm-ups.
            pooled = [number(value) for run in runs for value in run.get("values", run.get("samples", ()))]
            row = Row(str(metadata.get("name", "")), problem=None if pooled else "it has only calibration runs")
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
