"""benchmark.js's lines, as `String(event.target)` prints them."""

import re

from referee.core.readers.reading import Reading, Row, duration, rate
from referee.core.readers.source import Source

OWN_LINES = r".* ops/sec |(?:Fastest|Slowest) is "
_RESULT = re.compile(r"([\d,.]++) ops/sec ++[^\d\s]{1,4}[\d.]++% \(\d++ runs? sampled\)")
_ERRORED = re.compile(r"^[ \t]*+(\S.*): ++$", re.M)


def read(source: Source) -> Reading | None:
    rows = []
    for line in source.lines(" ops/sec "):
        name, _, result = line.rpartition(" x ")  # a name can hold " x " too
        if name and (match := _RESULT.match(result.strip())):
            speed = rate(match[1])
            mean = duration(speed.number and 1 / speed.number)
            rows.append(Row(name.strip(), {"throughput": speed, "time": mean, "mean": mean}))
    errored = [Row(name, problem="it threw") for name in _ERRORED.findall(source.text)] if rows else []
    return Reading(rows + errored) if rows else None
