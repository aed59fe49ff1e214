"""`METRIC name=value` lines, on either stream."""

import re
from collections import defaultdict

from referee.core.readers.number_parsing import parse_figure
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, only, refused

OWN_LINES = r"[ \t]*+METRIC[ \t]++[^\s=]++[ \t]*+="
_LINE = re.compile(r"METRIC[ \t]++([^\s=]++)[ \t]*+=(.*)")


def read(source: DecodedOutput) -> Reading | None:
    found = printed(source)
    return Reading([ReportRow(values={name: only(values) for name, values in found.items()})]) if found else None


def printed(source: DecodedOutput) -> dict[str, list[ReportValue]]:
    found: dict[str, list[ReportValue]] = defaultdict(list)
    for line in source.lines("METRIC"):
        if match := _LINE.match(line):
            found[match[1]].append(parse_figure(match[2]) or refused(f"is {match[2][:40]!r}, which is not a number"))
    return found
