"""Reads `name: value` and `name = value` in free text, one or several to a line."""

import re
from collections.abc import Iterator

from referee.core.readers.formats import metric_lines
from referee.core.readers.number_parsing import NUMBER_WITH_UNIT, value_of
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, printed_once

OWN_LINES = r"(?!)"  # only the chosen name's line is the metric's: `checksum: 7` is behaviour
_PAIR = re.compile(rf"[:=][ \t]*+{NUMBER_WITH_UNIT}")
# A label is the words that run up to the colon. Matching them on reversed text keeps the search linear.
_WORD = r"[\w./@()-]++(?<=[^\W\d]|\()"
_LABEL_BACKWARDS = re.compile(rf"""[ \t]*+["']?({_WORD}(?: {_WORD})*+)""")
_METRIC_LINE = re.compile(rf"^{metric_lines.OWN_LINES}.*", re.M)
_FILE_NAME = re.compile(r"\.[a-z]{1,4}$")
_MAX_LABEL = 120
_MAX_PAIRS = 100_000


def labelled_values(text: str) -> Iterator[tuple[str, ReportValue]]:
    """Yield each label, with `_` for its spaces, and its value."""
    end = 0
    for match in _PAIR.finditer(text):
        before = text[max(end, match.start() - _MAX_LABEL) : match.start()]
        if _suffix_is_next_label(match):
            end = match.end("number")
            value = value_of(_PAIR.match(text, match.start(), end) or match)
        else:
            end = match.end()
            value = value_of(match)
        # As in `shop.py:12`.
        is_line_number = match[0][0] == ":" and match[0][1] != " " and _FILE_NAME.search(before[-6:])
        if not value or is_line_number:
            continue
        if reversed_label := _LABEL_BACKWARDS.match(before[::-1]):
            yield reversed_label[1][::-1].replace(" ", "_"), value


def _suffix_is_next_label(match: re.Match[str]) -> bool:
    """Say whether the word after the number is not its unit but starts the next label, as in `loss=0.3 acc=0.9`."""
    if not (match["suffix"] and match["gap"]):
        return False
    value = value_of(match)
    return value is None or value.unit is None or match.string.startswith((":", "="), match.end())


def read(output: DecodedOutput) -> Reading | None:
    json_error = output.json_error()
    if json_error:  # the keys of half a report must not be read as results
        return Reading([ReportRow(problem=json_error)])
    spellings: dict[str, str] = {}  # labels that differ only in case are one, spelt as it first appeared
    printed: dict[str, list[ReportValue]] = {}
    for index, (label, value) in enumerate(labelled_values(_METRIC_LINE.sub("", output.text))):
        if index == _MAX_PAIRS:
            problem = f"it has over {_MAX_PAIRS:,} named values; print a METRIC line instead"
            return Reading([ReportRow(problem=problem)])
        label = spellings.setdefault(label.lower(), label)
        printed.setdefault(label, []).append(value)
    values = {label: printed_once(repeats) for label, repeats in printed.items()}
    return Reading([ReportRow(values=values)]) if values else None
