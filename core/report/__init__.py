"""The files that a series hands over, all derived from its ledger."""

from referee.core.report import table
from referee.core.state.series import Series


def write(series: Series) -> None:
    from referee.core.report import markdown
    from referee.core.state import frames  # pandas, which `referee show` does without

    (series.directory / table.FILE).write_text(table.render(series), encoding="utf-8")
    frames.measurements(series).to_csv(series.directory / "measurements.csv", index=False)
    (series.directory / "report.md").write_text(markdown.render(series), encoding="utf-8")
