"""The report's section on the guards: what each one said of the result, and the examples of what they found."""

from collections.abc import Sequence

from referee.core.model.behaviour import GuardResult
from referee.core.model.text import counted
from referee.core.report import guard_summary
from referee.core.report.document import Block, Code, Collapsible, Listing, Paragraph, Section, Table
from referee.core.report.report_data import ReportData

SCRIPTS_FOLDER = "challenges"
MAX_EXAMPLE_CHARACTERS = 20_000


def guards(data: ReportData) -> Section:
    """Give each guard a row, and show what the guards held against any change that verification dropped."""
    verification, blocks = data.verification, list[Block]()
    if verification and verification.guards:
        blocks.append(Table(("Guard", "Status", "Detail"), guard_summary.guard_rows(verification.guards)))
        blocks += examples(verification.guards)
    for number, earlier in enumerate(data.series.verifications, 1):
        for count, attempt in enumerate(earlier.attempts or [earlier], 1):
            if verification and attempt.guards == verification.guards:
                continue
            label = f"{number}.{count}" if earlier.attempts else str(number)
            for result in attempt.guards:
                if result.status == "failed":
                    blocks.append(Paragraph(f"In verification {label}, {result.name} failed: {result.detail}."))
                    blocks += examples([result])
    if scripts := data.series.challenge_scripts:
        note = (
            f"The challenger left {counted(len(scripts), 'script')}, in ",
            Code(f"{SCRIPTS_FOLDER}/"),
            " beside this report. One that failed a change is a ready regression test: read it, since a model may have "
            "written it, then copy it into the repository's root and run it there.",
        )
        blocks.append(Paragraph(note))
    return Section("Guards", blocks)


def examples(results: Sequence[GuardResult]) -> list[Block]:
    return [
        Collapsible(
            f"The example from {result.name}",
            [Listing(result.example[:MAX_EXAMPLE_CHARACTERS])],
            badge=result.status,
            tone="bad" if result.status == "failed" else "warn",
        )
        for result in results
        if result.example
    ]
