"""Notes which changed statements a user's command executes, by compiling a mark in front of each.

A trace function would lose its place to coverage.py, which many test suites run. Marks change the code, so a run
that has them never decides a verdict.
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


def _blocks(tree: ast.AST) -> Iterator[list[ast.stmt]]:
    for node in list(ast.walk(tree)):
        for name in ("body", "orelse", "finalbody"):
            block = getattr(node, name, None)
            if isinstance(block, list):
                yield block


def _first_line(node: Any) -> int:
    return int(min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))))


def own_lines(statement: Any) -> range:
    """Returns its lines without those of the statements in it. They are none if it does nothing when it runs."""
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    if is_text or type(statement) in (ast.Global, ast.Nonlocal) or getattr(statement, "module", "") == "__future__":
        return range(0)
    if isinstance(statement, ast.Try) or (isinstance(statement, ast.AnnAssign) and statement.value is None):
        return range(0)
    inner = getattr(statement, "body", None) or [case.pattern for case in getattr(statement, "cases", ())]
    if not inner:
        return range(_first_line(statement), statement.end_lineno + 1)
    return range(_first_line(statement), max(_first_line(inner[0]), statement.lineno + 1))


def _compile_with_marks(source: bytes, file: str, path: str, changed: set[int]) -> Any:
    tree = ast.parse(source, file)
    for block in _blocks(tree):
        for index, statement in reversed(list(enumerate(block))):
            lines = tuple(sorted(changed.intersection(own_lines(statement))))
            if lines:
                mark = ast.parse(f"{MARK}({path!r}, {lines!r})").body[0]
                for node in ast.walk(mark):
                    ast.copy_location(node, statement)
                block.insert(index, mark)
    return compile(tree, file, "exec", dont_inherit=True)


def _trace_script(file: str, path: str, note: Callable[[str, tuple[int, ...]], None]) -> None:
    """Python compiles the main script itself, so that one is traced."""
    with open(file, "rb") as source:
        spans = [own_lines(statement) for block in _blocks(ast.parse(source.read())) for statement in block]
    statements = {line: tuple(span) for span in spans for line in span}

    def trace(frame: Any, event: str, _: Any) -> Any:
        if event == "line":
            note(path, statements.get(frame.f_lineno, ()))
        return trace if event != "call" or os.path.abspath(frame.f_code.co_filename) == file else None

    sys.settrace(trace)


def start(request: dict[str, Any], folder: str) -> None:
    root, changed = request["root"], request["changed"]
    log = os.open(os.path.join(folder, f"{os.getpid()}.lines"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    seen: set[tuple[str, tuple[int, ...]]] = set()
    get_code = SourceFileLoader.get_code

    def note(path: str, numbers: tuple[int, ...]) -> None:
        if (path, numbers) not in seen:
            seen.add((path, numbers))
            os.write(log, f"{json.dumps([path, numbers])}\n".encode())

    def get_marked_code(loader: SourceFileLoader, name: str) -> Any:
        path = source_of(loader.path, root, changed)
        if path:
            return _compile_with_marks(loader.get_data(loader.path), loader.path, path, set(changed[path]))
        return get_code(loader, name)

    setattr(builtins, MARK, note)
    SourceFileLoader.get_code = get_marked_code  # type: ignore[method-assign,assignment]
    script = source_of(sys.argv[0], root, changed)
    if script:
        _trace_script(os.path.abspath(sys.argv[0]), script, note)
