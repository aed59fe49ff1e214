"""Decides in which formats to read an output, and in what order, and whether a run's exit status is a failure."""

import re
from collections.abc import Iterator
from contextlib import suppress

from referee.configs.errors import SetupError
from referee.core.readers import regex_and_path
from referee.core.readers.errors import Crashed, NoMetric
from referee.core.readers.lookup import find_name
from referee.core.readers.output import DecodedOutput, Output
from referee.core.readers.reading import Reading, ReportRow
from referee.core.readers.registry import FORMATS, INCIDENTAL_TOOLS, TOOLS, read_as, recognise

_TIMED_OUT = re.compile(r"""\btime(?:d[_ ]?)?out["']?[ \t]*+[:=][ \t]*+["']?true\b""", re.I)


def resolve_format(format: str | None, regex: str | None, path: str | None) -> str | None:
    """Check that these three settings agree, and return the format that they ask for, if any."""
    implied = None
    if regex:
        implied = "regex"
    elif path:
        implied = "json"
    format = format.lower() if format else implied
    if format and format not in FORMATS:
        raise SetupError(f"There is no format {format!r}. The formats are {', '.join(FORMATS)}.")
    if (regex and path) or (implied and format != implied):
        raise SetupError("Give only one of `format`, `regex` and `path`: each is a way to read the output.")
    if format in ("regex", "json") and not implied:
        missing_key = "regex" if format == "regex" else "path"
        raise SetupError(f"The format {format} needs `{missing_key}` as well.")
    return format


def readings(
    decoded: DecodedOutput, format: str | None, name: str | None, regex: str | None, path: str | None
) -> Iterator[tuple[str, Reading]]:
    """Yield the reading in the given format, or else every reading of the output, best first, each with its format."""
    if regex:
        yield "regex", regex_and_path.by_regex(decoded, regex, name or "value")
    elif path:
        default_name = path if re.fullmatch(r"[\w.]+", path) else "value"
        yield "json", regex_and_path.by_path(decoded, path, name or default_name)
    elif format:
        reading = read_as(format, decoded)
        if reading and format == "number" and name:
            reading = Reading([ReportRow(values={name: reading.rows[0].values["value"]})])
        if reading:
            yield format, reading
    else:
        yield from _by_precedence(decoded, name)


def _by_precedence(decoded: DecodedOutput, name: str | None) -> Iterator[tuple[str, Reading]]:
    def in_format(format: str) -> list[tuple[str, Reading]]:
        reading = read_as(format, decoded)
        return [(format, reading)] if reading else []

    if name:  # a METRIC line with the very name that was asked for beats a tool's value of that name
        yield from in_format("metric")

    reports, low_priority_reports, incidental_counts = [], [], []
    for format, reading in recognise(decoded):
        if format in INCIDENTAL_TOOLS:
            incidental_counts.append((format, reading))
        elif reading.low_priority:
            low_priority_reports.append((format, reading))
        else:
            reports.append((format, reading))

    yield from reports
    if not name:
        yield from in_format("metric-rows") or in_format("metric")
    yield from low_priority_reports

    text = in_format("text")
    if name:
        text_has_name = any(find_name(reading.rows[0], name, synonyms=False) for _, reading in text)
        # When a tool reports problems, what looks like `name: value` can be a line of code that it quotes.
        has_problems = any(reading.valid_exit_codes for _, reading in incidental_counts)
        text_first = text_has_name and not has_problems
    else:
        text_first = True
    yield from text + incidental_counts if text_first else incidental_counts + text

    if name == "time":
        yield from in_format("metric-rows")


def require_valid_run(format: str, reading: Reading, decoded: DecodedOutput, exit_code: int) -> None:
    """Raise if the run's exit status, or a timeout that it reports, makes its values invalid."""
    if exit_code and exit_code not in reading.valid_exit_codes:
        meaning = f", which for {format} means that there is no valid measurement" if format in TOOLS else ""
        raise Crashed(f"the command exited with status {exit_code}{meaning}")
    if format in TOOLS:
        return
    if match := _TIMED_OUT.search(decoded.text):
        raise NoMetric(f"the output says that the run timed out: {match[0][:60]!r}")


def as_crash_if_failed(error: NoMetric, output: Output, chosen_format: str | None = None) -> NoMetric:
    """Turn a missing value into a crash if the run failed, unless its exit status is normal for the tool."""
    if not output.exit_code or isinstance(error, Crashed):
        return error
    with suppress(NoMetric):
        for format, reading in recognise(DecodedOutput.of(output)):
            is_relevant = not reading.low_priority or chosen_format in (None, format)
            if is_relevant and output.exit_code in reading.valid_exit_codes:
                return error
    return Crashed(f"the command exited with status {output.exit_code}, and {error}")
