"""Targets, constraints and gains: the small expressions in a config."""

import operator
import re
from dataclasses import dataclass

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
_TRAILING = re.compile(r"([-+.\d].*?) ?(?:(\+|or (?:more|higher|above))|or (?:less|fewer|lower|below))", re.IGNORECASE)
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
    """A limit on another value. A relative one is `value` times the baseline's."""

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
    kind: str
    unit: Unit | None = None

    def fraction(self, better: Better) -> float:
        """The gain as 1 - ratio or ratio - 1. An amount stays as it is."""
        if self.kind != "factor":
            return self.value
        return 1 - 1 / self.value if better == "lower" else self.value - 1


def _split(text: str) -> tuple[str | None, str | None, str]:
    match = _COMPARISON.fullmatch(text)
    if not match:
        after = _TRAILING.fullmatch(text)
        return (None, ">=" if after[2] else "<=", after[1]) if after else (None, None, text)
    if re.search(r"[<>=≤≥]|!$", match[1]):
        raise ValueError(f"{text!r} must have one comparison, out of <, <=, >, >= and =")
    rest = as_size(match[3]) if _SIZE_NAME.search(match[1]) else match[3]
    return match[1] or None, _SPELLINGS.get(match[2].lower(), match[2]), rest


def _factor(text: str) -> float | None:
    return parse_number(text[:-1].strip()) if text.lower().endswith("x") else None


def parse_target(text: str) -> Target:
    """Read `all pass`, `0 failures`, `13/15`, `p99 < 10ms`, `≥ 90 %` or `90`."""
    text = normalize(text)
    if re.fullmatch(r"all( tests)? (pass(es|ed|ing)?|green)", text, re.IGNORECASE):
        return Target(text, 0, name="all pass", op="<=")
    name, op, rest = _split(re.sub(r"^(no|zero) (?=\w+$)", "0 ", text, flags=re.IGNORECASE))
    if re.fullmatch(
        r"[\d.]+ ?(x|[x%] (faster|slower|better|less|fewer|more|smaller|lower|higher))", rest, re.IGNORECASE
    ):
        raise ValueError(f"{text!r} is relative, but a target is a value of the metric. For a least gain, set min_gain")
    if score := re.fullmatch(r"([\d.]+) ?(?:/|out of|of) ?([\d.]+)", rest):
        value, out_of = parse_number(score[1]), parse_number(score[2])
        if value > out_of:
            raise ValueError(f"{text!r} asks for more than the full score")
        return Target(text, value, name, op, out_of=out_of)
    try:
        quantity = parse_quantity(rest)
    except ValueError as error:
        named = re.fullmatch(r"([-+.\d].*) ([A-Za-z_][\w.-]*)", rest)
        if name or not named:
            raise ValueError(f"{error}. A target looks like 90, '< 10ms', 'p99 < 10ms', 13/15 or 'all pass'") from None
        quantity, name = parse_quantity(named[1]), named[2].lower()
    return Target(text, quantity.value, name, op, quantity.unit)


def parse_constraint(text: str) -> Constraint:
    """Read `peak_memory <= 64MB` or `allocated_bytes <= 1x`."""
    text = normalize(text)
    name, op, rest = _split(text)
    if not name or not op:
        raise ValueError(f"{text!r} needs a name, a comparison and a limit, such as 'peak_memory <= 64MB'")
    if (factor := _factor(rest)) is not None:
        if factor <= 0 or op == "==":
            raise ValueError(f"{text!r}: a relative limit is <= or >= a positive factor, such as '{name} <= 1.1x'")
        return Constraint(text, name, op, factor, relative=True)
    quantity = parse_quantity(rest)
    return Constraint(text, name, op, quantity.value, quantity.unit)


def parse_gain(text: str) -> Gain:
    """Read `5%`, `5x`, `3ms` or `2`."""
    text = normalize(text)
    if (factor := _factor(text)) is not None:
        if factor < 1:
            raise ValueError(f"{text!r} is no gain; a factor is 1x or more")
        return Gain(text, factor, "factor")
    quantity = parse_quantity(text)
    if quantity.value < 0:
        raise ValueError(f"{text!r} is negative; a gain is counted in the direction that is better")
    if quantity.unit == "percent":
        return Gain(text, quantity.value / 100, "fraction")
    return Gain(text, quantity.value, "amount", quantity.unit)
