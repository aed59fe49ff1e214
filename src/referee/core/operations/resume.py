"""Goes on with a series that a crash or an interruption cut short."""

import math
from pathlib import Path
from typing import Any

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.configs.units import format_duration
from referee.core import proposers
from referee.core.evaluator.definition import EVALUATOR_KEYS
from referee.core.ledger.folder import PATCHES, UNDELIVERED, is_held, is_live, locked, work_folder
from referee.core.ledger.records import Extended, Resumed
from referee.core.ledger.series import Series
from referee.core.model.text import listed
from referee.core.operations import series_lookup
from referee.core.proposers import patches
from referee.core.report import results_tsv
from referee.core.search.coordinator import Coordinator
from referee.core.system import secret_store
from referee.core.system.git import Repository


def is_resumable(series: Series) -> bool:
    undelivered = (series.directory / UNDELIVERED).exists()
    return not series.fetched and (not series.finished or series.is_cut_short or undelivered)


def find(name: str | None, repository: str | None) -> Series:
    series = series_lookup.find(name, repository, fetch=False)
    if is_held(series):
        return series
    if is_live(series):
        raise SetupError(f"Series {series.id} is running in another process; it cannot be resumed twice at once.")
    if is_resumable(series):
        require_same_evaluator(series)
        if not series.stopped or series.stopped.resumable or series.stopped.reason == "interrupted":
            _require_proposer(series)
    elif work_folder(series).exists():
        with locked(series):
            pass  # a crash in the last moment left checkouts, which taking the lock removes
    return series


def _require_proposer(series: Series) -> None:
    """An agent or its key may be gone by now. Patches were copied when the series began."""
    if not series.config.proposer.patches:
        proposers.check(series.config)


def require_same_evaluator(series: Series) -> None:
    """The series would go on with the frozen one, which is not what someone who changed it expects."""
    started, repository = series.started, Repository.open(Path(series.started.repository))
    changed = started.evaluator.differences(repository, series.base, repository.root)
    if started.config_file and Path(started.config_file).exists():
        now = loader.load(Path(started.config_file), started.overrides).config
        old, new = (
            secret_store.conceal(config).model_dump(mode="json", include=EVALUATOR_KEYS)
            for config in (series.config, now)
        )
        changed += _changed_keys(old, new)
    if changed:
        raise SetupError(
            f"The evaluator has changed since series {series.id} began: {listed(changed)}. "
            "Undo the change to resume, or start a new series."
        )


def _changed_keys(old: Any, new: Any, key: str = "") -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for name in old | new for found in _changed_keys(old.get(name), new.get(name), f"{key}.{name}")]
    return [] if old == new else [f"{key[1:]} was {old!r} and is {new!r}"]


def extend(series: Series, trials: str | None, time: str | None) -> None:
    """Gives a finished series that much more. It then goes on as an interrupted one does."""
    if not (trials or time):
        raise SetupError("Say how much more the series gets, with --max-iter or --time.")
    more = loader.load(None, {"metric.command": "true", "budget.trials": trials or "unlimited", "budget.time": time})
    if series.fetched or not (series.baseline and series.finished) or series.is_cut_short:
        fix = "Extend it where it began" if series.fetched else "Go on with `referee run --resume`"
        raise SetupError(f"Series {series.id} cannot be extended, since it did not finish here. {fix}.")
    require_same_evaluator(series)
    _require_proposer(series)
    budget, limits, proposals = more.config.budget, series.baseline.limits, None
    if budget.time and budget.time <= limits.reserve + limits.trial_timeout < math.inf:
        needed = format_duration(math.ceil(limits.reserve + limits.trial_timeout + 5))
        raise SetupError(f"--time leaves room for no trial and its verification. Give {needed} or more.")
    with locked(series):
        if folder := series.config.proposer.patches:
            proposals = patches.add_new(Path(folder), series.directory / PATCHES)
        seconds = budget.time or budget.trials * (limits.trial_timeout + 2) + limits.reserve + 30
        Coordinator(series).record(Extended(trials=budget.trials, time=seconds, proposals=proposals))


def begin(coordinator: Coordinator) -> None:
    """Marks in the ledger that the series goes on, and mends what a crash left half done. A new one needs neither."""
    series = coordinator.series
    if not is_resumable(series):
        raise SetupError(f"Series {series.id} has already finished.")
    (series.directory / UNDELIVERED).touch()
    if series.baseline:
        coordinator.record(Resumed())
    mend(coordinator)


def mend(coordinator: Coordinator) -> None:
    """Brings the refs and the table into line with the ledger."""
    series = coordinator.series
    if series.baseline:
        # Git leaves its lock when it is killed. These refs are the series' own, and so is the series' lock now.
        refs = coordinator.repository.common_dir / "refs"
        for lock in (*refs.glob(f"referee/{series.id}/*.lock"), refs / f"heads/{series.started.branch}.lock"):
            lock.unlink(missing_ok=True)
        coordinator.point_at(series.result if series.verification else series.best)
        for proposed in series.waiting.values():
            if proposed.commit:
                coordinator.keep_ref(f"trial-{proposed.number}", proposed.commit)
        (series.directory / results_tsv.FILE).write_text(results_tsv.render(series), encoding="utf-8")
