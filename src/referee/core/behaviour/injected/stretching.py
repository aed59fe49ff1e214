"""Makes a stored value many times larger, or unlike every other, while keeping its form as far as that can be guessed.

Nothing here knows the input's grammar. The baseline says which of the results are valid.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

_WORD = re.compile(r"[A-Za-z]\w*")
_FIRST_WORD_OF_LINE = re.compile(r"(?m)^([^A-Za-z\n]*[A-Za-z]\w*)")
_LAST_TOKEN = re.compile(r"(\w+)(\W*)\Z")
_ITEM_IN_BRACKETS = re.compile(r"(?<=[\[({])[^\[\](){},]+,")
_INNERMOST_BRACKETS = re.compile(r"[\[({][^\[\](){}]*[\])}]")
_INNERMOST_ELEMENT = re.compile(r"(<\w+>)([^<>]*)(</\w+>)")
_TEXT_KINDS = ("bytes", "bytearray", "file", "stream")
_LIST_KINDS = ("tuple", "set", "frozenset", "array", "iterator")
ITEMS_PER_FACTOR, PADDING_PER_FACTOR = 4, 3000


def _suffix(number: int) -> str:
    """Writes the number in letters, which leave a word a word."""
    return str(number).translate(str.maketrans("0123456789", "abcdefghij"))


def distinct_text(text: str, how: str, number: int) -> str:
    """`how` says which tokens get the number: all `words`, the first of each line (`heads`), the `last`, `digits`."""
    suffix = _suffix(number)
    if how == "words":
        return _WORD.sub(lambda word: word[0] + suffix, text)
    if how == "heads":
        return _FIRST_WORD_OF_LINE.sub(lambda head: head[0] + suffix, text)
    if how == "digits":
        return re.sub(r"[0-9]{1,18}", lambda digits: str(int(digits[0]) + number), text)
    last = _LAST_TOKEN.search(text[-200:])
    if not last:
        return text
    end = len(text) - len(last[2])
    return text[:end] + (str(number) if last[1].isdigit() else suffix) + text[end:]


def distinct(stored: Any, how: str, number: int) -> Any:
    """Returns a stored value that differs for every number."""
    if isinstance(stored, str):
        return stored if "<checkout>" in stored else distinct_text(stored, how, number)
    if isinstance(stored, list):
        return [distinct(item, how, number) for item in stored]
    if isinstance(stored, dict):
        kind, content = next(iter(stored.items()))
        is_open = kind in (*_TEXT_KINDS, *_LIST_KINDS, "dict")
        return {**stored, kind: distinct(content, how, number)} if is_open else stored
    return stored + number if type(stored) in (int, float) and how in ("words", "digits") else stored


def distinct_steps(steps: list[dict[str, Any]], how: str, number: int) -> list[dict[str, Any]]:
    """Keyword arguments that are numbers or short texts are mostly options, and stay as they are."""

    def keyword(value: Any) -> Any:
        is_option = not isinstance(value, (str, list, dict)) or (isinstance(value, str) and len(value) < 12)
        return value if is_option else distinct(value, how, number)

    return [
        {
            **step,
            "args": distinct(step["args"], how, number),
            "kwargs": {name: keyword(value) for name, value in step["kwargs"].items()},
        }
        for step in steps
    ]


def _separator(text: str) -> str:
    if "\n" in text or " = " in text:
        return "\n"
    marks = Counter(re.findall(r"(?<=\w)[,;&|/ .](?=\s?\w)", text))
    return marks.most_common(1)[0][0] if marks else " "


def _copies(text: str, factor: int, how: str | None) -> str:
    separator, item = _separator(text), text.rstrip("\n")
    copies = [distinct_text(item, how, number) for number in range(factor)] if how else [item] * factor
    return separator.join(copies) + text[len(item) :]


def _replacing(pattern: re.Pattern[str], make: Callable[[re.Match[str], int], str]) -> Callable[[str, int], Any]:
    def stretch(text: str, factor: int) -> str | None:
        match = max(pattern.finditer(text), key=lambda match: (len(match[0]), match.start()), default=None)
        return match and text[: match.start()] + make(match, factor) + text[match.end() :]

    return stretch


def _items_then_long_token(text: str, factor: int) -> str | None:
    """This shows code that copies or scans the rest of its input for every item."""
    words = list(re.finditer(r"[A-Za-z]+", text))
    if not words:
        return None
    quoted = [word for word in words if text[: word.start()].count('"') % 2]
    end = (quoted or words)[-1].end()
    last = text[:end] + "a" * (PADDING_PER_FACTOR * factor) + text[end:]
    return _copies(text.rstrip("\n"), ITEMS_PER_FACTOR * factor, "heads") + _separator(text) + last


def _bracketed_items(match: re.Match[str], factor: int) -> str:
    return "".join(distinct_text(match[0], "heads", number) for number in range(factor))


TEXT_STRETCHES: dict[str, Callable[[str, int], Any]] = {
    "many items and a long token": _items_then_long_token,
    "more distinct items": lambda text, factor: _copies(text, factor, "words"),
    "more distinct lines": lambda text, factor: _copies(text, factor, "heads"),
    "more items": lambda text, factor: _copies(text, factor, None),
    "more items in brackets": _replacing(_ITEM_IN_BRACKETS, _bracketed_items),
    "a longer word": _replacing(re.compile(r"[^\W\d]+"), lambda word, factor: word[0] * factor),
    "a longer number": _replacing(re.compile(r"\d+"), lambda digits, factor: digits[0] * factor),
    "longer spaces": _replacing(re.compile(r"[ \t]+"), lambda spaces, factor: spaces[0] * factor),
    "deeper brackets": _replacing(_INNERMOST_BRACKETS, lambda pair, n: pair[0][0] * n + pair[0] + pair[0][-1] * n),
    "deeper elements": _replacing(_INNERMOST_ELEMENT, lambda tag, factor: tag[1] * factor + tag[2] + tag[3] * factor),
}


def _distinct_items(items: list[Any], factor: int) -> list[Any]:
    step = 1 + int(max((abs(item) for item in items if type(item) is int), default=0))
    return [distinct(item, "words", number * step) for number in range(factor) for item in items]


def _scattered_items(items: list[Any], factor: int) -> list[Any]:
    ordered = _distinct_items(items, factor)
    return [ordered[index] for index in sorted(range(len(ordered)), key=lambda index: index * 2654435761 % 2**32)]


LIST_STRETCHES: dict[str, Callable[[list[Any], int], Any]] = {
    "more distinct items": _distinct_items,
    "more items": lambda items, factor: items * factor,
    "more items in no order": _scattered_items,
}


def stretched(value: Any, how: str, factor: int) -> Any:
    """Returns None where this way of stretching does not apply to the value."""
    if isinstance(value, str) and value and how in TEXT_STRETCHES:
        return TEXT_STRETCHES[how](value, factor)
    if isinstance(value, list) and value and how in LIST_STRETCHES:
        return LIST_STRETCHES[how](value, factor)
    if type(value) is int and value > 1 and how == "a larger number":
        return value * factor
    return None


STRETCHES = list(dict.fromkeys([*TEXT_STRETCHES, *LIST_STRETCHES, "a larger number"]))
