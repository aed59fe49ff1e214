"""Earlier series on the same repository and metric, and what they tried."""

import itertools
from collections.abc import Iterator

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.ledger import catalog
from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series

MOST_SERIES, MOST_TRIALS = 20, 40
_NO_LESSON = ("interrupted", "proposer_failed", "no_change", "duplicate", "conflict")


def like(config: Config, repository: str) -> Iterator[Series]:
    """Newest first. Those of other machines count only where `push` says that the remote is shared with them."""
    for directory in reversed(catalog.directories(repository)):
        try:
            other = Series(directory)
        except (SetupError, OSError):
            continue  # a damaged or vanished series must not end this one
        if _measures(other.config) == _measures(config) and (config.push or not other.fetched):
            yield other


def earlier_trials(series: Series) -> list[tuple[Trial, str | None]]:
    """Newest last, each with why verification dropped it, if it did."""
    before = (each for each in like(series.config, series.started.repository) if each.started.at < series.started.at)
    found: list[tuple[Trial, str | None]] = []
    for other in itertools.islice(before, MOST_SERIES):
        found[:0] = [(trial, other.dropped(trial)) for trial in other.trials if trial.reason not in _NO_LESSON]
        if len(found) >= MOST_TRIALS:
            break
    return found[-MOST_TRIALS:]


def _measures(config: Config) -> tuple[list[str], str | None]:
    return sorted(config.metric.workloads().values()), config.metric.name
