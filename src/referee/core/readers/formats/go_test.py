"""`go test -v` or `-json`. A subtest counts, and so does its parent."""

import re
from collections import Counter

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, refused, tally

OWN_LINES = r""
_PACKAGE = re.compile(r"^(?:ok  |FAIL)\t\S++[ \t](\[(?:build|setup) failed\]|\(cached\)|[\d.]++s)", re.M)
_OUTCOME = re.compile(r"--- (PASS|FAIL|SKIP): (?:Test|Example|Fuzz)\S*+ \([\d.]++s\)")
_STARTED = re.compile(r"=== RUN   (?:Test|Example|Fuzz)")


def read(source: DecodedOutput) -> Reading | None:
    events = [event for event in source.objects("Action") if isinstance(event.get("Output"), str)]
    text = "".join(event["Output"] for event in events) if events else source.text
    if "\t" not in text or not (packages := list(_PACKAGE.finditer(text))):
        return None
    found = Counter(_OUTCOME.findall(text))
    started, failing = len(_STARTED.findall(text)), [each for each in packages if each[0].startswith("FAIL")]
    # A package can fail with no failed test: it did not build, or it panicked, exited or timed out.
    unbuilt = sum(package[1].startswith("[") for package in failing)
    errors = max(unbuilt, len(failing) - found["FAIL"]) + max(0, started - found.total() - len(failing))
    passed, failed = found["PASS"], found["FAIL"]
    reading = tally(passed, failed, errors, found["SKIP"], exits={1} if failing else (), ran=passed + failed)
    if not started:
        unseen = refused("needs `go test -v` or `-json`: without them, a test that is skipped or gone leaves no trace")
        reading.rows[0].values = dict.fromkeys(reading.rows[0].values, unseen)
    elif found.total() > started:
        reading.rows[0].problem = "more tests ended than started; something else printed an outcome"
    return reading
