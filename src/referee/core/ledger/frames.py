"""A series' trials and raw measurements as pandas frames."""

import itertools

import pandas as pd

from referee.core import methods
from referee.core.ledger.series import Series
from referee.core.model.values import Measurement

TRIAL_COLUMNS = (
    *("number", "hypothesis", "commit", "decision", "reason", "detail", "before", "after", "ratio", "interval_low"),
    *("interval_high", "runs", "method", "cpu_ratio", "memory_ratio", "lines_added", "lines_removed", "seconds"),
    *("input_tokens", "output_tokens", "cost", "guards", "parent"),
)


def trials(series: Series) -> pd.DataFrame:
    rows = []
    for trial in series.trials:
        row = dict(trial) | dict(trial.usage or {})
        row["guards"] = [result.model_dump() for result in trial.guards]
        row["parent"] = series.lineage.parent(trial.number)
        if trial.interval:
            row["interval_low"], row["interval_high"] = trial.interval
        if trial.method:
            row["method"] = methods.named(trial.method).kind
        rows.append(row)
    return pd.DataFrame(rows, columns=list(TRIAL_COLUMNS))


def measurements(series: Series) -> pd.DataFrame:
    # A trial that was judged twice because of a crash has two records, and the later one belongs to its verdict.
    latest = {}
    for record in series.ledger.measurements():
        key = (record.stage, record.number)
        latest[key] = [(*key, *dict(row).values()) for row in record.rows]
    return pd.DataFrame(itertools.chain(*latest.values()), columns=["stage", "number", *Measurement.model_fields])
