"""Makes an input that shows a difference smaller."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from referee.core.behaviour.calls import Call, key, replaced, values
from referee.core.behaviour.sequence_variation import without_step

MOST_ROUNDS = 25
MOST_PIECES = 32
MOST_VALUES = 40


def shrunk(call: Call, first_that_differs: Callable[[list[Call]], Call | None]) -> Call:
    """Each round offers many smaller calls at once, smallest first, because a batch costs little more than a call."""
    for _ in range(MOST_ROUNDS):
        size, offered = len(key(call)), {key(smaller): smaller for smaller in _smaller_calls(call)}
        by_size = [offered[text] for text in sorted(offered, key=len) if len(text) < size]
        smallest = first_that_differs(by_size) if by_size else None
        if not smallest:
            break
        call = smallest
    return call


def _smaller_calls(call: Call) -> Iterator[Call]:
    before = call.get("before", [])
    if len(before) > 1:
        yield from (call | {"before": part} for part in _parts(before))
        return
    yield from filter(None, (without_step(call, number) for number in range(len(call["steps"]) - 1)))
    for path, value in itertools.islice(values(call), MOST_VALUES):
        if isinstance(value, str | list):
            yield from (replaced(call, path, part) for part in _parts(value))
        elif not isinstance(value, bool):
            simpler = (0, 1, value // 10) if isinstance(value, int) else (0.0, 1.0, float(f"{value:.2g}"))
            yield from (replaced(call, path, number) for number in simpler)
    for number, step in enumerate(call["steps"]):
        for name in step["kwargs"]:
            rest = {other: value for other, value in step["kwargs"].items() if other != name}
            yield replaced(call, ("steps", number, "kwargs"), rest)


def _parts(whole: Any) -> Iterator[Any]:
    """Yields, for ever finer pieces: the piece, the rest, and what comes before and after it."""
    if isinstance(whole, str) and 2 < whole.count("\n") < 10 * MOST_PIECES:
        yield from ("".join(lines) for lines in _parts(whole.splitlines(keepends=True)))
    size = len(whole)
    while size and len(whole) <= size * MOST_PIECES:
        for start in range(0, len(whole), size):
            before, after = whole[:start], whole[start + size :]
            yield from (whole[start : start + size], before + after, before, after)
        size //= 2
