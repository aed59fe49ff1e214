"""Stores a call's arguments as JSON, and builds them again.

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

from referee.core.behaviour.injected.public_names import PLAIN, EditableCode, find, follow, own_attributes

ROOT, TEMPORARY = "<checkout>", "<temporary>"
"""In stored text these stand for folders that differ from run to run."""
MOST_ITEMS = 200_000
LARGEST_VARIED_ARRAY = 2000
LARGEST_VALUE = 16_000_000


class Unstorable(Exception):
    pass


class TooLarge(Unstorable):
    pass


def _base64(data: bytes) -> str:
    if len(data) > LARGEST_VALUE:
        raise TooLarge
    return base64.b64encode(data).decode()


def _global_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)


class ArgumentEncoder:
    """Stores the arguments of one call. `origin` gives the stored form of an object that a recorded call made."""

    def __init__(self, code: EditableCode, temporary: str, origin: Callable[[Any], Any]) -> None:
        self.code, self.temporary, self.origin = code, temporary, origin
        self.items = 0
        self.ancestors: set[int] = set()

    def __call__(self, value: Any) -> Any:
        self.items += 1
        kind = type(value)
        if self.items > MOST_ITEMS or (kind in (str, bytes, bytearray) and len(value) > LARGEST_VALUE):
            raise TooLarge
        if id(value) in self.ancestors:
            raise Unstorable
        if kind is str:
            return self._file(value) if self.temporary in value else value.replace(self.code.root, ROOT)
        if kind in (type(None), bool, float) or (kind is int and value.bit_length() < 4000):
            return value
        self.ancestors.add(id(value))
        try:
            return self._compound(value, kind)
        finally:
            self.ancestors.discard(id(value))

    def _compound(self, value: Any, kind: type) -> Any:
        if kind is list:
            return [self(item) for item in value]
        if kind is tuple:
            return {"tuple": [self(item) for item in value]}
        if kind in (set, frozenset):
            return {kind.__name__: [self(item) for item in sorted(value, key=repr)]}
        if kind is dict:
            return {"dict": [[self(key), self(item)] for key, item in value.items()]}
        if kind in (bytes, bytearray):
            return {kind.__name__: value.decode("latin-1")}
        name = f"{value.__name__}:" if kind is types.ModuleType else self.code.public_name(value)
        if name:
            return {"name": name}
        origin = self.origin(value)
        if origin:
            return origin
        if self.code.defines_class_of(value):
            return self._plain_object(value, kind)
        if kind in (io.StringIO, io.BytesIO):
            return {"stream": self(value.getvalue()[value.tell() :])}
        if kind is pathlib.PosixPath:
            return {"path": self(str(value))}
        if kind is types.FunctionType and not self._is_installed(value):
            return self._function(value)
        is_array = kind is getattr(sys.modules.get("numpy"), "ndarray", None)
        if is_array and value.dtype.kind in "biuf" and 0 < value.size <= LARGEST_VARIED_ARRAY:
            return {"array": value.tolist(), "dtype": value.dtype.name}
        return {"pickle": _base64(self._pickled(value)), "text": repr(value)[:80]}

    def _file(self, path: str) -> Any:
        """A temporary file will be gone by the time of the replay, so its content is stored."""
        if not os.path.isfile(path):
            raise Unstorable
        if os.path.getsize(path) > LARGEST_VALUE:
            raise TooLarge
        with open(path, "rb") as file:
            return {"file": file.read().decode("latin-1"), "called": os.path.basename(path)}

    def _plain_object(self, value: Any, kind: Any) -> Any:
        """Stores an object whose class has no constructor to record."""
        name = self.code.public_name(kind)
        if name and isinstance(value, tuple) and hasattr(kind, "_fields"):
            return {"new": name, "args": [self(item) for item in value], "attributes": {}}
        if name and kind.__init__ is object.__init__ and kind.__new__ is object.__new__:
            attributes = {attribute: self(held) for attribute, held in own_attributes(value).items()}
            return {"new": name, "args": [], "attributes": attributes}
        raise Unstorable

    def _is_installed(self, function: Any) -> bool:
        file = function.__code__.co_filename
        return "<" not in function.__qualname__ and ("-packages" in file or not file.startswith(self.code.root))

    def _function(self, function: Any) -> Any:
        """Stores a callback by its code: a lambda has no name, and a test's module may not import on its own."""
        code = function.__code__
        if self.code.source(code.co_filename) or hasattr(function, "__wrapped__") or function.__kwdefaults__:
            raise Unstorable
        used = sorted(set(_global_names(code)).intersection(function.__globals__))
        return {
            "function": _base64(marshal.dumps(code)),
            "text": function.__name__,
            "globals": {name: self(function.__globals__[name]) for name in used},
            "closure": [self(cell.cell_contents) for cell in function.__closure__ or ()],
            "defaults": [self(default) for default in function.__defaults__ or ()],
        }

    def _pickled(self, value: Any) -> bytes:
        code, file = self.code, io.BytesIO()

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: Any) -> str | None:
                if type(part) in PLAIN:
                    return None
                name = code.public_name(part)
                if not name and (code.defines_class_of(part) or getattr(part, "__module__", None) in code.modules):
                    raise Unstorable
                return name

        Pickler(file, 4).dump(value)
        return file.getvalue()


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> Any:
        return find(name)


class ArgumentDecoder:
    """Builds stored arguments. `results` holds those of the call's steps so far."""

    def __init__(self, root: str, temporary: str) -> None:
        self.root, self.temporary = root, temporary
        self.results: list[Any] = []

    def __call__(self, stored: Any) -> Any:
        if isinstance(stored, str):
            return stored.replace(ROOT, self.root)
        if isinstance(stored, list):
            return [self(item) for item in stored]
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

    def _iterator(self, items: Any, _: Any) -> Any:
        return iter(self(items))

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
        names = {name: self(value) for name, value in stored["globals"].items()}
        cells = tuple(types.CellType(value) for value in self(stored["closure"]))
        defaults = tuple(self(stored["defaults"]))
        namespace = {"__builtins__": builtins, **names}
        return types.FunctionType(marshal.loads(base64.b64decode(code)), namespace, None, defaults, cells)

    def _pickle(self, data: str, _: Any) -> Any:
        return _Unpickler(io.BytesIO(base64.b64decode(data))).load()


class BoundStep:
    """A stored step with its arguments built. They may be changed before it is called, or called again."""

    def __init__(self, step: dict[str, Any], decoder: ArgumentDecoder) -> None:
        self.step = step
        self.args: list[Any] = decoder(step["args"])
        self.kwargs = {name: decoder(value) for name, value in step["kwargs"].items()}
        self.function = find(step["call"]) if "call" in step else None

    @property
    def arguments(self) -> dict[str, Any]:
        """They go by their position, from 1, or by their name."""
        return {**{str(number): value for number, value in enumerate(self.args, 1)}, **self.kwargs}

    def __call__(self) -> Any:
        if self.function is not None:
            return self.function(*self.args, **self.kwargs)
        if "method" in self.step:
            return getattr(self.args[0], self.step["method"])(*self.args[1:], **self.kwargs)
        return getattr(self.args[0], self.step["get"])
