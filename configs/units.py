"""Numbers with units, as people type them and as tools print them."""

import math
import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

import chardet

Unit = Literal["seconds", "bytes", "per second", "count", "percent"]
Better = Literal["lower", "higher"]

_SECONDS = {
    1e-12: "ps",
    1e-9: "ns nsec nanos nanosecond nanoseconds",
    1e-6: "us μs usec μsec micros microsecond microseconds",
    1e-3: "ms msec millis millisecond milliseconds",
    1.0: "s sec secs second seconds",
    60.0: "m min mins minute minutes",
    3600.0: "h hr hrs hour hours",
    86400.0: "d day days",
    604800.0: "w week weeks",
}
_SCALES: dict[str, tuple[float, Unit]] = {
    **{name: (factor, "seconds") for factor, names in _SECONDS.items() for name in names.split()},
    **dict.fromkeys(("b", "byte", "bytes"), (1.0, "bytes")),
    **{f"{prefix}b": (1000.0**power, "bytes") for power, prefix in enumerate("kmgt", 1)},
    **{f"{prefix}ib": (1024.0**power, "bytes") for power, prefix in enumerate("kmgt", 1)},
    **{
        f"{prefix}byte{plural}": (1000.0**power, "bytes")
        for power, prefix in enumerate(("kilo", "mega", "giga", "tera"), 1)
        for plural in ("", "s")
    },
    **dict.fromkeys(("%", "percent", "pct"), (1.0, "percent")),
    **dict.fromkeys(("/s", "/sec", "ops/s", "ops/sec", "req/s", "req/sec", "rps", "hz"), (1.0, "per second")),
    **{f"{prefix}b/s": (1000.0**power, "per second") for power, prefix in enumerate(("", *"kmg"))},
    **{f"{prefix}ib/s": (1024.0**power, "per second") for power, prefix in enumerate("kmg", 1)},
}
_NUMBER = r"[-+]?(?:\d[\d,_]*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_QUANTITY = re.compile(rf"({_NUMBER})\s*(\S*)")
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([^\W\d]+)(?:,? and |, |\s*)")
_WITH_MULTIPLIER = re.compile(rf"({_NUMBER}) ?([kKMG]) ?(\S*)")
_MULTIPLIERS = {"K": 1e3, "M": 1e6, "G": 1e9}
MAX_LENGTH = 200
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@dataclass(frozen=True)
class Quantity:
    """A value in its base unit. `unit` is None for a bare number."""

    value: float
    unit: Unit | None = None


def normalize(text: str) -> str:
    """Use one spelling for micro, minus, the multiplication sign and the several kinds of space."""
    # The length is checked before and after, because normalizing can make a text longer.
    if len(text) <= MAX_LENGTH:
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("×", "x")
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it is longer than {MAX_LENGTH} characters")
    return " ".join(text.split()).strip("“”‘’ ")


def scale_of(suffix: str) -> tuple[float, Unit] | None:
    """Look up a suffix such as `ms`. Return the factor that converts to the base unit, and that unit."""
    return _SCALES.get(unicodedata.normalize("NFKC", suffix).strip().lower())


def parse_number(text: str) -> float:
    if "," in text and not re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text):
        raise ValueError(f"the comma in {text!r} is ambiguous; write decimals with a point")
    try:
        value = float(text.replace(",", ""))
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None
    if not math.isfinite(value):
        raise ValueError(f"{text!r} is not a finite number")
    return value


def parse_quantity(text: str, examples: str = "12, 10ms, 64MB or 90%") -> Quantity:
    """Read `12`, `10µs`, `64 MiB`, `90 %`, `5k/s` or `1h30m`. An error message offers the `examples`."""
    text = re.sub(r"(?<=[a-z])\.$", "", normalize(text))  # the full stop of `45 mins.`
    if clock := re.fullmatch(r"(\d+):([0-5]\d)(?::([0-5]\d))?", text):
        if not clock[3]:
            raise ValueError(f"{text} is ambiguous; write {clock[1]}h{clock[2]}m or {clock[1]}m{clock[2]}s")
        text = "{}h{}m{}s".format(*clock.groups())
    quantity = _parse_with_multiplier(text) or _parse_compound_duration(text)
    if quantity:
        return quantity

    match = _QUANTITY.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a number; write a value such as {examples}")
    number, suffix = parse_number(match[1]), match[2]
    if not suffix:
        return Quantity(number)
    scale = scale_of(suffix)
    if scale is None:
        raise ValueError(f"{text!r} has no unit that Referee knows; write a value such as {examples}")
    factor, unit = scale
    return _rounded_quantity(number * factor, unit)


