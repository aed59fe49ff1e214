"""Parsers for the small expressions in a config: targets, constraints and gains."""

import operator
import re
from dataclasses import dataclass
from typing import Literal

from referee.configs.units import Better, Unit, as_size, normalize, parse_number, parse_quantity

OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}
_SPELLINGS = {
    "≤": "<=",
    "=<": "<=",
    "at most": "<=",
    "≥": ">=",
    "=>": ">=",
    "at least": ">=",
    "under": "<",
    "below": "<",
    "over": ">",
    "above": ">",
    "no more than": "<=",
    "no less than": ">=",
    "less than": "<",
    "fewer than": "<",
    "more than": ">",
    "greater than": ">",
    "=": "==",
}
_IN_WORDS = "|".join(spelling for spelling in _SPELLINGS if spelling[0].isalpha())
_COMPARISON = re.compile(rf"(.*?)\s*(<=|>=|==|=<|=>|[<>=≤≥]|\b(?:{_IN_WORDS})\b)\s*([-+.\d].*)", re.IGNORECASE)
_TRAILING_COMPARISON = re.compile(
    r"([-+.\d].*?) ?(?:(\+|or (?:more|higher|above))|or (?:less|fewer|lower|below))", re.IGNORECASE
)
_RELATIVE_CHANGE = re.compile(
    r"[\d.]+ ?(x|[x%] (faster|slower|better|less|fewer|more|smaller|lower|higher))", re.IGNORECASE
)
_SIZE_NAME = re.compile(r"memory|bytes|size|rss", re.IGNORECASE)


@dataclass(frozen=True)
class Target:
    """The value at which a series may stop. `op` is None for a bare target, such as `90`."""

    text: str
    value: float
    name: str | None = None
    op: str | None = None
    unit: Unit | None = None
    out_of: float | None = None


@dataclass(frozen=True)
class Constraint:
    """A limit on a value other than the metric. If `relative`, the limit is `value` times the baseline's value."""

    text: str
    name: str
    op: str
    value: float
    unit: Unit | None = None
    relative: bool = False


@dataclass(frozen=True)
class Gain:
    """A gain as typed: a fraction (`5%`), a factor (`5x`), or an amount in the metric's unit."""

    text: str
    value: float
    kind: Literal["fraction", "factor", "amount"]
    unit: Unit | None = None

    def fraction(self, better: Better) -> float:
        """Convert a factor to a fraction: 2x is 0.5 if lower is better, else 1. Other kinds are returned unchanged."""
        if self.kind != "factor":
            return self.value
        return 1 - 1 / self.value if better == "lower" else self.value - 1


def _split_comparison(text: str) -> tuple[str | None, str | None, str]:
    """Split `p99 < 10ms` or `90 or more` into a name, an operator and a limit. Only the limit is always there."""
    if comparison := _COMPARISON.fullmatch(text):
        name, spelling, limit = comparison.groups()
        if re.search(r"[<>=≤≥]|!$", name):
            raise ValueError(f"{text!r} must have one comparison, out of <, <=, >, >= and =")
        if _SIZE_NAME.search(name):
            limit = as_size(limit)
        return name or None, _SPELLINGS.get(spelling.lower(), spelling), limit
    if trailing := _TRAILING_COMPARISON.fullmatch(text):
        limit, or_more = trailing.groups()
        return None, ">=" if or_more else "<=", limit
    return None, None, text


def _parse_factor(text: str) -> float | None:
    """Read `1.5x`. Return None if the text is not a factor."""
    return parse_number(text[:-1].strip()) if text.lower().endswith("x") else None


def parse_target(text: str) -> Target:
    """Read `all pass`, `0 failures`, `13/15`, `p99 < 10ms`, `≥ 90 %` or `90`."""
    text = normalize(text)
    if re.fullmatch(r"all( tests)? (pass(es|ed|ing)?|green)", text, re.IGNORECASE):
        return Target(text, 0, name="all pass", op="<=")
    with_zero_as_digit = re.sub(r"^(no|zero) (?=\w+$)", "0 ", text, flags=re.IGNORECASE)
    name, op, limit = _split_comparison(with_zero_as_digit)
    if _RELATIVE_CHANGE.fullmatch(limit):
        raise ValueError(
            f"{text!r} is relative, but a target is a value of the metric. To require a minimum gain, set min_gain"
        )
    if score := re.fullmatch(r"([\d.]+) ?(?:/|out of|of) ?([\d.]+)", limit):
        value, out_of = parse_number(score[1]), parse_number(score[2])
        if value > out_of:
            raise ValueError(f"{text!r} asks for more than the full score")
        return Target(text, value, name, op, out_of=out_of)
    try:
        quantity = parse_quantity(limit)
    except ValueError as error:
        # The name may follow the number, as in `0 failures`.
        named = re.fullmatch(r"([-+.\d].*) ([A-Za-z_][\w.-]*)", limit)
        if name or not named:
            raise ValueError(f"{error}. A target looks like 90, '< 10ms', 'p99 < 10ms', 13/15 or 'all pass'") from None
        quantity, name = parse_quantity(named[1]), named[2].lower()
    return Target(text, quantity.value, name, op, quantity.unit)


def parse_constraint(text: str) -> Constraint:
    """Read `peak_memory <= 64MB` or `allocated_bytes <= 1x`."""
    text = normalize(text)
    name, op, limit = _split_comparison(text)
    if not name or not op:
        raise ValueError(f"{text!r} needs a name, a comparison and a limit, such as 'peak_memory <= 64MB'")
    factor = _parse_factor(limit)
    if factor is not None:
        if factor <= 0 or op == "==":
            raise ValueError(f"{text!r}: a relative limit is <= or >= a positive factor, such as '{name} <= 1.1x'")
        return Constraint(text, name, op, factor, relative=True)
    quantity = parse_quantity(limit)
    return Constraint(text, name, op, quantity.value, quantity.unit)


def parse_gain(text: str) -> Gain:
    """Read `5%`, `5x`, `3ms` or `2`."""
    text = normalize(text)
    factor = _parse_factor(text)
    if factor is not None:
        if factor < 1:
            raise ValueError(f"{text!r} is not a gain; a factor must be 1x or more")
        return Gain(text, factor, "factor")
    quantity = parse_quantity(text, examples="5%, 2x or 3ms")
    if quantity.value < 0:
        raise ValueError(f"{text!r} is negative; a gain is counted in the direction that is better")
    if quantity.unit == "percent":
        return Gain(text, quantity.value / 100, "fraction")
    return Gain(text, quantity.value, "amount", quantity.unit)
