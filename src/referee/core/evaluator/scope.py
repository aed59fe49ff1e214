"""Which files a candidate may change."""

import json
import os
import posixpath
import re
import shlex
import sys
from dataclasses import dataclass

from pydantic import BaseModel

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.configs.units import decode
from referee.configs.workdir import pattern_in
from referee.core.evaluator import command_parsing, markers
from referee.core.model.patterns import is_under, literal, matches
from referee.core.model.text import listed
from referee.core.system.git import ABSENT, EMPTY_BLOBS, LINK, SUBMODULE, Repository, TreeChange, split_nul

MAX_SCRIPT = 100_000
"""This many bytes of a shell script are read for what it executes."""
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
_MEASURING_NAME = re.compile(r"bench|grade|eval|measure|score|test|check|metric|count", re.IGNORECASE)


class Scope(BaseModel, frozen=True):
    """The user's patterns, together with what Referee protects without being told."""

    edit: list[str]
    protect: list[str]
    hide: list[str]
    scripts: list[str]
    """The evaluator's commands execute these files."""
    implied: list[str]
    """These patterns are protected without being listed."""
    workdir: str = ""
    """With no `edit`, only what is under it may change."""
    markers: bool = False

    def hides(self, path: str) -> bool:
        return bool(self.hide) and matches(self.hide, path)

    @property
    def guards_tests(self) -> bool:
        return _TEST_FILES[0] in self.implied

    def protection(self, path: str) -> str | None:
        """Says why this path may not change, or gives None if it may."""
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
        forms = (path, f"/{path}", *(pattern_in(self.workdir, form) for form in (typed, f"/{typed}")))
        return any(form in self.edit for form in forms)

    def violations(self, repository: Repository, changes: list[TreeChange]) -> list[str]:
        reasons = ((change.path, self._objection(repository, change)) for change in changes)
        return [f"{path} {reason}" for path, reason in reasons if reason]

    def _objection(self, repository: Repository, change: TreeChange) -> str | None:
        reason = self.protection(change.path) or self._evasion(repository, change)
        if reason or not self.markers:
            return reason
        old = "" if change.old_mode == ABSENT else decode(repository.blob(change.old_blob))
        if change.new_mode in (ABSENT, LINK):
            return "has edit markers, and may not be removed" if markers.has_markers(old) else None
        return markers.violation(old, decode(repository.blob(change.new_blob)))

    def _evasion(self, repository: Repository, change: TreeChange) -> str | None:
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
    return [*metrics, *config.checks, *(command for command in (*others, compared) if isinstance(command, str))]


@dataclass(frozen=True)
class Sources:
    """The files that a checkout will hold: committed or carried."""

    repository: Repository
    files: dict[str, tuple[str, str]]
    carry: list[str]
    workdir: str

    def __contains__(self, path: object) -> bool:
        carried = any(is_under(str(path), folder) for folder in self.carry)
        return os.path.isfile(self.repository.root / str(path)) if carried else path in self.files

    def read(self, path: str) -> str:
        if path not in self.files:
            with (self.repository.root / path).open(errors="replace") as file:
                return file.read(MAX_SCRIPT)
        mode, blob = self.files[path]
        return "" if mode == SUBMODULE else self.repository.blob(blob)[:MAX_SCRIPT].decode(errors="replace")

    def script_of(self, words: list[str]) -> str | None:
        """Gives the shell text that a simple command stands for: a script's, or that of `sh -c` or `npm run`."""
        if words[0] in ("sh", "bash") and words[1:2] == ["-c"]:
            return "".join(words[2:3])
        if paths := command_parsing.executed(shlex.join(words), self, self.workdir):
            text = self.read(paths[0])
            return text if command_parsing.is_shell(paths[0], text) else None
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
    """Gives the scope of a series, and warnings about it. `own_files` are the config, patches and notes."""
    files, workdir = repository.files(baseline), config.workdir
    sources = Sources(repository, files, config.carry, workdir)
    scripts_of = {
        command: command_parsing.scripts(command, sources, sources.read, workdir)
        for command in evaluator_commands(config)
    }
    implied = [*HOOKS, *MANIFESTS, *map(literal, own_files)]
    tuning = list(config.metric.workloads().values())
    # Raising coverage means writing tests. For any other metric the tests are part of the evaluator.
    if not config.scope.edit and any(map(_TEST_RUNNER.search, scripts_of)) and "cov" not in " ".join(tuning):
        for pattern in _TEST_FILES:
            is_anchored = "/" in pattern.rstrip("/")
            implied.append(pattern_in(workdir, pattern) if is_anchored else pattern)
    scope = Scope(
        edit=config.scope.edit,
        protect=[*config.scope.protect, *map(literal, config.carry)],
        hide=config.scope.hide,
        scripts=list(dict.fromkeys(script for scripts in scripts_of.values() for script in scripts)),
        implied=implied,
        workdir=workdir,
        markers=config.scope.markers,
    )
    benchmarks = [scripts_of[command][-1] for command in tuning if scripts_of[command]]
    scope, warnings = _with_something_to_edit(scope, files, benchmarks)
    if scope.markers:
        warnings += _check_markers(scope, repository, baseline)
    return scope, warnings


def _check_markers(scope: Scope, repository: Repository, baseline: str) -> list[str]:
    """Refuses markers that do not pair up, and gives a warning if there are none."""
    mentions = repository.run("grep", "-l", "-z", "-i", "-F", "EVOLVE-BLOCK-", baseline, "--", ":/", check=False)
    paths = [name.removeprefix(f"{baseline}:") for name in split_nul(mentions)]
    files = repository.files(baseline)
    texts = {path: decode(repository.blob(files[path][1])) for path in paths if not scope.protection(path)}
    for path, text in texts.items():
        if problem := markers.imbalance(text):
            raise SetupError(f"scope.markers: in {path}, {problem}. Fix it, or take the file out of the scope.")
    if any(map(markers.has_markers, texts.values())):
        return []
    return [f"scope.markers limits nothing: no editable file has a comment with {markers.START}."]


def _with_something_to_edit(
    scope: Scope, files: dict[str, tuple[str, str]], benchmarks: list[str]
) -> tuple[Scope, list[str]]:
    """Where the benchmark script is the only source, it is made editable."""
    editable = [path for path, (_, blob) in files.items() if not (scope.protection(path) or _is_filler(path, blob))]
    if any(map(_SOURCE.search, editable)):
        return scope, []
    if editable:  # a grader stays protected beside the text that it grades
        benchmarks = [script for script in benchmarks if not _MEASURING_NAME.search(posixpath.basename(script))]
    wider = scope.model_copy(update={"scripts": [script for script in scope.scripts if script not in benchmarks]})
    freed = [
        script for script in dict.fromkeys(benchmarks) if scope.protection(script) and not wider.protection(script)
    ]
    if freed:
        return wider, [f"{listed(freed)} is both the benchmark and the only source, so a proposer may edit it."]
    if not editable and all(map(scope.protection, files)):
        return scope, ["The scope leaves no existing file to edit; a proposer can only add files."]
    return scope, []


def _is_filler(path: str, blob: str) -> bool:
    return bool(_BOILERPLATE.search(path)) or (path.endswith("/__init__.py") and blob in EMPTY_BLOBS)
