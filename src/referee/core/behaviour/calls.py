"""A stored call, and the values in it that can be changed."""

import json
from collections.abc import Iterator
from typing import Any

from referee.core.behaviour.injected.arguments import ROOT

Call = dict[str, Any]
"""`name`, and `steps`: the last is the call, and those before it make its arguments. A step has `args` and `kwargs`
(see `inside.values`), and one of `call` (a public name), `method`, `get` (an attribute of its first argument) and
`command` (whose one argument is an input file's content). `before`, if present, holds calls to make first."""
Path = tuple[str | int, ...]
BINARY = ("bytes", "bytearray", "file")
"""These hold bytes, as Latin-1 text."""
_OPEN = (*BINARY, "tuple", "set", "frozenset", "stream", "array")


def key(call: Call) -> str:
    """Its JSON, less notes such as its cost."""
    return json.dumps({name: call[name] for name in ("name", "steps", "before") if call.get(name)})


def values(call: Call) -> Iterator[tuple[Path, Any]]:
    """The texts, numbers, booleans and lists among its arguments, outermost first. Paths of files are not."""
    for number, step in enumerate(call["steps"]):
        for name, value in enumerate(step["args"]):
            yield from _within(value, ("steps", number, "args", name))
        for name, value in step["kwargs"].items():
            yield from _within(value, ("steps", number, "kwargs", name))


def _within(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, list):
        yield path, value
        for index, each in enumerate(value):
            yield from _within(each, (*path, index))
    elif isinstance(value, dict):
        kind, content = next(iter(value.items()))
        if kind in _OPEN:
            yield from _within(content, (*path, kind))
        elif kind == "dict":
            yield (*path, kind), content
            for index, pair in enumerate(content):
                yield from _within(pair[0], (*path, kind, index, 0))
                yield from _within(pair[1], (*path, kind, index, 1))
        elif kind == "new":
            for index, each in enumerate(value["args"]):
                yield from _within(each, (*path, "args", index))
    elif value is not None and not (isinstance(value, str) and ROOT in value):
        yield path, value


def replaced(whole: Any, path: Path, value: Any) -> Any:
    """A copy with another value at that path. What is off the path is shared."""
    if not path:
        return value
    copy = whole.copy()
    copy[path[0]] = replaced(whole[path[0]], path[1:], value)
    return copy
