"""The summary of `vitest run`."""

import re

from referee.core.readers.formats import jest
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading

OWN_LINES = r""
_SUMMARY = re.compile(
    r"^[ \t]*+Test Files  (.*+)\n[ \t]*+Tests  (.*+)(?:\nType Errors .*+)?(?:\n[ \t]*+Errors  (.*+))?", re.M
)
_FAILED_SUITES = re.compile(r"⎯ Failed Suites (\d++) ⎯")


def read(source: DecodedOutput) -> Reading | None:
    if "Test Files  " not in source.text or not (summaries := _SUMMARY.findall(source.text)):
        return jest.from_json(source) if source.expected else None
    files, tests, outside = (jest.outcomes(" ".join(column)) for column in zip(*summaries, strict=True))
    suites = max(sum(map(int, _FAILED_SUITES.findall(source.text))), files["failed"] - tests["failed"])
    skipped = tests["skipped"] + tests["todo"] + tests["expected fail"]
    return jest.counted(tests["passed"], tests["failed"], suites + outside["error"], skipped, len(summaries))
