"""tinybench's `console.table(bench.table())`, versions 2 to 6."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, iterations, rate, stray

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


def read(source: DecodedOutput) -> Reading | None:
    if "Task name" not in source.text and "Task Name" not in source.text:
        return None
    rows: list[ReportRow] = []
    columns: list[str] = []
    for line in map(str.strip, source.text.split("\n")):
        if line.startswith("└"):
            columns = []
        elif line.startswith("│"):
            cells = [cell.strip() for cell in line.split("│")]
            keys = [next((key for key, title in _COLUMNS.items() if title.fullmatch(cell)), "") for cell in cells]
            if "name" in keys and "mean" in keys:
                columns = keys
            elif columns:
                rows.append(_row(columns, cells) if len(cells) == len(columns) else stray(line))
    return Reading(rows, gives_way=True) if rows else None


def _row(columns: list[str], printed: list[str]) -> ReportRow:
    cells = {key: _unquoted(cell) for key, cell in zip(columns, printed, strict=True)}
    figures = {key: match[0] for key, cell in cells.items() if (match := _FIGURE.match(cell))}
    if "mean" not in figures:
        return ReportRow(cells["name"], problem=f"it did not finish ({cells.get('error') or 'no message'})")
    times = {key: duration(figures[key], "ns") for key in ("median", "mean") if key in figures}
    mean = times["mean"].number
    # Version 2 groups its ops/sec as the locale does, so there the rate comes from the mean.
    speed = rate(figures.get("throughput") or (mean and 1 / mean))
    values = {"time": times.get("median", times["mean"]), "throughput": speed} | times
    return ReportRow(cells["name"], values | iterations(figures.get("samples")))


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"`" else cell
