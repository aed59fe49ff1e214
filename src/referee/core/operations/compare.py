"""One verdict on two commits, with no Prefect and no proposer."""

import contextlib
import hashlib
import math
import time
from collections.abc import Callable, Iterator, Mapping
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
from referee.core.methods.pairing import reporting
from referee.core.model.patterns import matches
from referee.core.model.text import listed, one_line
from referee.core.model.values import Verdict
from referee.core.model.warnings import VerdictWarning, WarningKind, distinct
from referee.core.operations import working_tree
from referee.core.system import progress
from referee.core.system.clock import Clock, host_lock
from referee.core.system.git import Repository, join_nul
from referee.core.system.home import home, remove, without_spaces
from referee.core.workspace import carried_files, submodules

CALIBRATION_LIFE = 3600.0
"""The calibration of a base is reused for this many seconds only, since tools outside the repository can change."""


@dataclass(frozen=True)
class Compared:
    """The result of `referee compare`."""

    verdict: Verdict
    calibration: Calibration
    base: str
    commit: str | None
    """The candidate, or None for the working tree."""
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
    """Judges a commit, or the working tree, against a base. With `max_regression` it need only not lose."""
    user = Repository.open(cwd)
    margin, seconds, clock = _margin(max_regression), _seconds(allowed), Clock()
    reference = user.resolve(base)
    commit = user.resolve(candidate) if candidate else None
    if margin is not None:
        reference = user.text("merge-base", reference, commit or "HEAD", check=False)
        if not reference:
            raise SetupError(f"{base} and the candidate share no history here. In a shallow clone, fetch more of it.")
    setup_warnings: list[VerdictWarning] = []

    def warn(text: str) -> None:
        """Says it at once, since the verdict may be minutes away, and keeps it for the verdict."""
        progress.note(text)
        setup_warnings.append(VerdictWarning(kind=WarningKind.SETUP, detail=text))

    loaded = _config_of(user, reference, config_file, cwd, overrides, warn)
    frozen, warnings = freeze(loaded, user, reference)
    for warning in (*warnings, *submodules.warnings(user, commit or "HEAD")):
        warn(warning)
    folder = cache_folder() / _digest(str(user.root))
    with host_lock(clock), _locked(folder):
        repository = user.with_object_dir(folder / "objects")
        if commit:
            tree = repository.tree(commit)
        else:
            tree = working_tree.tree(repository, frozen.config, reference, loaded.file)
        if margin is not None:
            tree = _with_evaluator_of(repository, frozen, tree, warn)
        if commit and tree == repository.tree(commit):
            judged = commit
        else:
            judged = repository.commit(tree, commit or reference, "Candidate")
        submodules.require_present(repository, repository.changes(reference, judged))
        places = {"objects": folder / "objects", "folder": folder, "carried": _carried(frozen, user, folder)}
        judge = Judge(JudgeSite(repository=user.root, owner=f"compare-{folder.name}", **places))
        baseline = JudgeRequest.of_baseline(frozen, quick=True, margin=margin, seconds=seconds - clock.now())
        calibration = _calibration(judge, baseline, repository.tree(reference))
        progress.cost_estimate(reporting.verdict_cost(calibration, frozen.config.metric))
        for warning in calibration.warnings:
            warn(warning)
        purpose: Purpose = "trial" if margin is None else "gate"
        request = JudgeRequest(
            evaluator=frozen.calibrated(calibration),
            reference=reference,
            candidate=judged,
            purpose=purpose,
            margin=margin,
            seconds=seconds - clock.now(),
        )
        verdict = judge.judge(request).verdict
    assert verdict
    verdict = verdict.model_copy(update={"warnings": distinct([*setup_warnings, *verdict.warnings])})
    if margin is not None and verdict.reason == "no_change":
        verdict = verdict.model_copy(update={"decision": "keep", "reason": "tie"})
    subject = "the working tree"
    if commit:
        subject = one_line(user.text("show", "--no-patch", "--no-show-signature", "--format=%s", commit))
    return Compared(verdict, calibration, reference, commit, subject)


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
    repository: Repository,
    base: str,
    given: Path | None,
    cwd: Path,
    overrides: Mapping[str, Any],
    warn: Callable[[str], None],
) -> loader.Loaded:
    """Loads the base's copy of the config, if it has one, since a candidate must not choose how it is measured."""
    file = given or loader.find(cwd)
    files = repository.files(base)
    paths = [file.resolve()] if file else [repository.root / name for name in loader.DEFAULT_NAMES]
    for path in paths:
        name = path.relative_to(repository.root).as_posix() if path.is_relative_to(repository.root) else None
        if name and name in files:
            content = repository.blob(files[name][1])
            if not path.is_file() or path.read_bytes() != content:
                warn(f"{name} differs from the base's; the base's is used.")
            return loader.load(path, overrides, content)
    return loader.load(file, overrides)


def _with_evaluator_of(repository: Repository, frozen: Evaluator, tree: str, warn: Callable[[str], None]) -> str:
    """A gate has no edit scope, but both sides run the base's benchmark, check scripts and protected files."""
    scope = frozen.scope
    restored = []
    for change in repository.changes(frozen.baseline, tree):
        is_script = change.path in scope.scripts and change.path not in command_parsing.MAKEFILES
        if (is_script or matches(scope.protect, change.path)) and scope.protection(change.path):
            restored.append(change)
    if not restored:
        return tree
    warn(f"The base's {listed([change.path for change in restored])} is used on both sides.")
    with repository.index(tree) as env:
        entries = join_nul(f"{change.old_mode} {change.old_blob}\t{change.path}" for change in restored)
        repository.run("update-index", "-z", "--index-info", stdin=entries, env=env)
        return repository.text("write-tree", env=env)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / "lock"):
        yield


def _carried(frozen: Evaluator, user: Repository, folder: Path) -> Path:
    """Returns a copy of the carried files, which is reused as long as they do not change."""
    copy = folder / f"carry-{_digest(frozen.carried)}"
    if frozen.carried and not copy.exists():
        for stale in folder.glob("carry*"):
            remove(stale)
        carried_files.copy(user.root, folder / "carry", frozen.config.carry)
        (folder / "carry").rename(copy)
    return copy


def _calibration(judge: Judge, request: JudgeRequest, tree: str) -> Calibration:
    """Reuses a recent calibration of the same base, which saves its checks and the choice of metric and method."""
    key = _digest(tree, request.evaluator.fingerprint, build_key(request.evaluator), request.margin is None)
    for file in judge.site.folder.glob("calibration-*"):
        if not 0 <= time.time() - file.stat().st_mtime < CALIBRATION_LIFE:
            file.unlink()
    with contextlib.suppress(OSError, ValueError):
        return Calibration.model_validate_json((judge.site.folder / f"calibration-{key}").read_bytes())
    calibration = judge.judge(request).calibration
    assert calibration
    (judge.site.folder / f"calibration-{key}").write_text(calibration.model_dump_json())
    return calibration
