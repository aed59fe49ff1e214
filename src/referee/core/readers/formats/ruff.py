"""Reads `ruff check`: its summary line, or `--output-format json`."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, count

OWN_LINES = r""
_SUMMARY = re.compile(
    r"^[ \t]*+(?:Found (\d++) errors?(?: \(\d++ fixed, (\d++) remaining\))?\.|All checks passed!)[ \t]*+$", re.M
)
_UNPARSED = re.compile(r"(?:^|:\d++:? ++|\] )(?:invalid-syntax|SyntaxError:|syntax-error|E999|E902|io-error)", re.M)
_UNPARSED_CODES = (None, "invalid-syntax", "E999", "E902")


def read(output: DecodedOutput) -> Reading | None:
    findings = output.json_entries(None, "noqa_row")
    if findings or output.is_empty_report():
        totals = [len(findings)]
        any_unparsed = any(finding["code"] in _UNPARSED_CODES for finding in findings)
    else:
        totals = [int(remaining or reported or 0) for reported, remaining in _SUMMARY.findall(output.text)]
        if not totals:
            return None
        any_unparsed = bool(_UNPARSED.search(output.text))
    # Breaking a file's syntax turns all its errors into one or two. Only some formats name the file, so this is 0 or 1.
    sanity_counts: dict[str, float] = {"unparsed_files": int(any_unparsed), "summaries": len(totals)}
    row = ReportRow(values={"errors": count(sum(totals))})
    if "No Python files found" in output.text:
        row.problem = "it found no Python files"
    return Reading([row], valid_exit_codes={1} if any(totals) else (), sanity_counts=sanity_counts)
