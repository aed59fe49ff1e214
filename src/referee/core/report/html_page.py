"""`report.html`: one page that needs no script and no network."""

import math
from dataclasses import replace
from importlib.resources import files

import jinja2
from markupsafe import Markup

from referee.core.model.text import plain
from referee.core.report import change_sections, charts, evidence_sections
from referee.core.report.document import Code, Document, spans
from referee.core.report.plotting import Figure
from referee.core.report.report_data import ReportData
from referee.core.system.secrets import redact

_DIFF_STYLES = {"@@": "hunk", "+": "added", "-": "removed"}


def render(data: ReportData, document: Document) -> str:
    """Render a series' report, adding the charts, the details of each trial, and all of the diff however long."""
    whole_diff = change_sections.diff(data, math.inf)
    sections = [whole_diff if section.title == whole_diff.title else section for section in document.sections]
    document = replace(document, sections=sections)
    trials = evidence_sections.trials(data)
    if trials.blocks:
        document = replace(document, sections=[*document.sections, trials])
    return render_document(document, charts.figures(data), f"series {document.series}", data.series.status)


def render_document(document: Document, figures: list[Figure], label: str, status: str = "") -> str:
    """Render any document as a page. `label` stands beside Referee's name at the top."""
    environment = jinja2.Environment(
        autoescape=True,
        finalize=_without_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["spans"] = spans
    environment.filters["diff_lines"] = _styled_diff_lines
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.tests["code"] = lambda span: isinstance(span, Code)
    page = environment.from_string(_read_resource("page.html.j2")).render(
        document=document,
        sections=document.sections,
        figures=figures,
        label=label,
        status=status,
        style=Markup(_read_resource("page.css")),
    )
    return redact(page).lstrip()


def _styled_diff_lines(diff: str) -> list[tuple[str, str]]:
    """Pair each line with its CSS class. Within a hunk, `--- x` is a removed line and not a file's header."""
    styled = []
    in_header = True
    for line in diff.split("\n"):
        if line.startswith("diff --git "):
            in_header = True
            styled.append(("file", line))
        elif line.startswith("@@") or not in_header:
            in_header = False
            style = next((style for prefix, style in _DIFF_STYLES.items() if line.startswith(prefix)), "")
            styled.append((style, line))
        elif not line.startswith(("index ", "--- ", "+++ ")):
            styled.append(("hunk", line))
    return styled


def _without_control_characters(value: object) -> object:
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    # `plain` is too slow for each of a page's many thousand values, and nearly all are clean already.
    return value if value.replace("\t", "").isprintable() else plain(str(value))


def _read_resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
