"""Reads BenchmarkDotNet's JSON export."""

from typing import Any

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, durations, iterations, size

OWN_LINES = r""  # all of it is BenchmarkDotNet's log


def read(output: DecodedOutput) -> Reading | None:
    rows = [_row(entry) for entry in output.json_entries("Benchmarks", "Statistics", "FullName")]
    return Reading(rows, hint="`allocated_bytes` needs [MemoryDiagnoser]") if rows else None


def _row(entry: dict[str, Any]) -> ReportRow:
    full_name = str(entry.get("FullName") or f"{entry['Type']}.{entry.get('Method', '')}")
    # DisplayInfo looks like `Type.Method: Job(settings) [parameters]`.
    job = str(entry.get("DisplayInfo", "")).partition(": ")[2].partition(" [")[0].partition("(")[0]
    parameters = entry.get("Parameters") or ""
    row = ReportRow(full_name, qualifier=f"{job} {parameters}".strip(), aliases=_aliases(entry, full_name))

    statistics = entry.get("Statistics")
    if not statistics:
        row.problem = "it failed (its Statistics are null)"
        return row
    row.values = durations(statistics, "ns", time="Median", median="Median", mean="Mean", min="Min", max="Max")
    row.values |= durations(statistics.get("Percentiles") or {}, "ns", p90="P90", p95="P95")
    allocated = (entry.get("Memory") or {}).get("BytesAllocatedPerOperation")
    if allocated is not None:
        row.values["allocated_bytes"] = size(allocated)
    row.values |= iterations(statistics.get("N"))
    return row


def _aliases(entry: dict[str, Any], full_name: str) -> list[str]:
    method = entry.get("Method", "")
    short_names = [method, f"{entry.get('Type')}.{method}"]
    title = str(entry.get("MethodTitle", method)).strip("'")
    without_arguments, bracket, arguments = full_name.partition("(")
    return [*short_names, without_arguments, title, *(name + bracket + arguments for name in short_names)]
