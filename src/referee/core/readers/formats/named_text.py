"""`name: value` and `name = value` in free text, one or several to a line."""

import re
from collections.abc import Iterator

from referee.core.readers.formats import metric_lines
from referee.core.readers.number_parsing import FIGURE, value_of
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, only

OWN_LINES = r"(?!)"  # only the chosen name's line is the metric's: `checksum: 7` is behaviour
_PAIR = re.compile(rf"[:=][ \t]*+{FIGURE}")
# Matched against the reversed text before the colon, which keeps it linear: the words that run up to it.
_WORD = r"[\w./@()-]++(?<=[^\W\d]|\()"
_LABEL_BACKWARDS = re.compile(rf"""[ \t]*+["']?({_WORD}(?: {_WORD})*+)""")
_METRIC_LINE = re.compile(rf"^{metric_lines.OWN_LINES}.*", re.M)
_FILE_NAME = re.compile(r"\.[a-z]{1,4}$")
_MAX_LABEL = 120
_MAX_PAIRS = 100_000


def pairs(text: str) -> Iterator[tuple[str, ReportValue]]:
    """Each label, with `_` for its spaces, and its value."""
    end = 0
    for match in _PAIR.finditer(text):
        before = text[max(end, match.start() - _MAX_LABEL) : match.start()]
        value = value_of(match)
        # A word after the number that is no unit starts the next label: `loss=0.3 acc=0.9`.
        is_label = (
            match["suffix"] and match["gap"] and (text.startswith((":", "="), match.end()) or not _has_unit(value))
        )
        if is_label:
            value = value_of(_PAIR.match(text, match.start(), match.end("number")) or match)
        end = match.end("number") if is_label else match.end()
        is_place = match[0][1] != " " and match[0][0] == ":" and _FILE_NAME.search(before[-6:])  # shop.py:12
        if value and not is_place and (label := _LABEL_BACKWARDS.match(before[::-1])):
            yield label[1][::-1].replace(" ", "_"), value


def _has_unit(value: ReportValue | None) -> bool:
    return value is not None and value.unit is not None


def read(source: DecodedOutput) -> Reading | None:
    if fault := source.json_fault():  # the keys of half a report are no result
        return Reading([ReportRow(problem=fault)])
    found: dict[str, tuple[str, list[ReportValue]]] = {}
    for index, (label, value) in enumerate(pairs(_METRIC_LINE.sub("", source.text))):
        if index == _MAX_PAIRS:
            return Reading([ReportRow(problem=f"it has over {_MAX_PAIRS:,} named values; print a METRIC line instead")])
        found.setdefault(label.lower(), (label, []))[1].append(value)
    return Reading([ReportRow(values={label: only(values) for label, values in found.values()})]) if found else None
