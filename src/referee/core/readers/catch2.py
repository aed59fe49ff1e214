"""The benchmarks in Catch2's console report, versions 2 and 3."""

import re

from referee.core.readers.reading import SECONDS, Reading, Row, duration, iterations
from referee.core.readers.source import Source

OWN_LINES = r"Randomness seeded|.*\d (?:[num]?s|m)\b"
_HEADER = re.compile(r"benchmark name ++samples ++iterations ++(estimated|est run time|mean)")
_FAILED = "Benchmark failed"


def read(source: Source) -> Reading | None:
    if not _HEADER.search(source.text):
        return None
    rows: list[Row] = []
    wrapped: list[str] = []  # the lines since the last blank one or rule
    case, columns, waiting = "", None, None
    for line in source.text.split("\n"):
        words = line.split()
        if header := _HEADER.search(line):
            columns = header[1]
        elif not words or line.strip().startswith(("-----", ".....", "=====")):
            if line.strip().startswith("-----") and wrapped:
                case = " ".join(wrapped)
            wrapped = []
        elif _FAILED in line:
            name, _, why = line.partition(_FAILED)
            row = waiting or Row(" ".join([*wrapped, name.strip()]).strip(), qualifier=case)
            row.problem = f"it failed {why.strip()}"
            rows += [] if waiting else [row]
            wrapped, waiting = [], None
        elif len(words) == 6 and line[0] == " " and _is_time(words[:2]):
            if waiting:  # the mean is first on the row after the name's
                waiting.values = dict.fromkeys(("time", "mean"), duration(*words[:2])) | waiting.values
                waiting.problem, waiting = None, None
        elif columns and len(words) >= 4 and _is_time(words[-2:]) and "".join(words[-4:-2]).isdigit():
            row = Row(" ".join([*wrapped, *line.strip().rsplit(None, 4)[:-4]]), qualifier=case)
            row.values = iterations(int(words[-4]) * int(words[-3]))
            if columns == "mean":  # --benchmark-no-analysis
                row.values = dict.fromkeys(("time", "mean"), duration(*words[-2:])) | row.values
            else:
                row.problem, waiting = "its mean is missing", row
            rows.append(row)
            wrapped = []
        elif words[:2] not in (["mean", "low"], ["std", "dev"]):
            wrapped.append(line.strip())
    return Reading(rows, exits={42}) if rows else None


def _is_time(words: list[str]) -> bool:
    return words[1] in SECONDS and words[0].lstrip("-")[:1].isdigit()
