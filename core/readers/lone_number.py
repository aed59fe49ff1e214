"""The one number in a command's output."""

import re
from itertools import islice

from referee.core.readers.figures import FIGURE, value_of
from referee.core.readers.reading import Reading, Row, Value, refused
from referee.core.readers.source import Source

_NUMBER = re.compile(rf"(?<![\w.,/'’−+-])(?<!\d:){FIGURE}")
OWN_LINES = rf".*?{_NUMBER.pattern}"


def numbers(text: str) -> list[Value]:
    """The first few numbers. `11/15` is one, and so is `11/15 (73%)`."""
    found: list[Value] = []
    for value in islice(filter(None, map(value_of, _NUMBER.finditer(text))), 6):
        last = found[-1] if found else None
        if not (last and last.out_of and value.unit == "percent" and _is_share(last, value)):
            found.append(value)
    return found


def _is_share(fraction: Value, share: Value) -> bool:
    return abs(100 * fraction.number / (fraction.out_of or 1) - share.number) < 1


def read(source: Source) -> Reading | None:
    if not (found := numbers(source.text)):
        return None
    shown = ", ".join(f"{value.number:g}" for value in found[:5])
    value = found[0] if len(found) == 1 else refused(f"must be the only number printed, but there are several: {shown}")
    return Reading([Row(values={"value": value})])
