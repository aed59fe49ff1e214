"""jest's summary or `--json`. `vitest run --reporter=json` writes the same JSON."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, number, tally

OWN_LINES = r""
_SUMMARY = re.compile(r"^[ \t]*+Test Suites: (.*+)\n[ \t]*+Tests: ++(.*\d total)", re.M)
_NOT_RUN = re.compile(r"^[ \t]*+FAIL (.*+)\n\s*+● Test suite failed to run", re.M)


def read(source: DecodedOutput) -> Reading | None:
    return from_json(source) or _from_text(source.text)


def from_json(source: DecodedOutput) -> Reading | None:
    if not (reports := source.objects("numTotalTests")):
        return None
    keys = ("numPassedTests", "numFailedTests", "numPendingTests", "numTodoTests")
    passed, failed, pending, todo = (sum(number(report.get(key, 0)) for report in reports) for key in keys)
    errors = sum(
        file["status"] == "failed" and all(test["status"] != "failed" for test in file["assertionResults"])
        for report in reports
        for file in report["testResults"]
    )
    return counted(passed, failed, errors, pending + todo, len(reports))


def _from_text(text: str) -> Reading | None:
    if "Test Suites: " not in text or not (summaries := _SUMMARY.findall(text)):
        return None
    suites, tests = (outcomes(" ".join(column)) for column in zip(*summaries, strict=True))
    errors = max(len(set(_NOT_RUN.findall(text))), suites["failed"] - tests["failed"])
    return counted(tests["passed"], tests["failed"], errors, tests["skipped"] + tests["todo"], len(summaries))


def outcomes(line: str) -> dict[str, int]:
    """The counts in `1 failed, 2 passed`, added up where a workspace prints a summary for each package."""
    words = ("passed", "failed", "skipped", "todo", "expected fail", "error")
    return {word: sum(map(int, re.findall(rf"\b(\d++) {word}", line))) for word in words}


def counted(passed: float, failed: float, errors: float, skipped: float, summaries: int) -> Reading:
    """An error is a file that did not load, or a throw outside any test, so it is no test that ran."""
    reading = tally(passed, failed, errors, skipped, exits={1} if failed or errors else (), ran=passed + failed)
    reading.sanity_counts["summaries"] = summaries
    return reading
