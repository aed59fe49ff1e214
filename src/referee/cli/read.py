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
    from referee.core.readers.inventory import InventoryEntry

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
        The row to read. Where a name repeats, add its package or parameters: "hash [size=100]".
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
    from referee.core.readers.inventory import InventoryEntry, list_values
    from referee.core.readers.metric_choice import select

    output = _load(file)
    try:
        if not (json or name):
            _print_table(list_values(output, format=format, benchmark=benchmark, regex=regex, path=path))
            return 0
        choice = select(output, name=name, format=format, benchmark=benchmark, regex=regex, path=path)
        if choice is None:
            found = listing(entry.name for entry in list_values(output))
            raise NoMetric(f"it has several values; pass --name with one of {found}")
        if json and len(choice.rows) > 1:
            raise NoMetric(f"it has several benchmarks; pass --benchmark with one of {listing(choice.rows)}")
        values = extract(choice, output).values
    except NoMetric as error:
        raise SetupError(f"No value in {_title(file)}: {error}.") from None

    # benchstat's default for a custom unit. A series does not rely on it: it asks for the direction.
    better = choice.better or ("lower" if choice.format == "go" else None)
    if json:
        print(dumps({"value": values[choice.rows[0]], "unit": choice.unit, "better": better}))
    else:
        shown = {row: format_value(value, choice.unit) for row, value in values.items()}
        _print_table(
            [InventoryEntry(choice.format, row, choice.name, value, better or "") for row, value in shown.items()]
        )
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
    """ACCEPT (exit 0) or REJECT (exit 1) from two rows of one benchmark report.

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

    least, extra = _speedup(str(min_speedup)), None if max_extra_bytes is None else _bytes(str(max_extra_bytes))
    try:
        verdict = judge_rows(
            _load(file), base_row, candidate_row, min_speedup=least, max_extra_bytes=extra, format=format, name=name
        )
    except NoMetric as error:
        raise SetupError(f"No verdict from {_title(file)}: {error}.") from None

    word = "ACCEPT" if verdict.accepted else "REJECT"
    if json:
        print(dumps({"verdict": word, "decision": "keep" if verdict.accepted else "discard"} | asdict(verdict)))
    else:
        print(f"{word}: {verdict.explanation}")
        for row, value, allocated in (
            (verdict.base, verdict.before, verdict.allocated_before),
            (verdict.candidate, verdict.after, verdict.allocated_after),
        ):
            memory = (
                "allocations not reported" if allocated is None else f"{format_value(allocated, 'bytes')} allocated"
            )
            print(f"  {_printable(row)}: {format_value(value, verdict.unit)}, {memory}")
    return 0 if verdict.accepted else 1


def _speedup(text: str) -> float:
    try:
        gain = parse_gain(text)
    except ValueError as error:
        raise SetupError(f"--min-speedup: {error}.") from None
    factor = 1 + gain.value if gain.kind == "fraction" else gain.value
    if gain.unit or factor <= 0:
        raise SetupError(f"--min-speedup: {text!r} is no speed-up; write one such as 1.5, 1.5x or 50%.")
    return factor


def _bytes(text: str) -> float:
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


def _title(file: str) -> str:
    return "standard input" if file == "-" else str(file)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text[:300])


def _print_table(entries: "Sequence[InventoryEntry]") -> None:
    lines: list[tuple[str, ...]] = [("format", "benchmark", "name", "value", "better")]
    lines += [(*map(_printable, entry),) for entry in entries[:_MAX_TABLE_LINES]]
    used = [column for column in zip(*lines, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in used]
    for cells in zip(*used, strict=True):
        print("  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip())
    if len(entries) > _MAX_TABLE_LINES:
        print(f"and {len(entries) - _MAX_TABLE_LINES} more; narrow them with --benchmark or --name")
