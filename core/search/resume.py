"""Goes on with a series that a crash or an interruption cut short."""

from pathlib import Path
from typing import Any

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.core.evaluator.frozen import EVALUATOR_KEYS
from referee.core.git import Repository
from referee.core.search.budget import STOP_FILE
from referee.core.search.session import Session
from referee.core.state import catalog
from referee.core.state.records import Resumed
from referee.core.state.series import Series
from referee.core.text import listed


def is_resumable(series: Series) -> bool:
    interrupted = bool(series.verification and series.verification.interrupted)
    return not series.finished or interrupted


def find(name: str | None, repository: str | None) -> Series:
    series = catalog.find(name, repository)
    if series.is_live():
        raise SetupError(f"Series {series.id} is running in another process; it cannot be resumed twice at once.")
    require_same_evaluator(series)
    return series


def require_same_evaluator(series: Series) -> None:
    """The series would go on with the frozen one, which is not what someone who changed it expects."""
    started, repository = series.started, Repository.open(Path(series.started.repository))
    changed = started.evaluator.differences(repository, series.base, repository.root)
    if started.config_file and Path(started.config_file).exists():
        now = loader.load(Path(started.config_file), started.overrides).config
        old, new = (config.model_dump(mode="json", include=EVALUATOR_KEYS) for config in (series.config, now))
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


def begin(session: Session) -> None:
    """Marks in the ledger that the series goes on. A new one has nothing to mark."""
    series = session.series
    if series.baseline and is_resumable(series):
        (series.directory / STOP_FILE).unlink(missing_ok=True)
        # Git leaves its lock when it is killed. These refs are the series' own, and so is the series' lock now.
        refs = session.repository.common_dir / "refs"
        for lock in (*refs.glob(f"referee/{series.id}/*.lock"), refs / f"heads/{series.started.branch}.lock"):
            lock.unlink(missing_ok=True)
        session.record(Resumed())
        session.point_at(series.best)
