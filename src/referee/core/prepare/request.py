"""What `referee prepare` was asked for, and the harness that comes of it. Both are plain JSON."""

import hashlib
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import yaml

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core import proposers
from referee.core.evaluator.definition import Evaluator, freeze
from referee.core.judging.request import JudgeSite
from referee.core.model.text import one_line
from referee.core.model.values import FrozenModel, Usage
from referee.core.prepare import starters
from referee.core.prepare.inputs.documents import sample_files
from referee.core.system import secret_store
from referee.core.system.git import Repository
from referee.core.system.home import home

CONFIG, BENCH = "referee.yaml", "referee-bench"
UNSEEN, PLANTS = f"{BENCH}/unseen", f"{BENCH}/plants"
UNFINISHED = f"{BENCH}/.unfinished"
"""This file marks the folder as one that `referee prepare` is still building, and may replace."""
_RUNS_TESTS = re.compile(r"\b(pytest|unittest|tox|nox|nose2|trial|ward)\b|(?<![a-z])(run_?)?tests?(?![a-z])")
_OTHER_RUNTIME = re.compile(r"(\w+=\S* +)*(\S*/)?(node|npm|npx|yarn|pnpm|bun|deno|cargo|go|dotnet|java|mvn|ruby)( |$)")
_COMPILED_SOURCE = r"(?!(tests?|examples?|docs?|utils|bench\w*)/).*\.(c|cc|cpp|pyx|rs|f90)"


class Harness(FrozenModel):
    """A benchmark and its config. Its files are in the project's BENCH folder."""

    config: dict[str, Any]
    hottest: dict[str, float] = {}
    """This is the share of the recorded time, by public name."""
    check_time: float | None = None
    """The checks have already passed, in this many seconds."""
    commit: str | None = None
    """This holds what a proposer wrote, for it to repair."""
    usage: Usage | None = None


