"""Frees disk space: checkouts and caches, which can be made again, and on request old series."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

import filelock

from referee.configs.errors import SetupError
from referee.core.ledger import catalog
from referee.core.ledger.folder import CARRY, lock, work_folder
from referee.core.ledger.series import LEDGER, Series
from referee.core.operations import remote_judging
from referee.core.operations.compare import cache_folder
from referee.core.operations.starting_point import is_merged
from referee.core.search import commits
from referee.core.system import remote, secret_store
from referee.core.system.git import Repository
from referee.core.system.home import remove
from referee.core.workspace import carried_files
from referee.core.workspace.shell import clear_after_crash

ABANDONED = 86400.0
"""A folder that no ledger accounts for may belong to a series that is just starting, but not after this long."""


@dataclass(frozen=True)
class CleanupItem:
    """Something that was removed, or that was kept for the reason that `what` gives."""

    action: Literal["removed", "kept"]
    what: str
    size: int = 0


@dataclass(frozen=True)
class Cleanup:
    """One run of `referee clean`."""

    repository: str | None = None
    """The repository whose old series are removed. None means every repository."""
    older_than: float | None = None
    unmerged: bool = False
    dry_run: bool = False
    _branches: dict[str, "Branches"] = field(default_factory=dict)

    def run(self) -> Iterator[CleanupItem]:
        for directory in sorted(catalog.folder().glob("*/")):
            yield from self._series(directory)
        for folder in sorted(cache_folder().glob("*/")):
            with _if_free(filelock.FileLock(folder / "lock")) as free:
                # The lock's file stays: a comparison may be waiting on it.
                cached = [path for path in folder.iterdir() if path.name != "lock"]
                if free and cached:
                    yield self._remove("a cache of `referee compare`", *cached)
        for folder in filter(_is_abandoned, sorted(remote_judging.folder().glob("*/"))):
            yield self._remove(f"a worker's checkouts of series {folder.name}", folder)
        for folder in sorted(remote.clones_folder().glob("*/")):
            with _if_free(remote.clone_lock(folder)) as free:
                if free and not catalog.directories(str(folder)) and _is_abandoned(folder / ".git"):
                    yield self._remove(f"the unused clone {folder.name}", folder)

    def _series(self, directory: Path) -> Iterator[CleanupItem]:
        if not (directory / LEDGER).exists():
            if _is_abandoned(directory):
                yield self._remove(f"{directory.name}, which never began", directory)
            return
        try:
            series = Series(directory)
        except SetupError as error:
            yield CleanupItem("kept", f"series {directory.name}: {error}")
            return
        with _if_free(lock(series)) as free:
            if not free:
                yield CleanupItem("kept", f"series {series.id}: it is running")
                return
            work = work_folder(series)
            if work.exists():
                if not self.dry_run:
                    clear_after_crash(series.id)
                yield self._remove(f"the checkouts of series {series.id}", work)
            if self._is_old(series):
                reason = None if self.unmerged else _worth_keeping(series, self._branches_of(series))
                if not reason:
                    yield self._forget(series)
                    return
                yield CleanupItem("kept", f"series {series.id}: {reason}; --unmerged removes it")
            if (directory / CARRY).exists() and _carry_can_be_copied_again(series):
                yield self._remove(f"the carried files of series {series.id}", directory / CARRY)

    def _branches_of(self, series: Series) -> "Branches":
        return self._branches.setdefault(series.started.repository, Branches(series.started.repository))

    def _is_old(self, series: Series) -> bool:
        age = (datetime.now(UTC) - (series.finished or series.started).at).total_seconds()
        ours = self.repository in (None, series.started.repository)
        return ours and self.older_than is not None and age > self.older_than

    def _forget(self, series: Series) -> CleanupItem:
        repository = self._branches_of(series).repository
        if repository and not self.dry_run:
            commits.delete_refs(series, repository)
        if not self.dry_run:
            secret_store.file_of(series.id).unlink(missing_ok=True)
        return self._remove(f"series {series.id}", series.directory)

    def _remove(self, what: str, *paths: Path) -> CleanupItem:
        size = sum(entry.lstat().st_size for path in paths for entry in (path, *path.rglob("*")))
        if self.dry_run:
            return CleanupItem("removed", what, size)
        for path in paths:
            # It is renamed first, so that a removal that is cut short leaves no half of a series under its name.
            doomed = path.with_name(f"{path.name}.removed")
            remove(doomed)
            path.rename(doomed)
            if doomed.is_dir():
                (doomed / LEDGER).unlink(missing_ok=True)
            remove(doomed)
        return CleanupItem("removed", what, size)


@contextlib.contextmanager
def _if_free(held: filelock.BaseFileLock) -> Iterator[bool]:
    try:
        held.acquire(blocking=False)
    except filelock.Timeout:
        yield False
        return
    try:
        yield True
    finally:
        held.release()


def _is_abandoned(folder: Path) -> bool:
    return not folder.exists() or time.time() - folder.stat().st_mtime > ABANDONED


@dataclass
class Branches:
    """The branches of one repository, read once for all of its series."""

    folder: str

    @cached_property
    def repository(self) -> Repository | None:
        try:
            return Repository.open(Path(self.folder))
        except SetupError:
            return None

    def have_merged(self, series: Series) -> bool:
        """Whether the series' result is merged into a branch that it could be meant for."""
        repository = self.repository
        if not repository or not repository.find(series.result):
            return False
        return any(is_merged(repository, series, branch) for branch in self._targets(series))

    def _targets(self, series: Series) -> list[str]:
        names = dict.fromkeys((series.config.ref.rpartition("/")[2], "HEAD", "main", "master", self._current))
        return [branch for name in names for branch in self._by_last_name.get(name, ())]

    @cached_property
    def _current(self) -> str:
        assert self.repository
        return self.repository.text("symbolic-ref", "--quiet", "HEAD", check=False).rpartition("/")[2]

    @cached_property
    def _by_last_name(self) -> dict[str, list[str]]:
        """Leaves out the branches of series, here or on a remote, since being on one of those is not a merge."""
        assert self.repository
        of_series = {series.started.branch for series in catalog.loaded(self.folder)}
        branches: dict[str, list[str]] = {}
        for ref in self.repository.text("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").split():
            parts = ref.split("/")
            if of_series.isdisjoint("/".join(parts[start:]) for start in range(2, len(parts))):
                branches.setdefault(parts[-1], []).append(ref)
        return branches


def _worth_keeping(series: Series, branches: Branches) -> str | None:
    if series.status == "no_gain" or not series.gains:
        return None
    if series.status != "improved" or len(series.lineage.standing) > len(series.result_keeps):
        return "it holds a gain that is not verified yet"
    repository = branches.repository
    if not repository:
        return f"{series.started.repository} is gone, so its result may not be merged"
    if not repository.find(series.result):
        return None
    return None if branches.have_merged(series) else "its result is not merged"


def _carry_can_be_copied_again(series: Series) -> bool:
    if not series.finished or series.is_cut_short:
        return False
    try:
        return (
            carried_files.digests(Path(series.started.repository), series.config.carry)
            == series.started.evaluator.carried
        )
    except (SetupError, OSError):
        return False
