"""The outline of a report: which parts it has, and in which order."""

from referee.core.model.text import one_line
from referee.core.report import (
    caveat_sections,
    change_sections,
    evidence_sections,
    guard_sections,
    search_tree,
    summary,
    time_spent,
    trade_offs,
    wording,
)
from referee.core.report.document import Document
from referee.core.report.report_data import ReportData

SECTIONS = (
    change_sections.diff,
    change_sections.commits,
    search_tree.section,
    trade_offs.section,
    time_spent.section,
    guard_sections.guards,
    evidence_sections.conditions,
    evidence_sections.measurements,
    evidence_sections.verifications,
    evidence_sections.rejected,
    change_sections.complexity,
    caveat_sections.limits,
    caveat_sections.questions,
)


def document(data: ReportData) -> Document:
    """Assemble the report, leaving out the sections that are empty."""
    series = data.series
    sections = [build(data) for build in SECTIONS]
    return Document(
        series=series.id,
        headline=wording.headline(series),
        goal=one_line(data.config.goal),
        answers=summary.answers(data),
        warnings=summary.warnings(data),
        steps=wording.next_steps(series),
        sections=[section for section in sections if section.blocks],
    )
