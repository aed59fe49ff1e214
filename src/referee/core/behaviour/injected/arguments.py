"""Arguments as JSON, and back.

None, booleans, numbers, text and lists stand for themselves. Anything else is a mapping whose first key says what it
is. An object of an editable class is never stored by its state, which a candidate is free to lay out anew: it is a
public `name`, or the `result` of an earlier step, so that each side builds its own.
"""

from __future__ import annotations

import base64
import builtins
import io
import marshal
import os
import pathlib
import pickle
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from referee.core.behaviour.injected.public_names import PLAIN, Names, find, follow, own_attributes

ROOT = "<checkout>"
MOST_ITEMS = 200_000
LARGEST_VARIED_ARRAY = 2000
LARGEST_FILE = 1_000_000


class Unstorable(Exception):
    pass


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _global_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)


class Store:
    """Stores the arguments of one call. `origin` gives the stored form of an object that a recorded call made."""

    def __init__(self, names: Names, root: str, temporary: str, origin: Callable[[Any], Any]) -> None:
        self.names, self.root, self.temporary, self.origin = names, root, temporary, origin
        self.items = 0
        self.open: set[int] = set()

    def __call__(self, value: Any) -> Any:
        self.items += 1
        if self.items > MOST_ITEMS or id(value) in self.open:
            raise Unstorable
        kind = type(value)
        if kind is str:
            return self._file(value) if self.temporary in value else value.replace(self.root, ROOT)
        if kind in (type(None), bool, float) or (kind is int and value.bit_length() < 4000):
            return value
        self.open.add(id(value))
        try:
            return self._compound(value, kind)
        finally:
            self.open.discard(id(value))

    def _compound(self, value: Any, kind: type) -> Any:
        if kind is list:
            return [self(each) for each in value]
        if kind in (tuple, set, frozenset):
            return {kind.__name__: [self(each) for each in (value if kind is tuple else sorted(value, key=repr))]}
        if kind is dict:
            return {"dict": [[self(key), self(each)] for key, each in value.items()]}
        if kind in (bytes, bytearray):
            return {kind.__name__: value.decode("latin-1")}
        if name := value.__name__ + ":" if kind is types.ModuleType else self.names.of(value):
            return {"name": name}
        if made := self.origin(value):
            return made
        if self.names.is_ours(value):
            return self._record(value, kind)
        if kind in (io.StringIO, io.BytesIO):
            return {"stream": self(value.getvalue()[value.tell() :])}
        if kind is pathlib.PosixPath:
            return {"path": self(str(value))}
        if kind is types.FunctionType and not self._is_installed(value):
            return self._function(value)
        is_array = kind is getattr(sys.modules.get("numpy"), "ndarray", None)
        if is_array and value.dtype.kind in "biuf" and 0 < value.size <= LARGEST_VARIED_ARRAY:
            return {"array": value.tolist(), "dtype": value.dtype.name}
        return {"pickle": _text(self._pickled(value)), "text": repr(value)[:80]}

    def _file(self, path: str) -> Any:
        """A temporary file will be gone by the time of the replay."""
        if not os.path.isfile(path) or os.path.getsize(path) > LARGEST_FILE:
            raise Unstorable
        with open(path, "rb") as file:
            return {"file": file.read().decode("latin-1"), "called": os.path.basename(path)}

    def _record(self, value: Any, kind: Any) -> Any:
        """An object whose class has no constructor to record."""
        name = self.names.of(kind)
        if name and isinstance(value, tuple) and hasattr(kind, "_fields"):
            return {"new": name, "args": [self(each) for each in value], "attributes": {}}
        if name and kind.__init__ is object.__init__ and kind.__new__ is object.__new__:
            return {"new": name, "args": [], "attributes": {k: self(v) for k, v in own_attributes(value).items()}}
        raise Unstorable

    def _is_installed(self, function: Any) -> bool:
        file = function.__code__.co_filename
        return "<" not in function.__qualname__ and ("-packages" in file or not file.startswith(self.root))

    def _function(self, function: Any) -> Any:
        """A callback, by its code: a lambda has no name, and a test's module may not import without its runner."""
        code = function.__code__
        if self.names.is_editable(code.co_filename) or hasattr(function, "__wrapped__") or function.__kwdefaults__:
            raise Unstorable
        used = sorted(set(_global_names(code)).intersection(function.__globals__))
        return {
            "function": _text(marshal.dumps(code)),
            "text": function.__name__,
            "globals": {name: self(function.__globals__[name]) for name in used},
            "closure": [self(cell.cell_contents) for cell in function.__closure__ or ()],
            "defaults": [self(each) for each in function.__defaults__ or ()],
        }

    def _pickled(self, value: Any) -> bytes:
        names, file = self.names, io.BytesIO()

        class Pickler(pickle.Pickler):
            def persistent_id(self, each: Any) -> str | None:
                if type(each) in PLAIN:
                    return None
                name = names.of(each)
                if not name and (names.is_ours(each) or getattr(each, "__module__", None) in names.modules):
                    raise Unstorable
                return name

        Pickler(file, 4).dump(value)
        return file.getvalue()


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> Any:
        return find(name)


class Load:
    """Builds stored arguments. `results` are those of the call's steps so far."""

    def __init__(self, root: str, temporary: str) -> None:
        self.root, self.temporary = root, temporary
        self.results: list[Any] = []

    def __call__(self, stored: Any) -> Any:
        if isinstance(stored, str):
            return stored.replace(ROOT, self.root)
        if isinstance(stored, list):
            return [self(each) for each in stored]
        if not isinstance(stored, dict):
            return stored
        kind, content = next(iter(stored.items()))
        if kind in ("tuple", "set", "frozenset", "dict"):
            return getattr(builtins, kind)(self(content))
        if kind in ("bytes", "bytearray"):
            return getattr(builtins, kind)(content.encode("latin-1"))
        return getattr(self, "_" + kind)(content, stored)

    def _name(self, name: str, _: Any) -> Any:
        return find(name)

    def _result(self, step: int, stored: Any) -> Any:
        return follow(self.results[step], stored["path"])

    def _new(self, name: str, stored: Any) -> Any:
        made = find(name)(*self(stored["args"]))
        for attribute, value in stored["attributes"].items():
            setattr(made, attribute, self(value))
        return made

    def _stream(self, content: Any, _: Any) -> Any:
        return io.StringIO(self(content)) if isinstance(content, str) else io.BytesIO(self(content))

    def _path(self, text: Any, _: Any) -> Any:
        return pathlib.Path(self(text))

    def _file(self, content: str, stored: Any) -> str:
        path = os.path.join(self.temporary, stored["called"])
        with open(path, "wb") as file:
            file.write(content.encode("latin-1"))
        return str(path)

    def _array(self, items: Any, stored: Any) -> Any:
        return find("numpy:array")(items, stored["dtype"])

    def _function(self, code: str, stored: Any) -> Any:
        names = {"__builtins__": builtins, **{name: self(each) for name, each in stored["globals"].items()}}
        cells = tuple(types.CellType(each) for each in self(stored["closure"]))
        defaults = tuple(self(stored["defaults"]))
        return types.FunctionType(marshal.loads(base64.b64decode(code)), names, None, defaults, cells)

    def _pickle(self, data: str, _: Any) -> Any:
        return _Unpickler(io.BytesIO(base64.b64decode(data))).load()
