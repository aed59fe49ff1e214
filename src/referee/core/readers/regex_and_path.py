"""Reads a value by the user's own `regex`, or by their JMESPath `path` into JSON."""

import re
from itertools import islice
from typing import Any

import jmespath
import regex as interruptible_re

from referee.configs.errors import SetupError
from referee.core.readers.errors import NoMetric, listing
from referee.core.readers.number_parsing import parse_value
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, invalid_value, printed_once

REGEX_TIME = 3.0
"""The seconds that a regex may take on one output. Without a limit, `.*x` on a long line takes hours."""


def compile_regex(regex: str) -> "interruptible_re.Pattern[str]":
    try:
        re.compile(regex)  # accept only the syntax of Python's own `re`
        return interruptible_re.compile(regex, interruptible_re.M)
    except (re.error, interruptible_re.error, OverflowError, RecursionError) as error:
        raise SetupError(f"The regex {regex!r} is not valid: {error}.") from None


def by_regex(decoded: DecodedOutput, regex: str, name: str) -> Reading:
    """Read the group called `name` or `value`, else the first group, else the whole match.

    A group called `unit` gives its unit. Other named groups become secondary values.
    """
    pattern = compile_regex(regex)
    try:
        matches = list(islice(pattern.finditer(decoded.text, timeout=REGEX_TIME), 100))
    except (TimeoutError, MemoryError):
        longest = max(map(len, decoded.text.split("\n")))
        raise NoMetric(
            f"the regex {regex!r} took over {REGEX_TIME:g} s on output whose longest line has {longest:,} characters; "
            "start it with fixed text instead of `.*`, and nest no repeats"
        ) from None
    if not matches:
        raise NoMetric(f"the regex {regex!r} matches nothing; the output ends {decoded.ending!r}")
    named = pattern.groupindex
    main = named.get(name) or named.get("value") or min(pattern.groups, 1)
    secondary = {key: index for key, index in named.items() if index != main and key != "unit"}

    def value_of_group(match: "interruptible_re.Match[str]", index: int) -> ReportValue:
        text = match[index] or ""
        if index == main and "unit" in named:
            text += match["unit"] or ""
        return _to_value(text)

    values = {}
    for key, index in ({name: main} | secondary).items():
        values[key] = printed_once(value_of_group(match, index) for match in matches)
    return Reading([ReportRow(values=values)])


def by_path(decoded: DecodedOutput, path: str, name: str) -> Reading:
    """Read the number at a JMESPath. An object of numbers gives one row for each key."""
    try:
        expression = jmespath.compile(path)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"The path {path!r} is not valid JMESPath: {str(error).splitlines()[0]}") from None
    documents = [document for _, document in decoded.json_documents]
    if not documents:
        raise NoMetric(f"the output is not JSON; it ends {decoded.ending!r}")
    try:
        results = [result for result in map(expression.search, documents) if result is not None]
    except (ValueError, TypeError, ArithmeticError) as error:
        raise NoMetric(f"the path {path!r} does not fit the JSON: {str(error)[:200]}") from None
    if not results:
        top = f"has the keys {listing(documents[-1])}" if isinstance(documents[-1], dict) else "is an array"
        raise NoMetric(f"the path {path!r} finds nothing; the top level {top}")
    if len(results) == 1 and isinstance(results[0], dict) and results[0]:
        return Reading([ReportRow(key, {name: _to_value(result)}) for key, result in results[0].items()])
    return Reading([ReportRow(values={name: printed_once(map(_to_value, results))})])


def _to_value(result: Any) -> ReportValue:
    if isinstance(result, list) and len(result) == 1:
        result = result[0]
    value = parse_value(str(result)) if isinstance(result, str | int | float) else None
    return value or invalid_value(f"is {repr(result)[:80]}, which is not one number")
