"""Reads pytest-benchmark's `--benchmark-json`, or its table in the terminal."""

import re
from collections.abc import Iterator
from typing import Any

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, durations, iterations, number, rate

OWN_LINES = r""  # all of it is pytest's report
_TABLE = re.compile(r"^Name \(time in (\w++)\) ++(.*+)\n-++ *+\n((?:[^-\n].*+\n)++)", re.M)
_RATIO = re.compile(r"\((?:[<>]?[\d.,]++|inf)\)")
_STORED = re.compile(r" \(\d{4}(?:_[^()]*+)?\)$")
_OPS = {"(Kops/s)": 1e3, "(Mops/s)": 1e6}


def read(output: DecodedOutput) -> Reading | None:
    rows = list(_from_json(output)) or _refuse_duplicates(list(_from_table(output)))
    return Reading(rows, valid_exit_codes={1}) if rows else None


def _from_json(output: DecodedOutput) -> Iterator[ReportRow]:
    for entry in output.json_entries("benchmarks", "stats"):
        stats, full_name = entry["stats"], str(entry.get("fullname", ""))
        values = durations(stats, "s", time="median", median="median", mean="mean", min="min", max="max")
        if "ops" in stats:
            values["throughput"] = rate(stats["ops"])
        values |= _calls(stats.get("rounds"), stats.get("iterations"))
        yield ReportRow(str(entry["name"]), values, full_name.removesuffix(f"::{entry['name']}"), aliases=[full_name])


def _refuse_duplicates(rows: list[ReportRow]) -> list[ReportRow]:
    """The table leaves out the file and is sorted by time, so nothing tells two rows of one name apart."""
    by_name: dict[str, ReportRow] = {}
    problem = "several tests have this name; use --benchmark-json or --benchmark-name=long"
    for row in rows:
        by_name[row.name] = ReportRow(row.name, problem=problem) if row.name in by_name else row
    return list(by_name.values())


def _from_table(output: DecodedOutput) -> Iterator[ReportRow]:
    for unit, header, body in _TABLE.findall(output.text):
        columns = [column for column in header.split() if column not in _OPS]
        factor = next((factor for label, factor in _OPS.items() if label in header), 1)
        for line in body.splitlines():
            name, _, figures = line.partition("  ")
            if _STORED.search(name):  # --benchmark-compare lists earlier runs beside this one
                continue
            cells = dict(zip(columns, _RATIO.sub("", figures).split(), strict=True))
            main = next((column for column in ("Median", "Mean", "Min") if column in cells), "")
            values = durations(cells, unit, time=main, median="Median", mean="Mean", min="Min", max="Max")
            if "OPS" in cells:
                values["throughput"] = rate(cells["OPS"], factor)
            values |= _calls(cells.get("Rounds"), cells.get("Iterations"))
            yield ReportRow(name.removesuffix(" (NOW)"), values, aliases=[name])


def _calls(rounds: Any, calls_per_round: Any) -> dict[str, ReportValue]:
    return iterations(number(rounds) * number(calls_per_round) if rounds and calls_per_round else None)
