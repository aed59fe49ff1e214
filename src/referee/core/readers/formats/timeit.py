"""Reads `python -m timeit`."""

import re
from statistics import fmean, median

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, iterations, number

OWN_LINES = r"\d++ loops?(?:, best of | -> )|raw times: |$"
_TIME = r"([\d.]++(?:e[-+]?\d++)?) (nsec|usec|msec|sec)"
_RESULT = re.compile(rf"^[ \t]*+(\d++) loops?, best of (\d++): {_TIME} per loop", re.M)


def read(output: DecodedOutput) -> Reading | None:
    if " per loop" not in output.text:
        return None
    rows: list[ReportRow] = []
    for loops, repeats, figure, unit in _RESULT.findall(output.text):
        best = duration(figure, unit)
        values = {"time": best, "min": best}
        if repeats == "1":  # the best of one is its mean
            values["mean"] = best
        totals = [] if rows else _raw_times(output)
        if totals:  # their median is steadier than their minimum
            values["time"] = values["median"] = duration(median(totals) / number(loops))
            values["mean"] = duration(fmean(totals) / number(loops))
        rows.append(ReportRow(values=values | iterations(number(loops) * number(repeats))))
    return Reading(rows) if rows else None


def _raw_times(output: DecodedOutput) -> list[float]:
    """Return the total seconds of each repeat, which `-v` prints."""
    lines = list(output.lines_with("raw times:"))
    if len(lines) != 1:
        return []
    return [duration(figure, unit).number for figure, unit in re.findall(rf" {_TIME}", lines[0])]
