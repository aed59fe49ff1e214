"""Reads the summary of `vitest run`."""

import re

from referee.core.readers.formats import jest
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading

OWN_LINES = r""
_SUMMARY = re.compile(
    r"^[ \t]*+Test Files  (.*+)\n[ \t]*+Tests  (.*+)(?:\nType Errors .*+)?(?:\n[ \t]*+Errors  (.*+))?", re.M
)
_FAILED_SUITES = re.compile(r"⎯ Failed Suites (\d++) ⎯")


def read(output: DecodedOutput) -> Reading | None:
    summaries = _SUMMARY.findall(output.text) if "Test Files  " in output.text else []
    if not summaries:
        return jest.from_json(output) if output.format_known else None
    files, tests, unhandled = (jest.count_outcomes(" ".join(column)) for column in zip(*summaries, strict=True))
    failed_suites = max(sum(map(int, _FAILED_SUITES.findall(output.text))), files["failed"] - tests["failed"])
    errors = failed_suites + unhandled["error"]
    skipped = tests["skipped"] + tests["todo"] + tests["expected fail"]
    return jest.build_reading(tests["passed"], tests["failed"], errors, skipped, len(summaries))
