"""Refuses a default that would measure something other than the benchmark that the user ran.

A harness runs faster code more often, so its own length says nothing, and neither does its count of passed tests.
"""

import re

from referee.core.readers.errors import NoMetric
from referee.core.readers.output import DecodedOutput, Output
from referee.core.readers.registry import read_as

_TESTS = ("pytest", "cargo-test", "junit", "exunit", "go-test", "jest", "vitest-test")
_HARNESS = re.compile(
    r"\b(?:cargo(?: \+\S++)? (?:bench|criterion)(?![^&;|\n]*--no-run)|(?:vitest|deno) bench|k6 run|asv run)\b"
    r"|(?<![\w.-])hyperfine(?= )|-m (?:timeit|pyperf)\b|\bgo test\b[^&;|\n]* --?bench(?=[ =])| -test\.bench\b"
    r"|--benchmark[_-](?:filter|out|format|repetitions|only|json|enable|autosave|save|m(?:in|ax)[_-]|columns|samples)"
)
_ABOUT_SPEED = re.compile(
    r"(?<![a-z])(?:bench(?:marks?|es)?|perf(?:ormance)?|speed(?:up)?|fast(?:er)?|quicker|slow(?:er)?|latency|throughput)"
    r"(?![a-z]|\.sh)",
    re.I,
)
_SWITCHED_OFF = "Benchmarks are automatically disabled because xdist"
_WRITTEN = re.compile(r"JSON report written to \S*?((?:\.vitest/\S*?)?[^/\s]++)$", re.M)

_UNIT = r"(?:[pnuµμm]s|(?:nano|micro|milli)seconds?|[num]sec)"
_PER_ITERATION = re.compile(
    rf"(?<![^\W\d])(?:(?:{_UNIT}|s|sec|time) ?(?:/|per )(?:op|iter(?:ation)?|call|loop)"
    r"|(?:ops?|operations|iter(?:ation)?s?|req(?:uest)?s?|calls|runs) ?(?:/|per )(?:[num]?s|sec(?:ond)?)|i/s)\b"
    rf"|\d ?(?:{_UNIT} ?)?(?:±|\+/?-) ?[\d.]++ ?{_UNIT}\b|\d ?{_UNIT} \(?±"
    r"|pyperf system tune|\[#/sec\]|,real_time,cpu_time,",
    re.I,
)
_STATISTIC = re.compile(
    r"(?<![a-z])(?:(mean|avg|average)|(median|med|p50)|(std[ _.]?dev|stdev|deviation|rstdev|rme)|(min|fastest)"
    r"|(max|slowest)|(p\(?9[059]|99th)|(samples|iterations|iters|rounds|neval|revs))(?![a-z])",
    re.I,
)
_DURATION = re.compile(rf"\d ?{_UNIT}\b|[(\[_]{_UNIT}\b|(?:[\[(]s[)\]])|[Uu]nit\W{{1,4}}{_UNIT}\b")
_NEARBY = 600  # characters within which statistics count as one report
_LOOKED_AT = 200_000  # characters at each end of each stream


def require_meant(format: str | None, output: Output, command: str, goal: str) -> None:
    """For a metric that nobody named. `format` is what was chosen, or None for the clock outside."""
    if format and format not in _TESTS:
        return
    source = DecodedOutput.of(output)
    harness = _HARNESS.search(command)
    instead = f"To {'count the tests' if format else 'time the whole command'} anyway, set `name` to "
    instead += "passed or failures" if format else "wall_time"
    if why := switched_off(source.text):
        raise NoMetric(f"no benchmark was timed: {why}. {instead}")
    if harness and (written := _WRITTEN.search(source.text)):
        raise NoMetric(f"the report went to a file; set `file` to its path, such as {written[1]}")
    if not format and (line := report_line(source)):
        raise NoMetric(
            f"the output looks like a benchmark's report ({line!r}), but is in no format that Referee reads. "
            "A harness may run faster code more often, so its own length says nothing. "
            f"Set `name` or `regex` to its figure, or `file` to a JSON export. {instead}"
        )
    if harness:
        raise NoMetric(
            f"the command runs benchmarks ({harness[0].strip()!r}), but its output has no result of one. "
            f"Check its filter, and set `file` if it writes its report to one. {instead}"
        )
    if format and (word := _ABOUT_SPEED.search(f"{goal}\n{command}")) and _all_pass(format, source):
        raise NoMetric(
            f"this seems to be about speed ({word[0]!r}), but the output has only a count of tests, and none fails. "
            f"Are the benchmarks switched off or skipped? To time the whole command, set `name` to wall_time. {instead}"
        )


def switched_off(text: str) -> str | None:
    return "xdist switches pytest-benchmark off; add `-n 0` to the command" if _SWITCHED_OFF in text else None


def report_line(source: DecodedOutput) -> str | None:
    """A line that has a figure for each iteration, or statistics of durations."""
    for whole in source.parts.values():
        text = whole if len(whole) < 2 * _LOOKED_AT else f"{whole[:_LOOKED_AT]}\n{whole[-_LOOKED_AT:]}"
        if found := _PER_ITERATION.search(text) or _statistics(text):
            start = max(text.rfind("\n", 0, found.start()) + 1, found.start() - 60)
            return " ".join(text[start : start + 200].partition("\n")[0].split())[:100]
    return None


def _statistics(text: str) -> re.Match[str] | None:
    """A mean or a median with a spread, or with two other statistics, near a duration."""
    latest: dict[int, re.Match[str]] = {}
    searched = 0
    for match in _STATISTIC.finditer(text):
        latest[match.lastindex or 0] = match
        near = {kind: each for kind, each in latest.items() if each.start() > match.start() - _NEARBY}
        if (centre := near.get(1) or near.get(2)) and (3 in near or len(near) > 2):
            if _DURATION.search(text, max(searched, match.start() - _NEARBY), match.end() + _NEARBY):
                return centre
            searched = match.end() + _NEARBY - 20
    return None


def _all_pass(format: str, source: DecodedOutput) -> bool:
    reading = read_as(format, source)
    failures = reading.rows[0].values.get("failures") if reading else None
    return failures is not None and not failures.number > 0
