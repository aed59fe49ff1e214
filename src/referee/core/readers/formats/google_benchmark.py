"""Reads Google Benchmark's JSON, or its console table, which is first converted to the entries of the JSON."""

import re
from collections.abc import Iterator
from typing import Any

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import (
    Reading,
    ReportRow,
    ReportValue,
    count,
    duration,
    iterations,
    locale_number,
    mean_of,
    median_of,
    number,
    rate,
    scaled,
    size,
)

OWN_LINES = r"-++$|Benchmark ++Time ++CPU|.* [\d.,]++ \S++ ++[\d.,]++ (?:[num]?s|%|N\S*+|lgN|\(1\)|f\(N\)) "
_NOT_COUNTERS = {
    "family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads",
    "iterations", "real_time", "cpu_time", "bytes_per_second", "items_per_second", "complexity_n",
}  # fmt: skip
_OLD_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")

_HEADER = re.compile(r"Benchmark ++Time ++CPU ++Iterations(.*+)")
_NUMBER = r"\d++(?:[.,]\d++)?+(?:e[-+]?\d++)?+"
_TIMES = re.compile(rf" ({_NUMBER}) ([num]?s) ++({_NUMBER}) \2 ++(\d++)(?!\S)")
_PARTIAL_TIMES = re.compile(rf" {_NUMBER} [num]?s  ++\d")
_STOPPED = re.compile(r" (ERROR OCCURRED|SKIPPED): '(.*)'")
_COUNTER = re.compile(rf"(-?{_NUMBER})([kKMGTmunp]?)(i?)(?:/s|s)?")
_POWERS = {"": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "m": -1, "u": -2, "n": -3, "p": -4}

_Entry = dict[str, Any]


def read(output: DecodedOutput) -> Reading | None:
    json_entries = output.json_entries("benchmarks", "real_time", "run_type", "error_occurred")
    benchmarks: dict[str, dict[str, list[_Entry]]] = {}  # by name, then by kind of entry
    for entry in json_entries or _table_entries(output.text):
        name = str(entry.get("run_name", entry["name"]))
        kind = entry.get("aggregate_name", "iteration")
        old_aggregate = _OLD_AGGREGATE.fullmatch(name)
        if old_aggregate and "run_type" not in entry:
            name, kind = old_aggregate.groups()
        # A spread or a complexity fit has a `time_unit` too, but is not a time.
        if kind in ("iteration", "median", "mean"):
            benchmarks.setdefault(name, {}).setdefault(kind, []).append(entry)

    rows = [_row(name, by_kind) for name, by_kind in benchmarks.items()]
    if not rows:
        return None
    if json_entries:
        return Reading(rows)
    # Repetitions repeat a line, so without this check a forged line would just join the median.
    repeats = max(len(entries) for by_kind in benchmarks.values() for entries in by_kind.values())
    return Reading(rows, sanity_counts={"repeats": repeats}, low_priority=True)


def _row(name: str, by_kind: dict[str, list[_Entry]]) -> ReportRow:
    repetitions = by_kind.get("iteration", [])
    entries = repetitions or by_kind.get("median") or by_kind["mean"]
    for entry in entries:
        if entry.get("error_occurred"):
            return ReportRow(name, problem=f"it failed ({entry.get('error_message', 'no message')})")
        if entry.get("skipped"):
            return ReportRow(name, problem=f"it was skipped ({entry.get('skip_message', 'no message')})", skipped=True)
    runs = [_values(entry) for entry in entries]
    values = {key: median_of([run[key] for run in runs if key in run]) for key in runs[0]}
    entries_for_mean = repetitions or by_kind.get("mean")
    if entries_for_mean:
        values.setdefault("mean", mean_of([_values(entry)["time"] for entry in entries_for_mean]))
    # Aggregates are left out, since their `iterations` is the number of repetitions.
    total_iterations = sum(entry.get("iterations", 0) for entry in repetitions)
    return ReportRow(name, values | iterations(total_iterations or None))


def _values(entry: _Entry) -> dict[str, ReportValue]:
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


def _table_entries(text: str) -> list[_Entry]:
    header = _HEADER.search(text)
    if not header:
        return []
    entries = list(_table_lines(text[header.start() :]))
    names = {entry["name"] for entry in entries}
    for entry in entries:
        # A benchmark's own name can end in `_mean`. A real aggregate always has a `_stddev` beside it.
        base, _, kind = entry["name"].rpartition("_")
        if f"{base}_stddev" in names and f"{entry['name']}_stddev" not in names:
            entry.update(run_type="aggregate", run_name=base, aggregate_name=kind)
    return entries


def _table_lines(text: str) -> Iterator[_Entry]:
    counter_columns: list[str] = []
    for line in text.split("\n"):
        if header := _HEADER.search(line):
            counter_columns = header[1].replace("UserCounters...", "").split()
            continue
        if match := _TIMES.search(line):
            real_time, unit, cpu_time, loops = match.groups()
            entry = _table_counters(line[match.end() :].split(), counter_columns)
            entry.update(real_time=locale_number(real_time), cpu_time=locale_number(cpu_time))
            entry.update(time_unit=unit, iterations=int(loops))
        elif match := _STOPPED.search(line):
            status, message = match.groups()
            entry = {"skipped": True, "skip_message": message} if status == "SKIPPED" else _error_entry(message)
        elif match := _PARTIAL_TIMES.search(line):
            entry = _error_entry("other output broke up its line")
        else:
            continue
        name = line[: match.start()].strip()
        if not name:
            entry = _error_entry("other output came between it and its figures")
        yield entry | {"name": name or "(no name)", "run_type": "iteration"}


def _error_entry(message: str) -> _Entry:
    return {"error_occurred": True, "error_message": message}


def _table_counters(words: list[str], columns: list[str]) -> _Entry:
    """Read the user's counters, which either have columns of their own or are printed as `name=value`."""
    if columns:
        printed_counters = list(zip(columns, words, strict=False))
    else:
        printed_counters = [(name, value) for name, _, value in (word.partition("=") for word in words)]
    counters = {}
    for name, printed in printed_counters:
        if match := _COUNTER.fullmatch(printed):
            figure, prefix, binary = match.groups()
            # Before 1.8, bytes_per_second is in powers of 1024 without an `i` to say so.
            base = 1024 if binary or name == "bytes_per_second" else 1000
            counters[name] = scaled(locale_number(figure), base ** _POWERS[prefix])
    return counters
