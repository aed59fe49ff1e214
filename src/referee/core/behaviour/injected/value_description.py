"""Describes what a caller can see of a value, as JSON by which two interpreters can be compared.

A description is a plain value, or a mapping with the type under "is" and any of "items", "pairs", "fields" and "text".
Nothing is cut off. Past the first few thousand items of a container, the rest are streamed into "folded" items: each
has the digest of its `count` items and, where floats may differ by a tolerance, those apart under `floats`.
"""

from __future__ import annotations

import array
import base64
import collections.abc as abc
import enum
import functools
import hashlib
import inspect
import io
import itertools
import json
import re
import sys
from typing import Any

from referee.core.behaviour.injected import native_state
from referee.core.behaviour.injected.outcome_fingerprint import ADDRESS
from referee.core.behaviour.injected.public_names import is_public, own_attributes

MOST_SHOWN = 10_000
"""A container's items are described one by one up to here, and then folded in chunks of the same size."""
MOST_YIELDED = 20_000_000
MOST_REPEATED_OBJECTS, SMALL_OBJECT = 5000, 50
"""After this many objects, one that was described before is described again only if it holds few others."""
FLOAT = re.compile(r"(-?(?<![\d.])\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+))")
_SCALARS = frozenset((type(None), bool, float))
_MODULES_WITH_COMPLETE_REPR = ("builtins", "datetime", "decimal", "fractions", "pathlib", "pathlib._local", "uuid")
_VIEWS: dict[str, Any] = {
    "str()": lambda value: {"is": "str", "text": ADDRESS.sub("0x", str(value))},
    "repr()": lambda value: {"is": "str", "text": ADDRESS.sub("0x", repr(value))},
    "dict()": lambda value: dict(value.items()),
    "set()": set,
    "list()": iter,
}


def public_type(kind: type) -> str:
    """A private class goes by its nearest public base, so that it can be renamed."""
    return next(base.__name__ for base in kind.__mro__ if is_public(base.__name__))


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _computed_views(kind: Any, has_attributes: bool) -> list[str]:
    """Lists the ways to look at an object that run its code."""
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    views = [
        name
        for name, member in members.items()
        if is_public(name) and (isinstance(member, property) or "cached_property" in type(member).__name__)
    ]
    if issubclass(kind, abc.Mapping):
        views.append("dict()")
    elif issubclass(kind, abc.Set):
        views.append("set()")
    elif members.get("__iter__") and not has_attributes:
        views.append("list()")
    if kind.__str__ is not object.__str__:
        views.append("str()")
    elif not (views or has_attributes) and kind.__repr__ is not object.__repr__:
        views.append("repr()")  # a last resort, since it may show private state
    return views


def _folded(count: int, data: bytes, floats: bytes = b"") -> dict[str, Any]:
    folded = {"is": "folded", "text": hashlib.sha1(data).hexdigest(), "count": count}
    return {**folded, "floats": base64.b64encode(floats).decode()} if floats else folded


