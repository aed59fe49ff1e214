"""Pydantic field types that parse what people type, and serialize to text that parses to the same value."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, PlainValidator, WithJsonSchema

from referee.configs.conditions import Constraint, Gain, Target, parse_constraint, parse_gain, parse_target
from referee.configs.units import normalize, parse_duration, parse_number, parse_quantity, parse_size

_TEXT = WithJsonSchema({"type": "string"})
_TEXT_OR_NUMBER = WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "number"}]})
_AS_TYPED = PlainSerializer(lambda value: value.text, return_type=str)


def _parsed_with(parse: Callable[[str], Any]) -> PlainValidator:
    def validate(value: object) -> Any:
        if isinstance(value, Target | Constraint | Gain):
            return value
        if isinstance(value, dict | list):
            raise ValueError("expected one value here, not a list or a mapping")
        return parse(str(value))

    return PlainValidator(validate)


def _limit_parsed_with(parse: Callable[[str], float]) -> PlainValidator:
    """Like `_parsed_with`, but also read "unlimited" as infinity."""
    return _parsed_with(lambda text: math.inf if text.strip().lower() == "unlimited" else parse(text))


def _limit_written_in(unit: str) -> PlainSerializer:
    return PlainSerializer(lambda value: "unlimited" if math.isinf(value) else f"{value:.15g}{unit}", return_type=str)


def _parse_count(text: str) -> float:
    """Read a positive whole number such as `10`, `50k` or `1.5m`."""
    text = text.strip().lower()
    factor = {"k": 1e3, "m": 1e6}.get(text[-1:], 1)
    value = parse_number(text.rstrip("km ") if factor > 1 else text) * factor
    value = parse_number(f"{value:.15g}")  # so that 1.1k is exactly 1100
    if value < 1 or value != round(value):
        raise ValueError(f"{text} must be a whole number from 1 up, or 'unlimited'")
    return round(value)


def _parse_dollars(text: str) -> float:
    value = parse_number(re.sub(r"(?i)us\$|\$|usd|dollars?", "", text).strip())
    if value <= 0:
        raise ValueError(f"{text} must be more than zero, or 'unlimited'")
    return parse_number(f"{value:.15g}")  # as many digits as the ledger stores


def _parse_confidence(text: str) -> float:
    quantity = parse_quantity(text, examples="99% or 0.99")
    value = quantity.value / 100 if quantity.unit == "percent" or quantity.value > 1 else quantity.value
    if not 0.5 <= value < 1:
        raise ValueError(f"{text} must be at least 50% and under 100%")
    return value


def _validate_command(text: str) -> str:
    if not text.strip():
        raise ValueError("the command is empty")
    if "\0" in text or len(text.encode(errors="replace")) > 100_000:
        raise ValueError("a command holds at most 100 kB, and no NUL character; put it in a script")
    return text.strip()


def _wrap_in_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _normalize_keyword(value: object) -> object:
    return normalize(value).lower().replace("-", "_").rstrip(".") if isinstance(value, str) else value


def _parse_yes_or_no(value: object) -> object:
    words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    return words.get(value.strip().lower(), value) if isinstance(value, str) else value


def _parse_profiler(value: object) -> object:
    switch = _parse_yes_or_no(value)
    if isinstance(switch, bool):
        return "auto" if switch else "off"
    return "auto" if _normalize_keyword(value) == "auto" else value


Duration = Annotated[float, _limit_parsed_with(parse_duration), _limit_written_in("s"), _TEXT]
Size = Annotated[float, _limit_parsed_with(parse_size), _limit_written_in("B"), _TEXT]
Count = Annotated[float, _limit_parsed_with(_parse_count), _limit_written_in(""), _TEXT_OR_NUMBER]
Dollars = Annotated[float, _limit_parsed_with(_parse_dollars), _limit_written_in(""), _TEXT_OR_NUMBER]
Confidence = Annotated[float, _parsed_with(_parse_confidence), _TEXT_OR_NUMBER]
TargetField = Annotated[Target, _parsed_with(parse_target), _AS_TYPED, _TEXT_OR_NUMBER]
GainField = Annotated[Gain, _parsed_with(parse_gain), _AS_TYPED, _TEXT_OR_NUMBER]
ConstraintField = Annotated[Constraint, _parsed_with(parse_constraint), _AS_TYPED, _TEXT]
Command = Annotated[str, AfterValidator(_validate_command)]
Profiler = Annotated[Command, BeforeValidator(_parse_profiler, json_schema_input_type=str | bool)]

OneOrMany = BeforeValidator(_wrap_in_list, json_schema_input_type=list[str] | str)
YesOrNo = BeforeValidator(_parse_yes_or_no)
AnyCase = BeforeValidator(_normalize_keyword)
