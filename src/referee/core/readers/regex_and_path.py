"""The user's own way to the number: a regex, or a JMESPath into JSON."""

import re
from itertools import islice
from typing import Any

import jmespath
import regex as timed

from referee.configs.errors import SetupError
from referee.core.readers.errors import NoMetric, listing
from referee.core.readers.number_parsing import parse_figure
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, only, refused

REGEX_TIME = 3.0
"""Seconds for one output. `re` cannot be interrupted, and `.*x` on a long line takes it hours."""


def compile_regex(regex: str) -> "timed.Pattern[str]":
    try:
        re.compile(regex)  # the syntax stays Python's
        return timed.compile(regex, timed.M)
    except (re.error, timed.error, OverflowError, RecursionError) as error:
        raise SetupError(f"The regex {regex!r} is not valid: {error}.") from None


def by_regex(source: DecodedOutput, regex: str, name: str) -> Reading:
    """The group called `name` or `value`, else the first, else the whole match. Other named groups are secondary."""
    pattern = compile_regex(regex)
    try:
        matches = list(islice(pattern.finditer(source.text, timeout=REGEX_TIME), 100))
    except (TimeoutError, MemoryError):
        longest = max(map(len, source.text.split("\n")))
        raise NoMetric(
            f"the regex {regex!r} took over {REGEX_TIME:g} s on output whose longest line has {longest:,} characters; "
            "start it with fixed text instead of `.*`, and nest no repeats"
        ) from None
    if not matches:
        raise NoMetric(f"the regex {regex!r} matches nothing; the output ends {source.text.strip()[-200:]!r}")
    named = pattern.groupindex
    main = named.get(name) or named.get("value") or min(pattern.groups, 1)
    groups = {name: main} | {key: index for key, index in named.items() if index != main and key != "unit"}
    values = {}
    for key, index in groups.items():
        with_unit = index == main and "unit" in named
        values[key] = only(_value((m[index] or "") + ((m["unit"] or "") if with_unit else "")) for m in matches)
    return Reading([ReportRow(values=values)])


def by_path(source: DecodedOutput, path: str, name: str) -> Reading:
    """The number at a JMESPath. An object of numbers gives one row for each key."""
    try:
        expression = jmespath.compile(path)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"The path {path!r} is not valid JMESPath: {str(error).splitlines()[0]}") from None
    documents = [document for _, document in source.documents]
    if not documents:
        raise NoMetric(f"the output is not JSON; it ends {source.text.strip()[-200:]!r}")
    try:
        results = [result for document in documents if (result := expression.search(document)) is not None]
    except (ValueError, TypeError, ArithmeticError) as error:
        raise NoMetric(f"the path {path!r} does not fit the JSON: {str(error)[:200]}") from None
    if not results:
        top = f"has the keys {listing(documents[-1])}" if isinstance(documents[-1], dict) else "is an array"
        raise NoMetric(f"the path {path!r} finds nothing; the top level {top}")
    if len(results) == 1 and isinstance(results[0], dict) and results[0]:
        return Reading([ReportRow(key, {name: _value(result)}) for key, result in results[0].items()])
    return Reading([ReportRow(values={name: only(map(_value, results))})])


def _value(found: Any) -> ReportValue:
    if isinstance(found, list) and len(found) == 1:
        found = found[0]
    value = parse_figure(str(found)) if isinstance(found, str | int | float) else None
    return value or refused(f"is {repr(found)[:80]}, which is not one number")
