"""`results.tsv`: a table with a row for the baseline and one for each trial."""

from referee.core import methods
from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.model.text import one_line
from referee.core.model.values import Summary

FILE = "results.tsv"
MAX_CELL_LENGTH = 1000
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
    "clock",
    "unit",
)
Cell = str | float | None


def render(series: Series) -> str:
    """Return the text of the whole file."""
    lines = ["\t".join(COLUMNS) + "\n"]
    if series.baseline:
        lines.append(_format_row(_baseline_row(series)))
        lines += [_format_row(_trial_row(series, trial)) for trial in series.trials]
    return "".join(lines)


def append_row(series: Series, trial: Trial) -> None:
    """Add one trial, which keeps the file current at a cost that does not grow with the series."""
    with (series.directory / FILE).open("a", encoding="utf-8") as file:
        is_new = file.tell() == 0
        file.write(render(series) if is_new else _format_row(_trial_row(series, trial)))


def _baseline_row(series: Series) -> dict[str, Cell]:
    return {
        "number": 0,
        "commit": series.base,
        "runs": series.start.runs,
        "checks": "passed" if series.config.checks else None,
        "decision": "keep",
        "reason": "baseline",
        "hypothesis": "baseline",
        **_measured_cells(series, series.start),
    }


def _trial_row(series: Series, trial: Trial) -> dict[str, Cell]:
    return {
        "number": trial.number,
        "commit": trial.commit,
        "runs": trial.runs,
        "checks": trial.checks,
        "decision": trial.decision,
        "reason": trial.reason,
        "hypothesis": trial.hypothesis,
        **_measured_cells(series, trial.summary),
    }


def _measured_cells(series: Series, summary: Summary | None) -> dict[str, Cell]:
    assert series.baseline
    metric = series.baseline.metric
    # Every row is on the clock of the baseline's method.
    cells: dict[str, Cell] = {"clock": methods.named(series.baseline.method).value_name(metric), "unit": metric.unit}
    if summary:
        cells |= {"median": summary.median, "min": summary.min, "max": summary.max, "peak_memory": summary.peak_memory}
    return cells


def _format_row(row: dict[str, Cell]) -> str:
    return "\t".join(_format_cell(row.get(column)) for column in COLUMNS) + "\n"


def _format_cell(value: Cell) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.10g}"
    if not isinstance(value, str):
        return str(value)
    text = one_line(value, MAX_CELL_LENGTH)
    # A spreadsheet runs a cell that starts like a formula, and a TSV reader takes a leading quote for quoting.
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text
