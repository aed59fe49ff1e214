"""Reads what an agent says and what it says it used. None of it can be relied on to be well-formed."""

import json
import re
from collections.abc import Iterable
from typing import Any

from referee.core.model.values import Usage
from referee.core.proposers.protocol import DONE

_LABEL = re.compile(r"(?i)[\s#>*_`-]{0,10}hypothesis(?:[*_]{0,2}:[*_]{0,2}|[*_]{0,2}$)\s*")
_DONE = re.compile(rf"[*_`\"']*{DONE}[*_`\"'.]*")
_OBJECT_START = re.compile(r"(?m)^[{\[]")


def unlabelled(line: str) -> str:
    return line[label.end() :] if (label := _LABEL.match(line)) else line


def is_labelled(answer: str) -> bool:
    return any(_LABEL.match(line.strip()) for line in answer.splitlines())


def hypothesis(answer: str) -> str:
    """The last line that is labelled as one, else the last line."""
    lines = [line.strip() for line in answer.splitlines() if line.strip("`\t ")]
    labelled = [number for number, line in enumerate(lines) if _LABEL.match(line)]
    rest = map(unlabelled, lines[labelled[-1] if labelled else -1 :])
    found = next(filter(None, rest), "")
    return DONE if _DONE.fullmatch(found) else found


def objects(text: str) -> list[dict[str, Any]]:
    """The JSON objects that begin a line, alone or in an array, whatever else is printed around them."""
    found: list[Any] = []
    decoder, position = json.JSONDecoder(), 0
    while start := _OBJECT_START.search(text, position):
        line_end = text.find("\n", start.start())
        # An error counts the lines before it, so only an object that spans lines is given the whole text.
        spans = line_end < 0 or line_end - start.start() < 3
        try:
            value, length = decoder.raw_decode(text[start.start() : None if spans else line_end])
        except (ValueError, RecursionError):
            position = start.end()
        else:
            found += value if isinstance(value, list) else [value]
            position = start.start() + length
    return [each for each in found if isinstance(each, dict)]


def at(value: object, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def figure(value: object) -> float | None:
    """A count or an amount of money, if that is what it is."""
    return float(value) if isinstance(value, int | float) and type(value) is not bool and 0 <= value < 1e15 else None


def total(values: Iterable[object]) -> float | None:
    """Unknown if there are none, or if any one is."""
    figures = [figure(value) for value in values]
    return sum(each or 0 for each in figures) if figures and None not in figures else None


def usage(input_tokens: object, output_tokens: object, cost: object = None) -> Usage:
    read, wrote = (None if (count := figure(each)) is None else round(count) for each in (input_tokens, output_tokens))
    return Usage(input_tokens=read, output_tokens=wrote, cost=figure(cost))


def dollars(amount: float) -> str:
    """For another program to read: no exponent, and never zero."""
    return f"{max(amount, 1e-6):.6f}"
