"""Reads several `METRIC` lines that are durations as a suite, with one benchmark for each line."""

from referee.core.readers.formats import metric_lines
from referee.core.readers.number_parsing import scale_of_name
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, duration, printed_once, scaled

OWN_LINES = metric_lines.OWN_LINES


def read(output: DecodedOutput) -> Reading | None:
    printed = metric_lines.values_by_name(output)
    rows = []
    for name, values in printed.items():
        times = list(filter(None, (_as_duration(name, value) for value in values)))
        if times:
            rows.append(ReportRow(name, {"time": printed_once(times)}))
    # Unless this format was asked for, there must be several lines, and all of them must be durations.
    looks_like_suite = len(rows) > 1 and len(rows) == len(printed)
    return Reading(rows) if rows and (output.format_known or looks_like_suite) else None


def _as_duration(name: str, value: ReportValue) -> ReportValue | None:
    factor, unit = 1.0, value.unit
    if not unit:
        factor, unit = scale_of_name(name) or (1.0, None)
    if unit != "seconds" or value.out_of:
        return None
    return value if value.problem else duration(scaled(value.number, factor))
