"""What `referee prepare` was asked for, and the harness that comes of it. Both are plain JSON."""

import hashlib
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core import proposers
from referee.core.evaluator.definition import Evaluator, freeze
from referee.core.judging.request import JudgeSite
from referee.core.model.values import FrozenModel, Usage
from referee.core.prepare import starters
from referee.core.system import secret_store
from referee.core.system.git import Repository
from referee.core.system.home import home

CONFIG, BENCH = "referee.yaml", "referee-bench"
UNSEEN, PLANTS = f"{BENCH}/unseen", f"{BENCH}/plants"


class Harness(FrozenModel):
    """A benchmark and its config. Its files are in the project's BENCH folder."""

    config: dict[str, Any]
    hottest: dict[str, float] = {}
    """This is the share of the recorded time, by public name."""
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


def plan(cwd: Path, record: str | None, goal: str | None, proposer: Mapping[str, Any]) -> PrepareRequest:
    """Refuses what cannot work, before anything is run or written."""
    repository = Repository.open(cwd)
    baseline = repository.resolve("HEAD")
    tree, starter = starters.choose(starters.Project(repository), cwd)
    for name in (*loader.DEFAULT_NAMES, BENCH):
        if (tree.root / name).exists():
            raise SetupError(f"{tree.root / name} already exists, and is left as it is. Move it away to start afresh.")
    if record and proposer:
        raise SetupError("Give --record or a proposer, but not both.")
    if proposer and not goal:
        raise SetupError("A proposer needs --goal, to know what its benchmark should measure.")
    if not (proposer or record or starter.values.get("record")):
        raise SetupError(
            "There are no Python tests to record. Give --record with a command that runs your Python code, "
            "or a proposer and --goal."
        )
    suggested = yaml.safe_load(starters.render(starter, tree))
    draft = {key: suggested[key] for key in ("goal", "workdir", "setup", "checks", "scope") if suggested.get(key)}
    draft |= {"goal": goal} if goal else {}
    record = record and _without_secrets(record)
    if record and not re.search(r"\.venv/|\buv run\b", record):
        draft, record = _in_own_environment(draft, record, "src" if tree.find(r"src/.*\.py") else ".")
    job = PrepareRequest(
        repository=repository.root,
        workdir=tree.workdir,
        baseline=baseline,
        draft=draft,
        record=None if proposer else record or starter.values["record"],
        proposer=dict(proposer),
    )
    if proposer:
        proposers.check(job.loaded({"metric": "true"}, proposer).config)
    return job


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
    return own, record if "PYTHONPATH=" in record else path + record


def completed(job: PrepareRequest, built: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the draft with what was built, and with the harness out of a proposer's reach."""
    config = {**job.draft, **built, "same_output": built.get("same_output") or True}
    scope = config.get("scope") or {}
    scope = scope if isinstance(scope, dict) else {"edit": scope}
    return config | {"carry": [BENCH], "scope": scope | {"hide": [f"{UNSEEN}/"]}}
