"""Earlier series on the same repository and metric, and what they tried."""

import itertools
from collections.abc import Iterator

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.ledger import catalog
from referee.core.ledger.records import Drop, Trial
from referee.core.ledger.series import Series

MAX_SERIES = 20
MAX_TRIALS = 40
_UNINFORMATIVE = ("interrupted", "proposer_failed", "no_change", "duplicate", "conflict")


def with_same_metric(config: Config, repository: str) -> Iterator[Series]:
    """Yields them newest first. Those of other machines count only if `push` says that the remote is shared."""
    for directory in reversed(catalog.directories(repository)):
        try:
            other = Series(directory)
        except (SetupError, OSError):
            continue  # A series that is damaged or has vanished must not end this one.
        if _metric_identity(other.config) == _metric_identity(config) and (config.push or not other.fetched):
            yield other


def earlier_trials(series: Series) -> list[tuple[Trial, Drop | None]]:
    """Returns the latest trials of earlier series, oldest first, each with the record that dropped it, if any."""
    similar = with_same_metric(series.config, series.started.repository)
    earlier = (other for other in similar if other.started.at < series.started.at)
    trials: list[tuple[Trial, Drop | None]] = []
    for other in itertools.islice(earlier, MAX_SERIES):
        informative = [trial for trial in other.trials if trial.reason not in _UNINFORMATIVE]
        trials = [(trial, other.lineage.drops.get(trial.number)) for trial in informative] + trials
        if len(trials) >= MAX_TRIALS:
            break
    return trials[-MAX_TRIALS:]


def _metric_identity(config: Config) -> tuple[list[str], str | None]:
    return sorted(config.metric.workloads().values()), config.metric.name
