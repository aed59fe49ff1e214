"""Reads benchmark.js's result lines, as `String(event.target)` prints them."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, rate, reciprocal

OWN_LINES = r".* ops/sec |(?:Fastest|Slowest) is "
_RESULT = re.compile(r"([\d,.]++) ops/sec ++[^\d\s]{1,4}[\d.]++% \(\d++ runs? sampled\)")
_ERRORED = re.compile(r"^[ \t]*+(\S.*): ++$", re.M)


def read(output: DecodedOutput) -> Reading | None:
    rows = []
    for line in output.lines_with(" ops/sec "):
        name, _, result = line.rpartition(" x ")  # a name can hold " x " too
        match = _RESULT.match(result.strip())
        if name and match:
            throughput = rate(match[1])
            mean = duration(reciprocal(throughput.number))
            rows.append(ReportRow(name.strip(), {"throughput": throughput, "time": mean, "mean": mean}))
    if not rows:
        return None
    rows += [ReportRow(name, problem="it threw") for name in _ERRORED.findall(output.text)]
    return Reading(rows)
