"""The public names of editable code, and the paths from an object to those that it holds."""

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
    """Tells which of these paths of the checkout the file is, or is a copy of that set-up installed in the checkout."""
    path = os.path.relpath(os.path.realpath(file), root)
    if path in paths:
        return path
    _, installed, inside = path.rpartition("/site-packages/")
    if not installed or path.startswith(".."):
        return None
    return next((source for source in (inside, f"src/{inside}", f"lib/{inside}") if source in paths), None)


def find(name: str) -> Any:
    """Returns the object that `package.module:Class.attribute` names."""
    module, _, attributes = name.partition(":")
    value = sys.modules.get(module) or importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        value = getattr(value, attribute)
    return value


def own_attributes(value: Any) -> dict[str, Any]:
    """Returns the public attributes that the object stores, without running any of its code."""
    try:
        attributes = dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        attributes = {}
    for kind in type(value).__mro__:
        if "__slots__" not in vars(kind):
            continue
        for name, slot in vars(kind).items():
            if isinstance(slot, MemberDescriptorType):
                try:
                    attributes[name] = slot.__get__(value)
                except AttributeError:
                    continue
    return {name: held for name, held in attributes.items() if isinstance(name, str) and not name.startswith("_")}


def follow(value: Any, path: list[Any]) -> Any:
    """Each step of a path is an attribute's name, or a key or index in a list of one."""
    for step in path:
        value = getattr(value, step) if isinstance(step, str) else value[step[0]]
    return value


class EditableCode:
    """Knows which files, modules and objects belong to the code that a candidate may change."""

    def __init__(self, root: str, paths: list[str]) -> None:
        self.root, self.paths = root, set(paths)
        self.modules: dict[str, ModuleType] = {}
        """These are in the order in which their imports ended."""
        self._first_imports: dict[str, ModuleType] = {}
        """A test of importing loads a module anew, while the other tests go on with what they first imported."""
        self._sources: dict[str, str | None] = {}
        self._names: dict[int, tuple[Any, str]] | None = None

    def source(self, file: str) -> str | None:
        """Returns the file's path in the checkout, if it is editable."""
        if file not in self._sources:
            self._sources[file] = source_of(file, self.root, self.paths)
        return self._sources[file]

    def add(self, module: ModuleType) -> None:
        self.modules[module.__name__] = module
        self._first_imports.setdefault(module.__name__, module)
        self._names = None

    def defines_class_of(self, value: Any) -> bool:
        return any(kind.__module__ in self.modules for kind in type(value).__mro__)

    def parts(self, value: Any) -> Iterator[tuple[Any, list[Any]]]:
        """Yields the objects of editable classes that a caller can reach from the value, nearest first, with paths."""
        queue: list[tuple[Any, list[Any]]] = [(value, [])]
        seen = {id(value)}
        for part, path in itertools.islice(queue, MOST_PARTS):
            children: list[tuple[Any, Any]] = []
            if type(part) not in PLAIN and self.defines_class_of(part):
                yield part, path
                children += own_attributes(part).items()
            if isinstance(part, dict):
                pairs = itertools.islice(dict.items(part), MOST_PARTS)
                children += (([key], item) for key, item in pairs if type(key) in (str, int))
            elif type(part) in (list, tuple):
                children += (([index], item) for index, item in enumerate(part[:MOST_PARTS]))
            for step, child in children:
                if type(child) not in PLAIN and id(child) not in seen:
                    seen.add(id(child))
                    queue.append((child, [*path, step]))

    def public_name(self, value: Any) -> str | None:
        """Returns its name in the outermost package that exports it, or else where it is defined."""
        if isinstance(value, enum.Enum) and value.name in type(value).__members__:
            owner = self.public_name(type(value))
            return owner and f"{owner}.{value.name}"
        if self._names is None:
            self._names = self._index_names()
        return self._names.get(id(value), (None, None))[1]

    def _index_names(self) -> dict[int, tuple[Any, str]]:
        defined_in: dict[int, str] = {}
        best: dict[int, tuple[tuple[int, ...], Any, str]] = {}
        for module, contents in dict.fromkeys([*self._first_imports.items(), *self.modules.items()]):
            for name, held in list(vars(contents).items()):
                if not is_public(name):
                    continue
                for value, path in self._exported(held):
                    home = defined_in.setdefault(id(value), module)
                    is_imported_sideways = not f"{home}.".startswith(f"{module}.")
                    rank = (len(path), is_imported_sideways, module.count("."))
                    if is_public(module) and (id(value) not in best or rank < best[id(value)][0]):
                        best[id(value)] = rank, value, ".".join([f"{module}:{name}", *path])
        return {key: (value, name) for key, (_, value, name) in best.items()}

    def _exported(self, held: Any) -> Iterator[tuple[Any, list[str]]]:
        if type(held) is object:  # a sentinel
            yield held, []
        elif self.defines_class_of(held) and not isinstance(held, type):
            for part, path in self.parts(held):
                if all(isinstance(step, str) for step in path):
                    yield part, path
        elif callable(held) and getattr(held, "__module__", None) in self.modules:
            yield held, []
            members = list(vars(held).items()) if isinstance(held, type) else []
            for name, member in members:
                if is_public(name) and (isinstance(member, type) or self.defines_class_of(member)):
                    yield member, [name]
