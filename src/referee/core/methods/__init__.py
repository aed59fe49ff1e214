"""The ways to measure, one to a file. Each file defines a `METHOD`, and is found by being in this folder."""

import pkgutil
from functools import cache
from importlib import import_module

from referee.configs.errors import SetupError
from referee.core.methods.pairing.method import Method

__all__ = ["Method", "every", "named"]


@cache
def every() -> list[Method]:
    """Gives all methods, in the order in which a baseline tries them."""
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg]
    methods = [import_module(f"{__name__}.{name}").METHOD for name in names]
    return sorted(methods, key=lambda method: method.rank)


def named(name: str) -> Method:
    for method in every():
        if method.name == name:
            return method
    raise SetupError(f"The method {name!r} is that of a newer Referee; upgrade.")
