"""What a caller can see of a value, as JSON that two interpreters can be compared by.

A description is a plain value, or a mapping with the type under "is" and any of "items", "pairs", "fields" and "text".
"""

from __future__ import annotations

import collections.abc as abc
import enum
import functools
import inspect
import io
import itertools
import json
import re
import sys
from typing import Any

from referee.core.behaviour.injected.public_names import is_public, own_attributes

MOST_YIELDED = 5000
MOST_OBJECTS = 5000
CUT = {"is": "..."}
_ADDRESS = re.compile(r"\b0[xX][0-9a-fA-F]{6,}\b")
_SCALARS = frozenset((type(None), bool, float))
_VIEWS: dict[str, Any] = {
    "str()": lambda value: {"is": "str", "text": _ADDRESS.sub("0x", str(value))},
    "repr()": lambda value: {"is": "str", "text": _ADDRESS.sub("0x", repr(value))},
    "dict()": lambda value: dict(value.items()),
    "set()": set,
    "list()": lambda value: list(itertools.islice(value, MOST_YIELDED)),
}


def public_type(kind: type) -> str:
    """A private class goes by its nearest public base, so that it can be renamed."""
    return next(each.__name__ for each in kind.__mro__ if is_public(each.__name__))


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _computed(kind: Any, has_attributes: bool) -> list[str]:
    """The ways to look at an object that run its code."""
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    found = [
        name
        for name, member in members.items()
        if is_public(name) and (isinstance(member, property) or "cached_property" in type(member).__name__)
    ]
    if issubclass(kind, abc.Mapping):
        found.append("dict()")
    elif issubclass(kind, abc.Set):
        found.append("set()")
    elif members.get("__iter__") and not has_attributes:
        found.append("list()")
    if kind.__str__ is not object.__str__:
        found.append("str()")
    elif not (found or has_attributes) and kind.__repr__ is not object.__repr__:
        found.append("repr()")  # a last resort, since it may show private state
    return found


