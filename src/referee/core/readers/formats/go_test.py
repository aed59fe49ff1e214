"""Reads `go test -v` or `-json`. A subtest counts as a test, and so does its parent."""

import re
from collections import Counter

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, invalid_value, reading_of_tests

OWN_LINES = r""
_PACKAGE = re.compile(r"^(?:ok  |FAIL)\t\S++[ \t](\[(?:build|setup) failed\]|\(cached\)|[\d.]++s)", re.M)
_OUTCOME = re.compile(r"--- (PASS|FAIL|SKIP): (?:Test|Example|Fuzz)\S*+ \([\d.]++s\)")
_STARTED = re.compile(r"=== RUN   (?:Test|Example|Fuzz)")


def read(output: DecodedOutput) -> Reading | None:
    events = [event for event in output.json_objects("Action") if isinstance(event.get("Output"), str)]
    text = "".join(event["Output"] for event in events) if events else output.text
    packages = list(_PACKAGE.finditer(text)) if "\t" in text else []
    if not packages:
        return None
    outcomes = Counter(_OUTCOME.findall(text))
    passed, failed = outcomes["PASS"], outcomes["FAIL"]
    started = len(_STARTED.findall(text))

    # A package can fail with no failed test: it did not build, or it panicked, exited or timed out.
    failed_packages = [package for package in packages if package[0].startswith("FAIL")]
    unbuilt_packages = sum(1 for package in failed_packages if package[1].startswith("["))
    package_errors = max(unbuilt_packages, len(failed_packages) - failed)
    unfinished_tests = max(0, started - outcomes.total() - len(failed_packages))
    errors = package_errors + unfinished_tests

    exit_codes = {1} if failed_packages else set()
    reading = reading_of_tests(passed, failed, errors, outcomes["SKIP"], exit_codes, ran=passed + failed)
    row = reading.rows[0]
    if not started:
        reason = "needs `go test -v` or `-json`: without them, a test that is skipped or gone leaves no trace"
        row.values = dict.fromkeys(row.values, invalid_value(reason))
    elif outcomes.total() > started:
        row.problem = "more tests ended than started; something else printed an outcome"
    return reading
