"""Gitignore-style patterns."""

import re
from collections.abc import Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec

from referee.configs.errors import SetupError


@lru_cache(maxsize=64)
def _compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(patterns)
    except ValueError as error:
        raise SetupError(f"scope: {error}.") from None


def matches(patterns: Iterable[str], path: str) -> bool:
    return _compiled(tuple(patterns)).match_file(path)


def literal(path: str) -> str:
    """Gives a pattern that matches this path alone, or all that is under it."""
    return "/" + re.sub(r"([\[\]*?\\ !#])", r"\\\1", path)


def is_under(path: str, folder: str) -> bool:
    """Whether the path is that folder, or lies inside it."""
    return f"{path}/".startswith(f"{folder}/")
