"""Edit markers: in a file that has them, only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END may change."""

import itertools
import re
from collections.abc import Iterator

START, END = "EVOLVE-BLOCK-START", "EVOLVE-BLOCK-END"
# A marker begins its line or a comment, in any language's style.
_MARKER = re.compile(r"(?:^|[#/*;%!'\"-]|\bREM\b)[ \t]*+EVOLVE-BLOCK-(START|END)\b", re.IGNORECASE)


def has_markers(text: str) -> bool:
    return any(_markers(line) for line in _lines(text))


def imbalance(text: str) -> str | None:
    """Says which marker has no partner, if one has none."""
    opened_at = None
    for number, line in enumerate(_lines(text), 1):
        for marker in _markers(line):
            if marker == "START" and opened_at:
                return f"line {number} has {START} inside the block that line {opened_at} began"
            if marker == "END" and not opened_at:
                return f"line {number} has {END} with no {START} before it"
            opened_at = number if marker == "START" else None
    return f"line {opened_at} has {START} with no {END} after it" if opened_at else None


def violation(old: str, new: str) -> str | None:
    """Describes the first change to a marker, or outside the blocks, to follow the file's name."""
    if not has_markers(old):
        added = (number for number, line in enumerate(_lines(new), 1) if _markers(line))
        return next((f"adds an edit marker at line {number}" for number in added), None)
    for before, after in itertools.zip_longest(_fixed_lines(old), _fixed_lines(new), fillvalue=(0, None)):
        (old_number, old_line), (new_number, new_line) = before, after
        if old_line == new_line:
            continue
        if old_line and _markers(old_line) and not _is_still_there(old_line, old, new):
            return f"changes the edit marker at line {old_number}"
        if new_line and _markers(new_line) and not _is_still_there(new_line, old, new):
            return f"adds an edit marker at line {new_number}"
        return f"changes line {new_number or old_number}, which is outside {START} and {END}"
    return None


def _is_still_there(line: str, old: str, new: str) -> bool:
    return _lines(old).count(line) == _lines(new).count(line)


def _lines(text: str) -> list[str]:
    """An editor may change the style of the line endings, or add the last one."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def _markers(line: str) -> list[str]:
    return [marker.upper() for marker in _MARKER.findall(line)]


def _fixed_lines(text: str) -> Iterator[tuple[int, str | None]]:
    """Yields the markers' lines and those outside the blocks, with their numbers."""
    is_inside = False
    for number, line in enumerate(_lines(text), 1):
        markers = _markers(line)
        if markers or not is_inside:
            yield number, line
        if markers:
            is_inside = markers[-1] == "START"
