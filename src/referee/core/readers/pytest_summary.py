"""pytest's last line."""

import re

from referee.core.readers.reading import Reading, count, tally
from referee.core.readers.source import Source

OWN_LINES = r""
_SUMMARY = re.compile(
    r"^[ \t]*+=*+ ?(no tests ran|\d++ [a-z]++(?: [a-z]++(?<! in))?(?:, \d++ [a-z]++(?: [a-z]++(?<! in))?)*+)"
    r" in [\d.]++(?:s| seconds)(?: \([\w:, ]++\))? ?=*+[ \t]*+$",
    re.M,
)
_OUTCOMES = {"passed", "failed", "error", "skipped", "deselected", "xfailed", "xpassed", "warning"}
_CAPTURED = re.compile(r"^-++ Captured .*+(?:\n(?!=++ (?:short test summary|warnings summary)).*+)*+", re.M)
_TEARDOWN = re.compile(r"^_++ ERROR at teardown of ", re.M)


def read(source: Source) -> Reading | None:
    # A test's captured output can hold a false summary. A section that nothing closes has the real one at its end.
    text = source.text.rstrip()
    summaries = _summaries(_CAPTURED.sub(lambda section: section[0] if section.end() == len(text) else "", text))
    if not summaries:
        return None
    found = summaries[-1]
    passed, failed, errors, xpassed = (found.get(word, 0) for word in ("passed", "failed", "error", "xpassed"))
    # An error at teardown is a second outcome of a test that is already counted.
    ran = passed + failed + xpassed + max(0, errors - len(_TEARDOWN.findall(source.text)))
    reading = tally(passed, failed, errors, found.get("skipped", 0), exits={1}, ran=ran)
    others = {word: count(found.get(word, 0)) for word in ("xfailed", "xpassed", "deselected")}
    reading.rows[0].values |= others | {"warnings": count(found.get("warning", 0))}
    reading.guards["tests_skipped"] += found.get("xfailed", 0) + found.get("deselected", 0)
    reading.guards["summaries"] = max(1, len(_summaries(_CAPTURED.sub("", source.text))))
    return reading


def _summaries(text: str) -> list[dict[str, float]]:
    summaries = []
    for match in _SUMMARY.finditer(text):
        counts = {word.removesuffix("s"): float(n) for n, word in re.findall(r"(\d++) ([a-z ]++)", match[1])}
        if not counts or counts.keys() & _OUTCOMES:
            summaries.append(counts)
    return summaries
