"""`results.tsv`: a row for the baseline and for each trial."""

from referee.core import methods
from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.model.text import one_line
from referee.core.model.values import Summary

FILE = "results.tsv"
LONGEST = 1000
COLUMNS = (
    *("number", "commit", "runs", "median", "min", "max", "peak_memory", "checks", "decision", "reason", "hypothesis"),
    *("clock", "unit"),
)
Row = dict[str, str | float | None]


def _numbers(summary: Summary | None) -> list[float | None]:
    return [summary.median, summary.min, summary.max, summary.peak_memory] if summary else [None] * 4


def _clock(series: Series) -> tuple[str, str | None]:
    """Every row is on the clock of the baseline's method."""
    assert series.baseline
    return methods.named(series.baseline.method).value_name(series.baseline.metric), series.baseline.metric.unit


def _row(series: Series, trial: Trial) -> Row:
    verdict = (trial.checks, trial.decision, trial.reason, trial.hypothesis)
    cells = (trial.number, trial.commit, trial.runs, *_numbers(trial.summary), *verdict, *_clock(series))
    return dict(zip(COLUMNS, cells, strict=True))


def rows(series: Series) -> list[Row]:
    if not series.baseline:
        return []
    summary, checks = series.start, "passed" if series.config.checks else None
    first = (0, series.base, summary.runs, *_numbers(summary), checks, "keep", "baseline", "baseline", *_clock(series))
    return [dict(zip(COLUMNS, first, strict=True)), *(_row(series, trial) for trial in series.trials)]


def _cell(value: str | float | None) -> str:
    if not isinstance(value, str):
        return "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
    value = one_line(value, LONGEST)
    # A spreadsheet runs a cell that starts like a formula, and a reader of TSV takes a leading quote for quoting.
    return f"'{value}" if value.startswith(("=", "+", "-", "@", '"')) else value


def _line(row: Row) -> str:
    return "\t".join(map(_cell, row.values())) + "\n"


def render(series: Series) -> str:
    return "\t".join(COLUMNS) + "\n" + "".join(map(_line, rows(series)))


def append_row(series: Series, trial: Trial) -> None:
    """Keeps the file current at a cost that does not grow with the series."""
    with (series.directory / FILE).open("a", encoding="utf-8") as file:
        file.write(_line(_row(series, trial)) if file.tell() else render(series))
