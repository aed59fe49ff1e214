"""`mix test`, with or without `--cover`."""

import re
from collections import Counter

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, only, percent, tally

OWN_LINES = r""
_KIND = r"\d++ (?!failure|assertion|example)[a-z]++, "
_SUMMARY = re.compile(
    rf"^[ \t]*+((?:{_KIND})++)(\d++) failures?((?:, \d++ [a-z]++)*+)(?: \((\d++) excluded\))?[ \t]*+$", re.M
)
_RESULT = re.compile(r"^[ \t]*+Result: (?:(\d++)(?:/(\d++))? passed|0 tests)(.*+)", re.M)  # from Elixir 1.20
_OTHERS = re.compile(r" \(?(\d++) (invalid|skipped|excluded)")
_TOTAL = re.compile(r"^[ \t|]*+([\d.]++)% ++\| ++Total[ \t|]*+$", re.M)


def read(source: DecodedOutput) -> Reading | None:
    found: Counter[str] = Counter()  # an umbrella project prints a summary for each application
    for kinds, failed, rest, outside in _SUMMARY.findall(source.text):
        inside = Counter({word: int(figure) for figure, word in _OTHERS.findall(rest)})
        listed = sum(map(int, re.findall(r"\d+", kinds)))
        found.update(
            inside, passed=listed - int(failed) - inside.total(), failed=int(failed), excluded=int(outside or 0)
        )
    for passed, total, rest in _RESULT.findall(source.text):
        found.update({word: int(figure) for figure, word in _OTHERS.findall(rest)})
        found.update(passed=int(passed or 0), failed=int(total) - int(passed) if total else 0)
    totals = [percent(figure) for figure in _TOTAL.findall(source.text)]
    if not found and not totals:
        return None

    # 2 is a failed test and 3 a missed coverage threshold. Before Elixir 1.13 a failed test was 1.
    exits = {1, 2, 3} if found["failed"] else {2, 3}
    reading = Reading([ReportRow()], exits)
    if found:
        reading = tally(found["passed"], found["failed"], found["invalid"], found["skipped"] + found["excluded"], exits)
    if totals:
        reading.rows[0].values = {"percent": only(totals)} | reading.rows[0].values
    return reading
