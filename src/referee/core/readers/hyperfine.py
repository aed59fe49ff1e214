"""hyperfine's `--export-json`."""

from referee.core.readers.reading import Reading, Row, duration, durations, iterations, number, size
from referee.core.readers.source import Source

OWN_LINES = (
    r"\s*+(?:$|Benchmark #?\d++:|Time \((?:mean|abs)|Range \(min|Warning: |Summary$|[\d.]++ (?:± ++[\d.]++ )?times )"
    r"|  \S.* ran$"
)


def read(source: Source) -> Reading | None:
    rows = []
    for result in source.entries("results", "command"):
        if not result.keys() & {"mean", "median"}:
            return None
        main = "median" if result.get("median") is not None else "mean"
        row = Row(str(result["command"]), durations(result, "s", time=main, median="median", mean="mean"))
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
