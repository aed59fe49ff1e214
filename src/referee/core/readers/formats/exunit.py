"""Reads `mix test`, with or without `--cover`."""

import re
from collections import Counter

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, percent, printed_once, reading_of_tests

OWN_LINES = r""
_KIND = r"\d++ (?!failure|assertion|example)[a-z]++, "
_SUMMARY = re.compile(
    rf"^[ \t]*+((?:{_KIND})++)(\d++) failures?((?:, \d++ [a-z]++)*+)(?: \((\d++) excluded\))?[ \t]*+$", re.M
)
_RESULT = re.compile(r"^[ \t]*+Result: (?:(\d++)(?:/(\d++))? passed|0 tests)(.*+)", re.M)  # from Elixir 1.20
_OTHERS = re.compile(r" \(?(\d++) (invalid|skipped|excluded)")
_TOTAL = re.compile(r"^[ \t|]*+([\d.]++)% ++\| ++Total[ \t|]*+$", re.M)


def read(output: DecodedOutput) -> Reading | None:
    counts = _count_outcomes(output.text)
    coverage = [percent(figure) for figure in _TOTAL.findall(output.text)]
    if not counts and not coverage:
        return None

    # 2 is a failed test and 3 a missed coverage threshold. Before Elixir 1.13 a failed test was 1.
    exit_codes = {1, 2, 3} if counts["failed"] else {2, 3}
    if counts:
        skipped = counts["skipped"] + counts["excluded"]
        reading = reading_of_tests(counts["passed"], counts["failed"], counts["invalid"], skipped, exit_codes)
    else:
        reading = Reading([ReportRow()], exit_codes)
    if coverage:
        reading.rows[0].values = {"percent": printed_once(coverage)} | reading.rows[0].values
    return reading


def _count_outcomes(text: str) -> Counter[str]:
    """Add up all summaries, since an umbrella project prints one for each application."""
    counts: Counter[str] = Counter()
    for kinds, failed, rest, excluded in _SUMMARY.findall(text):
        total = sum(map(int, re.findall(r"\d+", kinds)))  # as in `2 doctests, 10 tests, `
        others = _other_outcomes(rest)
        counts.update(others)
        # Excluded tests in brackets are not part of the total.
        counts.update(passed=total - int(failed) - others.total(), failed=int(failed), excluded=int(excluded or 0))
    for passed, out_of, rest in _RESULT.findall(text):
        counts.update(_other_outcomes(rest))
        counts.update(passed=int(passed or 0), failed=int(out_of) - int(passed) if out_of else 0)
    return counts


def _other_outcomes(text: str) -> Counter[str]:
    return Counter({outcome: int(figure) for figure, outcome in _OTHERS.findall(text)})
