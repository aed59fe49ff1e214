"""The proposer's copy of the best: a one-commit repository that is set up, and lacks the hidden paths."""

import posixpath
import shutil
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.model.patterns import matches
from referee.core.model.text import tail
from referee.core.system.git import git, join_nul, split_nul
from referee.core.system.home import remove
from referee.core.system.processes import describe_exit
from referee.core.workspace import file_snapshot
from referee.core.workspace.checkout import Checkout, CheckoutSource
from referee.core.workspace.shell import Shell

# Tools leave these behind while the proposer tries its change. None of it is part of the candidate.
TOOL_ARTIFACTS = (
    ".git",
    "__pycache__",
    ".*_cache",
    ".coverage",
    ".coverage.*",
    ".hypothesis",
    ".benchmarks",
    ".aider*",
    ".DS_Store",
)


class Scratch:
    """The folder that a proposer edits. It is reused from trial to trial, so that builds stay incremental."""

    def __init__(self, source: CheckoutSource, shell: Shell, path: Path) -> None:
        self.shell = shell
        self.checkout = Checkout(source, path)
        self._git_template = path.with_name(f"{path.name}.git")
        self.in_use = False
        self.checkout.reuse_saved(even_if_touched=True)

    def open(self, best: str) -> Path:
        """Reset the folder to the best commit, set it up if need be, and return its path."""
        checkout = self.checkout
        if self.in_use:
            return checkout.path
        difference = self._difference()
        new_commit = best != checkout.commit
        for path in reversed(difference.added):
            remove(checkout.path / path)
        remove(checkout.path / ".git")
        if checkout.carried.intersection(difference.altered):
            checkout.wipe()
        # The proposer may have rebuilt, so only a folder in which it touched nothing but sources skips set-up.
        touched_only_sources = checkout.tracked.issuperset(difference.altered)
        can_skip_setup = checkout.tree and touched_only_sources and not new_commit
        needs_setup = not can_skip_setup or checkout.source.needs_fresh_folder
        checkout.load(best)
        if new_commit:
            self._create_git_template()
        shutil.copytree(self._git_template, checkout.path / ".git")
        shutil.copy2(checkout.index, checkout.path / ".git/index")
        setup = self.shell.config.setup
        if setup and (needs_setup or checkout.rewritten_by_setup):
            self._run_setup(setup)
        checkout.mark_clean(checkout.visible)
        checkout.save_for_reuse()
        self.in_use = True
        return checkout.path

    def _run_setup(self, setup: str) -> None:
        with self.shell.at(self.checkout.path) as place:
            outcome = place.run(setup)
        if not outcome.ok:
            output = tail(outcome.stdout, outcome.stderr)
            raise SetupError(f"In the proposer's copy, setup `{setup}` {describe_exit(outcome)}.\n{output}")
        self.checkout.rewritten_by_setup = self.checkout.rewritten()

    def _create_git_template(self) -> None:
        """Create the `.git` that the copy starts with. It borrows nothing: the user's history holds hidden files."""
        repository, folder = self.checkout.repository, self._git_template
        commit = repository.commit(self.checkout.visible, None, "The best so far")
        remove(folder)
        algorithm = "sha256" if len(commit) == 64 else "sha1"
        git(folder.parent, "init", "--quiet", "--bare", "--template=", f"--object-format={algorithm}", str(folder))
        # The pack is piped, because git renames a finished pack into place, which fails across file systems.
        pack = repository.run(
            "pack-objects", "--revs", "--quiet", "--window=0", "--stdout", stdin=f"{commit}\n".encode()
        )
        git(folder, "--git-dir=.", "index-pack", "--stdin", stdin=pack)
        git(folder, "--git-dir=.", "update-ref", "HEAD", commit)
        with (folder / "config").open("a") as config:
            config.write(
                "[core]\nbare = false\n[user]\nname = Proposer\nemail = proposer@localhost\n[commit]\ngpgSign = false\n"
            )

    def _difference(self) -> file_snapshot.SnapshotDiff:
        now = file_snapshot.take(self.checkout.path) if self.checkout.tree else {}
        difference = file_snapshot.difference(self.checkout.state, now)
        return file_snapshot.SnapshotDiff(_outside_git_dir(difference.added), _outside_git_dir(difference.altered))

    def close(self) -> str | None:
        """Return the tree that the proposer left, whatever it committed, or None if it never opened the copy."""
        was_used = self.in_use
        self.in_use = False
        return self.tree() if was_used else None

    def tree(self) -> str:
        """Write the proposer's edits, as they stand now, into a git tree, and return its id."""
        checkout, repository = self.checkout, self.checkout.source.repository
        best = checkout.commit
        assert best
        checkout.path.mkdir(exist_ok=True)
        difference = self._difference()
        altered = [path for path in difference.altered if path in checkout.tracked and path not in checkout.carried]
        added = [path for path in difference.added if self._is_proposers_file(path)]
        with repository.index(best, checkout.path) as env:
            if added:
                ignored = repository.run("check-ignore", "-z", "--stdin", stdin=join_nul(added), env=env, check=False)
                added = sorted(set(added) - set(split_nul(ignored)))
            deleted = [path for path in altered if not self._is_file(path)]
            present = [path for path in altered if self._is_file(path)] + added
            if deleted:
                repository.run("update-index", "--force-remove", "-z", "--stdin", stdin=join_nul(deleted), env=env)
            if present:
                repository.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=join_nul(present), env=env)
            return repository.text("write-tree", env=env)

    def _is_file(self, path: str) -> bool:
        """Tell whether the path is a file or a link, and no folder above it is a link."""
        file = self.checkout.path / path
        in_place = file.parent.resolve() == self.checkout.path.resolve() / posixpath.dirname(path)
        return in_place and (file.is_symlink() or file.is_file())

    def _is_proposers_file(self, path: str) -> bool:
        """Tell a new file that the proposer wrote from one that a tool, the benchmark or set-up left."""
        checkout = self.checkout
        by_products = [*TOOL_ARTIFACTS, *checkout.source.build_folders]
        if self.shell.config.metric.file:
            by_products.append(self.shell.config.metric.file)
        if matches(by_products, path) or not self._is_file(path):
            return False
        # The nearest folder that existed after set-up must hold tracked files, or else set-up made it.
        folder = posixpath.dirname(path)
        while folder and folder not in checkout.state:
            folder = posixpath.dirname(folder)
        return not folder or any(tracked.startswith(f"{folder}/") for tracked in checkout.tracked)


def _outside_git_dir(paths: list[str]) -> list[str]:
    return [path for path in paths if path.split("/")[0] != ".git"]
