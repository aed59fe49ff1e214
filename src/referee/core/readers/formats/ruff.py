"""`ruff check`: its last line, or `--output-format json`."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, count

OWN_LINES = r""
_SUMMARY = re.compile(
    r"^[ \t]*+(?:Found (\d++) errors?(?: \(\d++ fixed, (\d++) remaining\))?\.|All checks passed!)[ \t]*+$", re.M
)
_UNREAD = re.compile(r"(?:^|:\d++:? ++|\] )(?:invalid-syntax|SyntaxError:|syntax-error|E999|E902|io-error)", re.M)
_UNREAD_CODES = (None, "invalid-syntax", "E999", "E902")


def read(source: DecodedOutput) -> Reading | None:
    findings = source.entries(None, "noqa_row")
    if findings or (source.expected and any(document == [] for _, document in source.documents)):
        totals, unread = [len(findings)], any(finding["code"] in _UNREAD_CODES for finding in findings)
    elif totals := [int(left or found or 0) for found, left in _SUMMARY.findall(source.text)]:
        unread = bool(_UNREAD.search(source.text))
    else:
        return None
    # A file that does not parse has one or two errors, however many it had. Only some formats say which file.
    sanity_counts: dict[str, float] = {"unparsed_files": unread, "summaries": len(totals)}
    row = ReportRow(values={"errors": count(sum(totals))})
    if "No Python files found" in source.text:
        row.problem = "it found no Python files"
    return Reading([row], exits={1} if any(totals) else (), sanity_counts=sanity_counts)
