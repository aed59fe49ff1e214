"""`report.html`: one page that needs no script and no network."""

from dataclasses import replace
from importlib.resources import files

import jinja2
from markupsafe import Markup

from referee.core.model.text import plain
from referee.core.report import charts, evidence_sections
from referee.core.report.document import Code, Document, spans
from referee.core.report.report_data import ReportData
from referee.core.system.secrets import redact

_DIFF_STYLES = (("@@", "hunk"), ("+", "added"), ("-", "removed"))


def _diff_lines(text: str) -> list[tuple[str, str]]:
    """Each line with its style. Within a hunk, `--- x` is a removed line and no file's header."""
    styled, header = [], True
    for line in text.split("\n"):
        header = line.startswith("diff --git ") or (header and not line.startswith("@@"))
        if not header:
            styled.append((next((style for start, style in _DIFF_STYLES if line.startswith(start)), ""), line))
        elif not line.startswith(("index ", "--- ", "+++ ")):
            styled.append(("file" if line.startswith("diff --git ") else "hunk", line))
    return styled


def _finalize(value: object) -> object:
    """`plain` is too slow for each of a page's many thousand values, and nearly all are clean already."""
    dirty = isinstance(value, str) and not isinstance(value, Markup) and not value.replace("\t", "").isprintable()
    return plain(str(value)) if dirty else value


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def render(subject: ReportData, document: Document) -> str:
    trials = evidence_sections.trials(subject)
    document = replace(document, sections=[*document.sections, *[trials] * bool(trials.blocks)])
    return render_document(document, charts.figures(subject), f"series {document.series}", subject.series.status)


def render_document(document: Document, figures: list[charts.Figure], label: str, status: str = "") -> str:
    environment = jinja2.Environment(
        autoescape=True, finalize=_finalize, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"spans": spans, "diff_lines": _diff_lines, "kind": lambda block: type(block).__name__}
    environment.tests["code"] = lambda span: isinstance(span, Code)
    given = {"document": document, "label": label, "status": status, "figures": figures, "sections": document.sections}
    text = environment.from_string(_read("page.html.j2")).render(given, style=Markup(_read("page.css")))
    return redact(text).lstrip()
