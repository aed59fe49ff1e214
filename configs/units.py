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
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([^\W\d]+)(?:,? and |, |\s*)")
_MULTIPLE = re.compile(rf"({_NUMBER}) ?([kKMG]) ?(\S*)")
MAX_LENGTH = 200
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@dataclass(frozen=True)
class Quantity:
    """A value in its base unit. `unit` is None for a bare number."""

    value: float
    unit: Unit | None = None


def normalize(text: str) -> str:
    """One spelling for micro, minus, the multiplication sign and the several kinds of space."""
    if len(text) <= MAX_LENGTH:
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("×", "x")
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it is longer than {MAX_LENGTH} characters")
    return " ".join(text.split()).strip("“”‘’ ")


def scale_of(suffix: str) -> tuple[float, Unit] | None:
    """The factor that takes a number with this suffix to its base unit."""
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


def parse_quantity(text: str) -> Quantity:
    """Read `12`, `10µs`, `64 MiB`, `90 %`, `5k/s` or `1h30m`."""
    text = re.sub(r"(?<=[a-z])\.$", "", normalize(text))
    if clock := re.fullmatch(r"(\d+):([0-5]\d)(?::([0-5]\d))?", text):
        if not clock[3]:
            raise ValueError(f"{text} is ambiguous; write {clock[1]}h{clock[2]}m or {clock[1]}m{clock[2]}s")
        text = "{}h{}m{}s".format(*clock.groups())
    if many := _MULTIPLE.fullmatch(text):
        factor, scale = 1000.0 ** "_KMG".index(many[2].upper()), scale_of(many[3])
        if many[2] == "M" and not many[3]:
            raise ValueError(f"{text} is ambiguous; write {many[1]}MB, {many[1]}min or {many[1]}e6")
        if not many[3] or (scale == (1, "per second") and not scale_of(many[2] + many[3])):
            return _quantity(parse_number(many[1]) * factor, scale[1] if scale else None)
    parts = [(float(number), scale_of(suffix)) for number, suffix in _PART.findall(text)]
    if len(parts) > 1 and not _PART.sub("", text) and all(scale and scale[1] == "seconds" for _, scale in parts):
        return _quantity(sum(number * scale[0] for number, scale in parts if scale), "seconds")
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a number with an optional unit, such as 12, 10ms, 64MB or 90%")
    number, suffix = parse_number(match[1]), match[2]
    if not suffix:
        return Quantity(number)
    scale = scale_of(suffix)
    if scale is None:
        raise ValueError(f"{text!r} has no unit that Referee knows; use one such as ms, s, min, h, MB, MiB, % or /s")
    return _quantity(number * scale[0], scale[1])


def _quantity(product: float, unit: Unit | None) -> Quantity:
    # Rounding drops the binary residue of the product, so that 10ms equals a printed 0.01.
    return Quantity(parse_number(f"{product:.15g}"), unit)


def as_size(text: str) -> str:
    """Where a size is expected, `512M` and `4Gi` are short for `512MB` and `4GiB`."""
    return re.sub(r"(?i)(\d ?[kmgt]i?)$", r"\1B", normalize(text))


def parse_duration(text: str) -> float:
    return _positive(re.sub(r"(\d ?)M$", r"\1m", normalize(text)), "seconds", "a duration", ("s", "m", "h"))


def parse_size(text: str) -> float:
    return _positive(as_size(text), "bytes", "a size", ("MB", "GB"))


def _positive(text: str, unit: Unit, kind: str, suffixes: tuple[str, ...]) -> float:
    quantity = parse_quantity(text)
    if quantity.unit is None:
        raise ValueError(f"{text} has no unit; write {' or '.join(text.strip() + suffix for suffix in suffixes)}")
    if quantity.unit != unit:
        raise ValueError(f"{text!r} is not {kind}; write one such as 64{suffixes[0]}")
    if quantity.value <= 0:
        raise ValueError(f"{text!r} must be more than zero")
    return quantity.value


_STEPS: dict[Unit | None, tuple[tuple[float, str], ...]] = {
    "seconds": ((1, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")),
    "bytes": ((1e9, " GB"), (1e6, " MB"), (1e3, " kB"), (1, " B")),
    "per second": ((1e9, "G/s"), (1e6, "M/s"), (1e3, "k/s"), (1, "/s")),
}


def format_value(value: float | None, unit: Unit | None) -> str:
    if value is None:
        return "n/a"
    if steps := _STEPS.get(unit):
        factor, suffix = next((step for step in steps if abs(value) >= step[0] * 0.9995), steps[-1])
        return f"{value / factor:.{3 if abs(value / factor) < 999.5 else 6}g}{suffix}"
    if unit == "percent":
        return f"{value:.4g}%"
    return f"{value:,.0f}" if value == round(value) and abs(value) < 1e15 else f"{value:.6g}"


def format_duration(seconds: float) -> str:
    """A limit or a time left, in a form that the config accepts."""
    if math.isinf(seconds):
        return "unlimited"
    if seconds < 10:
        return f"{max(seconds, 0):.2g}s"
    minutes, rest = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{amount}{suffix}" for amount, suffix in parts if amount)


def decode(data: bytes) -> str:
    """Text as editors and shells save it: UTF-8, 16 or 32 or Windows-1252, with any BOM and any line ends."""
    found = chardet.detect(data, include_encodings=_ENCODINGS, no_match_encoding="utf-8", max_bytes=len(data) + 1)
    return data.decode(found["encoding"] or "utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n")
