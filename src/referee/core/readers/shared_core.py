"""Which of a report's values can stand in for a duration or a rate while two runs share a core.

There a median or a minimum misleads: a short sample either escapes the other side's time slices or takes a whole one.
"""

import re

from referee.core.readers.number_parsing import words_of
from referee.core.readers.reading import ReportRow
from referee.core.readers.registry import TOOLS

_TYPICAL = ("time", "median", "mean")
_ORDER_STATISTIC = re.compile(r"median|med|min|minimum|best|fastest|max|maximum|worst|slowest|p\d+")
_RATE_OF_THE_MEAN = ("pytest-benchmark", "benchmarkjs", "go", "criterion")


def mean(format: str, name: str, rows: list[ReportRow]) -> str | None:
    if format not in TOOLS:  # a script's own timer is one span, unless its name says otherwise
        words = (word for label in (name, *(row.name for row in rows)) for word in words_of(label))
        return None if any(map(_ORDER_STATISTIC.fullmatch, words)) else name
    if format == "gnu-time" or (name == "throughput" and format in _RATE_OF_THE_MEAN):
        return name
    return "mean" if name in (*_TYPICAL, "throughput") and _all_have("mean", name, rows) else None


def cpu(format: str, name: str, rows: list[ReportRow]) -> str | None:
    fits = format in TOOLS and name in (*_TYPICAL, "cpu_time")
    return "cpu_time" if fits and _all_have("cpu_time", name, rows) else None


def _all_have(other: str, name: str, rows: list[ReportRow]) -> bool:
    pairs = ((row.values.get(other), row.values[name]) for row in rows)
    return all(value and value.unit == own.unit and not value.coarse for value, own in pairs)
