"""`cargo bench` with Rust's own harness, and Criterion's `--output-format bencher`."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, rate, stray, unfinished

OWN_LINES = r"test |running \d++ test|$"
_BENCH = re.compile(r"bench: *+([\d,.]++) (\w++)/iter(?: \(\+/- [\d,.]++\))?(?: = ([\d,.]++) MB/s)?")
_STARTED = re.compile(r"[ \t]*+test (?!result: )(.+?) \.\.\.(?: |$)")
_OUTCOME = re.compile(r"(ok|FAILED|ignored)(?:,.*+| [<(].*+)?")


def read(source: DecodedOutput) -> Reading | None:
    if "bench:" not in source.text:
        return None
    rows: list[ReportRow] = []
    waiting = None  # the name is printed before the benchmark runs, so its messages come between it and the figure
    for line in source.text.split("\n"):
        if started := _STARTED.match(line):
            name = started[1].strip()
            waiting, line = unfinished(name), line[started.end() :]
            waiting.aliases = [name.rpartition("::")[2]]
            rows.append(waiting)
        if match := _BENCH.search(line):
            if not waiting:
                rows.append(stray(line))
                continue
            waiting.values["time"] = duration(match[1], match[2])
            if match[3]:
                waiting.values["throughput"] = rate(match[3], 1e6)
            waiting.problem, waiting = None, None
        elif waiting and (outcome := _OUTCOME.fullmatch(line.strip())):
            waiting.skipped = outcome[1] == "ignored"
            waiting.problem = "it was ignored" if waiting.skipped else "it failed"
            if outcome[1] == "ok":  # a test
                rows.pop()
            waiting = None
    measured = {row.name for row in rows if row.values}
    return Reading([row for row in rows if not (row.skipped and row.name in measured)]) if measured else None
