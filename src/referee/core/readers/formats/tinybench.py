"""Reads tinybench's `console.table(bench.table())`, versions 2 to 6."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, iterations, orphan_row, rate, reciprocal

OWN_LINES = r"[┌│├└]"
_COLUMNS = {
    "name": re.compile(r"Task [Nn]ame"),
    "median": re.compile(r"Latency med(?:ian)? \(ns\)"),
    "mean": re.compile(r"(?:Latency (?:avg|average)|Average Time) \(ns\)"),
    "throughput": re.compile(r"Throughput (?:avg|average) \(ops/s\)"),
    "samples": re.compile("Samples"),
    "error": re.compile("Error|Remarks"),
}
_FIGURE = re.compile(r"\d++(?:\.\d++)?+(?:e[-+]?\d++)?+(?![\d,.])")


def read(output: DecodedOutput) -> Reading | None:
    if "Task name" not in output.text and "Task Name" not in output.text:
        return None
    rows: list[ReportRow] = []
    columns: list[str] = []
    for line in map(str.strip, output.text.split("\n")):
        if line.startswith("└"):
            columns = []
        elif line.startswith("│"):
            cells = [cell.strip() for cell in line.split("│")]
            keys = [_column_key(cell) for cell in cells]
            if "name" in keys and "mean" in keys:
                columns = keys
            elif columns:
                rows.append(_row(columns, cells) if len(cells) == len(columns) else orphan_row(line))
    return Reading(rows, low_priority=True) if rows else None


def _column_key(title: str) -> str:
    return next((key for key, pattern in _COLUMNS.items() if pattern.fullmatch(title)), "")


def _row(columns: list[str], printed: list[str]) -> ReportRow:
    cells = {key: _unquoted(cell) for key, cell in zip(columns, printed, strict=True)}
    figures = {}
    for key, cell in cells.items():
        if match := _FIGURE.match(cell):
            figures[key] = match[0]
    if "mean" not in figures:
        return ReportRow(cells["name"], problem=f"it did not finish ({cells.get('error') or 'no message'})")
    times = {key: duration(figures[key], "ns") for key in ("median", "mean") if key in figures}
    mean = times["mean"].number
    # Version 2 groups its ops/sec as the locale does, so there the rate comes from the mean.
    throughput = rate(figures.get("throughput") or reciprocal(mean))
    values = {"time": times.get("median", times["mean"]), "throughput": throughput} | times
    return ReportRow(cells["name"], values | iterations(figures.get("samples")))


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"`" else cell
