"""Git plumbing on the user's repository that leaves their tree, index, config and hooks alone.

GitPython runs the commands. Its own objects for refs and commits cannot read a SHA-256 repository.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Self

from referee.configs.errors import HostFault, SetupError
from referee.core.system import disk

# These are modes of entries in a git tree.
LINK = "120000"
SUBMODULE = "160000"
ABSENT = "000000"
EMPTY_BLOBS = tuple(hashlib.new(name, b"blob 0\0", usedforsecurity=False).hexdigest() for name in ("sha1", "sha256"))
"""An empty file has one of these ids, depending on the object format."""
MIN_VERSION = (2, 32)
"""An older `git apply` cannot merge into an index alone, so every keep would seem to conflict with the others."""
# These override the user's config, so that no hook, daemon or maintenance job of theirs interferes.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "core.ignoreStat=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "commit.gpgSign=false",
    "submodule.recurse=false",
    "i18n.commitEncoding=utf-8",
    "fetch.writeCommitGraph=false",
    # These are in milliseconds.
    "core.filesRefLockTimeout=5000",
    "core.packedRefsTimeout=5000",
    "reftable.lockTimeout=5000",
)
GIT = ("git", *(word for setting in _SETTINGS for word in ("-c", setting)))
# These are set when Referee is called from a git hook. They would aim every command at the user's index.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_BUSY = re.compile(
    r"\.lock': File exists|unable to (create temporary file|write file)|(failed to|unable to) (read|unpack) (sha1|tree)"
    r"|is not a valid ('\w+' )?object|invalid object \d|nonexistent object|fatal: (bad|not a) (tree )?object"
)


class GitError(SetupError):
    """A git command failed."""


class GitBusy(GitError, HostFault):
    """Another git process holds a lock, or `git gc` has pruned what no ref held yet. A retry may succeed."""


def git(cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, check: bool = True) -> bytes:
    """Run git with Referee's settings and return its output. With `check`, a failure raises `GitError`."""
    try:
        from git.cmd import Git
    except ImportError:
        raise SetupError("git is not on the PATH; install it.") from None
    env = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **(env or {})}
    command = [*GIT, *args]
    # GitPython can add variables but not remove them, so `env -u` does that.
    inherited = [name for name in LOCATION_VARIABLES if name in os.environ and name not in env]
    if inherited:
        command = ["env", *(word for name in inherited for word in ("-u", name)), *command]
    with tempfile.TemporaryFile() as stream:
        stream.write(stdin)
        stream.seek(0)
        status, out, err = Git(cwd).execute(
            command,
            istream=stream,
            env=env,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    if status and disk.FULL_DISK_MESSAGE.search(err):  # Even with check=False, this must not pass for an answer.
        raise HostFault(f"git {args[0]} failed: {err.strip()}")
    if status and check:
        error_class = GitBusy if _BUSY.search(err) else GitError
        raise error_class(f"git {args[0]} failed: {err.strip()}")
    return bytes(out)


@cache
def _require_version() -> None:
    major, minor = map(int, re.findall(r"\d+", git(Path("/"), "version").decode())[:2])
    if (major, minor) < MIN_VERSION:
        needed = ".".join(map(str, MIN_VERSION))
        raise SetupError(f"Referee needs git {needed} or later, and the PATH has {major}.{minor}. Upgrade it.")


@lru_cache(maxsize=32)
def _cached_query(root: Path, git_dir: Path, env: tuple[tuple[str, str], ...], args: tuple[str, ...]) -> bytes:
    return Repository(root, git_dir, dict(env)).run(*args)


def split_nul(output: bytes) -> list[str]:
    """Split git's -z output into its fields."""
    return os.fsdecode(output).split("\0")[:-1]


def join_nul(paths: Iterable[str]) -> bytes:
    """Join paths for git's -z input."""
    return os.fsencode("".join(f"{path}\0" for path in paths))


@dataclass(frozen=True)
class TreeChange:
    """One path that differs between two trees."""

    path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str


@dataclass(frozen=True)
class Repository:
    """A git repository, used only through plumbing commands. For a bare one, `root` is `git_dir`."""

    root: Path
    git_dir: Path
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Find the repository that holds the folder."""
        if not folder.is_dir():
            raise SetupError(f"There is no folder {folder}.")
        _require_version()
        try:
            git_dir = Path(os.fsdecode(git(folder, "rev-parse", "--absolute-git-dir")).removesuffix("\n"))
        except GitError as error:
            if "not a git repository" not in str(error):
                raise
            raise SetupError(
                f"{folder} is not in a git repository. Run Referee in one, or `git init` and commit."
            ) from None
        root = os.fsdecode(git(folder, "rev-parse", "--show-toplevel", check=False)).removesuffix("\n")
        return cls(Path(root) if root else git_dir, git_dir)

    def run(self, *args: str, stdin: bytes = b"", check: bool = True, env: Mapping[str, str] | None = None) -> bytes:
        env = {"GIT_DIR": str(self.git_dir), **self.env, **(env or {})}
        return git(Path(env.get("GIT_WORK_TREE", self.root)), *args, stdin=stdin, env=env, check=check)

    def text(self, *args: str, stdin: bytes = b"", check: bool = True, env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run(*args, stdin=stdin, check=check, env=env)).removesuffix("\n")

    @cached_property
    def common_dir(self) -> Path:
        """Return the folder of the objects and refs, which a linked worktree shares with the main one."""
        return (self.root / self.text("rev-parse", "--git-common-dir")).resolve()

    def with_object_dir(self, objects: Path) -> Self:
        """Return a view of this repository that reads all its objects, but writes new ones to the given folder."""
        (objects / "info").mkdir(parents=True, exist_ok=True)
        existing_objects = self.env.get("GIT_OBJECT_DIRECTORY") or self.common_dir / "objects"
        (objects / "info/alternates").write_bytes(os.fsencode(f"{existing_objects}\n"))
        return type(self)(self.root, self.git_dir, {"GIT_OBJECT_DIRECTORY": str(objects)})

    def has(self, name: str) -> bool:
        """Tell whether an object of any type exists."""
        return bool(self.text("rev-parse", "--verify", "--quiet", f"{name}^{{object}}", check=False))

    def find(self, ref: str) -> str | None:
        """Return the commit that a ref names, or None."""
        commit = self.text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}", check=False)
        return commit or None

    def resolve(self, ref: str) -> str:
        """Return the commit that a ref names, and refuse a ref that names none."""
        commit = self.find(ref)
        if commit:
            return commit
        if ref == "HEAD" or not self.text("rev-list", "--all", "--max-count=1"):
            raise SetupError(f"{self.root} has no commits. Referee starts from a commit: commit your files first.")
        raise SetupError(f"{ref!r} is not a commit, branch or tag in {self.root}.")

    def tree(self, commit: str) -> str:
        return self._query(("rev-parse", f"{commit}^{{tree}}"), commit).decode().strip()

    def _query(self, args: tuple[str, ...], *objects: str) -> bytes:
        """Run a command that only reads these objects. An id always names the same content, so its answer is cached."""
        if all(map(_OBJECT_ID.fullmatch, objects)):
            return _cached_query(self.root, self.git_dir, tuple(self.env.items()), args)
        return self.run(*args)

    def files(self, tree: str) -> dict[str, tuple[str, str]]:
        """Map each path in a tree to its mode and object id."""
        rows = (
            line.split("\t", 1) for line in split_nul(self._query(("ls-tree", "-r", "-z", "--full-tree", tree), tree))
        )
        return {path: (entry[:6], entry.rpartition(" ")[2]) for entry, path in rows}

    def file_sizes(self, tree: str) -> dict[str, int]:
        """Map each path in a tree to its size in bytes. A submodule has none, and is left out."""
        rows = (line.split("\t", 1) for line in split_nul(self._query(("ls-tree", "-r", "-l", "-z", tree), tree)))
        return {path: int(entry.split()[3]) for entry, path in rows if not entry.startswith(SUBMODULE)}

    def blob(self, name: str) -> bytes:
        return self.run("cat-file", "blob", name)

    def changes(self, old: str, new: str) -> list[TreeChange]:
        fields = split_nul(
            self._query(("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new), old, new)
        )
        return [TreeChange(path, *entry[1:].split()[:4]) for entry, path in zip(fields[::2], fields[1::2], strict=True)]

    def lines_changed(self, old: str, new: str) -> tuple[int, int]:
        """Count the lines added and the lines removed."""
        added = removed = 0
        for row in split_nul(self.run("diff-tree", "-r", "-z", "--no-renames", "--numstat", old, new)):
            file_added, file_removed, _ = row.split("\t", 2)
            if file_added.isdigit():  # A binary file has dashes instead.
                added += int(file_added)
                removed += int(file_removed)
        return added, removed

    def diff(self, old: str, new: str) -> str:
        return self.run("diff-tree", "-r", "-p", "--no-ext-diff", "--no-textconv", old, new).decode(errors="replace")

    def is_dirty(self) -> bool:
        """Tell whether any tracked file has uncommitted changes."""
        is_bare = self.root == self.git_dir
        return not is_bare and bool(self.run("status", "--porcelain", "--untracked-files=no", check=False))

    @contextmanager
    def index(self, tree: str, work_tree: Path | None = None) -> Iterator[dict[str, str]]:
        """Create a throwaway index that holds `tree`, and yield the environment in which git uses it."""
        with tempfile.TemporaryDirectory(prefix="referee-") as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": str(work_tree or folder)}
            self.run("read-tree", tree, env=env)
            yield env

    def tree_without(self, tree: str, paths: list[str]) -> str:
        """Write a tree that lacks the given paths, and return its id."""
        with self.index(tree) as env:
            self.run("update-index", "--force-remove", "-z", "--stdin", stdin=join_nul(paths), env=env)
            return self.text("write-tree", env=env)

    def replay_change(self, old: str, new: str, onto: str) -> str | None:
        """Merge the change from `old` to `new` into `onto`, and return the tree, or None if they conflict."""
        patch = self.run("diff-tree", "-r", "-p", "--binary", "--full-index", old, new)
        with self.index(onto) as env:
            try:
                if patch:
                    self.run("apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch, env=env)
                return self.text("write-tree", env=env)
            except GitBusy:
                raise
            except GitError:
                return None

    def commit(self, tree: str, parent: str | None, message: str) -> str:
        """Write a commit with Referee as its author, and return its id. No ref moves."""
        identity = {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in (("NAME", "Referee"), ("EMAIL", "referee@localhost"))
        }
        parents = ("-p", parent) if parent else ()
        return self.text("commit-tree", tree, *parents, stdin=message.encode(errors="replace"), env=identity)

    def set_ref(self, ref: str, commit: str) -> None:
        self.run("update-ref", "--no-deref", ref, commit)
