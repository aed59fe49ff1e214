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
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from referee.configs.errors import HostFault, SetupError
from referee.core.system import disk

LINK, SUBMODULE, ABSENT = "120000", "160000", "000000"
EMPTY_BLOBS = tuple(hashlib.new(name, b"blob 0\0", usedforsecurity=False).hexdigest() for name in ("sha1", "sha256"))
"""The id of an empty file, in either object format."""
OLDEST = (2, 32)
"""Before it, `git apply` cannot merge into an index alone, and every keep would seem to conflict with the others."""
_SETTINGS = (
    *(f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "core.untrackedCache=false", "core.splitIndex=false"),
    *("core.sparseCheckout=false", "index.sparse=false", "core.safecrlf=false", "core.quotePath=false"),
    *("core.ignoreStat=false", "gc.auto=0", "maintenance.auto=false", "commit.gpgSign=false"),
    *("submodule.recurse=false", "i18n.commitEncoding=utf-8", "fetch.writeCommitGraph=false"),
    *("core.filesRefLockTimeout=5000", "core.packedRefsTimeout=5000", "reftable.lockTimeout=5000"),  # milliseconds
)
GIT = ("git", *(word for each in _SETTINGS for word in ("-c", each)))
# Set when Referee is called from a git hook. They would aim every command at the user's index.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_BUSY = re.compile(
    r"\.lock': File exists|unable to (create temporary file|write file)|(failed to|unable to) (read|unpack) (sha1|tree)"
    r"|is not a valid ('\w+' )?object|invalid object \d|nonexistent object|fatal: (bad|not a) (tree )?object"
)


class GitError(SetupError):
    pass


class GitBusy(GitError, HostFault):
    """Another git process holds a lock, or `git gc` has pruned what no ref held yet. Worth a retry."""


def git(cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, check: bool = True) -> bytes:
    try:
        from git.cmd import Git
    except ImportError:
        raise SetupError("git is not on the PATH; install it.") from None
    env = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **(env or {})}
    unset = [word for name in LOCATION_VARIABLES if name in os.environ and name not in env for word in ("-u", name)]
    with tempfile.TemporaryFile() as stream:
        stream.write(stdin)
        stream.seek(0)
        status, out, err = Git(cwd).execute(
            [*(["env", *unset] if unset else []), *GIT, *args],
            istream=stream,
            env=env,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    if status and disk.FULL_DISK_MESSAGE.search(err):  # no caller may take this for git's answer
        raise HostFault(f"git {args[0]} failed: {err.strip()}")
    if status and check:
        raise (GitBusy if _BUSY.search(err) else GitError)(f"git {args[0]} failed: {err.strip()}")
    return bytes(out)


@cache
def _require_version() -> None:
    found = re.findall(r"\d+", git(Path("/"), "version").decode())[:2]
    if tuple(map(int, found)) < OLDEST:
        raise SetupError(
            "Referee needs git {}.{} or later, and the PATH has {}.{}. Upgrade it.".format(*OLDEST, *found)
        )


def split_nul(output: bytes) -> list[str]:
    """The fields of git's -z output."""
    return os.fsdecode(output).split("\0")[:-1]


def join_nul(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


@dataclass(frozen=True)
class TreeChange:
    path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str


@dataclass(frozen=True)
class Repository:
    root: Path
    git_dir: Path
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path) -> Self:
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
        """Where objects and refs live. A linked worktree shares it with the main one."""
        return (self.root / self.text("rev-parse", "--git-common-dir")).resolve()

    def with_object_dir(self, objects: Path) -> Self:
        """The same repository, but new objects go to a folder of Referee's own."""
        (objects / "info").mkdir(parents=True, exist_ok=True)
        known = self.env.get("GIT_OBJECT_DIRECTORY") or self.common_dir / "objects"
        (objects / "info/alternates").write_bytes(os.fsencode(f"{known}\n"))
        return type(self)(self.root, self.git_dir, {"GIT_OBJECT_DIRECTORY": str(objects)})

    def has(self, name: str) -> bool:
        return bool(self.text("rev-parse", "--verify", "--quiet", f"{name}^{{object}}", check=False))

    def find(self, ref: str) -> str | None:
        return (
            self.text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}", check=False) or None
        )

    def resolve(self, ref: str) -> str:
        if commit := self.find(ref):
            return commit
        if ref == "HEAD" or not self.text("rev-list", "--all", "--max-count=1"):
            raise SetupError(f"{self.root} has no commits. Referee starts from a commit: commit your files first.")
        raise SetupError(f"{ref!r} is not a commit, branch or tag in {self.root}.")

    def tree(self, commit: str) -> str:
        return self.text("rev-parse", f"{commit}^{{tree}}")

    def files(self, tree: str) -> dict[str, tuple[str, str]]:
        """Mode and object id by path."""
        rows = (line.split("\t", 1) for line in split_nul(self.run("ls-tree", "-r", "-z", "--full-tree", tree)))
        return {path: (entry[:6], entry.rpartition(" ")[2]) for entry, path in rows}

    def blob(self, name: str) -> bytes:
        return self.run("cat-file", "blob", name)

    def changes(self, old: str, new: str) -> list[TreeChange]:
        fields = split_nul(self.run("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new))
        return [TreeChange(path, *entry[1:].split()[:4]) for entry, path in zip(fields[::2], fields[1::2], strict=True)]

    def lines_changed(self, old: str, new: str) -> tuple[int, int]:
        """Lines added and removed."""
        rows = [
            row.split("\t")
            for row in split_nul(self.run("diff-tree", "-r", "-z", "--no-renames", "--numstat", old, new))
        ]
        added, removed = (sum(int(row[column]) for row in rows if row[column].isdigit()) for column in (0, 1))
        return added, removed

    def diff(self, old: str, new: str) -> str:
        return self.run("diff-tree", "-r", "-p", "--no-ext-diff", "--no-textconv", old, new).decode(errors="replace")

    def is_dirty(self) -> bool:
        return self.root != self.git_dir and bool(
            self.run("status", "--porcelain", "--untracked-files=no", check=False)
        )

    @contextmanager
    def index(self, tree: str, work_tree: Path | None = None) -> Iterator[dict[str, str]]:
        """The environment for a throwaway index that holds `tree`."""
        with tempfile.TemporaryDirectory(prefix="referee-") as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": str(work_tree or folder)}
            self.run("read-tree", tree, env=env)
            yield env

    def tree_without(self, tree: str, paths: list[str]) -> str:
        with self.index(tree) as env:
            self.run("update-index", "--force-remove", "-z", "--stdin", stdin=join_nul(paths), env=env)
            return self.text("write-tree", env=env)

    def replay_change(self, old: str, new: str, onto: str) -> str | None:
        """The tree of `onto` with the change from `old` to `new` merged in. None if they conflict."""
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
        identity = {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in (("NAME", "Referee"), ("EMAIL", "referee@localhost"))
        }
        parents = ("-p", parent) if parent else ()
        return self.text("commit-tree", tree, *parents, stdin=message.encode(errors="replace"), env=identity)

    def set_ref(self, ref: str, commit: str) -> None:
        self.run("update-ref", "--no-deref", ref, commit)
