"""Finds where two descriptions (see `injected.value_description`) first differ."""

import base64
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from referee.core.behaviour.injected.value_description import FLOAT

ABSENT = {"is": "nothing"}
DOUBLE_ROUND_OFF, SINGLE_ROUND_OFF = 1000 * sys.float_info.epsilon, 100 * 2.0**-23


@dataclass(frozen=True)
class Tolerance:
    """Two floats are the same if they are within either of these."""

    relative: float = 0.0
    absolute: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.relative or self.absolute)

    def beside(self, *values: Any) -> "Tolerance":
        """With no absolute tolerance given, forgives the round-off of the largest number in these JSON values.

        Otherwise `0.1 + 0.2 - 0.3` would differ from 0 at any relative tolerance.
        """
        if self.absolute or not self.relative:
            return self
        leaves = list(_leaves(values))
        is_single = any(leaf in ("float32", "float16", "complex64") for leaf in leaves if isinstance(leaf, str))
        largest = max((abs(leaf) for leaf in leaves if type(leaf) is float and math.isfinite(leaf)), default=0.0)
        round_off = SINGLE_ROUND_OFF if is_single else DOUBLE_ROUND_OFF
        return replace(self, absolute=min(round_off, self.relative) * largest)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict) and value.get("is") == "folded":
        floats = _folded_floats(value)
        yield float(np.abs(floats[np.isfinite(floats)]).max(initial=0.0))
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield value
        if isinstance(value, str):
            yield from map(float, FLOAT.findall(value))


@dataclass(frozen=True)
class Difference:
    where: str
    """This is written as Python would reach it: `.tokens[0]`."""
    old: Any
    new: Any


def first(old: Any, new: Any, tolerance: Tolerance, where: str = "") -> Difference | None:
    if type(old) is not dict or type(new) is not dict:
        return None if _same(old, new, tolerance) else Difference(where, old, new)
    if old["is"] != new["is"] or old.keys() != new.keys() or not _same(old.get("text"), new.get("text"), tolerance):
        return Difference(where, old, new)
    if old["is"] == "folded":
        return _in_folded_floats(old, new, tolerance, where)
    if any(len(old.get(part, ())) != len(new.get(part, ())) for part in ("items", "pairs")):
        return Difference(where, old, new)
    if any(first(one[0], other[0], tolerance) for one, other in zip(old.get("pairs", ()), new.get("pairs", ()))):  # noqa: B905
        return Difference(where, old, new)
    for step, one, other in _children(old, new):
        if difference := first(one, other, tolerance, where + step):
            return difference
    return None


def _children(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for name in old.get("fields", {}) | new.get("fields", {}):
        yield f".{name}", old["fields"].get(name, ABSENT), new["fields"].get(name, ABSENT)
    for (key, one), (_, other) in zip(old.get("pairs", ()), new.get("pairs", ()), strict=True):
        yield "[…]" if type(key) is dict else f"[{key!a}]", one, other
    index = 0
    for one, other in zip(old.get("items", ()), new.get("items", ()), strict=True):
        count = one["count"] if type(one) is dict and one["is"] == "folded" else 0
        yield f"[{index}:{index + count}]" if count else f"[{index}]", one, other
        index += count or 1


def _folded_floats(folded: dict[str, Any]) -> "np.ndarray[Any, Any]":
    return np.frombuffer(base64.b64decode(folded.get("floats", "")))


def _in_folded_floats(old: dict[str, Any], new: dict[str, Any], tolerance: Tolerance, where: str) -> Difference | None:
    ones, others = _folded_floats(old), _folded_floats(new)
    if len(ones) != len(others):
        return Difference(where, old, new)
    with np.errstate(all="ignore"):
        allowed = np.maximum(tolerance.relative * np.maximum(np.abs(ones), np.abs(others)), tolerance.absolute)
        is_close = np.isfinite(ones - others) & (np.abs(ones - others) <= allowed)
    different = np.flatnonzero(~(is_close | (ones == others) | (np.isnan(ones) & np.isnan(others))))
    if not len(different):
        return None
    return Difference(f"{where} (float {different[0]:,})", float(ones[different[0]]), float(others[different[0]]))


def _same(old: Any, new: Any, tolerance: Tolerance) -> bool:
    if type(old) is not type(new):
        return False
    if isinstance(old, float):
        is_close = math.isclose(old, new, rel_tol=tolerance.relative, abs_tol=tolerance.absolute)
        return is_close or (math.isnan(old) and math.isnan(new))
    if isinstance(old, str) and tolerance and old != new:
        ones, others = FLOAT.split(old), FLOAT.split(new)
        floats = zip(map(float, ones[1::2]), map(float, others[1::2]), strict=True)
        return ones[::2] == others[::2] and all(_same(one, other, tolerance) for one, other in floats)
    return bool(old == new)
