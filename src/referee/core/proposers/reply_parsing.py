"""Parses the hypothesis and the usage out of an agent's output, none of which can be trusted to be well-formed."""

import json
import re
from collections.abc import Iterable
from typing import Any

from referee.core.model.values import Usage
from referee.core.proposers.protocol import DONE

_HYPOTHESIS_LABEL = re.compile(r"(?i)[\s#>*_`-]{0,10}hypothesis(?:[*_]{0,2}:[*_]{0,2}|[*_]{0,2}$)\s*")
_DONE = re.compile(rf"[*_`\"']*{DONE}[*_`\"'.]*")
_JSON_START = re.compile(r"(?m)^[{\[]")


def without_label(line: str) -> str:
    """Remove a leading "Hypothesis:", with any Markdown around it."""
    label = _HYPOTHESIS_LABEL.match(line)
    return line[label.end() :] if label else line


def has_label(reply: str) -> bool:
    return any(_HYPOTHESIS_LABEL.match(line.strip()) for line in reply.splitlines())


def hypothesis(reply: str) -> str:
    """Return the text after the last "Hypothesis:" label, or else the last line."""
    lines = [line.strip() for line in reply.splitlines() if line.strip("`\t ")]
    labelled = [index for index, line in enumerate(lines) if _HYPOTHESIS_LABEL.match(line)]
    start = labelled[-1] if labelled else -1
    # A label may stand alone, as a heading, with its text on the next line.
    for line in lines[start:]:
        text = without_label(line)
        if text:
            return DONE if _DONE.fullmatch(text) else text
    return ""


def json_objects(text: str) -> list[dict[str, Any]]:
    """Find the JSON objects that begin a line, alone or in an array, whatever else is printed around them."""
    values: list[Any] = []
    decoder = json.JSONDecoder()
    position = 0
    while match := _JSON_START.search(text, position):
        start = match.start()
        line_end = text.find("\n", start)
        # Trying every line against all the remaining text would take quadratic time. Only a value whose opening
        # bracket stands alone on its line is taken to span several lines.
        is_multiline = line_end < 0 or line_end - start < 3
        try:
            value, length = decoder.raw_decode(text[start:] if is_multiline else text[start:line_end])
        except (ValueError, RecursionError):
            position = match.end()
        else:
            values += value if isinstance(value, list) else [value]
            position = start + length
    return [value for value in values if isinstance(value, dict)]


def nested(value: object, *keys: str) -> Any:
    """Follow the keys through nested dictionaries. The result is None if any step is missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def as_amount(value: object) -> float | None:
    """Return the value if it is a plausible count or sum of money, and otherwise None."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value < 1e15 else None


def total(values: Iterable[object]) -> float | None:
    """Add amounts up. The total is unknown (None) if there are none, or if any one is unknown."""
    amounts = [as_amount(value) for value in values]
    if not amounts or None in amounts:
        return None
    return sum(amount or 0 for amount in amounts)


def usage(input_tokens: object, output_tokens: object, cost: object = None) -> Usage:
    """Build a `Usage` in which each implausible figure is unknown."""
    return Usage(input_tokens=_as_count(input_tokens), output_tokens=_as_count(output_tokens), cost=as_amount(cost))


def _as_count(value: object) -> int | None:
    amount = as_amount(value)
    return None if amount is None else round(amount)


def format_dollars(amount: float) -> str:
    """Format a budget for another program to read: with no exponent, and never zero."""
    return f"{max(amount, 1e-6):.6f}"
