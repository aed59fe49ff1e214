"""Reads hyperfine's `--export-json`, or its text."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import (
    Reading,
    ReportRow,
    duration,
    durations,
    iterations,
    number,
    size,
    unfinished_row,
)

OWN_LINES = (
    r"\s*+(?:$|Benchmark #?\d++:|Time \((?:mean|abs)|Range \(min|Warning: |Summary$|[\d.]++ (?:± ++[\d.]++ )?times )"
    r"|  \S.* ran$"
)
_TIME = r"([\d.]++) (s|ms|[µμu]s)"
_TITLE = re.compile(r"^[ \t]*+Benchmark #?\d++: (.*+)", re.M)
_MEAN = re.compile(rf"Time \((mean|abs) [^)\n]{{1,12}}\): ++{_TIME}[^\[\n]{{0,60}}\[User: {_TIME}, System: {_TIME}")
_RANGE = re.compile(rf"Range \(min \S++ max\): ++{_TIME} \S++ ++{_TIME} ++(\d++) runs")
_FAILED = "Ignoring non-zero exit code"


def read(output: DecodedOutput) -> Reading | None:
    return _from_json(output) or _from_text(output.text)


def _from_text(text: str) -> Reading | None:
    if not _MEAN.search(text):
        return None
    preamble, *parts = _TITLE.split(text)
    rows = [_row_from_text(name.strip(), body) for name, body in zip(parts[::2], parts[1::2], strict=True)]
    # Warnings go to standard error, where nothing says which command they are about.
    if _FAILED in preamble:
        for row in rows:
            row.problem = "a command's runs failed; --export-json would say whose"
    return Reading(rows, low_priority=True, hint="only --export-json has the median") if rows else None


def _row_from_text(name: str, body: str) -> ReportRow:
    mean_lines = _MEAN.findall(body)
    if len(mean_lines) != 1:
        return unfinished_row(name)
    kind, *figures_and_units = mean_lines[0]
    mean, user, system = map(duration, figures_and_units[::2], figures_and_units[1::2])
    values = {"time": mean, "mean": mean}
    runs = "1" if kind == "abs" else None
    if match := _RANGE.search(body):
        values["min"] = duration(match[1], match[2])
        values["max"] = duration(match[3], match[4])
        runs = match[5]
    values["cpu_time"] = duration(user.number + system.number)
    values |= iterations(runs)
    return ReportRow(name, values, problem="its runs failed" if _FAILED in body else None)


def _from_json(output: DecodedOutput) -> Reading | None:
    rows = []
    for result in output.json_entries("results", "command"):
        if not result.keys() & {"mean", "median"}:
            return None
        main = "median" if result.get("median") is not None else "mean"
        row = ReportRow(str(result["command"]), durations(result, "s", time=main, median="median", mean="mean"))
        row.values |= durations(result, "s", min="min", max="max")
        if "user" in result and "system" in result:
            row.values["cpu_time"] = duration(number(result["user"]) + number(result["system"]))
        if result.get("memory_usage_byte"):
            row.values["peak_memory"] = size(max(result["memory_usage_byte"]))
        if result.get("times"):
            row.values |= iterations(len(result["times"]))
        row.qualifier = ",".join(f"{key}={value}" for key, value in (result.get("parameters") or {}).items())
        # With `-i` a failing command is timed like any other. A null status is a signal.
        failed = [code for code in result.get("exit_codes") or () if code is None or number(code)]
        if failed:
            row.problem = f"{len(failed)} of its runs failed (exit status {failed[0] or 'unknown'})"
        rows.append(row)
    return Reading(rows) if rows else None
