"""The public names of editable code, and the ways from one object to those that it holds."""

from __future__ import annotations

import enum
import importlib
import itertools
import os
import sys
from collections.abc import Collection, Iterator
from types import MemberDescriptorType, ModuleType
from typing import Any

PLAIN = frozenset((type(None), bool, int, float, str, bytes))
MOST_PARTS = 500


def is_public(name: str) -> bool:
    return not name.startswith("_") and "._" not in name


def source_of(file: str, root: str, paths: Collection[str]) -> str | None:
    """Which of the checkout's paths it is, or is a copy of that set-up installed within the checkout."""
    path = os.path.relpath(os.path.realpath(file), root)
    if path in paths:
        return path
    _, installed, inside = path.rpartition("/site-packages/")
    if not installed or path.startswith(".."):
        return None
    return next((each for each in paths if each in (inside, f"src/{inside}", f"lib/{inside}")), None)


def find(name: str) -> Any:
    """The object that `package.module:Class.attribute` names."""
    module, _, attributes = name.partition(":")
    found = sys.modules.get(module) or importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        found = getattr(found, attribute)
    return found


def own_attributes(value: Any) -> dict[str, Any]:
    """The public ones that it stores. None of its code runs."""
    try:
        found = dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        found = {}
    for kind in type(value).__mro__:
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(slot, MemberDescriptorType):
                try:
                    found[name] = slot.__get__(value)
                except AttributeError:
                    continue
    return {name: each for name, each in found.items() if isinstance(name, str) and name[:1] != "_"}


def follow(value: Any, path: list[Any]) -> Any:
    """A path holds attributes' names, and keys in lists of one."""
    for turn in path:
        value = getattr(value, turn) if isinstance(turn, str) else value[turn[0]]
    return value


class Names:
    def __init__(self, root: str, editable: list[str]) -> None:
        self.root, self.editable = root, set(editable)
        self.modules: dict[str, ModuleType] = {}
        """The editable ones, in the order in which their imports ended."""
        self._editable: dict[str, bool] = {}
        self._index: dict[int, tuple[Any, str]] | None = None

    def is_editable(self, file: str) -> bool:
        if file not in self._editable:
            self._editable[file] = bool(source_of(file, self.root, self.editable))
        return self._editable[file]

    def add(self, module: ModuleType) -> None:
        self.modules[module.__name__], self._index = module, None

    def is_ours(self, value: Any) -> bool:
        """Whether editable code defines its class, or a base of it."""
        return any(kind.__module__ in self.modules for kind in type(value).__mro__)

    def parts(self, value: Any) -> Iterator[tuple[Any, list[Any]]]:
        """The objects of editable classes that can be reached from it in public ways, nearest first."""
        queue: list[tuple[Any, list[Any]]] = [(value, [])]
        seen = {id(value)}
        for each, path in itertools.islice(queue, MOST_PARTS):
            inside: list[tuple[Any, Any]] = []
            if type(each) not in PLAIN and self.is_ours(each):
                yield each, path
                inside += own_attributes(each).items()
            if isinstance(each, dict):
                pairs = itertools.islice(dict.items(each), MOST_PARTS)
                inside += (([key], item) for key, item in pairs if type(key) in (str, int))
            elif type(each) in (list, tuple):
                inside += (([index], item) for index, item in enumerate(each[:MOST_PARTS]))
            for turn, item in inside:
                if type(item) not in PLAIN and id(item) not in seen:
                    seen.add(id(item))
                    queue.append((item, [*path, turn]))

    def of(self, value: Any) -> str | None:
        """Its public name: in the outermost package that exports it, else where it is defined."""
        if isinstance(value, enum.Enum) and value.name in type(value).__members__:
            owner = self.of(type(value))
            return owner and f"{owner}.{value.name}"
        if self._index is None:
            self._index = self._build_index()
        return self._index.get(id(value), (None, None))[1]

    def _build_index(self) -> dict[int, tuple[Any, str]]:
        homes: dict[int, str] = {}
        best: dict[int, tuple[tuple[int, ...], Any, str]] = {}
        for module, contents in list(self.modules.items()):
            for name, held in list(vars(contents).items()):
                for value, path in self._exported(held) if is_public(name) else ():
                    home = homes.setdefault(id(value), module)
                    rank = (len(path), not f"{home}.".startswith(f"{module}."), module.count("."))
                    if is_public(module) and (id(value) not in best or rank < best[id(value)][0]):
                        best[id(value)] = rank, value, ".".join([f"{module}:{name}", *path])
        return {key: (value, name) for key, (_, value, name) in best.items()}

    def _exported(self, held: Any) -> Iterator[tuple[Any, list[str]]]:
        if type(held) is object:  # a sentinel
            yield held, []
        elif self.is_ours(held) and not isinstance(held, type):
            yield from (part for part in self.parts(held) if all(isinstance(turn, str) for turn in part[1]))
        elif callable(held) and getattr(held, "__module__", None) in self.modules:
            yield held, []
            for name, member in list(vars(held).items()) if isinstance(held, type) else ():
                if is_public(name) and (isinstance(member, type) or self.is_ours(member)):
                    yield member, [name]
