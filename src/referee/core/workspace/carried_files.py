"""The untracked files that the `carry` setting names: listing them, hashing them, and copying them into checkouts."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.system.home import remove


def _is_relative_link_within(path: Path, folder: Path) -> bool:
    return path.is_symlink() and not os.path.isabs(os.readlink(path)) and path.resolve().is_relative_to(folder)


def _walk(path: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files, the empty folders, and the relative links that stay within the top folder.

    Other links are followed, so that no copy leads back to the user's own files.
    """
    if ancestors and _is_relative_link_within(path, ancestors[0]):
        yield path
    elif path.is_dir() and path.resolve() not in ancestors:
        children = sorted(path.iterdir())
        if not children:
            yield path
        for child in children:
            yield from _walk(child, (*ancestors, path.resolve()))
    elif path.is_file():
        yield path


def _entries(root: Path, carried: str) -> Iterator[tuple[str, Path, bool]]:
    """Yield each entry's name relative to the root, its path, and whether it is copied as a link."""
    top = root / carried
    resolved_top = top.resolve()
    for path in _walk(top):
        stays_link = path != top and _is_relative_link_within(path, resolved_top)
        yield path.relative_to(root).as_posix(), path, stays_link


def link_targets(root: Path, carry: list[str], wanted: Callable[[str], bool]) -> set[Path]:
    """Find where the wanted files really are, if a link leads out of the root to them.

    A linked folder that is wanted as a whole counts once.
    """
    targets = set()
    for carried in carry:
        for name, path, _ in _entries(root, carried):
            if not wanted(name):
                continue
            outermost_first = reversed(Path(name).parents[:-1])
            wanted_folders = (root / folder for folder in outermost_first if wanted(f"{folder.as_posix()}/"))
            targets.add(next(filter(Path.is_symlink, wanted_folders), path).resolve())
    return {path for path in targets if not path.is_relative_to(root)}


def digests(root: Path, carry: list[str]) -> dict[str, str]:
    """Hash each carried path's names and content."""
    hashes = {}
    for carried in carry:
        if not (root / carried).exists():
            raise SetupError(f"carry: there is no {carried} in {root}.")
        digest = hashlib.sha256()
        for name, path, stays_link in _entries(root, carried):
            digest.update(os.fsencode(f"{name}\0{os.readlink(path) if stays_link else ''}\0"))
            if not stays_link and path.is_file():
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        hashes[carried] = digest.hexdigest()
    return hashes


def copy(source: Path, target: Path, carry: list[str], skip: Callable[[str], bool] = lambda _: False) -> list[str]:
    """Copy the carried paths, and return the names of the files that were written."""
    written = []
    for carried in carry:
        for name, path, stays_link in _entries(source, carried):
            if skip(name):
                continue
            if not (target / name).parent.resolve().is_relative_to(target.resolve()):
                raise SetupError(f"carry: {name} would be written through a link that leaves the checkout.")
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir() and not stays_link:
                (target / name).mkdir(exist_ok=True)
                continue
            remove(target / name)
            shutil.copy2(path, target / name, follow_symlinks=not stays_link)
            written.append(name)
    return written
