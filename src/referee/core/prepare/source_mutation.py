"""Changes to Python source that a harness must notice: one-line changes of behaviour, and a slowdown."""

import ast
import re
from collections.abc import Collection, Iterator

_SWAPS: dict[type, type] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
}
ADDED_WORK = 0.5
_SLOWER = f"""\
def _planted(function, inside=[]):
    def slower(*args, **kwargs):
        from time import process_time
        if inside:
            return function(*args, **kwargs)
        inside.append(process_time())
        try:
            return function(*args, **kwargs)
        finally:
            end = process_time() + (process_time() - inside.pop()) * {ADDED_WORK}
            while process_time() < end:
                pass
    return __import__("functools").wraps(function)(slower)
"""


def _changed(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Compare(left, [op], right) if type(op) in _SWAPS:
            return ast.Compare(left, [_SWAPS[type(op)]()], right)
        case ast.BinOp(left, op, right) if type(op) in _SWAPS:
            return ast.BinOp(left, _SWAPS[type(op)](), right)
        case ast.BoolOp(op, values):
            return ast.BoolOp(_SWAPS[type(op)](), values)
        case ast.UnaryOp(ast.Not(), operand):
            return operand
        case ast.Constant(bool(value)):
            return ast.Constant(not value)
        case ast.Constant(int(value)):
            return ast.Constant(value + 1)
    return None


def one_line_changes(source: bytes) -> Iterator[tuple[int, bytes]]:
    """Yields each line within a function that can be changed, and the source with that change."""
    lines, seen = source.splitlines(True), set[int]()
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    for node in (node for function in functions for statement in function.body for node in ast.walk(statement)):
        if isinstance(node, ast.JoinedStr):  # before Python 3.12, positions within it are wrong
            seen.update(map(id, ast.walk(node)))
        if isinstance(node, ast.expr) and id(node) not in seen and node.lineno == node.end_lineno:
            seen.add(id(node))
            if new := _changed(node):
                line = lines[node.lineno - 1]
                line = b"%s(%s)%s" % (line[: node.col_offset], ast.unparse(new).encode(), line[node.end_col_offset :])
                yield node.lineno, b"".join([*lines[: node.lineno - 1], line, *lines[node.lineno :]])


def slowed(source: bytes, first_lines: Collection[int]) -> bytes:
    """Makes the functions that begin on these lines take half as long again."""
    lines, tree = source.splitlines(True), ast.parse(source)

    def start(node: ast.stmt) -> int:
        return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))

    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and start(node) in first_lines]
    for node in functions:
        lines[node.lineno - 1] = re.sub(rb"^\s*", rb"\g<0>@_planted\n\g<0>", lines[node.lineno - 1], count=1)
    if functions:
        top = max(start(node) for node in tree.body if start(node) <= min(map(start, functions)))
        lines.insert(top - 1, _SLOWER.encode())
    return b"".join(lines)
