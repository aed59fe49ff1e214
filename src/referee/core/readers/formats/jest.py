"""Reads jest's summary or `--json`. `vitest run --reporter=json` writes the same JSON."""

import re
from typing import Any

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, number, reading_of_tests

OWN_LINES = r""
_SUMMARY = re.compile(r"^[ \t]*+Test Suites: (.*+)\n[ \t]*+Tests: ++(.*\d total)", re.M)
_NOT_RUN = re.compile(r"^[ \t]*+FAIL (.*+)\n\s*+● Test suite failed to run", re.M)


def read(output: DecodedOutput) -> Reading | None:
    return from_json(output) or _from_text(output.text)


def from_json(output: DecodedOutput) -> Reading | None:
    reports = output.json_objects("numTotalTests")
    if not reports:
        return None

    def total(key: str) -> float:
        return sum(number(report.get(key, 0)) for report in reports)

    skipped = total("numPendingTests") + total("numTodoTests")
    errors = sum(1 for report in reports for file in report["testResults"] if _failed_outside_tests(file))
    return build_reading(total("numPassedTests"), total("numFailedTests"), errors, skipped, len(reports))


def _failed_outside_tests(file: dict[str, Any]) -> bool:
    return file["status"] == "failed" and all(test["status"] != "failed" for test in file["assertionResults"])


def _from_text(text: str) -> Reading | None:
    summaries = _SUMMARY.findall(text) if "Test Suites: " in text else []
    if not summaries:
        return None
    suites, tests = (count_outcomes(" ".join(column)) for column in zip(*summaries, strict=True))
    errors = max(len(set(_NOT_RUN.findall(text))), suites["failed"] - tests["failed"])
    return build_reading(tests["passed"], tests["failed"], errors, tests["skipped"] + tests["todo"], len(summaries))


def count_outcomes(line: str) -> dict[str, int]:
    """Read `1 failed, 2 passed`. Counts are added up, since a workspace prints a summary for each package."""
    words = ("passed", "failed", "skipped", "todo", "expected fail", "error")
    return {word: sum(map(int, re.findall(rf"\b(\d++) {word}", line))) for word in words}


def build_reading(passed: float, failed: float, errors: float, skipped: float, summaries: int) -> Reading:
    # An error is a file that did not load, or a throw outside any test, so it does not count as a test that ran.
    reading = reading_of_tests(
        passed, failed, errors, skipped, valid_exit_codes={1} if failed or errors else (), ran=passed + failed
    )
    reading.sanity_counts["summaries"] = summaries
    return reading
