"""A series' trials and raw measurements as pandas frames."""

import pandas as pd

from referee.core import methods
from referee.core.ledger.series import Series
from referee.core.model.values import Measurement

TRIAL_COLUMNS = (
    *("number", "hypothesis", "commit", "decision", "reason", "detail", "before", "after", "ratio", "interval_low"),
    *("interval_high", "runs", "method", "cpu_ratio", "memory_ratio", "lines_added", "lines_removed", "seconds"),
    *("input_tokens", "output_tokens", "cost"),
)


def trials(series: Series) -> pd.DataFrame:
    rows = [
        dict(trial)
        | dict(zip(("interval_low", "interval_high"), trial.interval or (), strict=False))
        | dict(trial.usage or {})
        | {"method": trial.method and methods.named(trial.method).kind}
        for trial in series.trials
    ]
    return pd.DataFrame(rows, columns=list(TRIAL_COLUMNS))


def measurements(series: Series) -> pd.DataFrame:
    # A trial that a crash made Referee judge twice has two records; the later one belongs to its verdict.
    records = {
        (record.stage, record.number): [(record.stage, record.number, *dict(row).values()) for row in record.rows]
        for record in series.ledger.measurements()
    }
    rows = [row for each in records.values() for row in each]
    return pd.DataFrame(rows, columns=["stage", "number", *Measurement.model_fields])
