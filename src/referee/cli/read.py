"""`referee read` and `referee gate`: a tool's report on its own, with no series."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from json import dumps
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from referee.configs.conditions import parse_gain
from referee.configs.errors import SetupError
from referee.configs.units import format_value, parse_quantity

if TYPE_CHECKING:
    from referee.core.readers import Output
    from referee.core.readers.value_listing import InventoryEntry

File = Annotated[str, Parameter(allow_leading_hyphen=True)]
Flag = Annotated[bool, Parameter(negative="")]
_MAX_TABLE_LINES = 500


def read(
    file: File,
    *,
    format: str | None = None,
    benchmark: str | None = None,
    name: str | None = None,
    regex: str | None = None,
    path: str | None = None,
    json: Flag = False,
) -> int:
    """Show what Referee reads from a tool's output.

    Parameters
    ----------
    file
        The saved output, or - for standard input.
    format
        The output's format, where it cannot be recognised.
    benchmark
        The benchmark to read. Where a name repeats, add its package or parameters: "hash [size=100]".
    name
        The value to read, such as time, p99, allocated_bytes or failed. Default: the format's main one.
    regex
        A regular expression whose first group is the value.
    path
        A JMESPath expression that picks the value from JSON.
    json
        Print one value as {"value", "unit", "better"}, in seconds, bytes, per second, count or percent.
    """
    from referee.core.readers import NoMetric, extract
    from referee.core.readers.errors import listing
    from referee.core.readers.metric_choice import select
    from referee.core.readers.value_listing import InventoryEntry, list_values

    output = _load(file)
    try:
        if not (json or name):
            _print_table(list_values(output, format=format, benchmark=benchmark, regex=regex, path=path))
            return 0
        choice = select(output, name=name, format=format, benchmark=benchmark, regex=regex, path=path)
        if choice is None:
            names = listing(entry.name for entry in list_values(output))
            raise NoMetric(f"it has several values; pass --name with one of {names}")
        if json and len(choice.rows) > 1:
            raise NoMetric(f"it has several benchmarks; pass --benchmark with one of {listing(choice.rows)}")
        values = extract(choice, output).values
    except NoMetric as error:
        raise SetupError(f"No value in {_source_name(file)}: {error}.") from None

    # Lower is benchstat's default for a custom unit. A series does not rely on that: it asks for the direction.
    better = choice.better or ("lower" if choice.format == "go" else None)
    if json:
        print(dumps({"value": values[choice.rows[0]], "unit": choice.unit, "better": better}))
    else:
        entries = [
            InventoryEntry(choice.format, row, choice.name, format_value(value, choice.unit), better or "")
            for row, value in values.items()
        ]
        _print_table(entries)
    return 0


def gate(
    file: File,
    base_row: str,
    candidate_row: str,
    *,
    min_speedup: str = "1.02",
    max_extra_bytes: str | None = None,
    format: str | None = None,
    name: str | None = None,
    json: Flag = False,
) -> int:
    """ACCEPT (exit 0) or REJECT (exit 1) from two benchmarks in one report.

    Parameters
    ----------
    file
        The report, or - for standard input.
    base_row
        The benchmark to beat.
    candidate_row
        The benchmark on trial.
    min_speedup
        The least speed-up to accept: 1.5, 1.5x or 50%.
    max_extra_bytes
        How much more the candidate may allocate per operation: 64, 1KiB or unlimited. Default: nothing.
    format
        The report's format, where it cannot be recognised.
    name
        The duration or rate to compare. Default: the format's main one, which is the median where it has one.
    json
        Print the verdict as JSON.
    """
    from referee.core.operations.gate import judge_rows
    from referee.core.readers import NoMetric

    speedup = _parse_speedup(str(min_speedup))
    extra_bytes = None if max_extra_bytes is None else _parse_bytes(str(max_extra_bytes))
    output = _load(file)
    try:
        verdict = judge_rows(
            output, base_row, candidate_row, min_speedup=speedup, max_extra_bytes=extra_bytes, format=format, name=name
        )
    except NoMetric as error:
        raise SetupError(f"No verdict from {_source_name(file)}: {error}.") from None

    decision = "ACCEPT" if verdict.accepted else "REJECT"
    if json:
        print(dumps({"verdict": decision, "decision": "keep" if verdict.accepted else "discard"} | asdict(verdict)))
    else:
        print(f"{decision}: {verdict.explanation}")
        print(_benchmark_line(verdict.base, format_value(verdict.before, verdict.unit), verdict.allocated_before))
        print(_benchmark_line(verdict.candidate, format_value(verdict.after, verdict.unit), verdict.allocated_after))
    return 0 if verdict.accepted else 1


def _benchmark_line(name: str, value: str, allocated: float | None) -> str:
    memory = "allocations not reported" if allocated is None else f"{format_value(allocated, 'bytes')} allocated"
    return f"  {_printable(name)}: {value}, {memory}"


def _parse_speedup(text: str) -> float:
    try:
        gain = parse_gain(text)
    except ValueError as error:
        raise SetupError(f"--min-speedup: {error}.") from None
    factor = 1 + gain.value if gain.kind == "fraction" else gain.value
    if gain.unit or factor <= 0:
        raise SetupError(f"--min-speedup: {text!r} is not a speed-up; write one such as 1.5, 1.5x or 50%.")
    return factor


def _parse_bytes(text: str) -> float:
    if text.strip().lower() == "unlimited":
        return float("inf")
    try:
        quantity = parse_quantity(text)
    except ValueError as error:
        raise SetupError(f"--max-extra-bytes: {error}.") from None
    if quantity.unit not in (None, "bytes") or quantity.value < 0:
        raise SetupError(f"--max-extra-bytes: {text!r} is not a size; write one such as 64 or 1KiB.")
    return quantity.value


def _load(file: str) -> "Output":
    from referee.core.readers import MAX_BYTES, Output

    # One byte past the limit is enough for the readers to refuse it.
    try:
        if file == "-":
            return Output(sys.stdin.buffer.read(MAX_BYTES + 1))
        with open(file, "rb") as stream:
            return Output(b"", files={str(file): stream.read(MAX_BYTES + 1)})
    except OSError as error:
        raise SetupError(
            f"Cannot read {file}: {error.strerror}. Give a tool's saved output, or - to pipe it in."
        ) from None


def _source_name(file: str) -> str:
    return "standard input" if file == "-" else str(file)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text[:300])


def _print_table(entries: "Sequence[InventoryEntry]") -> None:
    lines: list[tuple[str, ...]] = [("format", "benchmark", "name", "value", "better")]
    lines += [tuple(map(_printable, entry)) for entry in entries[:_MAX_TABLE_LINES]]
    # A column that has only its heading is left out.
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    for cells in zip(*columns, strict=True):
        print("  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip())
    if len(entries) > _MAX_TABLE_LINES:
        print(f"and {len(entries) - _MAX_TABLE_LINES} more; narrow them with --benchmark or --name")
