"""pytest-benchmark's `--benchmark-json`, or its table in the terminal."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, durations, iterations, number, rate

OWN_LINES = r""  # all of it is pytest's report
_TABLE = re.compile(r"^Name \(time in (\w++)\) ++(.*+)\n-++ *+\n((?:[^-\n].*+\n)++)", re.M)
_RATIO = re.compile(r"\((?:[<>]?[\d.,]++|inf)\)")
_STORED = re.compile(r" \(\d{4}(?:_[^()]*+)?\)$")
_OPS = {"(Kops/s)": 1e3, "(Mops/s)": 1e6}


def read(source: DecodedOutput) -> Reading | None:
    rows = list(_from_json(source)) or _without_twins(list(_from_table(source)))
    return Reading(rows, exits={1}) if rows else None


def _from_json(source: DecodedOutput) -> Iterator[ReportRow]:
    for entry in source.entries("benchmarks", "stats"):
        stats, full = entry["stats"], str(entry.get("fullname", ""))
        values = durations(stats, "s", time="median", median="median", mean="mean", min="min", max="max")
        if "ops" in stats:
            values["throughput"] = rate(stats["ops"])
        values |= _calls(stats.get("rounds"), stats.get("iterations"))
        yield ReportRow(str(entry["name"]), values, full.removesuffix(f"::{entry['name']}"), aliases=[full])


def _without_twins(rows: list[ReportRow]) -> list[ReportRow]:
    """The table leaves out the file and is sorted by time, so nothing tells two rows of one name apart."""
    times = Counter(row.name for row in rows)
    twin = "several tests have this name; use --benchmark-json or --benchmark-name=long"
    return list({row.name: ReportRow(row.name, problem=twin) if times[row.name] > 1 else row for row in rows}.values())


def _from_table(source: DecodedOutput) -> Iterator[ReportRow]:
    for unit, header, body in _TABLE.findall(source.text):
        columns = [column for column in header.split() if column not in _OPS]
        factor = next((factor for label, factor in _OPS.items() if label in header), 1)
        for line in body.splitlines():
            name, _, figures = line.partition("  ")
            if _STORED.search(name):  # --benchmark-compare lists earlier runs beside this one
                continue
            cells = dict(zip(columns, _RATIO.sub("", figures).split(), strict=True))
            main = next((column for column in ("Median", "Mean", "Min") if column in cells), "")
            values = durations(cells, unit, time=main, median="Median", mean="Mean", min="Min", max="Max")
            values |= {"throughput": rate(cells["OPS"], factor)} if "OPS" in cells else {}
            values |= _calls(cells.get("Rounds"), cells.get("Iterations"))
            yield ReportRow(name.removesuffix(" (NOW)"), values, aliases=[name])


def _calls(rounds: Any, in_each: Any) -> dict[str, ReportValue]:
    return iterations(number(rounds) * number(in_each) if rounds and in_each else None)
