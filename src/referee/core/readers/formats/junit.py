"""JUnit XML. Suites nest and their totals can be absent, so test cases are counted one by one."""

import re
from collections import Counter
from xml.etree import ElementTree

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, tally

OWN_LINES = r""
_ROOT = re.compile(r"(?:^[ \t]*+|[?\]-]>[ \t]*+)(<(testsuites?)[\s>/])", re.M)


def read(source: DecodedOutput) -> Reading | None:
    roots = [root for text in source.parts.values() if (root := _parse(text)) is not None]
    if not roots:
        return None
    found = Counter(_outcome(case) for root in roots for case in root.iter("testcase"))
    from_pytest = any(suite.get("name") == "pytest" for root in roots for suite in root.iter("testsuite"))
    # Runners differ in the status that means "some tests failed": 1, 2, 8, 100.
    exits = range(1, 124) if found["failure"] + found["error"] and not from_pytest else {1}
    return tally(found["passed"], found["failure"], found["error"], found["skipped"], exits)


def _parse(text: str) -> ElementTree.Element | None:
    if "<testsuite" not in text or not (root := _ROOT.search(text)):
        return None
    closing = f"</{root[2]}>"
    end = text.rfind(closing)
    try:
        # Starting at the root leaves any DOCTYPE behind, so no entity is ever expanded or fetched.
        return ElementTree.fromstring(text[root.start(1) : end + len(closing) if end > 0 else None])
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from None


def _outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if case.get("status") in ("notrun", "disabled", "skipped"):
        tags.add("skipped")
    return next((tag for tag in ("failure", "error", "skipped") if tag in tags), "passed")
