"""Notes which changed statements run, by compiling a mark in front of each.

Tracing would slow everything else, and would lose its place to coverage.py or at a RecursionError.
"""

from __future__ import annotations

import ast
import builtins
import json
import os
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from typing import Any

from referee.core.behaviour.injected.public_names import source_of

MARK = "__referee_ran__"
touched: set[str] = set()
"""The files in which a changed statement has run since this was cleared."""


def _blocks(tree: ast.AST) -> Iterator[list[ast.stmt]]:
    for node in list(ast.walk(tree)):
        for name in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, name, None), list):
                yield block


def _own_lines(statement: Any) -> range:
    """Without those of the statements in it. Empty for one that does nothing when it runs."""
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    if is_text or type(statement) in (ast.Global, ast.Nonlocal) or getattr(statement, "module", "") == "__future__":
        return range(0)
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    inner = getattr(statement, "body", None) or [case.pattern for case in getattr(statement, "cases", ())]
    if not inner:
        return range(first, statement.end_lineno + 1)
    body = min(node.lineno for node in (inner[0], *getattr(inner[0], "decorator_list", ())))
    return range(first, max(body, statement.lineno + 1))


def executable(source: bytes) -> set[int]:
    return {line for block in _blocks(ast.parse(source)) for statement in block for line in _own_lines(statement)}


def _marked(source: bytes, file: str, path: str, changed: set[int]) -> Any:
    tree = ast.parse(source, file)
    for block in _blocks(tree):
        for at, statement in reversed(list(enumerate(block))):
            if own := tuple(sorted(changed.intersection(_own_lines(statement)))):
                mark = ast.parse(f"{MARK}({path!r}, {own!r})").body[0]
                for node in ast.walk(mark):
                    ast.copy_location(node, statement)
                block.insert(at, mark)
    return compile(tree, file, "exec", dont_inherit=True)


def _trace_script(file: str, path: str, ran: Callable[[str, tuple[int, ...]], None]) -> None:
    """Python compiles the main script itself, so that one is traced."""
    with open(file, "rb") as source:
        spans = [_own_lines(statement) for block in _blocks(ast.parse(source.read())) for statement in block]
    statements = {line: tuple(span) for span in spans for line in span}

    def trace(frame: Any, event: str, _: Any) -> Any:
        if event == "line":
            ran(path, statements.get(frame.f_lineno, ()))
        return trace if event != "call" or os.path.abspath(frame.f_code.co_filename) == file else None

    sys.settrace(trace)


def start(request: dict[str, Any], folder: str) -> None:
    root, changed = request["root"], request["changed"]
    log = os.open(os.path.join(folder, f"{os.getpid()}.lines"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    seen: set[tuple[str, tuple[int, ...]]] = set()
    get_code = SourceFileLoader.get_code

    def ran(path: str, numbers: tuple[int, ...]) -> None:
        touched.add(path)
        if (path, numbers) not in seen:
            seen.add((path, numbers))
            os.write(log, f"{json.dumps([path, numbers])}\n".encode())

    def get_marked_code(loader: SourceFileLoader, name: str) -> Any:
        if path := source_of(loader.path, root, changed):
            return _marked(loader.get_data(loader.path), loader.path, path, set(changed[path]))
        return get_code(loader, name)

    setattr(builtins, MARK, ran)
    SourceFileLoader.get_code = get_marked_code  # type: ignore[method-assign,assignment]
    if script := source_of(sys.argv[0], root, changed):
        _trace_script(os.path.abspath(sys.argv[0]), script, ran)
