"""The benchmarks in Catch2's console report, versions 2 and 3."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import (
    Reading,
    ReportRow,
    ReportValue,
    duration,
    iterations,
    stray,
    unfinished,
    ungrouped,
)

OWN_LINES = r"Randomness seeded|.*\d (?:[num]?s|m)\b"
_HEADER = re.compile(r"benchmark name ++(?=samples ++iterations ++(estimated|est run time|mean))")
# Numbers follow the program's locale. The unit keeps a time under 1,000, so its comma is a decimal one.
_TIME = r"(-?\d++(?:[.,]\d++)?+(?:e[-+]?\d++)?+) ([num]?s|m)(?![a-z])"
_COUNT = r"(\d++(?:[.,'’\u202f]\d{3}| \d{3}(?=  ))*+)"
_STARTED = re.compile(rf"(?<=\s){_COUNT} ++{_COUNT} ++{_TIME}")
_ESTIMATES = re.compile(rf"(?<=\s){_TIME} ++{_TIME} ++{_TIME}")
_FAILED = "Benchmark failed"


def read(source: DecodedOutput) -> Reading | None:
    if not _HEADER.search(source.text):
        return None
    rows: list[ReportRow] = []
    wrapped: list[str] = []  # the lines since the last blank one or rule
    case, columns, width, waiting, has_spread = "", None, 0, None, True
    for line in source.text.split("\n"):
        if header := _HEADER.search(line):
            columns, width = header[1], header.end()
        elif not line.strip() or line.strip().startswith(("-----", "." * 40, "=====")):
            if line.strip().startswith("-----") and wrapped:
                case = " ".join(map(str.strip, wrapped))
            wrapped = []
        elif _FAILED in line:
            name, _, why = line.partition(_FAILED)
            row = waiting or ReportRow(_name([*wrapped, name], width), qualifier=case)
            row.problem = f"it failed {why.strip()}"
            rows += [] if waiting else [row]
            wrapped, waiting = [], None
        elif columns and (match := _ESTIMATES.search(line)):
            if waiting:  # the mean is first on the row after the name's, and the spread is below it
                waiting.values, waiting.problem = _mean(match[1], match[2]) | waiting.values, None
            elif has_spread:
                rows.append(stray(line))
            wrapped, waiting, has_spread = [], None, not waiting
        elif columns and (match := _STARTED.search(line)):
            name = _name([*wrapped, line[: match.start()]], width)
            row = unfinished(name, case) if name else stray(line)
            samples, in_each = (int(re.sub(r"\D", "", figure)) for figure in match.groups()[:2])
            row.values, waiting = iterations(samples * in_each), row if name else None
            if columns == "mean" and name:  # --benchmark-no-analysis
                row.values, row.problem, waiting = _mean(match[3], match[4]) | row.values, None, None
            rows.append(row)
            wrapped = []
        elif line.split()[:2] not in (["mean", "low"], ["std", "dev"]):
            wrapped.append(line)
    return Reading(rows, exits={42}) if rows else None


def _name(lines: list[str], width: int) -> str:
    """The first column, up to where the benchmark's own output starts in the second."""
    parts = []
    for line in lines:
        is_cut = bool(line[width:].strip()) and line[width - 1 : width] == " "
        parts.append(line[:width].strip() if is_cut else line.strip())
        if is_cut:
            break
    return " ".join(filter(None, parts))


def _mean(figure: str, unit: str) -> dict[str, ReportValue]:
    return dict.fromkeys(("time", "mean"), duration(ungrouped(figure), unit))
