"""Everything that an output holds, for a person to look at."""

from typing import NamedTuple

from referee.configs.units import format_value
from referee.core.readers.errors import NoMetric
from referee.core.readers.lookup import fault_of, find_row, labelled
from referee.core.readers.metric_choice import readings, resolve_format
from referee.core.readers.output import DecodedOutput, Output
from referee.core.readers.registry import TOOLS


class InventoryEntry(NamedTuple):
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
    """Each value, or why there is none. Raises NoMetric if not one of them is a result."""
    format = resolve_format(format, regex, path)
    source = DecodedOutput.of(output, expected=format is not None)
    found = list(readings(source, format, None, regex, path))
    if any(name in TOOLS for name, _ in found):
        found = [(name, reading) for name, reading in found if name != "text"]  # the tool's own lines again
    elif not found and not format:
        found = list(readings(source, "number", None, None, None))
    if benchmark:
        found = [(name, reading) for name, reading in found if any(row.name for row in reading.rows)] or found

    entries, faults, results = [], [], 0
    for kind, reading in found[:1] if benchmark else found:
        for label, row in [find_row(reading, benchmark)] if benchmark else labelled(reading):
            if row.problem:
                faults.append(f"{label or 'the report'} has no result: {row.problem}")
                entries += [] if row.skipped else [InventoryEntry(kind, label, "", f"none: {row.problem}")]
                continue
            for name, value in row.values.items():
                shown = format_value(value.number, value.unit) if not (fault := fault_of(name, value)) else ""
                shown += f"/{value.out_of:g}" if value.out_of else ""
                entries.append(
                    InventoryEntry(kind, label, name, f"none: it {fault}" if fault else shown, value.better or "")
                )
                faults += [f"{name!r} {fault}"] if fault else []
                results += not fault
    if not results:
        raise NoMetric("; ".join(faults[:5]) or _unknown(source, format))
    return entries


def _unknown(source: DecodedOutput, format: str | None) -> str:
    if not source.text.strip():
        return "it is empty"
    if format:
        return f"it is not in the {format} format; leave the format out to have it recognised"
    return "it is in no known format, and holds no number; a regex or a JSON path can read other output"
