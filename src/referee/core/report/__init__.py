"""The report files of a series, all derived from its ledger."""

import secrets
from pathlib import Path

from referee.core.ledger.series import Series
from referee.core.report import results_tsv

PAGE = "report.html"


def write(series: Series) -> None:
    """Write results.tsv, report.md, measurements.csv, report.html and the challenger's scripts."""
    # These modules import pandas, which is too slow to load for a plain `referee show`.
    from referee.core.report import guard_sections, html_page, markdown, outline
    from referee.core.report.report_data import ReportData

    data = ReportData(series)
    document = outline.document(data)
    _write_atomically(series.directory / results_tsv.FILE, results_tsv.render(series))
    _write_atomically(series.directory / "report.md", markdown.render(document))
    _write_atomically(series.directory / "measurements.csv", data.measurements.to_csv(index=False))
    _write_atomically(series.directory / PAGE, html_page.render(data, document))
    for script in series.challenge_scripts:
        # The ledger may come from another machine, so the name is not trusted to stay in the folder.
        file = series.directory / guard_sections.SCRIPTS_FOLDER / f"challenge-{script.name.replace('/', '_')}"
        file.parent.mkdir(exist_ok=True)
        _write_atomically(file, script.text)
        file.chmod(0o755)


def write_page(series: Series) -> Path:
    """Write only report.html. This is safe while another process runs the series and appends to its other files."""
    from referee.core.report import html_page, outline
    from referee.core.report.report_data import ReportData

    data = ReportData(series)
    _write_atomically(series.directory / PAGE, html_page.render(data, outline.document(data)))
    return series.directory / PAGE


def _write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
