"""Frozen copies of the untracked files that the commands need."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.system.home import remove


def _walk(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Files, empty folders and the links that can stay links. Other links are followed, so no copy leads back."""
    if path.is_symlink() and above and not os.path.isabs(os.readlink(path)) and path.resolve().is_relative_to(above[0]):
        yield path
    elif path.is_dir() and path.resolve() not in above:
        children = sorted(path.iterdir())
        yield from () if children else (path,)
        for child in children:
            yield from _walk(child, (*above, path.resolve()))
    elif path.is_file():
        yield path


def _entries(root: Path, carried: str) -> Iterator[tuple[str, Path, bool]]:
    """Each entry's path from the root, where it is, and whether it stays a link."""
    top = (root / carried).resolve()
    for path in _walk(root / carried):
        inner = path.is_symlink() and path != root / carried and not os.path.isabs(os.readlink(path))
        yield path.relative_to(root).as_posix(), path, inner and path.resolve().is_relative_to(top)


def link_targets(root: Path, carry: list[str], wanted: Callable[[str], bool]) -> set[Path]:
    """Where the wanted files really are, if a link leads to them. A linked folder that is wanted whole counts once."""
    found = set()
    for name, path, _ in (entry for carried in carry for entry in _entries(root, carried) if wanted(entry[0])):
        above = (each for each in reversed(Path(name).parents[:-1]) if wanted(f"{each.as_posix()}/"))
        source = next((root / each for each in above if (root / each).is_symlink()), path)
        found.add(source.resolve())
    return {path for path in found if not path.is_relative_to(root)}


def digests(root: Path, carry: list[str]) -> dict[str, str]:
    found = {}
    for carried in carry:
        if not (root / carried).exists():
            raise SetupError(f"carry: there is no {carried} in {root}.")
        digest = hashlib.sha256()
        for name, path, link in _entries(root, carried):
            digest.update(os.fsencode(f"{name}\0{os.readlink(path) if link else ''}\0"))
            if not link and path.is_file():
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        found[carried] = digest.hexdigest()
    return found


def copy(source: Path, target: Path, carry: list[str], skip: Callable[[str], bool] = lambda _: False) -> list[str]:
    """Copies the carried paths, and gives the files that it wrote."""
    written = []
    for carried in carry:
        for name, path, link in _entries(source, carried):
            if skip(name):
                continue
            if not (target / name).parent.resolve().is_relative_to(target.resolve()):
                raise SetupError(f"carry: {name} would be written through a link that leaves the checkout.")
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir() and not link:
                (target / name).mkdir(exist_ok=True)
                continue
            remove(target / name)
            shutil.copy2(path, target / name, follow_symlinks=not link)
            written.append(name)
    return written
