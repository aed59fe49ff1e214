"""coverage.py and pytest-cov: the text or Markdown report, or `coverage json`."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, count, number, percent

OWN_LINES = r""
_TOTAL = re.compile(r"TOTAL\s++(\d++)\s++(\d++)(?:\s++\d++\s++\d++)?\s++([\d.]++)%")
_BARE_TOTAL = re.compile(r"^[\d.]++$", re.M)


def read(source: DecodedOutput) -> Reading | None:
    rows, sanity_counts = [], {}
    for report in source.objects("totals"):
        if isinstance(totals := report["totals"], dict) and "percent_covered" in totals:
            rows.append(_row(totals["num_statements"], totals["missing_lines"], totals["percent_covered"]))
            sanity_counts["excluded_lines"] = number(totals.get("excluded_lines", 0))
    if not rows:
        matches = (_TOTAL.match(re.sub(r"[|*]", " ", line).strip()) for line in source.lines("TOTAL"))
        rows = [_row(*figures) for figures in dict.fromkeys(match.groups() for match in matches if match)]
    if not rows and source.expected:  # --format=total
        rows = [ReportRow(values={"percent": percent(figure)}) for figure in _BARE_TOTAL.findall(source.text)]
    # Short of --fail-under, `coverage report` exits 2 and pytest-cov 1. From pytest, 2 is an interrupted run.
    exits = {1} if "coverage: platform" in source.text else {1, 2}
    return Reading(rows, exits, sanity_counts) if rows else None


def _row(statements: str | int, missing: str | int, covered: str | float) -> ReportRow:
    values = {"percent": percent(covered), "missing": count(missing), "statements": count(statements, None)}
    return ReportRow(values=values, problem=None if number(statements) else "it covers no statements")
