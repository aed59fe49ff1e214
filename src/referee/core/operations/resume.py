"""Continues a series: resumes one that was cut short, or extends one that has finished."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.configs.units import format_duration
from referee.core import proposers
from referee.core.evaluator.definition import EVALUATOR_KEYS
from referee.core.ledger.folder import PATCHES, UNDELIVERED, UNREPORTED, is_held, is_live, locked, work_folder
from referee.core.ledger.records import Extended, Resumed
from referee.core.ledger.series import Series
from referee.core.model.text import listed
from referee.core.operations import series_lookup
from referee.core.proposers import patches
from referee.core.search import time_limits
from referee.core.search.coordinator import Coordinator
from referee.core.system import secret_store
from referee.core.system.git import Repository


def is_resumable(series: Series) -> bool:
    if series.fetched:
        return False
    has_work_left = any((series.directory / marker).exists() for marker in (UNREPORTED, UNDELIVERED))
    return not series.finished or series.is_cut_short or has_work_left


def find(name: str | None, repository: str | None) -> Series:
    """Finds the series to resume or extend, and refuses it if it is running or cannot continue as it began."""
    series = series_lookup.find(name, repository, fetch=False)
    if is_held(series):
        return series
    _require_not_running(series)
    if is_resumable(series):
        require_same_evaluator(series)
        stopped = series.stopped
        if not stopped or stopped.resumable or stopped.reason == "interrupted":
            _require_proposer(series)
    elif work_folder(series).exists():
        with locked(series):
            pass  # A crash at the last moment left checkouts behind, and taking the lock removes them.
    return series


def _require_not_running(series: Series) -> None:
    if is_live(series):
        raise SetupError(
            f"Series {series.id} is running in another process. Wait for it to finish, or end it with `referee stop`."
        )


def _require_proposer(series: Series) -> None:
    """An agent or its key may be gone by now. Patches were copied when the series began."""
    if not series.config.proposer.patches:
        proposers.check(series.config)


def require_same_evaluator(series: Series) -> None:
    """The series would continue with the frozen evaluator, which is not what someone who changed it expects."""
    started = series.started
    repository = Repository.open(Path(started.repository))
    changed = started.evaluator.differences(repository, series.base, repository.root)
    if started.config_file and Path(started.config_file).exists():
        current = loader.load(Path(started.config_file), started.overrides).config
        changed += _describe_changes(
            secret_store.conceal(series.config).model_dump(mode="json", include=EVALUATOR_KEYS),
            secret_store.conceal(current).model_dump(mode="json", include=EVALUATOR_KEYS),
        )
    if changed:
        raise SetupError(
            f"The evaluator has changed since series {series.id} began: {listed(changed)}. "
            "Undo the change to resume, or start a new series."
        )


def _describe_changes(old: Any, new: Any, keys: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _describe_changes(old.get(key), new.get(key), (*keys, key))
    elif old != new:
        yield f"{'.'.join(keys)} was {old!r} and is {new!r}"


def extend(series: Series, trials: str | None, time: str | None) -> None:
    """Gives a finished series that much more budget. It then continues as an interrupted one does."""
    if not (trials or time):
        raise SetupError("Say how much more the series gets, with --max-iter or --time.")
    overrides = {"metric.command": "true", "budget.trials": trials or "unlimited", "budget.time": time}
    budget = loader.load(None, overrides).config.budget
    _require_not_running(series)
    if series.fetched or not (series.baseline and series.finished) or series.is_cut_short:
        fix = "Extend it where it began" if series.fetched else "Continue it with `referee run --resume`"
        raise SetupError(f"Series {series.id} cannot be extended, since it did not finish here. {fix}.")
    require_same_evaluator(series)
    _require_proposer(series)
    limits = series.baseline.limits
    if budget.time and budget.time <= limits.reserve + limits.trial_timeout < math.inf:
        needed = format_duration(math.ceil(limits.reserve + limits.trial_timeout + 5))
        raise SetupError(f"--time leaves room for no trial and its verification. Give {needed} or more.")
    with locked(series):
        proposals = None
        if folder := series.config.proposer.patches:
            proposals = patches.add_new(Path(folder), series.directory / PATCHES)
        # A best that has to be rebuilt is measured first, which takes as long as a trial.
        verdicts = budget.trials + 1 if series.lineage.needs_rebuild else budget.trials
        seconds = budget.time or time_limits.time_for(verdicts, limits.trial_timeout, limits.reserve)
        Coordinator(series).record(Extended(trials=budget.trials, time=seconds, proposals=proposals))


def begin(coordinator: Coordinator) -> None:
    """Records that the series continues, and repairs what a crash left half done. A new series needs neither."""
    series = coordinator.series
    if not is_resumable(series):
        raise SetupError(f"Series {series.id} has already finished.")
    (series.directory / UNDELIVERED).touch()
    if series.baseline:
        coordinator.record(Resumed())
    repair(coordinator)


def repair(coordinator: Coordinator) -> None:
    """Brings the refs and `results.tsv` into line with the ledger."""
    series = coordinator.series
    if not series.baseline:
        return
    # Git leaves its lock files behind when it is killed. These refs are the series' own, and we hold its lock.
    refs = coordinator.repository.common_dir / "refs"
    for lock_file in (*refs.glob(f"referee/{series.id}/*.lock"), refs / f"heads/{series.started.branch}.lock"):
        lock_file.unlink(missing_ok=True)
    coordinator.update_branch()
    for proposed in series.waiting.values():
        if proposed.commit:
            coordinator.keep_ref(f"trial-{proposed.number}", proposed.commit)
    coordinator.write_results_table()
