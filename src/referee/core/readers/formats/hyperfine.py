"""hyperfine's `--export-json`, or its text."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, durations, iterations, number, size, unfinished

OWN_LINES = (
    r"\s*+(?:$|Benchmark #?\d++:|Time \((?:mean|abs)|Range \(min|Warning: |Summary$|[\d.]++ (?:± ++[\d.]++ )?times )"
    r"|  \S.* ran$"
)
_TIME = r"([\d.]++) (s|ms|[µμu]s)"
_TITLE = re.compile(r"^[ \t]*+Benchmark #?\d++: (.*+)", re.M)
_MEAN = re.compile(rf"Time \((mean|abs) [^)\n]{{1,12}}\): ++{_TIME}[^\[\n]{{0,60}}\[User: {_TIME}, System: {_TIME}")
_RANGE = re.compile(rf"Range \(min \S++ max\): ++{_TIME} \S++ ++{_TIME} ++(\d++) runs")
_FAILED = "Ignoring non-zero exit code"


def read(source: DecodedOutput) -> Reading | None:
    return _from_json(source) or _from_text(source.text)


def _from_text(text: str) -> Reading | None:
    if not _MEAN.search(text):
        return None
    before, *parts = _TITLE.split(text)
    rows = [_row(name.strip(), body) for name, body in zip(parts[::2], parts[1::2], strict=True)]
    # Warnings go to standard error, where nothing says which command they are about.
    for row in rows if _FAILED in before else ():
        row.problem = "a command's runs failed; --export-json would say whose"
    return Reading(rows, gives_way=True, hint="only --export-json has the median") if rows else None


def _row(name: str, body: str) -> ReportRow:
    if len(found := _MEAN.findall(body)) != 1:
        return unfinished(name)
    kind, *figures = found[0]
    mean, user, system = map(duration, figures[::2], figures[1::2])
    values = {"time": mean, "mean": mean}
    if spread := _RANGE.search(body):
        values |= {"min": duration(spread[1], spread[2]), "max": duration(spread[3], spread[4])}
    values["cpu_time"] = duration(user.number + system.number)
    values |= iterations(spread[5] if spread else 1 if kind == "abs" else None)
    return ReportRow(name, values, problem="its runs failed" if _FAILED in body else None)


def _from_json(source: DecodedOutput) -> Reading | None:
    rows = []
    for result in source.entries("results", "command"):
        if not result.keys() & {"mean", "median"}:
            return None
        main = "median" if result.get("median") is not None else "mean"
        row = ReportRow(str(result["command"]), durations(result, "s", time=main, median="median", mean="mean"))
        row.values |= durations(result, "s", min="min", max="max")
        if "user" in result and "system" in result:
            row.values["cpu_time"] = duration(number(result["user"]) + number(result["system"]))
        if memory := result.get("memory_usage_byte"):
            row.values["peak_memory"] = size(max(memory))
        row.values |= iterations(len(result.get("times") or ()) or None)
        row.qualifier = ",".join(f"{key}={value}" for key, value in (result.get("parameters") or {}).items())
        # With `-i` a failing command is timed like any other. A null status is a signal.
        if failed := [code for code in result.get("exit_codes") or () if code is None or number(code)]:
            row.problem = f"{len(failed)} of its runs failed (exit status {failed[0] or 'unknown'})"
        rows.append(row)
    return Reading(rows) if rows else None
