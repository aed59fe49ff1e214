"""What earlier series on the same repository and metric tried, for the brief."""

from referee.configs.errors import SetupError
from referee.core.state import catalog
from referee.core.state.records import Trial
from referee.core.state.series import Series

MOST_SERIES, MOST_TRIALS = 20, 40
_NO_LESSON = ("interrupted", "proposer_failed", "no_change", "duplicate")


def earlier_trials(series: Series) -> list[Trial]:
    """Newest last. Trials alone, which know nothing of verification or the held-out workloads."""
    known = catalog.directories(series.started.repository)
    before = known[: known.index(series.directory)] if series.directory in known else known
    found: list[Trial] = []
    for directory in reversed(before[-MOST_SERIES:]):
        try:
            other = Series(directory)
        except (SetupError, OSError):
            continue  # a damaged or vanished series must not end this one
        if _measures(other) == _measures(series):
            found[:0] = [trial for trial in other.trials if trial.reason not in _NO_LESSON]
        if len(found) >= MOST_TRIALS:
            break
    return found[-MOST_TRIALS:]


def _measures(series: Series) -> tuple[list[str], str | None]:
    metric = series.baseline.metric.name if series.baseline else None
    return sorted(series.config.metric.workloads().values()), metric
