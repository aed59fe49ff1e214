"""A file for each way to measure. Each defines a `METHOD`, and is found by being here."""

import pkgutil
from functools import cache
from importlib import import_module

from referee.configs.errors import SetupError
from referee.core.methods.pairing.method import Method

__all__ = ["Method", "every", "named"]


@cache
def every() -> list[Method]:
    """In the order in which a baseline tries them."""
    files = (each.name for each in pkgutil.iter_modules(__path__) if not each.ispkg)
    return sorted((import_module(f"{__name__}.{name}").METHOD for name in files), key=lambda method: method.rank)


def named(name: str) -> Method:
    for method in every():
        if method.name == name:
            return method
    raise SetupError(f"The method {name!r} is that of a newer Referee; upgrade.")
