"""A folder that holds one commit's files, and can be put back as set-up left it."""

import filecmp
import marshal
import os
import posixpath
import re
import shutil
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from referee.core.model.patterns import matches
from referee.core.system.git import SUBMODULE, Repository, split_nul
from referee.core.system.home import remove
from referee.core.workspace import carried_files, file_snapshot, submodules
from referee.core.workspace.change_watcher import ChangeWatcher

_BYTECODE = re.compile(r"(.*/)?__pycache__/([^/.]+)\.(cpython|pypy)-?\d+(\.opt-\d|-pytest-[\d.]+)?\.pyc")
# A resumed series loads these by name, also from an earlier release.
_SAVED_ATTRIBUTES = (
    "commit", "tree", "visible", "warm", "tracked", "carried", "rewritten_by_setup", "state", "_volatile",
)  # fmt: skip


@dataclass(frozen=True)
class CheckoutSource:
    """The repository and the carried files that checkouts are made from."""

    repository: Repository
    carry_from: Path
    carry: list[str]
    hides: Callable[[str], bool] | None = None
    build_folders: tuple[str, ...] = ()
    """A run may leave files under these patterns, because the benchmark's own command builds there."""
    needs_fresh_folder: bool = False
    """This is set if set-up works only in a folder in which it has not run before."""


