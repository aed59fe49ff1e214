"""The files that a series hands over, all derived from its ledger."""

import secrets
from pathlib import Path

from referee.core.ledger.series import Series
from referee.core.report import results_tsv

PAGE = "report.html"


def write(series: Series) -> None:
    # These need pandas, which plain `referee show` does without.
    from referee.core.report import html_page, markdown, outline
    from referee.core.report.report_data import ReportData

    subject = ReportData(series)
    document = outline.document(subject)
    _replace(series.directory / results_tsv.FILE, results_tsv.render(series))
    _replace(series.directory / "report.md", markdown.render(document))
    _replace(series.directory / "measurements.csv", subject.measurements.to_csv(index=False))
    _replace(series.directory / PAGE, html_page.render(subject, document))


def write_page(series: Series) -> Path:
    """Only the page, which is safe while another process runs the series and appends to its other files."""
    from referee.core.report import html_page, outline
    from referee.core.report.report_data import ReportData

    subject = ReportData(series)
    _replace(series.directory / PAGE, html_page.render(subject, outline.document(subject)))
    return series.directory / PAGE


def _replace(path: Path, text: str) -> None:
    """A reader finds the old file or the new one, never a part of either."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
