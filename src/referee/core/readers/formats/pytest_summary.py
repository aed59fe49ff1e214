"""pytest's last line."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, count, tally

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
_SUBTEST_LISTED = re.compile(r"^SUBFAILED[\[( ]", re.M)
_SUBTEST_SHOWN = re.compile(r"^_++ [^\s\[]++(?:\[[^\]\n]*+\])? [\[(].*[\])] _++$", re.M)


def read(source: DecodedOutput) -> Reading | None:
    # A test's captured output can hold a false summary. A section that nothing closes has the real one at its end.
    text = source.text.rstrip()
    summaries = _summaries(_CAPTURED.sub(lambda section: section[0] if section.end() == len(text) else "", text))
    if not summaries:
        return None
    found = summaries[-1]
    passed, failed, errors, xpassed = (found.get(word, 0) for word in ("passed", "failed", "error", "xpassed"))
    # An error at teardown is a second outcome of a test that is already counted.
    ran = passed + failed + xpassed + max(0, errors - len(_TEARDOWN.findall(source.text)))
    # So is a subtest that fails. Once it passes, it is counted apart or not at all.
    subtests = min(failed, max(len(each.findall(source.text)) for each in (_SUBTEST_LISTED, _SUBTEST_SHOWN)))
    reading = tally(passed, failed, errors, found.get("skipped", 0), exits={1}, ran=max(ran - subtests, min(ran, 1)))
    reading.sanity_counts["subtests"] = found.get("subtests passed", 0)
    reading.sanity_counts["unlisted_failures"] = max(0, failed - subtests - len(_FAILED.findall(source.text)))
    if subtests:  # unittest's tests pass whatever their subtests do, so `passed` would not show a fix
        reading.rows[0].values = {"failures": reading.rows[0].values["failures"]} | reading.rows[0].values
    others = {word: count(found.get(word, 0)) for word in ("xfailed", "xpassed", "deselected")}
    reading.rows[0].values |= others | {"warnings": count(found.get("warning", 0))}
    reading.sanity_counts["tests_skipped"] += found.get("xfailed", 0) + found.get("deselected", 0)
    reading.sanity_counts["summaries"] = max(1, len(_summaries(_CAPTURED.sub("", source.text))))
    return reading


def _summaries(text: str) -> list[dict[str, float]]:
    summaries = []
    for match in _SUMMARY.finditer(text):
        counts = {word.removesuffix("s"): float(n) for n, word in re.findall(r"(\d++) ([a-z ]++)", match[1])}
        if not counts or counts.keys() & _OUTCOMES:
            summaries.append(counts)
    return summaries
