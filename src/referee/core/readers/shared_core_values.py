"""Picks the values of a report that can stand in for a duration or a rate while two runs share a core.

On a shared core a median or a minimum misleads: a short sample either escapes the other run's time slices or includes a
whole one. A mean over all iterations, or a CPU time, is still fair.
"""

import re

from referee.core.readers.number_parsing import words_of
from referee.core.readers.reading import ReportRow
from referee.core.readers.registry import TOOLS

_TYPICAL_TIMES = ("time", "median", "mean")
_ORDER_STATISTIC = re.compile(r"median|med|min|minimum|best|fastest|max|maximum|worst|slowest|p\d+")
_THROUGHPUT_IS_FROM_THE_MEAN = ("pytest-benchmark", "benchmarkjs", "go", "criterion")


def mean_value_name(format: str, name: str, rows: list[ReportRow]) -> str | None:
    """Name the value that is the metric as a mean over all iterations, if every row has one."""
    if format not in TOOLS:
        # A script's own timer measures one stretch of time, unless its name says otherwise.
        for label in (name, *(row.name for row in rows)):
            if any(_ORDER_STATISTIC.fullmatch(word) for word in words_of(label)):
                return None
        return name
    if format == "gnu-time" or (name == "throughput" and format in _THROUGHPUT_IS_FROM_THE_MEAN):
        return name
    if name in (*_TYPICAL_TIMES, "throughput") and _can_stand_in("mean", name, rows):
        return "mean"
    return None


def cpu_value_name(format: str, name: str, rows: list[ReportRow]) -> str | None:
    """Name the value that is the metric on the harness's own CPU clock, if every row has one."""
    if format in TOOLS and name in (*_TYPICAL_TIMES, "cpu_time") and _can_stand_in("cpu_time", name, rows):
        return "cpu_time"
    return None


def _can_stand_in(substitute: str, name: str, rows: list[ReportRow]) -> bool:
    for row in rows:
        value = row.values.get(substitute)
        if value is None or value.coarse or value.unit != row.values[name].unit:
            return False
    return True
