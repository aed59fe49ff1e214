"""The settings that hold for a whole process, which a library should leave as it finds them."""

from __future__ import annotations

import decimal
import gc
import locale
import os
import signal
import sys
import threading
import warnings
from typing import Any

_DEFAULTS = {
    "numpy's handling of errors": str({"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}),
    "numpy's print precision": "8",
    "logging": str((30, 0, 0)),
    "the default socket timeout": "None",
}
"""These hold until the module that has them is imported."""


def snapshot() -> dict[str, str]:
    """Gives each setting as text. Those of a module that is not imported are missing."""
    context = decimal.getcontext()
    traps = sorted(trap.__name__ for trap, is_on in context.traps.items() if is_on)
    umask = os.umask(0o022)
    os.umask(umask)
    settings: dict[str, Any] = {
        "the recursion limit": sys.getrecursionlimit(),
        "the thread switch interval": sys.getswitchinterval(),
        "the thread stack size": threading.stack_size(),
        "the limit on an integer's digits": getattr(sys, "get_int_max_str_digits", int)(),
        "garbage collection": "on" if gc.isenabled() else "off",
        "the garbage collector's thresholds": gc.get_threshold(),
        "the garbage collector's frozen objects": gc.get_freeze_count() > 0,
        "the decimal context": (context.prec, context.rounding, traps),
        "the locale": locale.setlocale(locale.LC_ALL),
        "the current folder": os.getcwd(),
        "the umask": oct(umask),
        "the handler of Ctrl-C": getattr(signal.getsignal(signal.SIGINT), "__name__", "none"),
        "the blanket warning filters": [(rule[0], rule[2]) for rule in warnings.filters if _is_blanket(rule)],
        **{f"${name}": value for name, value in os.environ.items()},
    }
    numpy, logging, socket = (sys.modules.get(name) for name in ("numpy", "logging", "socket"))
    if numpy:
        settings["numpy's handling of errors"] = numpy.geterr()
        settings["numpy's print precision"] = numpy.get_printoptions()["precision"]
    if logging:
        settings["logging"] = logging.root.level, logging.root.manager.disable, len(logging.root.handlers)
    if socket:
        settings["the default socket timeout"] = socket.getdefaulttimeout()
    return {name: str(value) for name, value in settings.items()}


def _is_blanket(rule: Any) -> bool:
    """A library may filter its own warnings. It may not filter one of Python's categories for everyone."""
    _, message, category, module, _ = rule
    return not message and not module and category.__module__ == "builtins"


def changed_since(before: dict[str, str]) -> dict[str, str]:
    now, before = snapshot(), {**_DEFAULTS, **before}
    changed = {name: value for name, value in now.items() if before.get(name) != value}
    changed.update({name: "unset" for name in before if name.startswith("$") and name not in now})
    return changed
