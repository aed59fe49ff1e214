"""All series of a repository, on one page and in one table."""

from pathlib import Path

from referee.core.ledger.series import Series
from referee.core.operations.cleanup import Branches
from referee.core.report import all_series, html_page, markdown
from referee.core.report.document import Document
from referee.core.system.home import home

MAX_BARS = 30
BAR_WIDTH = 40


def _document(every: list[Series]) -> Document:
    branches: dict[str, Branches] = {}
    merged = set()
    for series in every:
        folder = series.started.repository
        if series.status == "improved" and branches.setdefault(folder, Branches(folder)).have_merged(series):
            merged.add(series.id)
    return all_series.document(every, merged)


def as_markdown(every: list[Series]) -> str:
    """Returns the table, with a chart made of text, since Prefect draws no other."""
    document = _document(every)
    chart = "\n".join(["## The metric after each series", "", "```", *_bars(every), "```"])
    return f"# {document.headline}\n\n{markdown.render_blocks(document.sections[0].blocks)}\n\n{chart}\n"


def _bars(every: list[Series]) -> list[str]:
    """Draws a bar for each of the latest series that have the same metric as the last one."""
    results = []
    for series in every:
        value = series.values[1]
        if series.baseline and value is not None and series.config.metric == every[-1].config.metric:
            results.append((series.id, abs(value), series.baseline.metric.show(value)))
    results = results[-MAX_BARS:]
    largest = max((size for _, size, _ in results), default=0) or 1
    return [f"{name}  {'█' * round(BAR_WIDTH * size / largest):<{BAR_WIDTH}}  {label}" for name, size, label in results]


def write_page(every: list[Series]) -> Path:
    file = home() / "all.html"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(
        html_page.render_document(_document(every), all_series.figures(every), "all series"),
        encoding="utf-8",
        errors="replace",
    )
    return file
