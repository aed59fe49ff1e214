"""`cargo test`: one summary for each target, doc-tests included."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, number, tally

OWN_LINES = r""
_RESULT = re.compile(
    r"^[ \t]*+test result: (?:ok|FAILED)\. (\d++) passed; (\d++) failed; (\d++) ignored; \d++ measured"
    r"(?:; (\d++) filtered out)?",
    re.M,
)
_STARTED = re.compile(r"^[ \t]*+running \d++ tests?[ \t]*+$", re.M)


def read(source: DecodedOutput) -> Reading | None:
    if "test result: " not in source.text or not (results := _RESULT.findall(source.text)):
        return None
    passed, failed, ignored, filtered = (sum(number(n or 0) for n in column) for column in zip(*results, strict=True))
    # 101 is also a build error or an abort, which leave no failed test behind.
    reading = tally(passed, failed, 0, ignored, exits={101} if failed else ())
    reading.sanity_counts["tests_skipped"] += filtered
    if len(_STARTED.findall(source.text)) > len(results):
        reading.rows[0].problem = "a test target ended before its summary"
    return reading
