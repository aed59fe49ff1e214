"""Makes an input that shows a difference smaller."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from referee.core.behaviour.calls import Call, key, replaced, values

MOST_ROUNDS = 12
MOST_PIECES = 32
MOST_VALUES = 40


def shrunk(call: Call, first_that_differs: Callable[[list[Call]], Call | None]) -> Call:
    """Each round offers many smaller calls at once, smallest first, because starting an interpreter is the cost."""
    for _ in range(MOST_ROUNDS):
        size, offered = len(key(call)), {key(each): each for each in _smaller(call)}
        smaller = [offered[text] for text in sorted(offered, key=len) if len(text) < size]
        if not (found := smaller and first_that_differs(smaller)):
            break
        call = found
    return call


def _smaller(call: Call) -> Iterator[Call]:
    if len(before := call.get("before", [])) > 1:
        yield from (call | {"before": part} for part in _parts(before))
        return
    for path, value in itertools.islice(values(call), MOST_VALUES):
        if isinstance(value, str | list):
            yield from (replaced(call, path, part) for part in _parts(value))
        elif not isinstance(value, bool):
            simple = (0, 1, value // 10) if isinstance(value, int) else (0.0, 1.0, float(f"{value:.2g}"))
            yield from (replaced(call, path, each) for each in simple)
    for number, step in enumerate(call["steps"]):
        for name in step["kwargs"]:
            rest = {other: value for other, value in step["kwargs"].items() if other != name}
            yield replaced(call, ("steps", number, "kwargs"), rest)


def _parts(whole: Any) -> Iterator[Any]:
    """For ever finer pieces: the piece, the rest, and what comes before and after it."""
    size = len(whole)
    while size and len(whole) <= size * MOST_PIECES:
        for start in range(0, len(whole), size):
            before, after = whole[:start], whole[start + size :]
            yield from (whole[start : start + size], before + after, before, after)
        size //= 2
