"""Rewrites the paths in a config that are relative to `workdir`, so that they start at the repository's root."""

import glob
import posixpath
import re
from collections.abc import Callable
from typing import Any


def resolve(data: dict[str, Any]) -> None:
    """Rewrite a config that is not yet validated, in place. An invalid path is left for validation to report."""
    if not isinstance(data.get("workdir"), str):
        return
    folder = _normalize_workdir(data["workdir"])
    data["workdir"] = folder
    if not folder:
        return
    for key, rewrite in _REWRITERS.items():
        section = data.get(key[0]) if len(key) > 1 else data
        if not isinstance(section, dict):
            continue
        name = key[-1]
        value = section.get(name)
        if isinstance(value, str):
            section[name] = rewrite(folder, value)
        elif isinstance(value, list):
            section[name] = [rewrite(folder, item) if isinstance(item, str) else item for item in value]


def _normalize_workdir(given: str) -> str:
    folder = posixpath.normpath(given.strip())
    if "\\" in folder:
        raise ValueError(f"'{given}' has a backslash; separate folders with /")
    if folder.startswith(("/", "~")) or folder.split("/")[0] in ("..", ".git"):
        raise ValueError(f"{given!r} is not a folder inside the repository; give its path from the repository's root")
    return "" if folder == "." else folder


def _escape_pattern(path: str) -> str:
    """Escape the characters that are special in a gitignore-style pattern."""
    return re.sub(r"([\[\]*?\\ !#])", r"\\\1", path)


def _path_in(folder: str, path: str) -> str:
    if not path or path.startswith(("/", "~")):
        return path
    joined = posixpath.normpath(posixpath.join(folder, path))
    return path if _leaves_repository(joined) else joined


def _leaves_repository(normalized_path: str) -> bool:
    return normalized_path.split("/")[0] == ".."


def _glob_in(folder: str, pattern: str) -> str:
    return _path_in(glob.escape(folder), pattern)


def pattern_in(folder: str, pattern: str) -> str:
    """Rewrite a pattern of a .gitignore in `folder` as one for the root. Unlike git's, it may go up with `..`."""
    negation = "!" if pattern.lstrip().startswith("!") else ""
    body = pattern.strip().removeprefix("!")
    if not folder or not body:
        return pattern
    without_slash = body.rstrip("/")
    if posixpath.basename(without_slash) in ("", ".", ".."):
        body = f"{without_slash}/**"
    elif "/" not in without_slash:
        body = f"**/{body}"  # a bare name matches at any depth
    joined = posixpath.normpath(f"{_escape_pattern(folder)}/{body}")
    if _leaves_repository(joined):
        return pattern
    trailing_slash = "/" if body.endswith("/") else ""
    return f"{negation}/{joined}{trailing_slash}"


_REWRITERS: dict[tuple[str, ...], Callable[[str, str], str]] = {
    ("scope", "edit"): pattern_in,
    ("scope", "protect"): pattern_in,
    ("scope", "hide"): pattern_in,
    ("carry",): _path_in,
    ("metric", "file"): _glob_in,
    ("same_behaviour", "inputs"): _path_in,
}
