"""A short digest of how a call turned out, which tells whether a replay did what the recorded call did.

It is taken inside the user's running program, so it is shallow, and runs none of the result's own code.
"""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

MOST_ITEMS = 20
LONGEST_TEXT = 10_000
ADDRESS = re.compile(r"\b0[xX][0-9a-fA-F]{6,}\b")
ITERATOR = "iterator"


def of_error(error: BaseException) -> str:
    return f"raises {type(error).__name__}"


def of_result(value: Any, temporary: str, replacements: Mapping[str, str]) -> str:
    """`replacements` are made in every text: for the checkout's path, and for secrets."""

    def outline(part: Any, depth: int) -> Any:
        kind = type(part)
        if kind is bytes:
            return outline(part.decode("latin-1"), depth)
        if kind is str:
            if temporary in part:
                return "temporary"
            for old, new in replacements.items():
                part = part.replace(old, new)
            return ADDRESS.sub("", part[:LONGEST_TEXT])
        if kind in (type(None), bool, float):
            return part
        if kind is int:
            return hash(part)
        if depth and kind in (list, tuple, dict):
            items = itertools.islice(part.items() if kind is dict else part, MOST_ITEMS)
            return len(part), [outline(item, depth - 1) for item in items]
        return len(part) if kind in (set, frozenset) else kind.__name__

    if issubclass(type(value), Iterator):
        return ITERATOR
    return f"{zlib.crc32(ascii(outline(value, 3)).encode()):08x}"