class Checkout:
    """One commit's files in a folder of Referee's own.

    Git works on it through the user's repository and an index beside it, never through a `.git` inside it, which the
    code under test could have changed.
    """

    def __init__(self, source: CheckoutSource, path: Path) -> None:
        self.source = source
        self.path = path
        self.commit: str | None = None
        self.tree: str | None = None
        """This is the git tree that the folder holds. It is None until set-up has finished."""
        self.visible = ""
        """This is the same tree without the hidden paths."""
        self.warm = False
        """A checkout is warm once a run has filled its caches."""
        self.tracked: set[str] = set()
        self.carried: set[str] = set()
        self.rewritten_by_setup: list[str] = []
        self.state: file_snapshot.Snapshot = {}
        """Every run starts from this state of the files."""
        self._state_folder = path.with_name(f"{path.name}.state")
        self.index = self._state_folder / "index"
        self._env = {"GIT_INDEX_FILE": str(self.index), "GIT_WORK_TREE": str(path)}
        self._volatile: set[str] = set()
        """Runs have been seen to change these files, so a copy of each is kept."""
        self._watcher = ChangeWatcher(path)

    @cached_property
    def repository(self) -> Repository:
        """Return the repository that this checkout's git commands use."""
        source = self.source
        if not source.hides:
            return source.repository
        # No ref holds a tree that lacks the hidden paths, so it is kept where the user's `git gc` cannot prune it.
        return source.repository.with_object_dir(self.path.with_name("objects-hidden"))

    def wipe(self) -> None:
        """Delete the folder, with its build."""
        remove(self.path)
        remove(self._state_folder)
        self.invalidate()
        self.state = {}
        self.carried = set()
        self.warm = False

    def invalidate(self) -> None:
        """Mark the folder's state as unknown, so that the next load starts from scratch."""
        self.tree = None
        self.visible = ""

    def save_for_reuse(self) -> None:
        """Leave a note that lets a later `Checkout` take the folder over, with its build."""
        if self.visible:
            saved = {name: getattr(self, name) for name in _SAVED_ATTRIBUTES}
            (self._state_folder / "note").write_bytes(marshal.dumps(saved))

    def reuse_saved(self, *, even_if_touched: bool = False) -> None:
        """Take over the folder that an earlier `Checkout` saved, unless something has touched it since."""
        try:
            saved = marshal.loads((self._state_folder / "note").read_bytes())
            (self._state_folder / "note").unlink()  # It is used up, so that a crash leaves none.
        except (OSError, EOFError, ValueError):
            return
        if even_if_touched or not saved["tree"] or file_snapshot.take(self.path) == saved["state"]:
            vars(self).update(saved)

    def load(self, commit: str) -> None:
        """Move to a commit. Only the files that differ are written, so builds stay incremental."""
        repository, hides = self.repository, self.source.hides
        files = repository.files(commit)
        hidden = set(filter(hides, files)) if hides else set()
        visible = repository.tree_without(commit, list(hidden)) if hidden else repository.tree(commit)
        changes = repository.changes(self.visible, visible) if self.visible else []
        submodule_moved = any(SUBMODULE in (change.old_mode, change.new_mode) for change in changes)
        from_scratch = not self.visible or self.path.is_symlink() or submodule_moved or self.source.needs_fresh_folder
        if from_scratch:
            self.wipe()
        self.commit = commit
        self.tree = None
        self.visible = visible
        self.warm = False
        self._state_folder.mkdir(parents=True, exist_ok=True)
        self.path.mkdir(exist_ok=True)
        repository.run("read-tree", "-u", "--reset", self.visible, env=self._env)
        self.tracked = files.keys() - hidden
        for change in changes:
            self._remove_bytecode(change.path)
        if from_scratch:
            submodules.load(repository, files, self.path)
        if not self.carried:
            skip = hides or (lambda _: False)
            self.carried = set(carried_files.copy(self.source.carry_from, self.path, self.source.carry, skip))

    def _remove_bytecode(self, path: str) -> None:
        """Remove a changed file's bytecode, which Python would trust if the size and the second of writing matched."""
        source = self.path / path
        if source.suffix == ".py" and not (source.parent / "__pycache__").is_symlink():
            for cached in source.parent.glob("__pycache__/*.pyc"):
                if cached.name.startswith(f"{source.stem}."):
                    cached.unlink()

    def add_git_dir(self, commit: str) -> None:
        """Add a `.git` that borrows the user's objects, for builds that call `git describe` or `git ls-files`."""
        repository, git_dir = self.repository, self.path / ".git"
        remove(git_dir)
        for folder in ("objects/info", "refs"):
            (git_dir / folder).mkdir(parents=True)
        objects = repository.env.get("GIT_OBJECT_DIRECTORY", repository.common_dir / "objects")
        (git_dir / "objects/info/alternates").write_bytes(os.fsencode(f"{objects}\n"))
        (git_dir / "HEAD").write_text(f"{commit}\n")
        (git_dir / "packed-refs").write_bytes(
            repository.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        )
        uses_sha256 = len(commit) == 64
        if uses_sha256:
            (git_dir / "config").write_text(
                "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
            )
        for file in (self.index, repository.common_dir / "shallow"):
            if file.exists():
                shutil.copy2(file, git_dir)

    def rewritten(self) -> list[str]:
        """List the tracked and carried files whose content or mode is no longer what was checked out."""
        repository, frozen = self.repository, self.source.carry_from
        repository.run("update-index", "-q", "--ignore-submodules", "--refresh", env=self._env, check=False)
        tracked = split_nul(repository.run("diff-files", "-z", "--name-only", "--ignore-submodules", env=self._env))
        _, different, missing = filecmp.cmpfiles(frozen, self.path, self.carried)
        filecmp.clear_cache()
        broken = [path for path in missing if not os.path.lexists(self.path / path) or (frozen / path).is_file()]
        carried = [path for path in (*different, *broken) if not (frozen / path).is_symlink()]
        return sorted((set(tracked) - self.carried) | set(carried))

    def mark_clean(self, tree: str) -> None:
        """Take the folder as it is now for the state that every run starts from."""
        self.tree = tree
        self._take_snapshot()
        remove(self._state_folder / "saved")
        for path in self._volatile & self.state.keys():
            if self.state[path] != file_snapshot.FOLDER:
                copy = self._state_folder / "saved" / path
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.path / path, copy, follow_symlinks=False)

    def _take_snapshot(self) -> None:
        self.state = file_snapshot.take(self.path)
        self._watcher.begin(self.state)

    def wrote(self, path: str) -> bool:
        """Tell whether the latest command created this file or wrote to it."""
        file = self.path / path
        inside = file.is_file() and file.resolve().is_relative_to(self.path.resolve())
        return inside and (path not in self.state or file.lstat().st_mtime_ns != self.state[path][2])

    def restore(self) -> list[str]:
        """Undo what a command did, and return the tracked and carried files that it had rewritten.

        A file that is changed for the first time cannot be put back, since set-up may have made it. The checkout
        is then wiped, to be set up again, and from then on it keeps a copy of that file.
        """
        if self._watcher.is_unchanged():
            return []
        now = file_snapshot.take(self.path)
        difference = file_snapshot.difference(self.state, now)
        if not difference.added and not difference.altered:
            self._watcher.begin(now)
            return []
        altered = [path for path in difference.altered if not self._is_harmless(path, now)]
        known = {path for path in altered if path in self.tracked or path in self.carried}
        rewritten = [path for path in self.rewritten() if path in known] if known else []
        self._remove_added(difference.added, now)
        if self._volatile.issuperset(altered) and all(map(self._put_back, altered)):
            self._take_snapshot()
        else:
            self._volatile.update(altered)
            self.wipe()
        return rewritten

    def _remove_added(self, added: list[str], now: file_snapshot.Snapshot) -> None:
        staying = {path for path in added if self._may_stay(path, now)}
        staying |= {str(folder) for path in staying for folder in PurePosixPath(path).parents}
        for path in reversed(added):
            if path not in staying:
                remove(self.path / path)

    def _put_back(self, path: str) -> bool:
        """Restore a path from its saved copy, and tell whether that could be done."""
        target, saved = self.path / path, self._state_folder / "saved" / path
        if target.parent.resolve() != self.path.resolve() / posixpath.dirname(path):
            return False  # A folder above it has become a link.
        remove(target)
        if self.state[path] == file_snapshot.FOLDER:
            target.mkdir()
        else:
            shutil.copy2(saved, target, follow_symlinks=False)
        return True

    def _is_harmless(self, path: str, now: file_snapshot.Snapshot) -> bool:
        """Tell whether a change to this path needs no undoing."""
        if path in self.tracked or path in self.carried:
            return False
        # Package managers hard-link from a shared store, which changes a file's ctime and nothing else.
        only_ctime_changed = path in now and now[path][:3] == self.state[path][:3]
        removed_bytecode = path not in now and "__pycache__" in path.split("/")
        return only_ctime_changed or removed_bytecode or path == ".git/index" or self._may_stay(path, now)

    def _may_stay(self, path: str, now: file_snapshot.Snapshot) -> bool:
        """Tell whether a run may leave this path behind: a build tool's output, or bytecode that matches its source."""
        if self.source.build_folders and matches(self.source.build_folders, path):
            return True
        match = _BYTECODE.fullmatch(path)
        if not match or path not in now or not (self.path / path).is_file():
            return False
        source = now.get(f"{match[1] or ''}{match[2]}.py")
        changed_after_warm_up = self.warm and path in self.state
        if not source or changed_after_warm_up:
            return False
        _, size, mtime_ns, _ = source
        # Bytes 8 to 16 of a .pyc file hold the mtime and the size of the source that it was compiled from.
        expected = struct.pack("<II", (mtime_ns // 10**9) & 0xFFFFFFFF, size & 0xFFFFFFFF)
        with (self.path / path).open("rb") as file:
            return file.read(16)[8:] == expected
