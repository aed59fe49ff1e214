"""Reads coverage.py and pytest-cov: the text or Markdown report, or `coverage json`."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, count, number, percent

OWN_LINES = r""
_TOTAL = re.compile(r"TOTAL\s++(\d++)\s++(\d++)(?:\s++\d++\s++\d++)?\s++([\d.]++)%")
_BARE_TOTAL = re.compile(r"^[\d.]++$", re.M)


def read(output: DecodedOutput) -> Reading | None:
    rows = []
    sanity_counts = {}
    for report in output.json_objects("totals"):
        totals = report["totals"]
        if isinstance(totals, dict) and "percent_covered" in totals:
            rows.append(_row(totals["num_statements"], totals["missing_lines"], totals["percent_covered"]))
            sanity_counts["excluded_lines"] = number(totals.get("excluded_lines", 0))
    if not rows:
        rows = _from_table(output)
    if not rows and output.format_known:  # --format=total
        rows = [ReportRow(values={"percent": percent(figure)}) for figure in _BARE_TOTAL.findall(output.text)]
    # Below --fail-under, `coverage report` exits 2 and pytest-cov 1. From pytest, 2 means an interrupted run.
    from_pytest = "coverage: platform" in output.text
    return Reading(rows, {1} if from_pytest else {1, 2}, sanity_counts) if rows else None


def _from_table(output: DecodedOutput) -> list[ReportRow]:
    totals = []
    for line in output.lines_with("TOTAL"):
        without_markdown = re.sub(r"[|*]", " ", line).strip()
        if match := _TOTAL.match(without_markdown):
            totals.append(match.groups())
    return [_row(*figures) for figures in dict.fromkeys(totals)]


def _row(statements: str | int, missing: str | int, covered: str | float) -> ReportRow:
    values = {"percent": percent(covered), "missing": count(missing), "statements": count(statements, None)}
    return ReportRow(values=values, problem=None if number(statements) else "it covers no statements")
