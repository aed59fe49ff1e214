"""Diffs of bounded size, for any number of commits in three git calls."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.model.text import counted
from referee.core.report.document import Block, Code, Listing, Paragraph
from referee.core.system.git import Repository
from referee.core.system.secrets import redact

Span = tuple[str, str]
"""The old commit and the new."""
MOST_CHANGED = 5000
"""Lines. A larger change is counted, but not read."""
_USUAL_WIDTH, _WIDEST = 30, 400
_HEADER = re.compile(rb"^([0-9a-f]{40,64} [0-9a-f]{40,64})\n", re.MULTILINE)


@dataclass(frozen=True)
class FileChange:
    path: str
    added: int
    removed: int
    binary: bool


@dataclass(frozen=True)
class Diff:
    span: Span
    files: list[FileChange]
    patch: bytes

    @property
    def lines(self) -> tuple[int, int]:
        return sum(each.added for each in self.files), sum(each.removed for each in self.files)

    def blocks(self, limit: int) -> list[Block]:
        """At most `limit` bytes of it, fewer if its lines are short, and the command for the rest."""
        shown = self.patch if len(self.patch) <= limit else self.patch[:limit].rpartition(b"\n")[0]
        shown = b"\n".join(shown.split(b"\n")[: limit // _USUAL_WIDTH])
        lines = redact(shown.decode(errors="replace")).replace("\r\n", "\n").removesuffix("\n").split("\n")
        blocks: list[Block] = [Listing("\n".join(map(_visible, lines)), "diff")] if shown else []
        if shown != self.patch or (self.files and not shown) or any(len(line) > _WIDEST for line in lines):
            size = f"The diff changes {counted(sum(self.lines), 'line')} in {counted(len(self.files), 'file')}"
            command = Code(f"git diff {self.span[0][:10]} {self.span[1][:10]}")
            blocks.append(Paragraph((f"{size}, and is too large to show in full. See ", command, ".")))
        return blocks


def _visible(line: str) -> str:
    """Control characters are spelt out, since dropping them would hide part of the change from its reviewer."""
    line = line if len(line) <= _WIDEST else line[:_WIDEST] + "…"
    return line if line.isprintable() else "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line)


def read_diffs(root: str, spans: Iterable[Span]) -> dict[Span, Diff]:
    """Leaves out those whose commits are gone, and all if the repository is."""
    try:
        return _read(Repository.open(Path(root)), set(spans))
    except (SetupError, OSError):
        return {}


def _read(repository: Repository, spans: set[Span]) -> dict[Span, Diff]:
    commits = list({commit for span in spans for commit in span})
    asked = "".join(f"{commit}^{{tree}}\n" for commit in commits).encode()
    answers = repository.run("cat-file", "--batch-check=%(objectname)", stdin=asked).splitlines()
    trees = {commit: tree for commit, tree in zip(commits, answers, strict=True) if b" " not in tree}
    keys = {(old, new): trees[old] + b" " + trees[new] for old, new in spans if old in trees and new in trees}
    files = {key: _files(text) for key, text in _diff_trees(repository, keys.values(), "--numstat").items()}
    small = [key for key, each in files.items() if sum(file.added + file.removed for file in each) <= MOST_CHANGED]
    patches = _diff_trees(repository, small, "--patch")
    return {span: Diff(span, files.get(key, []), patches.get(key, b"")) for span, key in keys.items()}


def _diff_trees(repository: Repository, keys: Iterable[bytes], form: str) -> dict[bytes, bytes]:
    # Above the threshold a file counts as binary, which bounds what one enormous line can cost.
    options = ("-c", "core.bigFileThreshold=16m", "diff-tree", "--stdin", "-r", "--no-ext-diff", "--no-textconv", form)
    parts = _HEADER.split(repository.run(*options, stdin=b"".join(key + b"\n" for key in set(keys))))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _files(numstat: bytes) -> list[FileChange]:
    rows = (line.decode(errors="replace").split("\t", 2) for line in numstat.splitlines())
    return [
        FileChange(path, 0, 0, True) if added == "-" else FileChange(path, int(added), int(removed), False)
        for added, removed, path in rows
    ]
