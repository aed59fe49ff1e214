"""Google Benchmark's JSON, or its console's table."""

import re
from typing import Any

from referee.core.readers.formats import google_console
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
)

OWN_LINES = r"-++$|Benchmark ++Time ++CPU|.* [\d.,]++ \S++ ++[\d.,]++ (?:[num]?s|%|N\S*+|lgN|\(1\)|f\(N\)) "
_NOT_COUNTERS = {"family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"} | {
    *("iterations", "real_time", "cpu_time", "bytes_per_second", "items_per_second", "complexity_n")
}
_OLD_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")


def read(source: DecodedOutput) -> Reading | None:
    groups: dict[str, dict[str, list[dict[str, Any]]]] = {}
    exported = source.entries("benchmarks", "real_time", "run_type", "error_occurred")
    for entry in exported or google_console.entries(source.text):
        name, kind = str(entry.get("run_name", entry["name"])), entry.get("aggregate_name", "iteration")
        if "run_type" not in entry and (old := _OLD_AGGREGATE.fullmatch(name)):
            name, kind = old.groups()
        # A spread or a complexity fit has a `time_unit` too, but is no time.
        if kind in ("iteration", "median", "mean"):
            groups.setdefault(name, {}).setdefault(kind, []).append(entry)
    rows = [_row(name, kinds) for name, kinds in groups.items()]
    if exported or not rows:
        return Reading(rows) if rows else None
    # Repetitions repeat a line, so a forged one would otherwise just join the median.
    repeats = max(len(entries) for kinds in groups.values() for entries in kinds.values())
    return Reading(rows, sanity_counts={"repeats": repeats}, gives_way=True)


def _row(name: str, kinds: dict[str, list[dict[str, Any]]]) -> ReportRow:
    entries = kinds.get("iteration") or kinds.get("median") or kinds["mean"]
    for entry in entries:
        if entry.get("error_occurred"):
            return ReportRow(name, problem=f"it failed ({entry.get('error_message', 'no message')})")
        if entry.get("skipped"):
            return ReportRow(name, problem=f"it was skipped ({entry.get('skip_message', 'no message')})", skipped=True)
    runs = [_values(entry) for entry in entries]
    values = {key: median_of([run[key] for run in runs if key in run]) for key in runs[0]}
    if averaged := kinds.get("iteration") or kinds.get("mean"):
        values.setdefault("mean", mean_of([_values(entry)["time"] for entry in averaged]))
    # An aggregate's `iterations` is the number of repetitions.
    return ReportRow(name, values | iterations(sum(e.get("iterations", 0) for e in kinds.get("iteration", ())) or None))


def _values(entry: dict[str, Any]) -> dict[str, ReportValue]:
    unit = entry.get("time_unit", "ns")
    values = {"time": duration(entry["real_time"], unit), "cpu_time": duration(entry["cpu_time"], unit)}
    for key in ("bytes_per_second", "items_per_second"):
        if key in entry:
            values.setdefault("throughput", rate(entry[key]))
            values[key] = rate(entry[key])
    if "allocs_per_iter" in entry:
        values["allocations"] = count(entry["allocs_per_iter"])
    if "max_bytes_used" in entry:
        values["peak_memory"] = size(entry["max_bytes_used"])
    for key, figure in entry.items():
        if type(figure) in (int, float) and key not in _NOT_COUNTERS:
            values.setdefault(key, ReportValue(number(figure)))
    return values
