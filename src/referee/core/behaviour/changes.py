"""The lines that a commit changed, and which of them no command executes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from referee.core.behaviour import injection
from referee.core.behaviour.injected.line_marks import executable
from referee.core.behaviour.recording import is_source
from referee.core.system.git import ABSENT, Repository
from referee.core.workspace.shell import Place

Lines = dict[str, list[int]]
"""By file."""
MOST_FILES = 200
_HUNK = re.compile(rb"^@@ \S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class Change:
    statements: Lines = field(default_factory=dict)
    """The new lines of Python that do something."""
    watched: Lines = field(default_factory=dict)
    """Those, and the lines around a deletion."""
    source: str = ""
    """The removed and added text, in any language."""


def between(repository: Repository, old: str, new: str) -> Change:
    statements, watched, source = Lines(), Lines(), b""
    for change in repository.changes(old, new)[:MOST_FILES]:
        flags = "-r", "-U0", "--no-ext-diff", "--no-textconv"
        diff = repository.run("--literal-pathspecs", "diff-tree", *flags, old, new, "--", change.path)
        source += b"".join(re.findall(rb"^[-+](?![-+]{2}).*\n", diff[:20_000], re.MULTILINE))
        if change.new_mode == ABSENT or not is_source(change.path):
            continue
        try:
            runs = executable(repository.blob(change.new_blob))
        except (SyntaxError, ValueError, RecursionError):  # the project's Python may be newer than Referee's
            continue
        hunks = [(int(start), int(count or 1)) for start, count in _HUNK.findall(diff)]
        added = {line for start, count in hunks for line in range(start, start + count)}
        around = {line for start, count in hunks if not count for line in (start, start + 1)}
        statements[change.path], watched[change.path] = sorted(added & runs), sorted((added | around) & runs)
    return Change(without(statements, ()), without(watched, ()), source.decode(errors="replace"))


def without(lines: Mapping[str, list[int]], executed: Iterable[tuple[str, int]]) -> Lines:
    gone = set(executed)
    left = {path: [number for number in numbers if (path, number) not in gone] for path, numbers in lines.items()}
    return {path: numbers for path, numbers in left.items() if numbers}


def unexecuted(place: Place, command: str, lines: Lines, timeout: float) -> Lines | None:
    """Those that the command does not execute. None if it could not be watched to its end."""
    outcome, folder = injection.run_hooked(place, command, {"start": "line_marks", "changed": lines}, timeout)
    left = without(lines, injection.executed(folder))
    return left if outcome.ok or not left else None
