"""Where two descriptions (see `inside.describe`) first differ."""

import math
import re
from dataclasses import dataclass
from typing import Any

ABSENT = {"is": "nothing"}
_FLOAT = re.compile(r"(-?(?<![\d.])\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+))")


@dataclass(frozen=True)
class Difference:
    where: str
    """As Python would reach it: `.tokens[0]`."""
    old: Any
    new: Any


def first(old: Any, new: Any, tolerance: float, where: str = "") -> Difference | None:
    if type(old) is not dict or type(new) is not dict:
        return None if _same(old, new, tolerance) else Difference(where, old, new)
    if old["is"] != new["is"] or old.keys() != new.keys() or not _same(old.get("text"), new.get("text"), tolerance):
        return Difference(where, old, new)
    if "fields" in old:
        names = old["fields"] | new["fields"]
        inside = [(f".{name}", old["fields"].get(name, ABSENT), new["fields"].get(name, ABSENT)) for name in names]
    elif any(len(old.get(part, ())) != len(new.get(part, ())) for part in ("items", "pairs")):
        return Difference(where, old, new)
    elif "pairs" in old:
        pairs = list(zip(old["pairs"], new["pairs"], strict=True))
        if any(first(one[0], other[0], tolerance) for one, other in pairs):
            return Difference(where, old, new)
        inside = [("[…]" if type(one[0]) is dict else f"[{one[0]!a}]", one[1], other[1]) for one, other in pairs]
    else:
        items = zip(old.get("items", ()), new.get("items", ()), strict=True)
        inside = [(f"[{index}]", one, other) for index, (one, other) in enumerate(items)]
    for turn, one, other in inside:
        if found := first(one, other, tolerance, where + turn):
            return found
    return None


def _same(old: Any, new: Any, tolerance: float) -> bool:
    if type(old) is not type(new):
        return False
    if isinstance(old, float):
        return math.isclose(old, new, rel_tol=tolerance) or (math.isnan(old) and math.isnan(new))
    if isinstance(old, str) and tolerance and old != new:
        ones, others = _FLOAT.split(old), _FLOAT.split(new)
        floats = zip(map(float, ones[1::2]), map(float, others[1::2]), strict=True)
        return ones[::2] == others[::2] and all(_same(one, other, tolerance) for one, other in floats)
    return bool(old == new)
