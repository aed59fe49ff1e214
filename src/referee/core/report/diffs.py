"""Diffs of bounded size for a report, read for any number of commits in three git calls."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.model.text import counted
from referee.core.report.document import Block, Code, Listing, Paragraph
from referee.core.system.git import Repository
from referee.core.system.secrets import redact

CommitPair = tuple[str, str]
"""A pair holds the old commit and then the new one."""
MAX_CHANGED_LINES = 5000
"""The lines of a larger change are counted, but its patch is not read."""
_TYPICAL_LINE_BYTES = 30
_MAX_LINE_LENGTH = 400
_TREE_PAIR_HEADER = re.compile(rb"^([0-9a-f]{40,64} [0-9a-f]{40,64})\n", re.MULTILINE)


@dataclass(frozen=True)
class FileChange:
    path: str
    added: int
    removed: int
    binary: bool


@dataclass(frozen=True)
class Diff:
    commits: CommitPair
    files: list[FileChange]
    patch: bytes

    @property
    def lines(self) -> tuple[int, int]:
        """Count the lines added and the lines removed."""
        return sum(file.added for file in self.files), sum(file.removed for file in self.files)

    def blocks(self, max_bytes: int) -> list[Block]:
        """Show the patch up to a size, and if that is not all of it, the git command that shows the rest."""
        shown = self.patch
        if len(shown) > max_bytes:
            shown = shown[:max_bytes].rpartition(b"\n")[0]
        # Every line adds markup to the page, so very short lines must be limited too.
        max_lines = max_bytes // _TYPICAL_LINE_BYTES
        shown = b"\n".join(shown.split(b"\n")[:max_lines])
        text = redact(shown.decode(errors="replace"))
        lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")

        blocks: list[Block] = []
        if shown:
            blocks.append(Listing("\n".join(map(_printable_line, lines)), "diff"))
        never_read = self.files and not shown
        if shown != self.patch or never_read or any(len(line) > _MAX_LINE_LENGTH for line in lines):
            old, new = self.commits
            size = f"The diff changes {counted(sum(self.lines), 'line')} in {counted(len(self.files), 'file')}"
            command = Code(f"git diff {old[:10]} {new[:10]}")
            blocks.append(Paragraph((f"{size}, and is too large to show in full. See ", command, ".")))
        return blocks


def _printable_line(line: str) -> str:
    """Spell out control characters, since dropping them would hide part of the change from its reviewer."""
    if len(line) > _MAX_LINE_LENGTH:
        line = line[:_MAX_LINE_LENGTH] + "…"
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in line)


def read_diffs(root: str, pairs: Iterable[CommitPair]) -> dict[CommitPair, Diff]:
    """Read the diff of each pair whose commits still exist. The result is empty if the repository is gone."""
    try:
        return _read_diffs(Repository.open(Path(root)), set(pairs))
    except (SetupError, OSError):
        return {}


def _read_diffs(repository: Repository, pairs: set[CommitPair]) -> dict[CommitPair, Diff]:
    trees = _existing_trees(repository, list({commit for pair in pairs for commit in pair}))
    # `git diff-tree --stdin` takes a line of two trees, and repeats that line as a header above its answer.
    headers = {(old, new): trees[old] + b" " + trees[new] for old, new in pairs if old in trees and new in trees}
    numstats = _diff_trees(repository, headers.values(), "--numstat")
    files = {header: _parse_numstat(numstat) for header, numstat in numstats.items()}
    small = [
        header
        for header, changes in files.items()
        if sum(file.added + file.removed for file in changes) <= MAX_CHANGED_LINES
    ]
    patches = _diff_trees(repository, small, "--patch")
    return {pair: Diff(pair, files.get(header, []), patches.get(header, b"")) for pair, header in headers.items()}


def _existing_trees(repository: Repository, commits: list[str]) -> dict[str, bytes]:
    query = "".join(f"{commit}^{{tree}}\n" for commit in commits).encode()
    replies = repository.run("cat-file", "--batch-check=%(objectname)", stdin=query).splitlines()
    # For a commit that is gone, git replies "<name> missing".
    return {commit: reply for commit, reply in zip(commits, replies, strict=True) if b" " not in reply}


def _diff_trees(repository: Repository, headers: Iterable[bytes], format_flag: str) -> dict[bytes, bytes]:
    # Above the threshold a file counts as binary, which bounds what one enormous line can cost.
    command = ("-c", "core.bigFileThreshold=16m", "diff-tree", "--stdin", "-r", "--no-ext-diff", "--no-textconv")
    output = repository.run(*command, format_flag, stdin=b"".join(header + b"\n" for header in set(headers)))
    parts = _TREE_PAIR_HEADER.split(output)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _parse_numstat(numstat: bytes) -> list[FileChange]:
    files = []
    for line in numstat.splitlines():
        added, removed, path = line.decode(errors="replace").split("\t", 2)
        if added == "-":
            files.append(FileChange(path, 0, 0, binary=True))
        else:
            files.append(FileChange(path, int(added), int(removed), binary=False))
    return files