class Describer:
    """`fields` holds, for each class, the names that the baseline's objects have, and whether each is computed.

    The baseline fills it in. A candidate reads just those names, so that it may add some, or make one a property.
    """

    def __init__(self, settings: dict[str, Any], editable_modules: abc.Collection[str]) -> None:
        self.fields: dict[str, dict[str, bool]] = settings["fields"]
        self.is_baseline, self.has_tolerance = settings["is_baseline"], settings["has_tolerance"]
        self.editable_modules = editable_modules
        self.learned: dict[str, dict[str, bool]] = {}
        self.most_yielded = MOST_YIELDED
        self._reset()

    def _reset(self) -> None:
        self.incomplete = False
        """Whether the last value held something whose state cannot be seen, or an iterator that did not end."""
        self._ancestors: dict[int, int] = {}
        self._sizes: dict[int, tuple[Any, int]] = {}
        self._objects = self._depth = self._computing = 0

    def describe(self, value: Any) -> Any:
        self._reset()
        return self._value(value)

    def _value(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return ADDRESS.sub("0x", value) if " at 0" in value else value
        if kind in _SCALARS:
            return value
        if kind is int:
            return value if value.bit_length() < 4000 else {"is": "int", "text": hex(value)}
        if id(value) in self._ancestors:
            return {"is": "cycle", "text": str(len(self._ancestors) - self._ancestors[id(value)])}
        self._ancestors[id(value)] = len(self._ancestors)
        try:
            return self._container(value, kind)
        finally:
            del self._ancestors[id(value)]

    def _items(self, descriptions: abc.Iterator[Any]) -> list[Any]:
        items = list(itertools.islice(descriptions, MOST_SHOWN))
        while len(items) >= MOST_SHOWN and (chunk := list(itertools.islice(descriptions, MOST_SHOWN))):
            text, floats = json.dumps(chunk), array.array("d")
            if self.has_tolerance:
                parts = FLOAT.split(text)
                text, floats = "\0".join(parts[::2]), array.array("d", map(float, parts[1::2]))
            items.append(_folded(len(chunk), re.sub(r"-0\.0\b", "0.0", text).encode(), floats.tobytes()))
        return items

    def _parts(self, name: str, parts: dict[str, Any]) -> Any:
        return {"is": name, "fields": {part: self._value(value) for part, value in parts.items()}}

    def _container(self, value: Any, kind: type) -> Any:
        if kind is list or kind is tuple:
            return {"is": kind.__name__, "items": self._items(map(self._value, value))}
        if isinstance(value, enum.Enum):
            return {"is": public_type(kind), "text": str(value.name or value.value)}
        if isinstance(value, dict):
            if len(value) > MOST_SHOWN:
                return {"is": "dict", "items": self._items(map(self._value, value.items()))}
            return {"is": "dict", "pairs": [[self._value(key), self._value(item)] for key, item in value.items()]}
        if isinstance(value, (set, frozenset)):
            ordered = sorted(map(self._value, value), key=json.dumps)
            return {"is": public_type(kind), "items": self._items(iter(ordered))}
        if isinstance(value, (list, tuple)):
            return {"is": public_type(kind), "items": self._items(map(self._value, value))}
        if isinstance(value, (bytes, bytearray, memoryview)):
            return {"is": public_type(kind), "text": bytes(value).decode("latin-1")}
        if kind is complex:
            return {"is": "complex", "items": [value.real, value.imag]}
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(value, numpy.generic):
            return self._value(float(value) if isinstance(value, numpy.floating) else value.item())
        if numpy and isinstance(value, numpy.ndarray):
            return self._array(value)
        table = native_state.table_parts(value)
        return self._parts(*table) if table else self._other(value, kind)

    def _array(self, value: Any) -> Any:
        description = self._parts(type(value).__name__, {"dtype": str(value.dtype), "shape": value.shape})
        is_plain = type(value).__name__ == "ndarray" and value.dtype.kind in "biuf"
        if value.size <= MOST_SHOWN or not is_plain:
            values = self._value(value.tolist())
        elif value.dtype.kind != "f":
            values = _folded(value.size, value.tobytes())
        else:
            floats = value.astype("d") + 0.0  # one zero, and below one NaN
            floats[floats != floats] = float("nan")
            values = _folded(value.size, *((b"", floats.tobytes()) if self.has_tolerance else (floats.tobytes(),)))
        description["fields"]["values"] = values
        return description

    def _other(self, value: Any, kind: Any) -> Any:
        for plain in (str, int, float):
            if isinstance(value, plain):
                return {"is": public_type(kind), "items": [self._value(plain(value))]}
        if isinstance(value, type):
            return {"is": "type", "text": public_type(value)}
        if isinstance(value, BaseException):
            return {"is": public_type(kind)}
        if isinstance(value, (io.StringIO, io.BytesIO)) and not value.closed:
            return {"is": "stream", "items": [self._value(value.getvalue())]}
        if isinstance(value, io.IOBase):
            return self._unseen("stream")
        if isinstance(value, abc.Iterator):
            return {"is": "iterator", "items": self._items(self._drained(value))}
        if inspect.isroutine(value) or isinstance(value, functools.partial) or inspect.ismodule(value):
            return self._unseen("function")
        if isinstance(value, (abc.KeysView, abc.ValuesView, abc.ItemsView)):
            return self._value(list(value))
        if kind.__module__ in _MODULES_WITH_COMPLETE_REPR and kind.__repr__ is not object.__repr__:
            return {**_VIEWS["repr()"](value), "is": kind.__name__}
        return self._object(value, kind)

    def _unseen(self, name: str) -> Any:
        """An object's callback or open file is part of how it works. Anywhere else it is the result itself."""
        if not self._depth:
            self.incomplete = True
        return {"is": name}

    def _drained(self, iterator: Any) -> abc.Iterator[Any]:
        count = 0
        try:
            for item in itertools.islice(iterator, self.most_yielded):
                count += 1
                yield self._value(item)
        except (RecursionError, MemoryError):
            raise
        except Exception as error:
            yield {"is": "raises", "text": public_type(type(error))}
        if count == self.most_yielded:
            self.incomplete = True

    def _object(self, value: Any, kind: type) -> Any:
        _, size = self._sizes.get(id(value), (None, 0))
        if self._objects > MOST_REPEATED_OBJECTS and size > SMALL_OBJECT:
            return {"is": "described above"}  # in a graph, the paths to one object can be without number
        objects_before = self._objects
        self._objects += 1
        self._depth += 1
        is_editable = any(base.__module__ in self.editable_modules for base in kind.__mro__)
        is_array = hasattr(kind, "__array__") or hasattr(kind, "__array_interface__")
        fields = {}
        if is_editable or not (is_array or native_state.native_bases(kind)):
            fields = self._public_fields(value, kind)
        if not fields:
            fields = self._hidden_fields(value, kind, is_editable)
        self._depth -= 1
        self._sizes[id(value)] = value, self._objects - objects_before  # holding it keeps its id from being used again
        return {"is": public_type(kind), "fields": fields}

    def _public_fields(self, value: Any, kind: type) -> dict[str, Any]:
        names, fields = self._field_names(value, kind), {}
        for name in sorted(name for name, is_computed in names.items() if not is_computed):
            try:
                held = getattr(value, name)
            except AttributeError:
                continue
            fields[name] = self._value(held)
        # A property can make new objects without end, so deep inside a value only what is stored counts.
        if self._depth == 1 or (not fields and self._computing < 2):
            self._computing += 1
            fields.update((name, self._computed(value, name)) for name in sorted(names) if names[name])
            self._computing -= 1
        if self._depth == 1 and list(fields) == ["repr()"] and " at 0x" in fields["repr()"]["text"]:
            self.incomplete = True
        return fields

    def _hidden_fields(self, value: Any, kind: type, is_editable: bool) -> dict[str, Any]:
        """The private state of an editable class is never read, since a candidate may lay it out anew."""
        bases = native_state.native_bases(kind)
        parts = native_state.content(value) if bases or not is_editable else None
        if parts is not None and is_editable:
            parts.pop("state", None)
        if parts is None:
            parts = native_state.native_attributes(value)
            has_state = bases or getattr(value, "__dict__", None) or getattr(kind, "__slots__", None)
            if has_state and (self._depth == 1 or not is_editable):
                self.incomplete = True
        return {name: self._value(part) for name, part in parts.items()}

    def _field_names(self, value: Any, kind: type) -> dict[str, bool]:
        key = f"{kind.__module__}.{kind.__qualname__}"
        if not self.is_baseline and key in self.fields:
            return self.fields[key]
        names = dict.fromkeys(own_attributes(value), False)
        names.update(dict.fromkeys(native_state.native_attributes(value), False))
        names.update(dict.fromkeys(_computed_views(kind, bool(names)), True))
        if key not in self.fields or not names.keys() <= self.fields[key].keys():
            self.fields[key] = self.learned[key] = {**names, **self.fields.get(key, {})}
        return self.fields[key]

    def _computed(self, value: Any, name: str) -> Any:
        try:
            view = _VIEWS[name](value) if name in _VIEWS else getattr(value, name)
        except (RecursionError, MemoryError):
            raise
        except Exception as error:
            return {"is": "raises", "text": public_type(type(error))}
        return view if name in ("str()", "repr()") else self._value(view)
