"""Parses numbers in free text, and infers a number's unit from its name."""

import re

from referee.configs.units import Unit, scale_of
from referee.core.readers.reading import ReportValue, number, scaled

_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})++|\d++)(?:\.\d++)?+|\.\d++"
# This must not match part of a version, a date, a clock time, `1_000`, `1 000` or `1,5`, which it would misread.
NUMBER_WITH_UNIT = (
    rf"(?P<number>[-+−]?(?:(?:{_DIGITS})(?:[eE][-+]?\d++)?+|(?i:nan|inf(?:inity)?+)\b))"
    r"(?![.,_:'’-]\d|[ \u202f]\d{3}\b)"
    r"(?:(?: ?/ ?| out of )(?P<out_of>\d++(?:\.\d++)?+)(?![/\w])"
    r"|(?P<gap>[ \t]?)(?P<suffix>%|[^\W\d_]{0,12}+/[a-z]{1,6}+(?!\w)|[^\W\d_]{1,12}+(?!\w))"
    r"|(?![\w/]))"
)
_WHOLE = re.compile(NUMBER_WITH_UNIT)
_WORD = re.compile(r"[A-Z]?[a-zµμ]+\d*|[A-Z]+(?![a-z])\d*|\d+")
_TIME_WORDS = frozenset(
    {"time", "elapsed", "duration", "latency", "runtime", "walltime", "wall", "took", "speedup", "speed", "throughput"}
    | {"rps", "qps", "tps", "fps", "hz", "seconds", "secs", "sec", "ms", "us", "µs", "μs", "ns", "millis", "nanos"}
)
_COUNT_WORDS = frozenset({"count", "calls", "errors", "failures", "warnings", "steps", "size", "score"})


def value_of(match: re.Match[str]) -> ReportValue | None:
    """Convert a match of NUMBER_WITH_UNIT. Return None if the digits only start a word, such as a hash."""
    figure = number(match["number"].replace("−", "-"))
    if match["out_of"]:
        return ReportValue(figure, out_of=float(match["out_of"]))
    suffix = match["suffix"]
    if not suffix:
        return ReportValue(figure)
    scale = scale_of(suffix) or scale_of(suffix.removesuffix("/op").removesuffix("/iter"))
    if scale:
        factor, unit = scale
        return ReportValue(scaled(figure, factor), unit)
    if match["gap"] or suffix in ("x", "X"):
        return ReportValue(figure)
    return None


def parse_value(text: str) -> ReportValue | None:
    """Parse a text that is exactly one number, perhaps with a unit."""
    match = _WHOLE.fullmatch(text.strip())
    return value_of(match) if match else None


def words_of(name: str) -> list[str]:
    """Split a name in snake_case, camelCase or plain words into lower-case words."""
    return [word.lower() for word in _WORD.findall(name)]


def scale_of_name(name: str) -> tuple[float, Unit] | None:
    """Infer a unit from a name such as `total_ms` or `rows_per_sec`. Return the factor to the base unit, and that."""
    words = re.split(r"[\W_]+", name.strip(")]").replace("/", "_per_"))
    if len(words) == 1:
        words = words_of(name)
    if len(words) > 2 and words[-2].lower() == "per":
        period, period_unit = scale_of(words[-1]) or (1, None)
        if period_unit == "seconds":
            amount, amount_unit = scale_of(words[-3]) or (1, None)
            return (amount if amount_unit == "bytes" else 1) / period, "per second"
        words = words[:-2]  # `ms_per_op`
    if not words or len(name) == 1:
        return None
    # `error_min` is a minimum and `height_m` a length far more often than either is minutes.
    if words[-1].lower() in ("min", "m", "h", "d", "w", "b"):
        return None
    return scale_of(words[-1])


def names_a_time(name: str) -> bool:
    """Guess from its name whether a value that has no unit is a duration or a rate."""
    scale = scale_of_name(name)
    if scale:
        return scale[1] in ("seconds", "per second")
    words = words_of(name)
    return not _TIME_WORDS.isdisjoint(words) and words[-1] not in _COUNT_WORDS
