"""The two ways in which a run gives no value."""

from collections.abc import Iterable


class NoMetric(Exception):
    """The output holds no usable value. The message says why and lists what was found."""


class Crashed(NoMetric):
    """The exit status means that there is no valid measurement."""


def listing(names: Iterable[str], most: int = 20) -> str:
    """Names for a message, quoted so that they can be copied, and bounded however many the output had."""
    unique = list(dict.fromkeys(names))
    shown = ", ".join(repr(name[:200]) for name in unique[:most])
    return f"{shown} and {len(unique) - most} more" if len(unique) > most else shown or "nothing"
