"""Reads `cargo bench` with Rust's own harness, and Criterion's `--output-format bencher`."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, orphan_row, rate, unfinished_row

OWN_LINES = r"test |running \d++ test|$"
_BENCH = re.compile(r"bench: *+([\d,.]++) (\w++)/iter(?: \(\+/- [\d,.]++\))?(?: = ([\d,.]++) MB/s)?")
_STARTED = re.compile(r"[ \t]*+test (?!result: )(.+?) \.\.\.(?: |$)")
_OUTCOME = re.compile(r"(ok|FAILED|ignored)(?:,.*+| [<(].*+)?")


def read(output: DecodedOutput) -> Reading | None:
    if "bench:" not in output.text:
        return None
    rows: list[ReportRow] = []
    # A name is printed before its benchmark runs, so the benchmark's own output can come between it and the figure.
    pending = None
    for line in output.text.split("\n"):
        if started := _STARTED.match(line):
            name = started[1].strip()
            line = line[started.end() :]
            pending = unfinished_row(name)
            pending.aliases = [name.rpartition("::")[2]]
            rows.append(pending)
        if match := _BENCH.search(line):
            if not pending:
                rows.append(orphan_row(line))
                continue
            pending.values["time"] = duration(match[1], match[2])
            if match[3]:
                pending.values["throughput"] = rate(match[3], 1e6)
            pending.problem = None
            pending = None
        elif pending and (outcome := _OUTCOME.fullmatch(line.strip())):
            pending.skipped = outcome[1] == "ignored"
            pending.problem = "it was ignored" if pending.skipped else "it failed"
            if outcome[1] == "ok":  # it was a test, not a benchmark
                rows.pop()
            pending = None
    measured = {row.name for row in rows if row.values}
    if not measured:
        return None
    return Reading([row for row in rows if not (row.skipped and row.name in measured)])
