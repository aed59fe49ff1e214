"""A folder that holds one commit's files, and can be put back as set-up left it."""

import filecmp
import marshal
import os
import posixpath
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from referee.core.model.patterns import matches
from referee.core.system.git import SUBMODULE, Repository, split_nul
from referee.core.system.home import remove
from referee.core.workspace import carried_files, snapshot, submodules
from referee.core.workspace.change_watcher import ChangeWatcher

_BYTECODE = re.compile(r"(.*/)?__pycache__/([^/.]+)\.(cpython|pypy)-?\d+(\.opt-\d|-pytest-[\d.]+)?\.pyc")
_NOTED = (
    "commit", "tree", "visible", "warm", "tracked", "carried", "rewritten_by_setup", "state", "_volatile",
)  # fmt: skip


@dataclass(frozen=True)
class CheckoutSource:
    """What checkouts are made from."""

    repository: Repository
    carry_from: Path
    carry: list[str]
    hides: Callable[[str], bool] | None = None
    build_folders: tuple[str, ...] = ()
    """Patterns for what a run may leave behind, because the benchmark's own command builds there."""
    afresh: bool = False
    """Set-up needs a folder in which it has not run before."""


class Checkout:
    """Git works on it through the user's repository and an index beside it, never through a `.git` inside it,
    which the code under test could have changed."""

    def __init__(self, source: CheckoutSource, path: Path) -> None:
        self.source, self.path = source, path
        self.commit: str | None = None
        self.tree: str | None = None
        """The tree that it holds, once it is set up."""
        self.visible = ""
        """That tree less the hidden paths."""
        self.warm = False
        self.tracked: set[str] = set()
        self.carried: set[str] = set()
        self.rewritten_by_setup: list[str] = []
        self.state: snapshot.Snapshot = {}
        self._private = path.with_name(f"{path.name}.state")
        self.index = self._private / "index"
        self._env = {"GIT_INDEX_FILE": str(self.index), "GIT_WORK_TREE": str(path)}
        self._volatile: set[str] = set()
        self._watch = ChangeWatcher(path)

    @cached_property
    def repository(self) -> Repository:
        """No ref holds a tree that lacks the hidden paths, so it is kept where the user's `git gc` cannot prune it."""
        source = self.source
        return (
            source.repository.with_object_dir(self.path.with_name("objects-hidden"))
            if source.hides
            else source.repository
        )

    def wipe(self) -> None:
        remove(self.path)
        remove(self._private)
        self.tree, self.visible, self.state, self.carried, self.warm = None, "", {}, set(), False

    def invalidate(self) -> None:
        """For a folder in an unknown state: the next load starts it afresh."""
        self.tree, self.visible = None, ""

    def save(self) -> None:
        """Leaves a note that lets a later `Checkout` take the folder over, with its build."""
        if self.visible:
            (self._private / "note").write_bytes(marshal.dumps({name: getattr(self, name) for name in _NOTED}))

    def reuse_saved(self, *, touched: bool = False) -> None:
        """Takes the folder over, unless something has touched it since. The note is used up, so a crash leaves none."""
        try:
            noted = marshal.loads((self._private / "note").read_bytes())
            (self._private / "note").unlink()
        except (OSError, EOFError, ValueError):
            return
        if touched or not noted["tree"] or snapshot.take(self.path) == noted["state"]:
            vars(self).update(noted)

    def load(self, commit: str) -> None:
        """Moves to a commit. Only the files that differ are written, so builds stay incremental."""
        repository, hides = self.repository, self.source.hides
        files = repository.files(commit)
        hidden = set(filter(hides, files)) if hides else set()
        visible = repository.tree_without(commit, list(hidden)) if hidden else repository.tree(commit)
        changes = repository.changes(self.visible, visible) if self.visible else []
        moved = any(SUBMODULE in (change.old_mode, change.new_mode) for change in changes)
        if new := not self.visible or self.path.is_symlink() or moved or self.source.afresh:
            self.wipe()
        self.commit, self.tree, self.visible, self.warm = commit, None, visible, False
        self._private.mkdir(parents=True, exist_ok=True)
        self.path.mkdir(exist_ok=True)
        repository.run("read-tree", "-u", "--reset", self.visible, env=self._env)
        self.tracked = files.keys() - hidden
        for change in changes:
            self._forget_bytecode(change.path)
        if new:
            submodules.load(repository, files, self.path)
        if not self.carried:
            skip = hides or (lambda _: False)
            self.carried = set(carried_files.copy(self.source.carry_from, self.path, self.source.carry, skip))

    def _forget_bytecode(self, path: str) -> None:
        """Python trusts bytecode whose source has the same size and was written in the same second."""
        source = self.path / path
        if source.suffix == ".py" and not (source.parent / "__pycache__").is_symlink():
            for cached in source.parent.glob("__pycache__/*.pyc"):
                if cached.name.startswith(f"{source.stem}."):
                    cached.unlink()

    def add_git_dir(self, commit: str) -> None:
        """Gives it a `.git` that borrows the user's objects, for builds that call `git describe` or `git ls-files`."""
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
        if len(commit) == 64:
            (git_dir / "config").write_text(
                "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
            )
        for file in (self.index, repository.common_dir / "shallow"):
            if file.exists():
                shutil.copy2(file, git_dir)

    def rewritten(self) -> list[str]:
        """The tracked and carried files whose content or mode is no longer what was checked out."""
        repository, frozen = self.repository, self.source.carry_from
        repository.run("update-index", "-q", "--ignore-submodules", "--refresh", env=self._env, check=False)
        tracked = split_nul(repository.run("diff-files", "-z", "--name-only", "--ignore-submodules", env=self._env))
        _, different, missing = filecmp.cmpfiles(frozen, self.path, self.carried)
        filecmp.clear_cache()
        broken = [path for path in missing if not os.path.lexists(self.path / path) or (frozen / path).is_file()]
        carried = [path for path in (*different, *broken) if not (frozen / path).is_symlink()]
        return sorted({*tracked} - self.carried | {*carried})

    def mark_clean(self, tree: str) -> None:
        """Takes the folder as it is now for the state that every run starts from."""
        self.tree = tree
        self._take_state()
        remove(self._private / "saved")
        for path in self._volatile & self.state.keys():
            if self.state[path] != snapshot.FOLDER:
                (self._private / "saved" / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.path / path, self._private / "saved" / path, follow_symlinks=False)

    def _take_state(self) -> None:
        self.state = snapshot.take(self.path)
        self._watch.begin(self.state)

    def wrote(self, path: str) -> bool:
        """Whether this is a file that the latest command created or wrote to."""
        file = self.path / path
        inside = file.is_file() and file.resolve().is_relative_to(self.path.resolve())
        return inside and (path not in self.state or file.lstat().st_mtime_ns != self.state[path][2])

    def restore(self) -> list[str]:
        """Undoes what a command did, and gives the tracked and carried files that it had rewritten.

        A file that is changed for the first time cannot be put back, since set-up may have made it. The checkout
        is then wiped, to be set up again, and from then on it keeps a copy of that file.
        """
        if self._watch.is_quiet():
            return []
        now = snapshot.take(self.path)
        difference = snapshot.difference(self.state, now)
        if not difference.added and not difference.altered:
            self._watch.begin(now)
            return []
        altered = [path for path in difference.altered if not self._harmless(path, now)]
        known = {path for path in altered if path in self.tracked or path in self.carried}
        rewritten = [path for path in self.rewritten() if path in known] if known else []
        stays = {path for path in difference.added if self._may_stay(path, now)}
        for path in list(stays):
            while path := posixpath.dirname(path):
                stays.add(path)
        for path in reversed(difference.added):
            if path not in stays:
                remove(self.path / path)
        if self._volatile.issuperset(altered) and all(map(self._put_back, altered)):
            self._take_state()
        else:
            self._volatile.update(altered)
            self.wipe()
        return rewritten

    def _put_back(self, path: str) -> bool:
        target, saved = self.path / path, self._private / "saved" / path
        if target.parent.resolve() != self.path.resolve() / posixpath.dirname(path):
            return False  # a folder above it has become a link
        remove(target)
        if self.state[path] == snapshot.FOLDER:
            target.mkdir()
        else:
            shutil.copy2(saved, target, follow_symlinks=False)
        return True

    def _harmless(self, path: str, now: snapshot.Snapshot) -> bool:
        if path in self.tracked or path in self.carried:
            return False
        # Package managers hard-link from a shared store, which changes a file's ctime and nothing else.
        linked = path in now and now[path][:3] == self.state[path][:3]
        gone_bytecode = path not in now and "__pycache__" in path.split("/")
        return linked or gone_bytecode or path == ".git/index" or self._may_stay(path, now)

    def _may_stay(self, path: str, now: snapshot.Snapshot) -> bool:
        if self.source.build_folders and matches(self.source.build_folders, path):
            return True
        match = _BYTECODE.fullmatch(path)
        source = now.get(f"{match[1] or ''}{match[2]}.py") if match else None
        if not source or path not in now or (self.warm and path in self.state) or not (self.path / path).is_file():
            return False
        with (self.path / path).open("rb") as file:
            stamp = file.read(16)[8:]
        return stamp == b"".join(
            (number & 0xFFFFFFFF).to_bytes(4, "little") for number in (source[2] // 10**9, source[1])
        )
