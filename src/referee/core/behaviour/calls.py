"""A stored call, and the values in it that can be changed."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar, cast

from referee.core.behaviour.injected.stored_arguments import ROOT

Call = dict[str, Any]
"""A call has a `name` and `steps`. The last step is the call itself, and those before it make its arguments.

A step has `args` and `kwargs` (see `injected.stored_arguments`), and one of `call` (a public name), `method`, `get`
(an attribute of its first argument) and `command` (whose one argument is an input file's content). It may note the
type that it is a method `of`, and the type that it `gives`.

A call may also have a `context` (see `injected.call_environment`), calls to make `before` it, and a `probe` that uses
it in another way. Any other key is a note, such as its cost in `seconds`.
"""
ValuePath = tuple[str | int, ...]
_Whole = TypeVar("_Whole", dict[str, Any], list[Any])
BINARY = ("bytes", "bytearray", "file")
"""These kinds of argument hold bytes, as Latin-1 text."""
CALLS_PER_PROCESS = 100
_CONTAINERS = (*BINARY, "tuple", "set", "frozenset", "stream", "array", "iterator")
_IDENTITY = ("name", "steps", "context", "before", "probe", "most_yielded")


def without_notes(call: Call) -> Call:
    return {name: call[name] for name in _IDENTITY if call.get(name)}


def key(call: Call) -> str:
    return json.dumps(without_notes(call))


def values(call: Call) -> Iterator[tuple[ValuePath, Any]]:
    """Yields the texts, numbers, booleans and lists among its arguments, outermost first, but no paths of files."""
    for number, step in enumerate(call["steps"]):
        for position, value in enumerate(step["args"]):
            yield from _values_within(value, ("steps", number, "args", position))
        for name, value in step["kwargs"].items():
            yield from _values_within(value, ("steps", number, "kwargs", name))


def _values_within(value: Any, path: ValuePath) -> Iterator[tuple[ValuePath, Any]]:
    if isinstance(value, list):
        yield path, value
        for index, item in enumerate(value):
            yield from _values_within(item, (*path, index))
    elif isinstance(value, dict):
        kind, content = next(iter(value.items()))
        if kind in _CONTAINERS:
            yield from _values_within(content, (*path, kind))
        elif kind == "dict":
            yield (*path, kind), content
            for index, pair in enumerate(content):
                yield from _values_within(pair[0], (*path, kind, index, 0))
                yield from _values_within(pair[1], (*path, kind, index, 1))
        elif kind == "new":
            for index, argument in enumerate(value["args"]):
                yield from _values_within(argument, (*path, "args", index))
    elif value is not None and not (isinstance(value, str) and ROOT in value):
        yield path, value


def replaced(whole: _Whole, path: ValuePath, value: Any) -> _Whole:
    """Returns a copy with another value at that path. What is off the path is shared."""
    copy: Any = whole.copy()
    copy[path[0]] = replaced(copy[path[0]], path[1:], value) if path[1:] else value
    return cast(_Whole, copy)


def round_robin(calls: Iterable[Call]) -> list[Call]:
    """Takes one call of each name, then another of each: if time runs out, every name has had its share."""
    by_name: dict[str, list[Call]] = {}
    for call in calls:
        by_name.setdefault(call["name"], []).append(call)
    return [call for turn in itertools.zip_longest(*by_name.values()) for call in turn if call]


def grouped(calls: Iterable[Call], size: int = CALLS_PER_PROCESS) -> list[Call]:
    """Numbers the groups of calls that share a process. A call that leaks a setting is the last in its group."""
    numbered, group, members = [], 0, 0
    for call in calls:
        numbered.append(call | {"group": group})
        members += 1
        if members == size or call.get("leaks"):
            group, members = group + 1, 0
    return numbered


def isolated(calls: Iterable[Call]) -> list[Call]:
    """Gives each call a process of its own."""
    return grouped(calls, 1)