class PrepareRequest(FrozenModel):
    repository: Path
    workdir: str
    baseline: str
    draft: dict[str, Any]
    """This is the config, less what is to be built."""
    record: str | None
    proposer: dict[str, Any]
    """These are its settings, by dotted key. With none, the harness is built from recorded calls."""
    samples: list[Path] = []
    checks: list[str] = []
    """The user asked for these checks."""
    chose_tests: bool = False
    """Whether Referee chose the command that is both recorded and the check."""

    @property
    def digest(self) -> str:
        """It changes with the request, and with the content of a sample."""
        contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in self.samples]
        return hashlib.sha256(f"{self.model_dump_json()} {contents}".encode()).hexdigest()

    @property
    def recording_key(self) -> str:
        return hashlib.sha256(ascii((self.baseline, self.record, self.draft)).encode()).hexdigest()[:16]

    @property
    def folder(self) -> Path:
        return self.repository / self.workdir

    @property
    def work(self) -> Path:
        return home() / "prepare" / hashlib.sha256(ascii(self.folder).encode()).hexdigest()[:16]

    @property
    def site(self) -> JudgeSite:
        places = {"objects": self.work / "objects", "folder": self.work, "carried": self.repository}
        return JudgeSite(repository=self.repository, owner=f"prepare-{self.work.name}", **places)

    def opened(self) -> Repository:
        return Repository.open(self.repository).with_object_dir(self.work / "objects")

    def loaded(self, config: Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> loader.Loaded:
        return loader.load(self.folder / CONFIG, overrides or {}, yaml.safe_dump(dict(config)).encode())

    def evaluator(self, config: Mapping[str, Any]) -> Evaluator:
        return freeze(self.loaded(config), self.opened(), self.baseline)[0]


def plan(
    cwd: Path,
    record: str | None,
    goal: str | None,
    proposer: Mapping[str, Any],
    *,
    samples: Sequence[Path] = (),
    checks: Sequence[str] = (),
) -> PrepareRequest:
    """Refuses what cannot work, before anything is run or written."""
    repository = Repository.open(cwd)
    baseline = repository.resolve("HEAD")
    tree, starter = starters.choose(starters.Project(repository, may_use_uv=bool(shutil.which("uv"))), cwd)
    _require_workable(tree, starter, record, goal, proposer)
    suggested = yaml.safe_load(starters.render(starter, tree))
    draft = {key: suggested[key] for key in ("goal", "workdir", "setup", "checks", "scope") if suggested.get(key)}
    if goal:
        draft["goal"] = goal
    if starter.name == "pip" and not tree.find(_COMPILED_SOURCE):
        draft["setup"] = _installing_quickly(draft["setup"])
    record, checks = record and _without_secrets(record), list(map(_without_secrets, checks))
    if record and not re.search(r"\.venv/|\buv run\b", record):
        sources = "src" if tree.find(r"src/.*\.py") else "."
        draft, record = _in_own_environment(draft, record, sources)
        checks = [_on_checkout(check, sources) for check in checks]
    chose_tests = not (proposer or record or checks)
    if not proposer:
        record = record or starter.values["record"]
    if checks or (record and runs_tests(record)):
        draft["checks"] = checks or [record]
    job = PrepareRequest(
        repository=repository.root,
        workdir=tree.workdir,
        baseline=baseline,
        draft=draft,
        record=record,
        proposer=dict(proposer),
        samples=sample_files([cwd / path for path in samples]),
        checks=checks,
        chose_tests=chose_tests,
    )
    if proposer:
        proposers.check(job.loaded({"metric": "true"}, proposer).config)
    return job


def runs_tests(command: str) -> bool:
    """Only the program and its script count, so `python app.py tests/big.csv` is a real run."""
    words = [word for word in command.split() if "=" not in word and not word.startswith("-")]
    is_launcher = re.compile(r"(.*/)?(python[\d.]*|uv|poetry|hatch|pdm|run|make|bash|sh)").fullmatch
    program = next((word for word in words if not is_launcher(word)), "")
    return bool(_RUNS_TESTS.search(program) or re.search(r"\b(pytest|unittest)\b", command))


def _require_workable(
    tree: starters.Project, starter: starters.Starter, record: str | None, goal: str | None, proposer: Mapping[str, Any]
) -> None:
    names = loader.DEFAULT_NAMES if tree.has(UNFINISHED) else (*loader.DEFAULT_NAMES, BENCH)
    for name in names:
        if (tree.root / name).exists():
            raise SetupError(f"{tree.root / name} already exists, and is left as it is. Move it away to start afresh.")
    if record and proposer:
        raise SetupError("Give --record or a proposer, but not both.")
    if proposer and not goal:
        raise SetupError("A proposer needs --goal, to know what its benchmark should measure.")
    if record and (_OTHER_RUNTIME.match(record) or not tree.find(r".*\.py")):
        raise SetupError(
            f"--record records calls into Python code, and `{one_line(record, 80)}` runs none of this project's. "
            "For another language, give a proposer and --goal, or use `referee init`."
        )
    if not (proposer or record or starter.values.get("record")):
        raise SetupError(
            "There are no Python tests to record. Give --record with a command that runs your Python code, "
            "or a proposer and --goal."
        )


def _installing_quickly(setup: str) -> str:
    """Installs once in each checkout, since no candidate can change the manifests and the install is editable.

    Where this host's pip can fill another environment, the .venv does without a pip of its own.
    """
    can_lend_pip = shutil.which("python3") and not subprocess.call(
        ["python3", "-m", "pip", "--python", sys.executable, "--version"], stdout=DEVNULL, stderr=DEVNULL
    )
    if can_lend_pip:
        setup = setup.replace("venv .venv", "venv --without-pip .venv")
        setup = setup.replace(".venv/bin/pip install", "python3 -m pip --python .venv install --no-compile")
    return f"test -e .venv/installed && exit 0\n{setup.strip()}\ntouch .venv/installed\n"


def _without_secrets(record: str) -> str:
    """The command goes into the user's working tree. A later run takes each secret from the variable of its name."""
    config = Config.model_validate({"metric": "true", "setup": record})
    return secret_store.conceal(config).setup or record


def _in_own_environment(draft: dict[str, Any], record: str, sources: str) -> tuple[dict[str, Any], str]:
    """A command that names no environment of the checkout's uses the user's, so nothing need be installed."""
    path = f"PYTHONPATH={sources} "
    named = re.search(r"[\w./-]*\bpython[\d.]*(?= )", record)
    python = named[0] if named else "python3"
    checks = [re.sub(r"^.*?python ", f"{path}{shlex.quote(python)} ", check) for check in draft.get("checks", ())]
    own = {key: value for key, value in draft.items() if key not in ("setup", "checks")}
    if checks:
        own["checks"] = checks
    return own, _on_checkout(record, sources)


def _on_checkout(command: str, sources: str) -> str:
    return command if "PYTHONPATH=" in command else f"PYTHONPATH={sources} {command}"


def completed(job: PrepareRequest, built: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the draft with what was built, and with the harness out of a proposer's reach."""
    config = {**job.draft, **built, "same_output": built.get("same_output") or True}
    if job.checks:
        config["checks"] = job.checks
    scope = config.get("scope") or {}
    scope = scope if isinstance(scope, dict) else {"edit": scope}
    return config | {"carry": [BENCH], "scope": scope | {"hide": [f"{UNSEEN}/"]}}


def config_to_prove(job: PrepareRequest, harness: Harness) -> dict[str, Any]:
    """Referee's own tuning workload reads no hidden file. Hiding none saves the proof a checkout and its set-up."""
    if not job.record:
        return harness.config
    return harness.config | {"scope": harness.config["scope"] | {"hide": []}}
