"""`cargo bench` with Rust's own harness, and Criterion's `--output-format bencher`."""

import re

from referee.core.readers.reading import Reading, Row, duration, rate
from referee.core.readers.source import Source

OWN_LINES = r"test |running \d++ test|$"
_BENCH = re.compile(r"bench: *+([\d,.]++) (\w++)/iter(?: \(\+/- [\d,.]++\))?(?: = ([\d,.]++) MB/s)?")


def read(source: Source) -> Reading | None:
    if "bench:" not in source.text:
        return None
    rows = []
    for line in source.lines(" ... "):
        name, _, result = line.rpartition(" ... ")
        if not name.startswith("test "):
            continue
        name = name.removeprefix("test ").strip()
        row = Row(name, aliases=[name.rpartition("::")[2]])
        if match := _BENCH.match(result):
            row.values["time"] = duration(match[1], match[2])
            if match[3]:
                row.values["throughput"] = rate(match[3], 1e6)
        elif result.startswith(("FAILED", "ignored")):
            row.skipped = result.startswith("ignored")
            row.problem = "it was ignored" if row.skipped else "it failed"
        else:
            continue
        rows.append(row)
    measured = {row.name for row in rows if row.values}
    return Reading([row for row in rows if not (row.skipped and row.name in measured)]) if measured else None
