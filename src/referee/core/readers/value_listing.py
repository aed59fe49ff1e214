"""Lists every value in an output, for `referee read`."""

from typing import NamedTuple

from referee.configs.units import format_value
from referee.core.readers.errors import NoMetric
from referee.core.readers.format_detection import readings, resolve_format
from referee.core.readers.lookup import find_row, labelled_rows, why_invalid
from referee.core.readers.output import DecodedOutput, Output
from referee.core.readers.reading import Reading, ReportValue
from referee.core.readers.registry import TOOLS


class InventoryEntry(NamedTuple):
    """One line of the table that `referee read` prints."""

    format: str
    row: str
    name: str
    value: str
    better: str = ""


def list_values(
    output: Output,
    *,
    format: str | None = None,
    benchmark: str | None = None,
    regex: str | None = None,
    path: str | None = None,
) -> list[InventoryEntry]:
    """List each value, or why it is invalid. Raise NoMetric if none is valid."""
    format = resolve_format(format, regex, path)
    decoded = DecodedOutput.of(output, format_known=format is not None)
    by_format = _readings_by_format(decoded, format, regex, path)
    if benchmark:
        with_named_rows = [(name, reading) for name, reading in by_format if any(row.name for row in reading.rows)]
        by_format = (with_named_rows or by_format)[:1]

    entries = []
    problems = []
    any_valid = False
    for reading_format, reading in by_format:
        rows = [find_row(reading, benchmark)] if benchmark else labelled_rows(reading)
        for label, row in rows:
            if row.problem:
                problems.append(f"{label or 'the report'} has no result: {row.problem}")
                if not row.skipped:
                    entries.append(InventoryEntry(reading_format, label, "", f"none: {row.problem}"))
                continue
            for name, value in row.values.items():
                problem = why_invalid(name, value)
                if problem:
                    problems.append(f"{name!r} {problem}")
                    shown = f"none: it {problem}"
                else:
                    any_valid = True
                    shown = _display(value)
                entries.append(InventoryEntry(reading_format, label, name, shown, value.better or ""))
    if not any_valid:
        raise NoMetric("; ".join(problems[:5]) or _why_unreadable(decoded, format))
    return entries


def _readings_by_format(
    decoded: DecodedOutput, format: str | None, regex: str | None, path: str | None
) -> list[tuple[str, Reading]]:
    by_format = list(readings(decoded, format, None, regex, path))
    if any(name in TOOLS for name, _ in by_format):
        # Reading it as text would only repeat the tool's own lines.
        return [(name, reading) for name, reading in by_format if name != "text"]
    if not by_format and not format:
        return list(readings(decoded, "number", None, None, None))
    return by_format


def _display(value: ReportValue) -> str:
    shown = format_value(value.number, value.unit)
    return f"{shown}/{value.out_of:g}" if value.out_of else shown


def _why_unreadable(decoded: DecodedOutput, format: str | None) -> str:
    if not decoded.text.strip():
        return "it is empty"
    if format:
        return f"it is not in the {format} format; leave the format out to have it recognised"
    return "it is in no known format, and holds no number; a regex or a JSON path can read other output"
