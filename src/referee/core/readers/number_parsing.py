"""Numbers in free text, and what a name says about its number."""

import re

from referee.configs.units import Unit, scale_of
from referee.core.readers.reading import ReportValue, number, scaled

_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})++|\d++)(?:\.\d++)?+|\.\d++"
# Part of a version, a date, a clock time, `1_000`, `1 000` or `1,5` is no number: reading it would be a silent misread.
FIGURE = (
    rf"(?P<number>[-+−]?(?:(?:{_DIGITS})(?:[eE][-+]?\d++)?+|(?i:nan|inf(?:inity)?+)\b))"
    r"(?![.,_:'’-]\d|[ \u202f]\d{3}\b)"
    r"(?:(?: ?/ ?| out of )(?P<out_of>\d++(?:\.\d++)?+)(?![/\w])"
    r"|(?P<gap>[ \t]?)(?P<suffix>%|[^\W\d_]{0,12}+/[a-z]{1,6}+(?!\w)|[^\W\d_]{1,12}+(?!\w))"
    r"|(?![\w/]))"
)
_WHOLE = re.compile(FIGURE)
_WORD = re.compile(r"[A-Z]?[a-zµμ]+\d*|[A-Z]+(?![a-z])\d*|\d+")
_TIME_WORDS = frozenset(
    {"time", "elapsed", "duration", "latency", "runtime", "walltime", "wall", "took", "speedup", "speed", "throughput"}
    | {"rps", "qps", "tps", "fps", "hz", "seconds", "secs", "sec", "ms", "us", "µs", "μs", "ns", "millis", "nanos"}
)
_COUNT_WORDS = frozenset({"count", "calls", "errors", "failures", "warnings", "steps", "size", "score"})


def value_of(match: re.Match[str]) -> ReportValue | None:
    """The value of a match of FIGURE, or None if it is the start of a word, such as a hash."""
    figure, suffix = number(match["number"].replace("−", "-")), match["suffix"]
    if match["out_of"]:
        return ReportValue(figure, out_of=float(match["out_of"]))
    if suffix and (scale := scale_of(suffix) or scale_of(suffix.removesuffix("/op").removesuffix("/iter"))):
        return ReportValue(scaled(figure, scale[0]), scale[1])
    return None if suffix and not match["gap"] and suffix not in ("x", "X") else ReportValue(figure)


def parse_figure(text: str) -> ReportValue | None:
    """The value of a text that is one number, perhaps with a unit."""
    match = _WHOLE.fullmatch(text.strip())
    return value_of(match) if match else None


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def scale_of_name(name: str) -> tuple[float, Unit] | None:
    """The unit that a name such as `total_ms` or `rows_per_sec` ends in, with the factor to its base unit."""
    words = re.split(r"[\W_]+", name.strip(")]").replace("/", "_per_"))
    words = words if len(words) > 1 else words_of(name)
    if len(words) > 2 and words[-2].lower() == "per":
        amount, period = scale_of(words[-3]), scale_of(words[-1])
        if period and period[1] == "seconds":
            return (amount[0] if amount and amount[1] == "bytes" else 1) / period[0], "per second"
        words = words[:-2]  # `ms_per_op`
    # `error_min` is a minimum and `height_m` a length far more often than either is minutes.
    if not words or words[-1].lower() in ("min", "m", "h", "d", "w", "b") or (len(words) == 1 and len(name) == 1):
        return None
    return scale_of(words[-1])


def names_a_time(name: str) -> bool:
    """Whether a value printed with no unit is a duration or a rate, going by its name."""
    if scale := scale_of_name(name):
        return scale[1] in ("seconds", "per second")
    words = words_of(name)
    return not _TIME_WORDS.isdisjoint(words) and words[-1] not in _COUNT_WORDS
