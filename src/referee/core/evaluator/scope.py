"""Which files a candidate may change."""

import json
import os
import posixpath
import re
import shlex
import sys
from dataclasses import dataclass

from pydantic import BaseModel

from referee.configs.schema import Config
from referee.configs.workdir import pattern_in
from referee.core.evaluator import command_parsing
from referee.core.model.patterns import literal, matches
from referee.core.model.text import listed
from referee.core.system.git import ABSENT, EMPTY_BLOBS, LINK, SUBMODULE, Repository, TreeChange

MAX_SCRIPT = 100_000
"""How much of a shell script is read for what it executes."""
HOOKS = """
conftest.py sitecustomize* usercustomize* *.pth *.pyc *.dist-info/ *.egg-info/ .gitattributes .gitmodules .env .envrc
pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini noxfile.py setup.cfg .coveragerc .coveragerc.toml
ruff.toml .ruff.toml .flake8 .pylintrc pylintrc mypy.ini .mypy.ini .eslintrc* .eslintignore eslint.config.*
eslint-suppressions.json jest.config.* vitest.config.* .mocharc* .nycrc* .rspec test_helper.exs coveralls.json
.golangci.* clippy.toml .clippy.toml .cargo/ *.runsettings referee.yaml referee.yml
""".split()  # noqa: SIM905
MANIFESTS = """
pyproject.toml setup.py requirements*.txt constraints*.txt Pipfile *.lock uv.toml .python-version environment.yml
package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml .npmrc Cargo.toml rust-toolchain* go.mod go.sum
go.work mix.exs Gemfile composer.json pom.xml build.gradle* *.csproj *.fsproj Directory.*.props Directory.*.targets
packages.lock.json global.json [Nn]u[Gg]et.[Cc]onfig
""".split()  # noqa: SIM905
_TEST_FILES = (
    "test_*.py",
    "*_test.py",
    "*_test.go",
    "*_test.exs",
    "*.test.*",
    "*.spec.*",
    "*_spec.rb",
    "tests/*.rs",
    "benches/",
)
_TEST_RUNNER = re.compile(r"\b(pytest|unittest|jest|vitest|mocha|rspec|(go|mix|cargo|npm|yarn|pnpm) (test|bench))\b")
_SOURCE = re.compile(
    r"\.(pyx?|[cm]?[jt]sx?|c|cc|cpp|h|hpp|rs|go|java|kt|scala|[cf]s|exs?|rb|php|pl|lua|jl|R|swift|zig|sh|sql)$"
)
_BOILERPLATE = re.compile(r"(^|/)(\.|readme|licen[cs]e|changelog)", re.IGNORECASE)
_YARDSTICK = re.compile(r"bench|grade|eval|measure|score|test|check|metric|count", re.IGNORECASE)


class Scope(BaseModel, frozen=True):
    edit: list[str]
    protect: list[str]
    hide: list[str]
    scripts: list[str]
    """Files that the evaluator's commands execute."""
    implied: list[str]
    """Patterns that are protected without being listed."""
    workdir: str = ""
    """With no `edit`, only what is under it may change."""

    def hides(self, path: str) -> bool:
        return bool(self.hide) and matches(self.hide, path)

    @property
    def guards_tests(self) -> bool:
        return _TEST_FILES[0] in self.implied

    def protection(self, path: str) -> str | None:
        """Why this path may not change, or None if it may."""
        if matches(self.protect, path) or self.hides(path):
            return "is protected"
        if self.edit and not matches(self.edit, path):
            return "is outside scope.edit"
        if not self.edit and self.workdir and not path.startswith(f"{self.workdir}/"):
            return "is outside workdir"
        if self.edit and self._is_named(path):
            return None
        if path in self.scripts:
            return "is run by the evaluator"
        return "is part of the evaluator" if matches(self.implied, path) else None

    def _is_named(self, path: str) -> bool:
        """Whether `edit` has this very file."""
        typed = posixpath.relpath(f"/{path}", f"/{self.workdir}") if self.workdir else path
        forms = (path, f"/{path}", *(pattern_in(self.workdir, each) for each in (typed, f"/{typed}")))
        return any(form in self.edit for form in forms)

    def violations(self, repository: Repository, changes: list[TreeChange]) -> list[str]:
        reasons = ((change.path, self.protection(change.path) or self._trick(repository, change)) for change in changes)
        return [f"{path} {reason}" for path, reason in reasons if reason]

    def _trick(self, repository: Repository, change: TreeChange) -> str | None:
        folder, name = posixpath.split(change.path)
        if SUBMODULE in (change.old_mode, change.new_mode):
            return "is a submodule"
        if change.new_mode == LINK:
            target = posixpath.normpath(posixpath.join(folder, repository.text("cat-file", "blob", change.new_blob)))
            if target.startswith(("/", "..")) or self.hides(target) or self.hides(f"{target}/"):
                return "links to a file outside the checkout"
        if name == "__init__.py":
            folder, name = posixpath.split(f"{folder}.py")
        on_path = folder in ("", self.workdir) or folder in map(posixpath.dirname, self.scripts)
        module = name.removesuffix(".py") if name.endswith(".py") else None
        if (
            change.old_mode == ABSENT
            and on_path
            and module in (*sys.stdlib_module_names, "pytest", "coverage", "pyperf")
        ):
            return f"would stand in for Python's own {module}"
        return None


