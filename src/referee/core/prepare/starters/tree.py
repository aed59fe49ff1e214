"""What `referee init` can see of a repository, and what it makes of it."""

import json
import re
import tomllib
from dataclasses import dataclass, field
from typing import Any

from referee.configs.errors import SetupError
from referee.configs.units import decode
from referee.core.system.git import Repository, split

MAX_BYTES = 8_000_000
_YARDSTICKS = ("tests", "test", "__tests__", "spec", "testdata", "bench", "benches", "benchmark", "benchmarks")


@dataclass(frozen=True)
class Starter:
    """A file in configs/starters, and the values to fill it with."""

    name: str
    title: str
    values: dict[str, Any]
    to_do: list[str] = field(default_factory=list)
    """What the user must settle before a series can run."""


class Tree:
    def __init__(self, repository: Repository) -> None:
        self.root = repository.root
        self.committed = set(repository.files("HEAD")) if repository.find("HEAD") else set()
        listed = split(repository.run("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        self.files = sorted(set(listed), key=lambda path: (path.count("/"), path))
        """All that git does not ignore, nearest the root first."""

    def has(self, path: str) -> bool:
        return (self.root / path).is_file()

    def find(self, pattern: str) -> list[str]:
        """Files whose whole path matches. Only plain names are offered, since they end up in commands."""
        return [path for path in self.files if re.fullmatch(pattern, path) and re.fullmatch(r"\w[\w ./@+-]*", path)]

    def text(self, path: str) -> str:
        if not self.has(path):
            return ""
        with (self.root / path).open("rb") as file:
            return decode(file.read(MAX_BYTES))

    def table(self, path: str, *keys: str) -> dict[str, Any]:
        """The mapping under these keys in a TOML or JSON file. Empty if there is none."""
        text = self.text(path).strip()
        try:
            found = (tomllib.loads if path.endswith(".toml") else json.loads)(text) if text else {}
        except (ValueError, RecursionError) as error:
            raise SetupError(f"{path} does not parse: {error}. Mend it, and run `referee init` again.") from None
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    def yardsticks(self) -> list[str]:
        """The top-level folders of tests and benchmarks."""
        return sorted(
            {f"{top}/" for path in self.files if "/" in path and (top := path.split("/")[0]).lower() in _YARDSTICKS}
        )
