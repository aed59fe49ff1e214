"""`report.md`."""

from referee.core.report import words
from referee.core.state.series import Series


def render(series: Series) -> str:
    return f"# {words.headline(series)}\n"