def evaluator_commands(config: Config) -> list[str]:
    others = (config.setup, config.same_output, config.service and config.service.ready)
    compared = config.same_behaviour and config.same_behaviour.command  # `record` runs only on the baseline
    metrics = (*config.metric.workloads().values(), *config.metric.workloads(held_out=True).values())
    return [*metrics, *config.checks, *(each for each in (*others, compared) if isinstance(each, str))]


@dataclass(frozen=True)
class Sources:
    """The files that a checkout will hold: committed or carried."""

    repository: Repository
    files: dict[str, tuple[str, str]]
    carry: list[str]
    workdir: str

    def __contains__(self, path: object) -> bool:
        carried = any(f"{path}/".startswith(f"{each}/") for each in self.carry)
        return os.path.isfile(self.repository.root / str(path)) if carried else path in self.files

    def read(self, path: str) -> str:
        if path not in self.files:
            with (self.repository.root / path).open(errors="replace") as file:
                return file.read(MAX_SCRIPT)
        mode, blob = self.files[path]
        return "" if mode == SUBMODULE else self.repository.blob(blob)[:MAX_SCRIPT].decode(errors="replace")

    def inner(self, words: list[str]) -> str | None:
        """The shell text that a simple command stands for: a script's, or that of `sh -c` or `npm run`."""
        if words[0] in ("sh", "bash") and words[1:2] == ["-c"]:
            return "".join(words[2:3])
        for path in command_parsing.executed(shlex.join(words), self, self.workdir)[:1]:
            return text if command_parsing.is_shell(path, text := self.read(path)) else None
        return self.package_script(words)

    def package_script(self, words: list[str]) -> str | None:
        names = [word for word in words[1:] if word != "run" and not word.startswith("-")]
        manifest = posixpath.join(self.workdir, "package.json")
        if words[0] not in ("npm", "pnpm", "yarn", "bun") or manifest not in self:
            return None
        try:
            return str(json.loads(self.read(manifest).lstrip("\ufeff"))["scripts"][names[0]])
        except (LookupError, TypeError, ValueError, RecursionError):
            return None


def resolve(config: Config, repository: Repository, baseline: str, own_files: list[str]) -> tuple[Scope, list[str]]:
    """The scope of a series, and warnings about it. `own_files` are the config, patches and notes."""
    files, workdir = repository.files(baseline), config.workdir

    sources = Sources(repository, files, config.carry, workdir)
    run_by = {
        each: command_parsing.scripts(each, sources, sources.read, workdir) for each in evaluator_commands(config)
    }
    scripts = list(dict.fromkeys(script for found in run_by.values() for script in found))
    implied = [*HOOKS, *MANIFESTS, *map(literal, own_files)]
    tuning = list(config.metric.workloads().values())
    # Raising coverage means writing tests. For any other metric they are the yardstick.
    if not config.scope.edit and any(map(_TEST_RUNNER.search, run_by)) and "cov" not in " ".join(tuning):
        implied += [pattern_in(workdir, each) if "/" in each.rstrip("/") else each for each in _TEST_FILES]
    protect = [*config.scope.protect, *map(literal, config.carry)]
    edit, hide = config.scope.edit, config.scope.hide
    scope = Scope(edit=edit, protect=protect, hide=hide, scripts=scripts, implied=implied, workdir=workdir)

    editable = [
        path
        for path, (_, blob) in files.items()
        if not (
            scope.protection(path)
            or _BOILERPLATE.search(path)
            or (path.endswith("/__init__.py") and blob in EMPTY_BLOBS)
        )
    ]
    if any(map(_SOURCE.search, editable)):
        return scope, []
    innermost = [run_by[command][-1] for command in tuning if run_by[command]]
    freed = [script for script in innermost if not (editable and _YARDSTICK.search(posixpath.basename(script)))]
    wider = scope.model_copy(update={"scripts": [script for script in scripts if script not in freed]})
    if freed := [
        script for script in dict.fromkeys(freed) if scope.protection(script) and not wider.protection(script)
    ]:
        return wider, [f"{listed(freed)} is both the benchmark and the only source, so a proposer may edit it."]
    if not editable and all(map(scope.protection, files)):
        return scope, ["The scope leaves no existing file to edit; a proposer can only add files."]
    return scope, []
