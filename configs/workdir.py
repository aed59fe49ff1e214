"""`workdir`: restates the paths that are relative to it from the repository's root, which is all that git knows."""

import glob
import posixpath
import re
from collections.abc import Callable
from typing import Any


def resolve(data: dict[str, Any]) -> None:
    """Changes a config that is not yet validated. What is wrong with a path stays wrong, for validation to name."""
    if not isinstance(given := data.get("workdir"), str):
        return
    folder = data["workdir"] = _normal(given)
    for key, rooted in _RELATIVE.items() if folder else ():
        section = data.get(key[0]) if key[1:] else data
        value = section.get(key[-1]) if isinstance(section, dict) else None
        if isinstance(section, dict) and isinstance(value, str):
            section[key[-1]] = rooted(folder, value)
        elif isinstance(section, dict) and isinstance(value, list):
            section[key[-1]] = [rooted(folder, each) if isinstance(each, str) else each for each in value]


def _normal(given: str) -> str:
    folder = posixpath.normpath(given.strip())
    if "\\" in folder:
        raise ValueError(f"'{given}' has a backslash; separate folders with /")
    if folder.startswith(("/", "~")) or folder.split("/")[0] in ("..", ".git"):
        raise ValueError(f"{given!r} is not a folder inside the repository; give its path from the repository's root")
    return "" if folder == "." else folder


def escaped(path: str) -> str:
    """As part of a gitignore-style pattern."""
    return re.sub(r"([\[\]*?\\ !#])", r"\\\1", path)


def _path(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return path if not path or path.startswith(("/", "~")) or joined.split("/")[0] == ".." else joined


def _glob(folder: str, pattern: str) -> str:
    return _path(glob.escape(folder), pattern)


def pattern_in(folder: str, pattern: str) -> str:
    """What the pattern would mean in a .gitignore in that folder, where it may also lead upwards with `..`."""
    sign, body = ("!", pattern.strip()[1:]) if pattern.lstrip().startswith("!") else ("", pattern.strip())
    if not folder or not body:
        return pattern
    if posixpath.basename(body.rstrip("/")) in ("", ".", ".."):
        body = f"{body.rstrip('/')}/**"
    elif "/" not in body.rstrip("/"):
        body = f"**/{body}"
    joined = posixpath.normpath(f"{escaped(folder)}/{body}")
    return pattern if joined.split("/")[0] == ".." else f"{sign}/{joined}{'/' * body.endswith('/')}"


_RELATIVE: dict[tuple[str, ...], Callable[[str, str], str]] = {
    ("scope", "edit"): pattern_in,
    ("scope", "protect"): pattern_in,
    ("scope", "hide"): pattern_in,
    ("carry",): _path,
    ("metric", "file"): _glob,
    ("same_behaviour", "inputs"): _path,
}