def _parse_with_multiplier(text: str) -> Quantity | None:
    """Read a count or a rate such as `5k` or `2M req/s`, but not `5kB/s`, whose `k` is part of the unit."""
    match = _WITH_MULTIPLIER.fullmatch(text)
    if not match:
        return None
    digits, prefix, suffix = match.groups()
    factor = _MULTIPLIERS[prefix.upper()]
    if not suffix:
        if prefix == "M":
            raise ValueError(f"{text} is ambiguous; write {digits}MB, {digits}min or {digits}e6")
        return _rounded_quantity(parse_number(digits) * factor, None)
    if scale_of(suffix) == (1, "per second") and not scale_of(prefix + suffix):
        return _rounded_quantity(parse_number(digits) * factor, "per second")
    return None


def _parse_compound_duration(text: str) -> Quantity | None:
    """Read a duration of several parts, such as `1h30m` or `1 hour and 30 minutes`."""
    parts = _DURATION_PART.findall(text)
    if len(parts) < 2 or _DURATION_PART.sub("", text):
        return None
    seconds = []
    for digits, suffix in parts:
        factor, unit = scale_of(suffix) or (1, None)
        if unit != "seconds":
            return None
        seconds.append(float(digits) * factor)
    return _rounded_quantity(sum(seconds), "seconds")


def _rounded_quantity(product: float, unit: Unit | None) -> Quantity:
    # Rounding drops the floating-point error of the product, so that 10ms equals a printed 0.01.
    return Quantity(parse_number(f"{product:.15g}"), unit)


def as_size(text: str) -> str:
    """Where a size is expected, `512M` and `4Gi` are short for `512MB` and `4GiB`."""
    return re.sub(r"(?i)(\d ?[kmgt]i?)$", r"\1B", normalize(text))


def parse_duration(text: str) -> float:
    """Read a positive duration, in seconds."""
    text = re.sub(r"(\d ?)M$", r"\1m", normalize(text))  # here `5M` can only be minutes
    return _parse_positive(text, "seconds", "a duration", suffixes=("s", "m", "h"), examples="90s, 45m or 1h30m")


def parse_size(text: str) -> float:
    """Read a positive size, in bytes."""
    return _parse_positive(as_size(text), "bytes", "a size", suffixes=("MB", "GB"), examples="64MB, 512MiB or 4GB")


def _parse_positive(text: str, unit: Unit, kind: str, *, suffixes: tuple[str, ...], examples: str) -> float:
    quantity = parse_quantity(text, examples)
    if quantity.unit is None:
        raise ValueError(f"{text} has no unit; write {' or '.join(text.strip() + suffix for suffix in suffixes)}")
    if quantity.unit != unit:
        raise ValueError(f"{text!r} is not {kind}; write a value such as {examples}")
    if quantity.value <= 0:
        raise ValueError(f"{text!r} must be more than zero")
    return quantity.value


_DISPLAY_UNITS: dict[Unit | None, tuple[tuple[float, str], ...]] = {
    "seconds": ((1, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")),
    "bytes": ((1e9, " GB"), (1e6, " MB"), (1e3, " kB"), (1, " B")),
    "per second": ((1e9, "G/s"), (1e6, "M/s"), (1e3, "k/s"), (1, "/s")),
}


def format_value(value: float | None, unit: Unit | None) -> str:
    """Write a measured value for a person to read, such as `12.3 ms`."""
    if value is None:
        return "n/a"
    if unit in _DISPLAY_UNITS:
        choices = _DISPLAY_UNITS[unit]
        # Take the largest unit in which the value rounds to at least 1.
        fitting = [(factor, suffix) for factor, suffix in choices if abs(value) >= factor * 0.9995]
        factor, suffix = fitting[0] if fitting else choices[-1]
        digits = 3 if abs(value / factor) < 999.5 else 6
        return f"{value / factor:.{digits}g}{suffix}"
    if unit == "percent":
        return f"{value:.4g}%"
    if value == round(value) and abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.6g}"


def format_duration(seconds: float) -> str:
    """Write a time limit or a remaining time in a form that the config accepts, such as `1h30m`."""
    if math.isinf(seconds):
        return "unlimited"
    if seconds < 10:
        return f"{max(seconds, 0):.2g}s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "m"), (whole_seconds, "s"))
    return "".join(f"{amount}{suffix}" for amount, suffix in parts if amount)


def decode(data: bytes) -> str:
    """Decode text as editors and shells save it: UTF-8, 16 or 32 or Windows-1252, with any BOM and any line ends."""
    guess = chardet.detect(data, include_encodings=_ENCODINGS, no_match_encoding="utf-8", max_bytes=len(data) + 1)
    return data.decode(guess["encoding"] or "utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n")
