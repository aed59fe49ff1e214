"""Reads an output that has exactly one number in it."""

import re
from itertools import islice

from referee.core.readers.number_parsing import NUMBER_WITH_UNIT, value_of
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, invalid_value

# Digits such as `1,5` or `1 234` cannot be read, but they still count, so that another number is not taken to be alone.
_UNCLEAR = r"(?P<unclear>\d++(?:[.,:_'’ \u202f-]\d++)++)"
_NUMBER = re.compile(rf"(?<![\w.,/'’−+-])(?<!\d:)(?:{NUMBER_WITH_UNIT}|{_UNCLEAR})")
OWN_LINES = rf".*?{_NUMBER.pattern}"


def numbers(text: str) -> list[ReportValue]:
    """Return the first few numbers in the text. `11/15` counts as one, and so does `11/15 (73%)`."""
    values: list[ReportValue] = []
    all_values = filter(None, map(_value, _NUMBER.finditer(text)))
    for value in islice(all_values, 6):
        if not (values and _restates_as_percent(value, values[-1])):
            values.append(value)
    return values


def _value(match: re.Match[str]) -> ReportValue | None:
    return invalid_value(f"is {match[0][:40]!r}, which is not one number") if match["unclear"] else value_of(match)


def _restates_as_percent(value: ReportValue, previous: ReportValue) -> bool:
    if value.unit != "percent" or not previous.out_of:
        return False
    return abs(100 * previous.number / previous.out_of - value.number) < 1


def read(output: DecodedOutput) -> Reading | None:
    values = numbers(output.text)
    if not values:
        return None
    value = values[0]
    if len(values) > 1:
        shown = ", ".join(match[0][:40] for match in islice(_NUMBER.finditer(output.text), 5))
        value = invalid_value(f"must be the only number printed, but there are several: {shown}")
    return Reading([ReportRow(values={"value": value})])
