"""Several `METRIC` lines that are durations, as the rows of one metric."""

from referee.core.readers.formats import metric_lines
from referee.core.readers.number_parsing import scale_of_name
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, duration, only, scaled

OWN_LINES = metric_lines.OWN_LINES


def read(source: DecodedOutput) -> Reading | None:
    """Unless this format was asked for, there must be several lines, and no other kind of value among them."""
    found = metric_lines.printed(source)
    times = {name: [time for value in values if (time := _duration(name, value))] for name, values in found.items()}
    rows = [ReportRow(name, {"time": only(values)}) for name, values in times.items() if values]
    return Reading(rows) if rows and (source.expected or len(rows) == len(found) > 1) else None


def _duration(name: str, value: ReportValue) -> ReportValue | None:
    factor, unit = (1.0, value.unit) if value.unit else scale_of_name(name) or (1.0, None)
    if unit != "seconds" or value.out_of:
        return None
    return value if value.problem else duration(scaled(value.number, factor))
