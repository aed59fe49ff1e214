"""Reads mypy's summary line."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, count

OWN_LINES = r""
_SUMMARY = re.compile(
    r"^[ \t]*+(?:Success: no issues found in (\d++) source file"
    r"|Found (\d++) errors? in \d++ files? \((?:checked (\d++) source file|errors prevented further checking))",
    re.M,
)


def read(output: DecodedOutput) -> Reading | None:
    summaries = _SUMMARY.findall(output.text)
    if not summaries:
        return None
    errors = sum(int(reported or 0) for _, reported, _ in summaries)
    files = [int(clean or checked or 0) for clean, _, checked in summaries]
    row = ReportRow(
        values={"errors": count(errors)}, problem=None if all(files) else "errors prevented further checking"
    )
    return Reading(
        [row],
        valid_exit_codes={1} if errors else (),
        sanity_counts={"files_linted": sum(files), "summaries": len(files)},
    )
