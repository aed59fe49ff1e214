"""All series of a repository, on one page and in one table."""

from pathlib import Path

from referee.core.ledger.series import Series
from referee.core.operations.cleanup import Branches
from referee.core.report import all_series, html_page, markdown
from referee.core.report.document import Document
from referee.core.system.home import home


def _document(every: list[Series]) -> Document:
    branches = {folder: Branches(folder) for folder in {series.started.repository for series in every}}
    improved = (series for series in every if series.status == "improved")
    return all_series.document(every, {each.id for each in improved if branches[each.started.repository].hold(each)})


def as_markdown(every: list[Series]) -> str:
    """With a bar for each night's value, since Prefect draws no chart."""
    document = _document(every)
    last = [each for each in every if each.baseline and each.config.metric == every[-1].config.metric][-30:]
    top = max((abs(each.values[1] or 0) for each in last), default=0) or 1
    bars = (
        f"{each.id}  {'█' * round(40 * abs(value) / top):<40}  {each.baseline.metric.show(value)}"
        for each in last
        if each.baseline and (value := each.values[1]) is not None
    )
    chart = "\n".join(["## The metric after each series", "", "```", *bars, "```"])
    return f"# {document.headline}\n\n{markdown.render_blocks(document.sections[0].blocks)}\n\n{chart}\n"


def write_page(every: list[Series]) -> Path:
    file = home() / "all.html"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(
        html_page.render_document(_document(every), all_series.figures(every), "all series"),
        encoding="utf-8",
        errors="replace",
    )
    return file
