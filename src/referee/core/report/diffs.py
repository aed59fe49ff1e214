"""Diffs for a report, read for any number of commits in three git calls."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.model.text import counted
from referee.core.report.document import Block, Code, Collapsible, Listing, Paragraph
from referee.core.report.wording import line_counts
from referee.core.system.git import Repository
from referee.core.system.secrets import redact

CommitPair = tuple[str, str]
"""A pair holds the old commit and then the new one."""
MAX_CHANGED_LINES = 5000
"""The lines of a larger change are counted, but its patch is read only if it is wanted whole."""
MAX_UNFOLDED_LINES = 200
MAX_UNFOLDED_BYTES = 20_000
_LINE_MARKUP_BYTES = 30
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

    def blocks(self, max_bytes: float = math.inf) -> list[Block]:
        """Show the patch, folded by file if it is long. Past a size, give the git command that shows the rest."""
        files = [text for text in re.split(rb"(?m)^(?=diff --git )", self.patch) if text]
        is_long = self.patch.count(b"\n") > MAX_UNFOLDED_LINES or len(self.patch) > MAX_UNFOLDED_BYTES
        blocks: list[Block] = []
        is_whole = bool(files) or not self.files
        for text in files:
            # Every line adds markup to the page, so very short lines count for more than their bytes.
            size = len(text) + _LINE_MARKUP_BYTES * text.count(b"\n")
            if size > max_bytes:
                is_whole = False
                continue
            max_bytes -= size
            listing = Listing(_printable(text), "diff")
            blocks.append(self._folded(listing) if is_long else listing)
        if not is_whole:
            old, new = self.commits
            whole = f"The diff changes {counted(sum(self.lines), 'line')} in {counted(len(self.files), 'file')}"
            command = Code(f"git diff {old[:10]} {new[:10]}")
            blocks.append(Paragraph((f"{whole}, and is too large to show in full here. See ", command, ".")))
        return blocks

    def _folded(self, listing: Listing) -> Collapsible:
        header = listing.text.partition("\n")[0]
        file = self._files_by_header.get(header)
        if not file:
            return Collapsible(header, [listing])
        return Collapsible(file.path, [listing], "binary" if file.binary else line_counts(file.added, file.removed))

    @cached_property
    def _files_by_header(self) -> dict[str, FileChange]:
        return {f"diff --git a/{file.path} b/{file.path}": file for file in self.files}


def _printable(patch: bytes) -> str:
    text = redact(patch.decode(errors="replace"))
    return "\n".join(map(_printable_line, text.replace("\r\n", "\n").removesuffix("\n").split("\n")))


def _printable_line(line: str) -> str:
    """Spell out control characters, since dropping them would hide part of the change from its reviewer."""
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in line)


def read_diffs(root: str, whole: CommitPair, others: Iterable[CommitPair]) -> dict[CommitPair, Diff]:
    """Read the diff of each pair whose commits still exist. The result is empty if the repository is gone."""
    try:
        return _read_diffs(Repository.open(Path(root)), {whole, *others}, whole)
    except (SetupError, OSError):
        return {}


def _read_diffs(repository: Repository, pairs: set[CommitPair], whole: CommitPair) -> dict[CommitPair, Diff]:
    trees = _existing_trees(repository, list({commit for pair in pairs for commit in pair}))
    # `git diff-tree --stdin` takes a line of two trees, and repeats that line as a header above its answer.
    headers = {(old, new): trees[old] + b" " + trees[new] for old, new in pairs if old in trees and new in trees}
    numstats = _diff_trees(repository, headers.values(), "--numstat")
    files = {header: _parse_numstat(numstat) for header, numstat in numstats.items()}
    small = [
        header
        for header, changes in files.items()
        if header == headers.get(whole) or sum(file.added + file.removed for file in changes) <= MAX_CHANGED_LINES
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
