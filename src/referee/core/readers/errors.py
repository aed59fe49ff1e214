"""The exceptions for a run that gives no value."""

from collections.abc import Iterable


class NoMetric(Exception):
    """The output holds no usable value. The message says why and lists what was found."""


class Crashed(NoMetric):
    """The exit status means that there is no valid measurement."""


def listing(names: Iterable[str], most: int = 20) -> str:
    """List names for an error message, quoted so that they can be copied. A long list is cut short."""
    unique = list(dict.fromkeys(names))
    shown = ", ".join(repr(name[:200]) for name in unique[:most])
    if len(unique) > most:
        return f"{shown} and {len(unique) - most} more"
    return shown or "nothing"
