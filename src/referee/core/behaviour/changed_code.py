"""What a commit changed: its lines, the names that those define, and the literals around them."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from referee.core.behaviour.injected.line_marks import own_lines
from referee.core.behaviour.recording import is_source
from referee.core.system.git import ABSENT, Repository

Lines = dict[str, list[int]]
"""Line numbers go by file."""
MOST_FILES, MOST_HUNKS, NEARBY_LINES = 200, 20, 25
_HUNK = re.compile(rb"^@@ \S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_CHANGED_LINE = re.compile(rb"^[-+](?![-+]{2}).*\n", re.MULTILINE)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass
class Change:
    paths: list[str] = field(default_factory=list)
    """These are all the files that differ, deleted ones too."""
    added: Lines = field(default_factory=dict)
    """These are the new lines, in any language."""
    text: str = ""
    """This is the removed and added text, in any language."""
    nearby: str = ""
    """This is the text within a few lines of the changes."""
    surroundings: str = ""
    """This is the whole text of the changed files."""
    statements: dict[str, list[range]] = field(default_factory=dict)
    """These are the Python statements with a new line, or next to a deletion. Each is the range of its own lines."""
    functions: set[str] = field(default_factory=set)
    """These functions hold such a statement."""
    values: set[str] = field(default_factory=set)
    """These names are bound by such a statement outside any function."""

    @property
    def watched(self) -> Lines:
        return {path: [line for span in spans for line in span] for path, spans in self.statements.items()}

    def unexecuted(self, executed: set[tuple[str, int]]) -> Lines:
        """Returns the new lines of the Python statements of which no line was executed."""
        lines = {}
        for path, spans in self.statements.items():
            missed = {line for span in spans if all((path, line) not in executed for line in span) for line in span}
            lines[path] = sorted(missed.intersection(self.added[path]))
        return without(lines, ())


def between(repository: Repository, old: str, new: str) -> Change:
    change = Change()
    for file in repository.changes(old, new)[:MOST_FILES]:
        flags = "-r", "-U0", "--no-ext-diff", "--no-textconv"
        diff = repository.run("--literal-pathspecs", "diff-tree", *flags, old, new, "--", file.path)
        change.paths.append(file.path)
        change.text += b"".join(_CHANGED_LINE.findall(diff[:20_000])).decode(errors="replace")
        if file.new_mode == ABSENT or not file.new_mode.startswith("100"):
            continue
        hunks = [(int(start), int(count or 1)) for start, count in _HUNK.findall(diff)]
        change.added[file.path] = [line for start, count in hunks for line in range(start, start + count)]
        source = repository.blob(file.new_blob) if hunks else b""
        change.surroundings += source[:200_000].decode(errors="replace")
        lines = source.decode(errors="replace").splitlines(keepends=True)
        for start, count in hunks[:MOST_HUNKS]:
            change.nearby += "".join(lines[max(start - NEARBY_LINES, 0) : start + count + NEARBY_LINES])[:20_000]
        if is_source(file.path):
            beside_deletions = {line for start, count in hunks if not count for line in (start, start + 1)}
            _add_statements(change, file.path, source, beside_deletions.union(change.added[file.path]))
    return change


def _add_statements(change: Change, path: str, source: bytes, lines: set[int]) -> None:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):  # the project's Python may be newer than Referee's
        return
    for statement, function in _statements(tree, None):
        span = own_lines(statement)
        if lines.isdisjoint(span):
            continue
        change.statements.setdefault(path, []).append(span)
        if function:
            change.functions.add(function)
        else:
            change.values.update(_bound_names(statement))


def _statements(node: ast.AST, function: str | None) -> Iterator[tuple[ast.stmt, str | None]]:
    """Yields every statement, with the name of the function that it is in."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child, function
        if not isinstance(child, ast.expr):
            yield from _statements(child, child.name if isinstance(child, _FUNCTIONS) else function)


def _bound_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
        return {statement.name}
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        return {node.id for node in names if isinstance(node.ctx, ast.Store)}
    return set()


def without(lines: Mapping[str, list[int]], executed: Iterable[tuple[str, int]]) -> Lines:
    gone = set(executed)
    left = {path: [number for number in numbers if (path, number) not in gone] for path, numbers in lines.items()}
    return {path: numbers for path, numbers in left.items() if numbers}