class Describer:
    """`fields` holds, for each class, the names that the baseline's objects have, and whether each is computed.

    The baseline fills it in. A candidate reads just those names, so that it may add some, or make one a property.
    """

    def __init__(self, fields: dict[str, dict[str, bool]], is_baseline: bool) -> None:
        self.fields, self.is_baseline = fields, is_baseline
        self.learned: dict[str, dict[str, bool]] = {}
        self.ancestors: dict[int, int] = {}
        self.objects = self.depth = self.computing = 0

    def whole(self, value: Any) -> Any:
        self.ancestors, self.objects, self.depth, self.computing = {}, 0, 0, 0
        return self(value)

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return _ADDRESS.sub("0x", value) if " at 0" in value else value
        if kind in _SCALARS:
            return value
        if kind is int:
            return value if value.bit_length() < 4000 else {"is": "int", "text": hex(value)}
        if id(value) in self.ancestors:
            return {"is": "cycle", "text": str(len(self.ancestors) - self.ancestors[id(value)])}
        self.ancestors[id(value)] = len(self.ancestors)
        try:
            return self._compound(value, kind)
        finally:
            del self.ancestors[id(value)]

    def _compound(self, value: Any, kind: type) -> Any:
        if kind is list or kind is tuple:
            return {"is": kind.__name__, "items": [self(each) for each in value]}
        if isinstance(value, enum.Enum):
            return {"is": public_type(kind), "text": str(value.name or value.value)}
        if isinstance(value, dict):
            return {"is": "dict", "pairs": [[self(key), self(each)] for key, each in value.items()]}
        if isinstance(value, (set, frozenset)):
            return {"is": public_type(kind), "items": sorted(map(self, value), key=json.dumps)}
        if isinstance(value, (list, tuple)):
            return {"is": public_type(kind), "items": [self(each) for each in value]}
        if isinstance(value, (bytes, bytearray, memoryview)):
            return {"is": public_type(kind), "text": bytes(value).decode("latin-1")}
        if kind is complex:
            return {"is": "complex", "items": [value.real, value.imag]}
        if kind.__module__.partition(".")[0] in ("numpy", "pandas") and (found := self._numeric(value)) is not None:
            return found
        return self._other(value, kind)

    def _numeric(self, value: Any) -> Any:
        numpy, pandas = sys.modules["numpy"], sys.modules.get("pandas")
        if isinstance(value, numpy.generic):
            return self(float(value) if isinstance(value, numpy.floating) else value.item())
        if isinstance(value, numpy.ndarray):
            parts = {"dtype": str(value.dtype), "shape": value.shape, "values": value.tolist()}
        elif pandas and isinstance(value, pandas.DataFrame):
            columns = [value.iloc[:, number].array for number in range(value.shape[1])]
            parts = {"columns": value.columns, "index": value.index, "values": columns}
        elif pandas and isinstance(value, pandas.Series):
            parts = {"name": value.name, "index": value.index, "values": value.array}
        elif pandas and isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
            parts = {"dtype": str(value.dtype), "names": list(getattr(value, "names", ())), "values": value.tolist()}
            return {"is": "array", "fields": {name: self(part) for name, part in parts.items()}}
        else:
            is_scalar = pandas and pandas.api.types.is_scalar(value)
            return {"is": type(value).__name__, "text": repr(value)} if is_scalar else None
        return {"is": type(value).__name__, "fields": {name: self(part) for name, part in parts.items()}}

    def _other(self, value: Any, kind: type) -> Any:
        for plain in (str, int, float):
            if isinstance(value, plain):
                return {"is": public_type(kind), "items": [self(plain(value))]}
        if isinstance(value, type):
            return {"is": "type", "text": public_type(value)}
        if isinstance(value, BaseException):
            return {"is": public_type(kind)}
        if isinstance(value, io.IOBase):
            held = hasattr(value, "getvalue") and not value.closed
            return {"is": "stream", "items": [self(value.getvalue())] if held else []}  # type: ignore[attr-defined]
        if isinstance(value, abc.Iterator):
            return self._drained(value)
        if inspect.isroutine(value) or isinstance(value, functools.partial) or inspect.ismodule(value):
            return {"is": "function"}
        if kind.__module__ in (
            "builtins",
            "re",
            "datetime",
            "decimal",
            "fractions",
            "pathlib",
            "pathlib._local",
            "uuid",
        ):
            views = isinstance(value, abc.MappingView)
            return self(list(value)) if views else {**_VIEWS["repr()"](value), "is": kind.__name__}
        return self._object(value, kind)

    def _drained(self, iterator: Any) -> Any:
        items = []
        try:
            for item in itertools.islice(iterator, MOST_YIELDED):
                items.append(self(item))
        except (RecursionError, MemoryError):
            raise
        except Exception as error:
            items.append({"is": "raises", "text": public_type(type(error))})
        return {"is": "iterator", "items": items}

    def _object(self, value: Any, kind: type) -> Any:
        self.objects += 1
        if self.objects > MOST_OBJECTS:
            return CUT
        names, found = self._names(value, kind), {}
        self.depth += 1
        for name in sorted(name for name, computed in names.items() if not computed):
            try:
                held = getattr(value, name)
            except AttributeError:
                continue
            found[name] = self(held)
        # A property can make new objects without end, so deep inside a value only what is stored counts.
        if self.depth == 1 or (not found and self.computing < 2):
            self.computing += 1
            found.update((name, self._compute(value, name)) for name in sorted(names) if names[name])
            self.computing -= 1
        self.depth -= 1
        return {"is": public_type(kind), "fields": found}

    def _names(self, value: Any, kind: type) -> dict[str, bool]:
        key = f"{kind.__module__}.{kind.__qualname__}"
        if not self.is_baseline and key in self.fields:
            return self.fields[key]
        names = dict.fromkeys(own_attributes(value), False)
        names.update(dict.fromkeys(_computed(kind, bool(names)), True))
        if key not in self.fields or not names.keys() <= self.fields[key].keys():
            self.fields[key] = self.learned[key] = {**names, **self.fields.get(key, {})}
        return self.fields[key]

    def _compute(self, value: Any, name: str) -> Any:
        try:
            found = _VIEWS[name](value) if name in _VIEWS else getattr(value, name)
        except (RecursionError, MemoryError):
            raise
        except Exception as error:
            return {"is": "raises", "text": public_type(type(error))}
        return found if name in ("str()", "repr()") else self(found)
