"""`results.tsv`: a row for the baseline and for each trial."""

from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.model.text import one_line
from referee.core.model.values import Summary

FILE = "results.tsv"
LONGEST = 1000
COLUMNS = (
    "number",
    "commit",
    "runs",
    "median",
    "min",
    "max",
    "peak_memory",
    "checks",
    "decision",
    "reason",
    "hypothesis",
)
Row = dict[str, str | float | None]


def _numbers(summary: Summary | None) -> list[float | None]:
    return [summary.median, summary.min, summary.max, summary.peak_memory] if summary else [None] * 4


def _row(trial: Trial) -> Row:
    cells = (
        trial.number,
        trial.commit,
        trial.runs,
        *_numbers(trial.summary),
        trial.checks,
        trial.decision,
        trial.reason,
    )
    return dict(zip(COLUMNS, (*cells, trial.hypothesis), strict=True))


def rows(series: Series) -> list[Row]:
    if not series.baseline:
        return []
    summary, checks = series.baseline.summary, "passed" if series.config.checks else None
    first = (0, series.base, summary.runs, *_numbers(summary), checks, "keep", "baseline", "baseline")
    return [dict(zip(COLUMNS, first, strict=True)), *map(_row, series.trials)]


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
        file.write(_line(_row(trial)) if file.tell() else render(series))
