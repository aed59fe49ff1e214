"""Reads airspeed velocity: what `asv run` prints, or a result file of its version 2."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import SECONDS, Reading, ReportRow, ReportValue, duration, number, size

OWN_LINES = r""  # asv shows nothing of what a benchmark prints, unless it fails
# Without UTF-8, asv writes `-` for the dot and `~` for the plus-minus sign.
_RESULT = re.compile(r"^\[ *+[\d.]++%\] [·-]{3} (?!Running \(|Setting up )(\S++)[ \n]++(\S[^\n]*+)\n?", re.M)
_FIGURE = re.compile(r"(-?[\d.]++(?:e[-+]?\d++)?)(?:[±~][\d.]++(?:e[-+]?\d++)?)?([a-zA-Zμµ]*+)")
_RULER = re.compile(r"(?:\[ *+[\d.]++%\] [·-]{3})?(?: ++=++)++ *+")
_BYTES = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_FAILED_BENCHMARK = 2


def read(output: DecodedOutput) -> Reading | None:
    rows = list(_from_json(output)) or list(_from_text(output))
    return Reading(rows, valid_exit_codes={_FAILED_BENCHMARK}) if rows else None


def _from_json(output: DecodedOutput) -> Iterator[ReportRow]:
    for document in output.json_objects("result_columns"):
        for name, cells in document["results"].items():
            fields = dict(zip(document["result_columns"], cells, strict=False))  # asv leaves out empty last cells
            combinations = list(itertools.product(*(map(_as_printed, values) for values in fields["params"])))
            results = fields["result"] or [None] * len(combinations)
            for parameters, result in zip(combinations, results, strict=True):
                yield _row(name, parameters, result)


def _as_printed(parameter: str) -> str:
    """A result file has each parameter's repr, and a table its plain text. A row is named alike in both."""
    match = re.fullmatch(r"u?'(.+)'|<class '(.+)'>", parameter)
    return (match[1] or match[2]) if match else parameter


def _from_text(output: DecodedOutput) -> Iterator[ReportRow]:
    matches = [match for match in _RESULT.finditer(output.text) if not match[1].startswith("=")]
    for match, following in itertools.zip_longest(matches, matches[1:]):
        name, status = match[1], match[2].strip()
        below = output.text[match.end() : following.start() if following else None].split("\n")
        if _RULER.fullmatch(below[0]):
            for parameters, cell in _table_cells(below):
                yield _row(name, parameters, cell)
        elif _kind(name) or name.startswith("..."):  # asv cuts the start off a name that is too long for the line
            yield _row(name, (), status)


def _table_cells(lines: list[str]) -> Iterator[tuple[Sequence[str], str]]:
    """Yield each result with its parameters. asv moves the last parameters into columns, as far as they fit."""
    starts = [match.start() for match in re.finditer("=+", lines[0])]
    rulers = [index for index, line in enumerate(lines) if _RULER.fullmatch(line)]

    def cells(line: str) -> list[str]:
        return [line[start:end].strip() for start, end in itertools.zip_longest(starts, starts[1:])]

    if cells(lines[1])[0] == "--":
        first_result = starts.index(list(re.finditer("-+", lines[2]))[-1].start())
        headings, body = [[heading] for heading in cells(lines[3])[first_result:]], lines[5 : rulers[2]]
    else:
        first_result, headings, body = len(starts) - 1, [[]], lines[3 : rulers[1]]
    for row in map(cells, body):
        for heading, result in zip(headings, row[first_result:], strict=True):
            yield [*row[:first_result], *heading], result


def _kind(name: str) -> str:
    """asv tells what a benchmark measures by the start of its name."""
    match = re.match(r"(time|timeraw|peakmem|mem|track)_|(Time|Timeraw|PeakMem|Mem|Track)[A-Z_]", name.split(".")[-1])
    return (match[1] or match[2]).lower() if match else ""


def _row(name: str, parameters: Sequence[str], result: Any) -> ReportRow:
    """`result` is a number in its base unit, or the text of a table."""
    qualifier = ", ".join(parameters).replace(" / ", ", ")
    label = f"{name}({qualifier})" if parameters else name
    if result is None or result == "failed":
        return ReportRow(label, problem="it failed; asv's --show-stderr says why")
    if result == "n/a" or (isinstance(result, float) and math.isnan(result)):
        return ReportRow(label, problem="it was skipped", skipped=True)
    figure, unit = result, ""
    if isinstance(result, str):
        match = _FIGURE.fullmatch(result)
        if not match:
            return ReportRow(label, problem=f"its result, {result[:40]!r}, is not a number")
        figure, unit = match.groups()
    return ReportRow(label, _values(_kind(name), figure, unit))


def _values(kind: str, figure: Any, unit: str) -> dict[str, ReportValue]:
    if kind in ("time", "timeraw") or (not kind and unit in SECONDS):
        return dict.fromkeys(("time", "median"), duration(figure, unit or "s"))
    if kind in ("peakmem", "mem"):
        return {"peak_memory" if kind == "peakmem" else "size": size(figure, _BYTES[unit])}
    # A tracked value has a suffix only in a table, and only if its unit is seconds or bytes.
    if not unit:
        return {"value": ReportValue(number(figure))}
    return {"value": ReportValue((size(figure, _BYTES[unit]) if unit in _BYTES else duration(figure, unit)).number)}
