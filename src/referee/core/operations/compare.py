"""One verdict on two commits, with no Prefect and no proposer."""

import contextlib
import hashlib
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
from pydantic import TypeAdapter, ValidationError

from referee.configs import loader
from referee.configs.conditions import parse_gain
from referee.configs.errors import SetupError
from referee.configs.fields import Duration
from referee.core.evaluator import command_parsing
from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.definition import Evaluator, freeze
from referee.core.judging.judge import Judge
from referee.core.judging.local_executor import build_key
from referee.core.judging.request import JudgeRequest, JudgeSite, Purpose
from referee.core.ledger.json_output import verdict_json
from referee.core.model.patterns import matches
from referee.core.model.text import listed, one_line
from referee.core.model.values import Verdict
from referee.core.operations import working_tree
from referee.core.report import wording
from referee.core.system import progress
from referee.core.system.clock import Clock, host_lock
from referee.core.system.git import Repository, join_nul
from referee.core.system.home import home, remove, without_spaces
from referee.core.workspace import carried_files, submodules

CALIBRATION_LIFE = 3600.0
"""Seconds for which what was learnt of a base is trusted: tools outside the repository can change."""


@dataclass(frozen=True)
class Compared:
    verdict: Verdict
    calibration: Calibration
    base: str
    commit: str | None
    """None for the working tree."""
    subject: str

    def to_json(self) -> dict[str, Any]:
        metric = self.calibration.metric.model_dump(include={"name", "unit", "better"})
        return verdict_json(self.verdict, 1, self.subject, self.commit) | {"base": self.base, "metric": metric}


def cache_folder() -> Path:
    return without_spaces(home() / "compare")


def compare(
    cwd: Path,
    base: str,
    candidate: str | None,
    config_file: Path | None,
    overrides: Mapping[str, Any],
    max_regression: str | None,
    allowed: str | None = None,
) -> Compared:
    user = Repository.open(cwd)
    margin, seconds, clock = _margin(max_regression), _seconds(allowed), Clock()
    reference, commit = user.resolve(base), user.resolve(candidate) if candidate else None
    if margin is not None:
        reference = user.text("merge-base", reference, commit or "HEAD", check=False)
        if not reference:
            raise SetupError(f"{base} and the candidate share no history here. In a shallow clone, fetch more of it.")
    loaded = _config_of(user, reference, config_file, cwd, overrides)
    frozen, warnings = freeze(loaded, user, reference)
    for warning in (*warnings, *submodules.warnings(user, commit or "HEAD")):
        progress.note(warning)
    folder = cache_folder() / _digest(str(user.root))
    with host_lock(clock), _own(folder):
        repository = user.with_object_dir(folder / "objects")
        tree = (
            repository.tree(commit) if commit else working_tree.tree(repository, frozen.config, reference, loaded.file)
        )
        if margin is not None:
            tree = _with_evaluator_of(repository, frozen, tree)
        judged = (
            commit
            if commit and tree == repository.tree(commit)
            else repository.commit(tree, commit or reference, "Candidate")
        )
        submodules.require_present(repository, repository.changes(reference, judged))
        places = {"objects": folder / "objects", "folder": folder, "carried": _carried(frozen, user, folder)}
        judge = Judge(JudgeSite(repository=user.root, owner=f"compare-{folder.name}", **places))
        first = JudgeRequest.of_baseline(frozen, quick=True, margin=margin, seconds=seconds - clock.now())
        found = _calibration(judge, first, repository.tree(reference))
        progress.cost_estimate(wording.verdict_cost(found, frozen.config.metric))
        for warning in found.warnings:
            progress.note(warning)
        purpose: Purpose = "trial" if margin is None else "gate"
        case = JudgeRequest(
            evaluator=frozen.calibrated(found),
            reference=reference,
            candidate=judged,
            purpose=purpose,
            margin=margin,
            seconds=seconds - clock.now(),
        )
        verdict = judge.judge(case).verdict
    assert verdict
    if margin is not None and verdict.reason == "no_change":
        verdict = verdict.model_copy(update={"decision": "keep", "reason": "tie"})
    subject = (
        one_line(user.text("show", "--no-patch", "--no-show-signature", "--format=%s", commit))
        if commit
        else "the working tree"
    )
    return Compared(verdict, found, reference, commit, subject)


def _margin(text: str | None) -> float | None:
    try:
        gain = parse_gain(text) if text else None
    except ValueError as error:
        raise SetupError(f"--max-regression: {error}.") from None
    if gain and gain.kind == "amount" and gain.value:
        raise SetupError(f"--max-regression takes a percentage, such as 5%, not {text}.")
    return gain.fraction("higher") if gain else None


def _seconds(text: str | None) -> float:
    try:
        return TypeAdapter(Duration).validate_python(text) if text else math.inf
    except ValidationError as error:
        raise SetupError(f"--time: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _config_of(
    repository: Repository, base: str, given: Path | None, cwd: Path, overrides: Mapping[str, Any]
) -> loader.Loaded:
    """The base's copy of the config, where it has one: a candidate must not bring its own yardstick."""
    file = given or loader.find(cwd)
    files = repository.files(base)
    for each in [file.resolve()] if file else [repository.root / name for name in loader.DEFAULT_NAMES]:
        if each.is_relative_to(repository.root) and (name := each.relative_to(repository.root).as_posix()) in files:
            content = repository.blob(files[name][1])
            if not each.is_file() or each.read_bytes() != content:
                progress.note(f"{name} differs from the base's; the base's is used.")
            return loader.load(each, overrides, content)
    return loader.load(file, overrides)


def _with_evaluator_of(repository: Repository, frozen: Evaluator, tree: str) -> str:
    """A gate has no edit scope, but both sides run the base's benchmark, check scripts and protected files."""
    scope = frozen.scope
    restored = [
        change
        for change in repository.changes(frozen.baseline, tree)
        if matches(scope.protect, change.path)
        or (change.path in scope.scripts and change.path not in command_parsing.MAKEFILES)
        if scope.protection(change.path)
    ]
    if not restored:
        return tree
    progress.note(f"The base's {listed([change.path for change in restored])} is used on both sides.")
    with repository.index(tree) as env:
        entries = join_nul(f"{change.old_mode} {change.old_blob}\t{change.path}" for change in restored)
        repository.run("update-index", "-z", "--index-info", stdin=entries, env=env)
        return repository.text("write-tree", env=env)


@contextlib.contextmanager
def _own(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / "lock"):
        yield


def _carried(frozen: Evaluator, user: Repository, folder: Path) -> Path:
    """A copy that stays while the carried files do."""
    copy = folder / f"carry-{_digest(frozen.carried)}"
    if frozen.carried and not copy.exists():
        for stale in folder.glob("carry*"):
            remove(stale)
        carried_files.copy(user.root, folder / "carry", frozen.config.carry)
        (folder / "carry").rename(copy)
    return copy


def _calibration(judge: Judge, case: JudgeRequest, tree: str) -> Calibration:
    """The base's checks, the choice of metric and method, and the canary are not repeated. Its timings always are."""
    key = _digest(tree, case.evaluator.fingerprint, build_key(case.evaluator), case.margin is None)
    for each in judge.site.folder.glob("calibration-*"):
        if not 0 <= time.time() - each.stat().st_mtime < CALIBRATION_LIFE:
            each.unlink()
    with contextlib.suppress(OSError, ValueError):
        return Calibration.model_validate_json((judge.site.folder / f"calibration-{key}").read_bytes())
    found = judge.judge(case).calibration
    assert found
    (judge.site.folder / f"calibration-{key}").write_text(found.model_dump_json())
    return found
