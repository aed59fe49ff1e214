"""benchmark.js's lines, as `String(event.target)` prints them."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, rate

OWN_LINES = r".* ops/sec |(?:Fastest|Slowest) is "
_RESULT = re.compile(r"([\d,.]++) ops/sec ++[^\d\s]{1,4}[\d.]++% \(\d++ runs? sampled\)")
_ERRORED = re.compile(r"^[ \t]*+(\S.*): ++$", re.M)


def read(source: DecodedOutput) -> Reading | None:
    rows = []
    for line in source.lines(" ops/sec "):
        name, _, result = line.rpartition(" x ")  # a name can hold " x " too
        if name and (match := _RESULT.match(result.strip())):
            speed = rate(match[1])
            mean = duration(speed.number and 1 / speed.number)
            rows.append(ReportRow(name.strip(), {"throughput": speed, "time": mean, "mean": mean}))
    errored = [ReportRow(name, problem="it threw") for name in _ERRORED.findall(source.text)] if rows else []
    return Reading(rows + errored) if rows else None
