"""Reads pytest's summary line."""

import re
from collections import defaultdict

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, count, reading_of_tests

OWN_LINES = r""
_SUMMARY = re.compile(
    r"^[ \t]*+=*+ ?(no tests ran|\d++ [a-z]++(?: [a-z]++(?<! in))?(?:, \d++ [a-z]++(?: [a-z]++(?<! in))?)*+)"
    r" in [\d.]++(?:s| seconds)(?: \([\w:, ]++\))? ?=*+[ \t]*+$",
    re.M,
)
_OUTCOMES = {"passed", "failed", "error", "skipped", "deselected", "xfailed", "xpassed", "warning"}
_CAPTURED = re.compile(r"^-++ Captured .*+(?:\n(?!=++ (?:short test summary|warnings summary)).*+)*+", re.M)
_TEARDOWN = re.compile(r"^_++ ERROR at teardown of ", re.M)
_FAILED = re.compile(r"^FAILED \S", re.M)
_SUBTEST_IN_SUMMARY = re.compile(r"^SUBFAILED[\[( ]", re.M)
_SUBTEST_HEADING = re.compile(r"^_++ [^\s\[]++(?:\[[^\]\n]*+\])? [\[(].*[\])] _++$", re.M)


def read(output: DecodedOutput) -> Reading | None:
    text = output.text
    summaries = _summaries(_without_captured_output(text.rstrip()))
    if not summaries:
        return None
    counts = defaultdict(float, summaries[-1])
    passed, failed, errors = counts["passed"], counts["failed"], counts["error"]

    # An error at teardown is a second outcome of a test that is already counted.
    ran = passed + failed + counts["xpassed"] + max(0, errors - len(_TEARDOWN.findall(text)))
    # So is a subtest that fails. Once it passes, it is counted separately or not at all.
    failed_subtests = min(failed, max(len(_SUBTEST_IN_SUMMARY.findall(text)), len(_SUBTEST_HEADING.findall(text))))
    if ran:
        ran = max(ran - failed_subtests, 1)
    reading = reading_of_tests(passed, failed, errors, counts["skipped"], valid_exit_codes={1}, ran=ran)

    row = reading.rows[0]
    if failed_subtests:
        # unittest's tests pass whatever their subtests do, so `passed` would not show a fix. Default to `failures`.
        row.values = {"failures": row.values["failures"]} | row.values
    for outcome in ("xfailed", "xpassed", "deselected"):
        row.values[outcome] = count(counts[outcome])
    row.values["warnings"] = count(counts["warning"])

    reading.sanity_counts["subtests"] = counts["subtests passed"]
    reading.sanity_counts["unlisted_failures"] = max(0, failed - failed_subtests - len(_FAILED.findall(text)))
    reading.sanity_counts["tests_skipped"] += counts["xfailed"] + counts["deselected"]
    reading.sanity_counts["summaries"] = max(1, len(_summaries(_CAPTURED.sub("", text))))
    return reading


def _without_captured_output(text: str) -> str:
    """Remove what tests printed, which can hold a false summary.

    A captured section that runs to the end of the text stays, since the real summary is its last line.
    """
    return _CAPTURED.sub(lambda section: section[0] if section.end() == len(text) else "", text)


def _summaries(text: str) -> list[dict[str, float]]:
    summaries = []
    for match in _SUMMARY.finditer(text):
        pairs = re.findall(r"(\d++) ([a-z ]++)", match[1])
        counts = {outcome.removesuffix("s"): float(figure) for figure, outcome in pairs}
        if not counts or counts.keys() & _OUTCOMES:
            summaries.append(counts)
    return summaries
