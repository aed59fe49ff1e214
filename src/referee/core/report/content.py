"""What a report says, and in which order."""

from referee.core.model.text import one_line
from referee.core.report import answers, caveats, change, evidence, words
from referee.core.report.document import Document
from referee.core.report.subject import Subject

SECTIONS = (
    change.diff,
    change.commits,
    evidence.conditions,
    evidence.measurements,
    evidence.verifications,
    evidence.rejected,
    change.complexity,
    caveats.limits,
    caveats.questions,
)


def document(subject: Subject) -> Document:
    series = subject.series
    return Document(
        series=series.id,
        headline=words.headline(series),
        goal=one_line(subject.config.goal),
        answers=answers.answers(subject),
        warnings=answers.warnings(subject),
        steps=words.next_steps(series),
        sections=[section for build in SECTIONS if (section := build(subject)).blocks],
    )
