"""`python -m timeit`."""

import re
from statistics import fmean, median

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, iterations, number

OWN_LINES = r"\d++ loops?(?:, best of | -> )|raw times: |$"
_TIME = r"([\d.]++(?:e[-+]?\d++)?) (nsec|usec|msec|sec)"
_RESULT = re.compile(rf"^[ \t]*+(\d++) loops?, best of (\d++): {_TIME} per loop", re.M)


def read(source: DecodedOutput) -> Reading | None:
    rows = []
    for loops, repeats, figure, unit in _RESULT.findall(source.text) if " per loop" in source.text else ():
        rows.append(ReportRow(values=dict.fromkeys(("time", "min"), duration(figure, unit))))
        if repeats == "1":  # the best of one is its mean
            rows[-1].values["mean"] = duration(figure, unit)
        raw = list(source.lines("raw times:")) if len(rows) == 1 else []
        # With -v each repeat's total is there, and their median is steadier than their minimum.
        if len(raw) == 1 and (totals := [duration(*found).number for found in re.findall(rf" {_TIME}", raw[0])]):
            rows[0].values |= dict.fromkeys(("time", "median"), duration(median(totals) / number(loops)))
            rows[0].values["mean"] = duration(fmean(totals) / number(loops))
        rows[-1].values |= iterations(number(loops) * number(repeats))
    return Reading(rows) if rows else None
