"""Refuses a guessed metric that would measure something other than the benchmark that the user ran.

A harness runs faster code more often, so the time that the harness takes says nothing. Nor does its count of passed
tests.
"""

import re

from referee.core.readers.errors import NoMetric
from referee.core.readers.output import DecodedOutput, Output
from referee.core.readers.registry import read_as

_TEST_FORMATS = ("pytest", "cargo-test", "junit", "exunit", "go-test", "jest", "vitest-test")
_HARNESS_COMMAND = re.compile(
    r"\b(?:cargo(?: \+\S++)? (?:bench|criterion)(?![^&;|\n]*--no-run)|(?:vitest|deno) bench|k6 run|asv run)\b"
    r"|(?<![\w.-])hyperfine(?= )|-m (?:timeit|pyperf)\b|\bgo test\b[^&;|\n]* --?bench(?=[ =])| -test\.bench\b"
    r"|--benchmark[_-](?:filter|out|format|repetitions|only|json|enable|autosave|save|m(?:in|ax)[_-]|columns|samples)"
)
_ABOUT_SPEED = re.compile(
    r"(?<![a-z])(?:bench(?:marks?|es)?|perf(?:ormance)?|speed(?:up)?|fast(?:er)?|quicker|slow(?:er)?|latency|throughput)"
    r"(?![a-z]|\.sh)",
    re.I,
)
_DISABLED_BY_XDIST = "Benchmarks are automatically disabled because xdist"
_REPORT_WRITTEN = re.compile(r"JSON report written to \S*?((?:\.vitest/\S*?)?[^/\s]++)$", re.M)

_UNIT = r"(?:[pnuµμm]s|(?:nano|micro|milli)seconds?|[num]sec)"
_PER_ITERATION = re.compile(
    rf"(?<![^\W\d])(?:(?:{_UNIT}|s|sec|time) ?(?:/|per )(?:op|iter(?:ation)?|call|loop)"
    r"|(?:ops?|operations|iter(?:ation)?s?|req(?:uest)?s?|calls|runs) ?(?:/|per )(?:[num]?s|sec(?:ond)?)|i/s)\b"
    rf"|\d ?(?:{_UNIT} ?)?(?:±|\+/?-) ?[\d.]++ ?{_UNIT}\b|\d ?{_UNIT} \(?±"
    r"|pyperf system tune|\[#/sec\]|,real_time,cpu_time,",
    re.I,
)
_STATISTIC = re.compile(
    r"(?<![a-z])(?:(?P<mean>mean|avg|average)|(?P<median>median|med|p50)"
    r"|(?P<spread>std[ _.]?dev|stdev|deviation|rstdev|rme)|(?P<min>min|fastest)|(?P<max>max|slowest)"
    r"|(?P<percentile>p\(?9[059]|99th)|(?P<count>samples|iterations|iters|rounds|neval|revs))(?![a-z])",
    re.I,
)
_DURATION = re.compile(rf"\d ?{_UNIT}\b|[(\[_]{_UNIT}\b|(?:[\[(]s[)\]])|[Uu]nit\W{{1,4}}{_UNIT}\b")
_NEARBY = 600  # characters within which statistics count as one report
_SEARCH_LIMIT = 200_000  # characters at each end of each stream


def require_intended(format: str | None, output: Output, command: str, goal: str) -> None:
    """Raise NoMetric if the user seems to want a benchmark's result, and the guessed metric is not one.

    `format` is the format of the guess, or None if the guess is to time the whole command.
    """
    if format and format not in _TEST_FORMATS:
        return
    decoded = DecodedOutput.of(output)
    if format:
        override = "To count the tests anyway, set `name` to passed or failures"
    else:
        override = "To time the whole command anyway, set `name` to wall_time"

    reason = why_benchmarks_are_off(decoded.text)
    if reason:
        raise NoMetric(f"no benchmark was timed: {reason}. {override}")
    harness = _HARNESS_COMMAND.search(command)
    report_file = _REPORT_WRITTEN.search(decoded.text)
    if harness and report_file:
        raise NoMetric(f"the report went to a file; set `file` to its path, such as {report_file[1]}")
    line = None if format else _line_of_unknown_report(decoded)
    if line:
        raise NoMetric(
            f"the output looks like a benchmark's report ({line!r}), but is in no format that Referee reads. "
            "A harness may run faster code more often, so timing the whole command would say nothing. "
            f"Set `name` or `regex` to its figure, or `file` to a JSON export. {override}"
        )
    if harness:
        raise NoMetric(
            f"the command runs benchmarks ({harness[0].strip()!r}), but its output has no result of one. "
            f"Check its filter, and set `file` if it writes its report to one. {override}"
        )
    word = _ABOUT_SPEED.search(f"{goal}\n{command}")
    if format and word and _all_tests_pass(format, decoded):
        raise NoMetric(
            f"this seems to be about speed ({word[0]!r}), but the output has only a count of tests, and none fails. "
            "Are the benchmarks switched off or skipped? To time the whole command, set `name` to wall_time. "
            f"{override}"
        )


def why_benchmarks_are_off(text: str) -> str | None:
    if _DISABLED_BY_XDIST in text:
        return "xdist switches pytest-benchmark off; add `-n 0` to the command"
    return None


def _line_of_unknown_report(decoded: DecodedOutput) -> str | None:
    """Find a line that looks like a benchmark's result: a figure per iteration, or statistics of durations."""
    for text in decoded.parts.values():
        if len(text) >= 2 * _SEARCH_LIMIT:
            text = f"{text[:_SEARCH_LIMIT]}\n{text[-_SEARCH_LIMIT:]}"
        if match := _PER_ITERATION.search(text) or _find_statistics(text):
            line_start = text.rfind("\n", 0, match.start()) + 1
            start = max(line_start, match.start() - 60)
            excerpt = text[start : start + 200].partition("\n")[0]
            return " ".join(excerpt.split())[:100]
    return None


def _find_statistics(text: str) -> re.Match[str] | None:
    """Find a mean or a median that is near a duration, and near either a spread or two other statistics."""
    latest_by_kind: dict[str | None, re.Match[str]] = {}
    searched_up_to = 0  # no stretch of text is searched twice for a duration, which keeps this linear
    for match in _STATISTIC.finditer(text):
        latest_by_kind[match.lastgroup] = match
        window_start, window_end = match.start() - _NEARBY, match.end() + _NEARBY
        nearby = {kind: latest for kind, latest in latest_by_kind.items() if latest.start() > window_start}
        average = nearby.get("mean") or nearby.get("median")
        if average and ("spread" in nearby or len(nearby) > 2):
            if _DURATION.search(text, max(searched_up_to, window_start), window_end):
                return average
            searched_up_to = window_end - 20
    return None


def _all_tests_pass(format: str, decoded: DecodedOutput) -> bool:
    reading = read_as(format, decoded)
    failures = reading.rows[0].values.get("failures") if reading else None
    return failures is not None and not failures.number > 0
