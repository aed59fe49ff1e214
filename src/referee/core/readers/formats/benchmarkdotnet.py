"""BenchmarkDotNet's JSON export."""

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, durations, iterations, size

OWN_LINES = r""  # all of it is BenchmarkDotNet's log


def read(source: DecodedOutput) -> Reading | None:
    rows = []
    for entry in source.entries("Benchmarks", "Statistics", "FullName"):
        method, parameters = entry.get("Method", ""), entry.get("Parameters") or ""
        full = str(entry.get("FullName") or f"{entry['Type']}.{method}")
        plain, bracket, arguments = full.partition("(")
        short = [method, f"{entry.get('Type')}.{method}", plain, str(entry.get("MethodTitle", method)).strip("'")]
        job = str(entry.get("DisplayInfo", "")).partition(": ")[2].partition(" [")[0].partition("(")[0]
        row = ReportRow(full, aliases=[*short, *(name + bracket + arguments for name in short[:2])])
        row.qualifier = f"{job} {parameters}".strip()
        if statistics := entry.get("Statistics"):
            row.values = durations(statistics, "ns", time="Median", median="Median", mean="Mean", min="Min", max="Max")
            row.values |= durations(statistics.get("Percentiles") or {}, "ns", p90="P90", p95="P95")
            if (allocated := (entry.get("Memory") or {}).get("BytesAllocatedPerOperation")) is not None:
                row.values["allocated_bytes"] = size(allocated)
            row.values |= iterations(statistics.get("N"))
        else:
            row.problem = "it failed (its Statistics are null)"
        rows.append(row)
    return Reading(rows, hint="`allocated_bytes` needs [MemoryDiagnoser]") if rows else None
