"""What `referee init` can see of a project, and what it makes of it."""

import copy
import json
import posixpath
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from referee.configs.errors import SetupError
from referee.configs.units import decode
from referee.core.model.patterns import literal
from referee.core.system.git import Repository, split_nul

MAX_BYTES = 8_000_000
YARDSTICKS = ("tests", "test", "__tests__", "spec", "testdata", "bench", "benches", "benchmark", "benchmarks")
NO_METRIC = "No benchmark or tests were found: put your own command in metric.command."
_OWN_TIMER = re.compile(r"perf_counter|process_time|monotonic|time\.time|timeit|performance\.now|hrtime|Date\.now")


@dataclass(frozen=True)
class Benchmark:
    """One way to measure the project."""

    command: str
    sources: list[str] = field(default_factory=list)
    """The files that define it."""
    suite: bool = False
    """It reports a row for each of its benchmarks."""
    file: str | None = None
    """The result file that it writes."""
    hint: str = ""
    """For the config, beside the command."""


@dataclass(frozen=True)
class Starter:
    """A file in configs/starters, and the values to fill it with."""

    name: str
    title: str
    values: dict[str, Any]
    to_do: list[str] = field(default_factory=list)
    """What the user must settle before a series can run."""
    benchmarks: list[Benchmark] = field(default_factory=list)
    """The first is the metric, and the others are offered. With none, the tests are timed."""


def starter(name: str, title: str, benchmarks: list[Benchmark], placeholder: str, **values: object) -> Starter:
    if benchmarks or values["test"]:
        return Starter(name, title, values, benchmarks=benchmarks)
    return Starter(name, title, values, [NO_METRIC], [Benchmark(placeholder)])


def times_itself(source: str) -> bool:
    return "METRIC" in source and bool(_OWN_TIMER.search(source))


class Project:
    """A folder of a repository: at first, its root. Paths are relative to that folder."""

    def __init__(self, repository: Repository) -> None:
        self.root, self.workdir = repository.root, ""
        self.committed = self._all_committed = set(repository.files("HEAD")) if repository.find("HEAD") else set()
        listed = split_nul(repository.run("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        self.files = sorted(set(listed), key=lambda path: (path.count("/"), path))
        """All that git does not ignore, nearest the top first."""

    def inside(self, folder: str) -> Self:
        inner, prefix = copy.copy(self), f"{folder}/"
        inner.root, inner.workdir = self.root / folder, posixpath.join(self.workdir, folder)
        inner.files = [path.removeprefix(prefix) for path in self.files if path.startswith(prefix)]
        inner.committed = {path.removeprefix(prefix) for path in self.committed if path.startswith(prefix)}
        return inner

    def nearest(self, name: str) -> str | None:
        """The committed file of that name here or above, as a workspace's lock file is for its members."""
        paths = ("../" * up + name for up in range(self.workdir.count("/") + 2))
        return next((path for path in paths if self.from_root(path) in self._all_committed), None)

    def from_root(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.workdir, path))

    def has(self, path: str) -> bool:
        return (self.root / path).is_file()

    def find(self, pattern: str) -> list[str]:
        """Files whose whole path matches. Only plain names are offered, since they end up in commands."""
        return [
            path
            for path in self.files
            if re.fullmatch(pattern, path)
            and re.fullmatch(r"\w[\w ./@+-]*", path)
            and not re.search(r"(^|/)(node_modules|site-packages|_?vendor|third[-_]?party)/", path)
        ]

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

    def yardsticks(self, files: Iterable[str] = ()) -> list[str]:
        """Patterns for the top-level folders of tests and benchmarks, and for those of `files` that lie elsewhere."""
        folders = {
            f"{top}/" for path in self.files if "/" in path and (top := path.split("/")[0]).lower() in YARDSTICKS
        }
        return [*sorted(folders), *(literal(path) for path in dict.fromkeys(files) if not path.startswith((*folders,)))]
