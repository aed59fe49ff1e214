"""Reads JUnit XML. Suites can nest and their totals can be absent, so test cases are counted one by one."""

import re
from collections import Counter
from xml.etree import ElementTree

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, reading_of_tests

OWN_LINES = r""
_ROOT = re.compile(r"(?:^[ \t]*+|[?\]-]>[ \t]*+)(<(testsuites?)[\s>/])", re.M)


def read(output: DecodedOutput) -> Reading | None:
    roots = [root for root in map(_parse, output.parts.values()) if root is not None]
    if not roots:
        return None
    outcomes = Counter(_outcome(case) for root in roots for case in root.iter("testcase"))
    from_pytest = any(suite.get("name") == "pytest" for root in roots for suite in root.iter("testsuite"))
    # Runners differ in the status that means "some tests failed": 1, 2, 8, 100.
    valid_exit_codes = range(1, 124) if outcomes["failure"] + outcomes["error"] and not from_pytest else {1}
    return reading_of_tests(
        outcomes["passed"], outcomes["failure"], outcomes["error"], outcomes["skipped"], valid_exit_codes
    )


def _parse(text: str) -> ElementTree.Element | None:
    root = _ROOT.search(text) if "<testsuite" in text else None
    if not root:
        return None
    closing_tag = f"</{root[2]}>"
    closing_position = text.rfind(closing_tag)
    end = closing_position + len(closing_tag) if closing_position > 0 else len(text)
    try:
        # Starting at the root leaves any DOCTYPE behind, so no entity is ever expanded or fetched.
        return ElementTree.fromstring(text[root.start(1) : end])
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from None


def _outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if case.get("status") in ("notrun", "disabled", "skipped"):
        tags.add("skipped")
    return next((tag for tag in ("failure", "error", "skipped") if tag in tags), "passed")
