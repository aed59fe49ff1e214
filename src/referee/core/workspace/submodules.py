"""Fills a checkout's submodules from the user's own copies of them, at the commit that each side names."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.system import remote
from referee.core.system.git import SUBMODULE, Repository, TreeChange

_FIX = "Run `git submodule update --init --recursive`."


def _open_submodule(repository: Repository, path: str) -> Repository | None:
    return Repository.open(repository.root / path) if (repository.root / path / ".git").exists() else None


def load(repository: Repository, files: Mapping[str, tuple[str, str]], target: Path) -> None:
    """Write the files of each submodule, and of those nested in it, under the target folder."""
    for path, (mode, commit) in files.items():
        if mode != SUBMODULE or not (target / path).is_dir():
            continue
        submodule = _open_submodule(repository, path)
        if submodule:
            if not submodule.find(commit):
                _fetch_missing(submodule, path, commit)
            with submodule.index(commit, target / path) as env:
                submodule.run("checkout-index", "--all", "--force", env=env)
            load(submodule, submodule.files(commit), target / path)


def _fetch_missing(submodule: Repository, path: str, commit: str) -> None:
    """Fetch a commit into a shallow copy, as CI makes them. `git submodule update` would not help there."""
    missing = f"The submodule {path} lacks commit {commit[:10]}"
    if submodule.text("rev-parse", "--is-shallow-repository") != "true":
        raise SetupError(f"{missing}. Run `git -C {path} fetch`.")
    try:
        name = remote.require_remote(submodule, "HEAD", "It")
        remote.run_network_command(submodule, *remote.FETCH, "--depth=1", "--", name, commit)
    except SetupError as error:
        raise SetupError(
            f"{missing}, and it could not be fetched. {error} "
            f"Run `git -C {path} fetch --unshallow` first, or check out with `fetch-depth: 0`."
        ) from None


def warnings(repository: Repository, commit: str, prefix: str = "") -> Iterator[str]:
    """Warn of submodules that are missing or have uncommitted edits."""
    for path, (mode, _) in repository.files(commit).items():
        if mode != SUBMODULE:
            continue
        submodule = _open_submodule(repository, path)
        if not submodule:
            yield f"The submodule {prefix}{path} is missing, so it is empty in every checkout. {_FIX}"
            continue
        if submodule.is_dirty():
            yield f"The submodule {prefix}{path} has uncommitted edits, which are not measured. Commit them in it."
        yield from warnings(submodule, "HEAD", f"{prefix}{path}/")


def require_present(repository: Repository, changes: list[TreeChange]) -> None:
    """Refuse a change that moves a missing submodule. It would be empty on both sides, which would look alike."""
    for change in changes:
        if change.new_mode == SUBMODULE and not _open_submodule(repository, change.path):
            raise SetupError(f"The change moves the submodule {change.path}, which is missing here. {_FIX}")
