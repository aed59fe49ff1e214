"""A read-only view of a project's files, and the types that describe what `referee init` finds in them."""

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
TEST_AND_BENCHMARK_FOLDERS = (
    "tests",
    "test",
    "__tests__",
    "spec",
    "testdata",
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
)
NO_METRIC = "No benchmark or tests were found: put your own command in metric.command."
_OWN_TIMER = re.compile(r"perf_counter|process_time|monotonic|time\.time|timeit|performance\.now|hrtime|Date\.now")


@dataclass(frozen=True)
class Benchmark:
    """One way to measure the project."""

    command: str
    sources: list[str] = field(default_factory=list)
    """The files that define it."""
    suite: bool = False
    """Whether it reports several benchmarks, each with a result of its own."""
    file: str | None = None
    """The result file that it writes."""
    hint: str = ""
    """Advice that goes into the config as a comment beside the command."""


@dataclass(frozen=True)
class Starter:
    """The name of a template in `configs/starters/`, and the values to fill it with."""

    name: str
    title: str
    values: dict[str, Any]
    to_do: list[str] = field(default_factory=list)
    """What the user must settle before a series can run."""
    benchmarks: list[Benchmark] = field(default_factory=list)
    """The first is the metric, and the others are offered. With none, the tests are timed."""
    files: dict[str, str] = field(default_factory=dict)
    """The text of further files that the config needs beside it, by name."""


def make_starter(name: str, title: str, benchmarks: list[Benchmark], placeholder: str, **values: object) -> Starter:
    """Build a starter. With neither benchmarks nor a `test` value, `placeholder` is a command for the user to edit."""
    if benchmarks or values["test"]:
        return Starter(name, title, values, benchmarks=benchmarks)
    return Starter(name, title, values, [NO_METRIC], [Benchmark(placeholder)])


def metric_sources(benchmarks: list[Benchmark]) -> list[str]:
    """Return the files that define the first benchmark, which becomes the metric."""
    return benchmarks[0].sources if benchmarks else []


def times_itself(source: str) -> bool:
    """Guess whether a script takes its own timings and prints them as METRIC lines."""
    return "METRIC" in source and bool(_OWN_TIMER.search(source))


class Project:
    """The files in one folder of a repository, with paths relative to that folder. A new one is the root's."""

    def __init__(self, repository: Repository, *, may_use_uv: bool = True) -> None:
        self.root = repository.root
        self.may_use_uv = may_use_uv
        """`referee prepare` runs its set-up at once, so where uv is not installed it uses pip."""
        self.workdir = ""
        self.committed = self._all_committed = set(repository.files("HEAD")) if repository.find("HEAD") else set()
        listed = split_nul(repository.run("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        self.files = sorted(set(listed), key=lambda path: (path.count("/"), path))
        """Every file that git does not ignore, shallowest first."""

    def inside(self, folder: str) -> Self:
        """Return the same view of a subfolder."""
        prefix = f"{folder}/"
        inner = copy.copy(self)
        inner.root = self.root / folder
        inner.workdir = posixpath.join(self.workdir, folder)
        inner.files = [path.removeprefix(prefix) for path in self.files if path.startswith(prefix)]
        inner.committed = {path.removeprefix(prefix) for path in self.committed if path.startswith(prefix)}
        return inner

    def nearest(self, name: str) -> str | None:
        """Find the nearest committed file of this name, here or above, such as a workspace's lock file."""
        paths = ("../" * up + name for up in range(self.workdir.count("/") + 2))
        return next((path for path in paths if self.from_root(path) in self._all_committed), None)

    def from_root(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.workdir, path))

    def path_from_ancestor(self, levels_up: int) -> str:
        """Return this folder's path as seen from the folder that many levels above it."""
        return "/".join(self.workdir.split("/")[-levels_up:])

    def has(self, path: str) -> bool:
        return (self.root / path).is_file()

    def find(self, pattern: str) -> list[str]:
        """List the files whose whole path matches a regex.

        Vendored code is left out, and so are names with unusual characters, since the paths end up in commands.
        """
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
        """Return the mapping under these keys in a TOML or JSON file, or an empty one if there is none."""
        text = self.text(path).strip()
        if not text:
            return {}
        try:
            data = tomllib.loads(text) if path.endswith(".toml") else json.loads(text)
        except (ValueError, RecursionError) as error:
            raise SetupError(f"{path} does not parse: {error}. Fix it, and run `referee init` again.") from None
        for key in keys:
            data = data.get(key) if isinstance(data, dict) else None
        return data if isinstance(data, dict) else {}

    def patterns_to_protect(self, files: Iterable[str] = ()) -> list[str]:
        """Return patterns for the top-level folders of tests and benchmarks, and for any of `files` outside them."""
        top_folders = {path.split("/")[0] for path in self.files if "/" in path}
        folders = sorted(f"{name}/" for name in top_folders if name.lower() in TEST_AND_BENCHMARK_FOLDERS)
        outside = [path for path in dict.fromkeys(files) if not path.startswith(tuple(folders))]
        return [*folders, *map(literal, outside)]
