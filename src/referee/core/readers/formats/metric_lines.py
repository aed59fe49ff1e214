"""Reads `METRIC name=value` lines, on either stream."""

import re
from collections import defaultdict

from referee.core.readers.number_parsing import parse_value
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, invalid_value, printed_once

OWN_LINES = r"[ \t]*+METRIC[ \t]++[^\s=]++[ \t]*+="
_LINE = re.compile(r"METRIC[ \t]++([^\s=]++)[ \t]*+=(.*)")


def read(output: DecodedOutput) -> Reading | None:
    values = {name: printed_once(repeats) for name, repeats in values_by_name(output).items()}
    return Reading([ReportRow(values=values)]) if values else None


def values_by_name(output: DecodedOutput) -> dict[str, list[ReportValue]]:
    values: dict[str, list[ReportValue]] = defaultdict(list)
    for line in output.lines_with("METRIC"):
        if match := _LINE.match(line):
            name, text = match.groups()
            values[name].append(parse_value(text) or invalid_value(f"is {text[:40]!r}, which is not a number"))
    return values
