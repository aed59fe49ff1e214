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
from referee.core.workspace import snapshot
from referee.core.workspace.checkout import Checkout, CheckoutSource
from referee.core.workspace.shell import Shell

# What tools drop while the proposer tries its change. None of it is part of the candidate.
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
    def __init__(self, source: CheckoutSource, shell: Shell, path: Path) -> None:
        self.shell, self.checkout = shell, Checkout(source, path)
        self._pristine_git = path.with_name(f"{path.name}.git")
        self.in_use = False
        self.checkout.reuse_saved(touched=True)

    def open(self, best: str) -> Path:
        checkout = self.checkout
        if self.in_use:
            return checkout.path
        difference, moved = self._difference(), best != checkout.commit
        for path in reversed(difference.added):
            remove(checkout.path / path)
        remove(checkout.path / ".git")
        if checkout.carried.intersection(difference.altered):
            checkout.wipe()
        # The proposer may have rebuilt, so only a folder in which it touched nothing but sources skips set-up.
        stale = not checkout.tree or moved or not checkout.tracked.issuperset(difference.altered)
        stale = stale or checkout.source.afresh
        checkout.load(best)
        if moved:
            self._make_history()
        shutil.copytree(self._pristine_git, checkout.path / ".git")
        shutil.copy2(checkout.index, checkout.path / ".git/index")
        if (setup := self.shell.config.setup) and (stale or checkout.rewritten_by_setup):
            with self.shell.at(checkout.path) as place:
                if not (outcome := place.run(setup)).ok:
                    output = tail(outcome.stdout, outcome.stderr)
                    raise SetupError(f"In the proposer's copy, setup `{setup}` {describe_exit(outcome)}.\n{output}")
            checkout.rewritten_by_setup = checkout.rewritten()
        checkout.mark_clean(checkout.visible)
        checkout.save()
        self.in_use = True
        return checkout.path

    def _make_history(self) -> None:
        """Its own objects, with no link to the user's: the history may hold the hidden files."""
        repository, folder = self.checkout.repository, self._pristine_git
        commit = repository.commit(self.checkout.visible, None, "The best so far")
        remove(folder)
        algorithm = "sha256" if len(commit) == 64 else "sha1"
        git(folder.parent, "init", "--quiet", "--bare", "--template=", f"--object-format={algorithm}", str(folder))
        # Piped, because git renames a finished pack into place, which fails across file systems.
        pack = repository.run(
            "pack-objects", "--revs", "--quiet", "--window=0", "--stdout", stdin=f"{commit}\n".encode()
        )
        git(folder, "--git-dir=.", "index-pack", "--stdin", stdin=pack)
        git(folder, "--git-dir=.", "update-ref", "HEAD", commit)
        with (folder / "config").open("a") as config:
            config.write(
                "[core]\nbare = false\n[user]\nname = Proposer\nemail = proposer@localhost\n[commit]\ngpgSign = false\n"
            )

    def _difference(self) -> snapshot.SnapshotDiff:
        before, now = self.checkout.state, snapshot.take(self.checkout.path) if self.checkout.tree else {}
        found = snapshot.difference(before, now)
        return snapshot.SnapshotDiff(
            *([p for p in paths if p.split("/")[0] != ".git"] for paths in (found.added, found.altered))
        )

    def close(self) -> str | None:
        """The tree that the proposer left, whatever it did to its own history. None if it never had a copy."""
        was_used, self.in_use = self.in_use, False
        return self.tree() if was_used else None

    def tree(self) -> str:
        """As the files stand now."""
        best = self.checkout.commit
        assert best
        checkout, repository = self.checkout, self.checkout.source.repository
        checkout.path.mkdir(exist_ok=True)
        difference = self._difference()
        altered = [path for path in difference.altered if path in checkout.tracked and path not in checkout.carried]
        added = [path for path in difference.added if self._is_work(path)]
        with repository.index(best, checkout.path) as env:
            ignored = (
                repository.run("check-ignore", "-z", "--stdin", stdin=join_nul(added), env=env, check=False)
                if added
                else b""
            )
            present = [path for path in altered if self._is_file(path)] + sorted({*added} - {*split_nul(ignored)})
            gone = [path for path in altered if not self._is_file(path)]
            for flags, paths in ((("--force-remove",), gone), (("--add", "--replace"), present)):
                if paths:
                    repository.run("update-index", *flags, "-z", "--stdin", stdin=join_nul(paths), env=env)
            return repository.text("write-tree", env=env)

    def _is_file(self, path: str) -> bool:
        file = self.checkout.path / path
        in_place = file.parent.resolve() == self.checkout.path.resolve() / posixpath.dirname(path)
        return in_place and (file.is_symlink() or file.is_file())

    def _is_work(self, path: str) -> bool:
        """A new file of the proposer's, as against litter, a result file, or something in a folder that set-up made."""
        checkout, result_file = self.checkout, self.shell.config.metric.file
        if matches(
            (*TOOL_ARTIFACTS, *checkout.source.build_folders, *filter(None, [result_file])), path
        ) or not self._is_file(path):
            return False
        folder = posixpath.dirname(path)
        while folder and folder not in checkout.state:
            folder = posixpath.dirname(folder)
        return not folder or any(each.startswith(f"{folder}/") for each in checkout.tracked)
