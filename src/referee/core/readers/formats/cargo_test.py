"""Reads `cargo test`, which prints one summary for each target, doc-tests included."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, number, reading_of_tests

OWN_LINES = r""
_RESULT = re.compile(
    r"^[ \t]*+test result: (?:ok|FAILED)\. (\d++) passed; (\d++) failed; (\d++) ignored; \d++ measured"
    r"(?:; (\d++) filtered out)?",
    re.M,
)
_STARTED = re.compile(r"^[ \t]*+running \d++ tests?[ \t]*+$", re.M)


def read(output: DecodedOutput) -> Reading | None:
    if "test result: " not in output.text:
        return None
    results = _RESULT.findall(output.text)
    if not results:
        return None
    columns = zip(*results, strict=True)
    passed, failed, ignored, filtered = (sum(number(cell or 0) for cell in column) for column in columns)
    # A build error or an abort also exits with 101, so that status is valid only if a test failed.
    reading = reading_of_tests(passed, failed, 0, ignored, valid_exit_codes={101} if failed else ())
    reading.sanity_counts["tests_skipped"] += filtered
    if len(_STARTED.findall(output.text)) > len(results):
        reading.rows[0].problem = "a test target ended before its summary"
    return reading
