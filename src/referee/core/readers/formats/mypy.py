"""mypy's last line."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, count

OWN_LINES = r""
_SUMMARY = re.compile(
    r"^[ \t]*+(?:Success: no issues found in (\d++) source file"
    r"|Found (\d++) errors? in \d++ files? \((?:checked (\d++) source file|errors prevented further checking))",
    re.M,
)


def read(source: DecodedOutput) -> Reading | None:
    if not (summaries := _SUMMARY.findall(source.text)):
        return None
    errors = sum(int(found or 0) for _, found, _ in summaries)
    files = [int(clean or checked or 0) for clean, _, checked in summaries]
    row = ReportRow(
        values={"errors": count(errors)}, problem=None if all(files) else "errors prevented further checking"
    )
    return Reading(
        [row], exits={1} if errors else (), sanity_counts={"files_linted": sum(files), "summaries": len(files)}
    )
