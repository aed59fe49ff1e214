"""Finds what a Python project's tests and benchmarks need installed, and leaves out its other development tools."""

import configparser
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from referee.core.prepare.starters.project import Project

_FOR_TESTS = re.compile(r"(?i)(.*[^a-z])?(unit)?test(s|ing)?([^a-z].*)?")
_FOR_BENCHMARKS = re.compile(r"(?i)(.*[^a-z])?bench(marks?|marking)?([^a-z].*)?")
_FOR_DEVELOPMENT = re.compile(r"(?i)(.*[^a-z])?dev(elop(ment)?)?([^a-z].*)?")
_REQUIREMENTS_FILE = r"([\w-]+[-_])?requirements([-_]\w+)?\.txt|requirements/[\w-]+\.txt|tests?/requirements\.txt"
_TEST_EXTRA_IN_SETUP_PY = re.compile(r"""(?s)["'](tests?|testing)["']\s*:\s*\[(.*?)\]\s*[,}]""")
_OTHER_TOOLS = re.compile(
    r"(sphinx|mkdocs|mkdocstrings|myst|flake8|pylint|mypy|tox|types|jupyter|ipy|pre-commit|bump|pytest-mypy).*|.*-stubs"
    r"|.*sphinx.*|furo|ruff|black|isort|pyright|ty|pyrefly|nox|twine|build|wheel|hatch|flit|poetry|pip-tools|uv|prek"
    r"|pycodestyle|pydocstyle|pyflakes|pep8|autopep8|yapf|bandit|codecov|coveralls|towncrier|notebook|gha-update"
)


@dataclass(frozen=True)
class _List:
    """One list of requirements that the project declares."""

    kind: Literal["extra", "group", "file", "other"]
    name: str
    entries: list[str]

    @property
    def needed(self) -> list[str]:
        return [entry for entry in self.entries if not _OTHER_TOOLS.fullmatch(package_name(entry))]


@dataclass
class Requirements:
    """A list with nothing needless in it is installed by its name, so that the set-up follows later changes to it."""

    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    loose: list[str] = field(default_factory=list)
    """These are installed one by one."""
    names: set[str] = field(default_factory=set)
    """These are the names of all the packages above, and of the project's own dependencies."""


def package_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement.strip())[0].lower().replace("_", "-")


def files(project: Project) -> list[str]:
    """Lists the requirements files, less those for documentation and the like."""
    purposes = (_FOR_TESTS, _FOR_BENCHMARKS, _FOR_DEVELOPMENT, re.compile(r"requirements\.txt"))
    return [path for path in project.find(_REQUIREMENTS_FILE) if any(name.fullmatch(path) for name in purposes)]


def find(project: Project, *, uses_uv: bool, has_benchmarks: bool) -> Requirements:
    """Takes the lists that are named for tests. With none, it takes those for development, or else tox's."""
    lists = list(_declared(project, uses_uv))
    chosen = [declared for declared in lists if _FOR_TESTS.fullmatch(declared.name)]
    shortest = min((len(declared.name) for declared in chosen), default=0)
    chosen = [declared for declared in chosen if declared.kind == "file" or len(declared.name) <= max(shortest, 7)]
    chosen = chosen or [declared for declared in lists if _FOR_DEVELOPMENT.fullmatch(declared.name)]
    chosen = chosen or [declared for declared in lists if declared.name == "tox"]
    chosen += [declared for declared in lists if has_benchmarks and _FOR_BENCHMARKS.fullmatch(declared.name)]
    chosen += [declared for declared in lists if declared.name == "requirements.txt"]

    dependencies = project.table("pyproject.toml", "project").get("dependencies", ())
    found = Requirements(names=set(map(package_name, dependencies)))
    by_name = {"extra": found.extras, "file": found.files}
    if uses_uv:  # pip before 25.1 cannot install a group
        by_name = {"extra": found.extras, "group": found.groups}
    for declared in chosen:
        found.names.update(map(package_name, declared.needed))
        if declared.kind in by_name and declared.needed == declared.entries:
            by_name[declared.kind].append(declared.name)
        else:
            found.loose += [entry for entry in declared.needed if entry not in found.loose]
    return found


def _declared(project: Project, uses_uv: bool) -> Iterator[_List]:
    for name, entries in project.table("pyproject.toml", "project", "optional-dependencies").items():
        yield _List("extra", name, list(entries))
    groups = project.table("pyproject.toml", "dependency-groups")
    for name in groups:
        yield _List("group", name, _group_entries(groups, name))
    uv_settings = project.table("pyproject.toml", "tool", "uv")
    if "dev-dependencies" in uv_settings:
        yield _List("group", "dev", list(uv_settings["dev-dependencies"]))
    for name, environment in project.table("pyproject.toml", "tool", "hatch", "envs").items():
        yield _List("other", name, [*environment.get("dependencies", ()), *environment.get("extra-dependencies", ())])
    poetry = project.table("pyproject.toml", "tool", "poetry")
    poetry_groups = {name: group.get("dependencies", {}) for name, group in poetry.get("group", {}).items()}
    for name, packages in {"dev": poetry.get("dev-dependencies", {}), **poetry_groups}.items():
        if packages:
            yield _List("other", name, list(packages))
    for name, text in _section(project, "setup.cfg", "options.extras_require").items():
        yield _List("extra", name, _lines(text))
    for name, text in _TEST_EXTRA_IN_SETUP_PY.findall(project.text("setup.py")):
        yield _List("extra", name, re.findall(r"""["']([^"']+)["']""", text))
    if not uses_uv:
        for path in files(project):
            yield _List("file", path, _lines(project.text(path)))
    of_tox = _lines(_section(project, "tox.ini", "testenv").get("deps", ""))
    yield _List("other", "tox", [line for line in of_tox if ":" not in line and "{" not in line])  # for every factor


def _group_entries(groups: dict[str, Any], name: str, depth: int = 5) -> list[str]:
    entries = []
    for entry in groups.get(name, ()):
        if isinstance(entry, str):
            entries.append(entry)
        elif depth:
            entries += _group_entries(groups, entry.get("include-group", ""), depth - 1)
    return entries


def _lines(text: str) -> list[str]:
    """Gives the requirements of a text in pip's format, without options, comments and hashes."""
    lines = (re.sub(r"\s+(#|\\|--).*", "", line.strip()) for line in text.splitlines())
    return [line for line in lines if line[:1].isalnum()]


def _section(project: Project, path: str, name: str) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(project.text(path))
    except configparser.Error:
        return {}
    return dict(parser[name]) if name in parser else {}
