"""Reads JMH's `-rf json`."""

from collections import Counter
from typing import Any

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import SECONDS, Reading, ReportRow, ReportValue, duration, rate, size

OWN_LINES = r""  # its console log is all timings, with the benchmark's own output in the middle of their lines


def read(output: DecodedOutput) -> Reading | None:
    entries = output.json_entries(None, "primaryMetric")
    rows = [_row(entry) for entry in entries]
    occurrences = Counter(row.full_name for row in rows)
    for row, entry in zip(rows, entries, strict=True):
        if occurrences[row.full_name] > 1:  # the benchmark ran in several modes
            row.qualifier = f"{row.qualifier} {entry['mode']}".strip()
    return Reading(rows, hint="`allocated_bytes` needs `-prof gc`, and percentiles the sample mode") if rows else None


def _row(entry: dict[str, Any]) -> ReportRow:
    name, metric = str(entry["benchmark"]), entry["primaryMetric"]
    numerator, _, denominator = metric["scoreUnit"].partition("/")
    is_rate = numerator == "ops"

    def value(figure: Any) -> ReportValue:
        return rate(figure, 1 / SECONDS[denominator]) if is_rate else duration(figure, numerator)

    values = {"throughput" if is_rate else "time": value(_median(metric))}
    values |= {"median": value(_median(metric)), "mean": value(metric["score"])}
    if entry["mode"] == "sample":  # in other modes they are percentiles of iterations' means
        for key, figure in metric.get("scorePercentiles", {}).items():
            values[_percentile_name(key)] = value(figure)
    for key, secondary in (entry.get("secondaryMetrics") or {}).items():
        if key.endswith("gc.alloc.rate.norm"):
            values["allocated_bytes"] = size(_median(secondary))
    parameters = ",".join(f"{key}={value}" for key, value in (entry.get("params") or {}).items())
    parts = name.split(".")
    return ReportRow(name, values, parameters, aliases=[".".join(parts[-2:]), parts[-1]])


def _percentile_name(key: str) -> str:
    return {"0.0": "min", "100.0": "max"}.get(key, f"p{key.removesuffix('.0')}")


def _median(metric: dict[str, Any]) -> Any:
    return metric.get("scorePercentiles", {}).get("50.0", metric["score"])
