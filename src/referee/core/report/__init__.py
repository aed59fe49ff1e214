"""The files that a series hands over, all derived from its ledger."""

import secrets
from pathlib import Path

from referee.core.ledger.series import Series
from referee.core.report import table

PAGE = "report.html"


def write(series: Series) -> None:
    # These need pandas, which plain `referee show` does without.
    from referee.core.report import content, markdown, page
    from referee.core.report.subject import Subject

    subject = Subject(series)
    document = content.document(subject)
    _replace(series.directory / table.FILE, table.render(series))
    _replace(series.directory / "report.md", markdown.render(document))
    _replace(series.directory / "measurements.csv", subject.measurements.to_csv(index=False))
    _replace(series.directory / PAGE, page.render(subject, document))


def write_page(series: Series) -> Path:
    """Only the page, which is safe while another process runs the series and appends to its other files."""
    from referee.core.report import content, page
    from referee.core.report.subject import Subject

    subject = Subject(series)
    _replace(series.directory / PAGE, page.render(subject, content.document(subject)))
    return series.directory / PAGE


def _replace(path: Path, text: str) -> None:
    """A reader finds the old file or the new one, never a part of either."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
