"""The one number in a command's output."""

import re
from itertools import islice

from referee.core.readers.number_parsing import FIGURE, value_of
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, refused

# Digits such as `1,5` or `1 234` are no number, but whatever stands beside them is not alone either.
_UNCLEAR = r"(?P<unclear>\d++(?:[.,:_'’ \u202f-]\d++)++)"
_NUMBER = re.compile(rf"(?<![\w.,/'’−+-])(?<!\d:)(?:{FIGURE}|{_UNCLEAR})")
OWN_LINES = rf".*?{_NUMBER.pattern}"


def numbers(text: str) -> list[ReportValue]:
    """The first few numbers. `11/15` is one, and so is `11/15 (73%)`."""
    found: list[ReportValue] = []
    for value in islice(filter(None, map(_value, _NUMBER.finditer(text))), 6):
        last = found[-1] if found else None
        if not (last and last.out_of and value.unit == "percent" and _is_share(last, value)):
            found.append(value)
    return found


def _value(match: re.Match[str]) -> ReportValue | None:
    return refused(f"is {match[0][:40]!r}, which is not one number") if match["unclear"] else value_of(match)


def _is_share(fraction: ReportValue, share: ReportValue) -> bool:
    return abs(100 * fraction.number / (fraction.out_of or 1) - share.number) < 1


def read(source: DecodedOutput) -> Reading | None:
    if not (found := numbers(source.text)):
        return None
    shown = ", ".join(match[0][:40] for match in islice(_NUMBER.finditer(source.text), 5))
    value = found[0] if len(found) == 1 else refused(f"must be the only number printed, but there are several: {shown}")
    return Reading([ReportRow(values={"value": value})])
