"""Reads `vitest bench`: its tables, `--outputJson` up to version 4, and `--reporter=json` from version 5."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import (
    Reading,
    ReportRow,
    duration,
    durations,
    iterations,
    orphan_row,
    rate,
    reciprocal,
    unfinished_row,
)

OWN_LINES = r""  # all of it is vitest's report
_JSON_KEYS = {key: key for key in ("median", "mean", "min", "max", "p75", "p99")} | {"p99.5": "p995", "p99.9": "p999"}

_HEADER = re.compile(r"name ++hz ++min ++max ++mean ++p75 ++p99 ++p995 ++p999 ++rme ++samples")
_FIGURES = re.compile(r"(?<= )((?:[\d,]++\.\d++ ++){8})\S{1,2}?[\d.]++% ++(\d++)")
_MARGIN = re.compile(r"±[\d.]++% ++\d")
_TITLE = re.compile(r"( *+)([✓√❯×]) (?:\|bench\| | bench  )?(.*+)")  # without the default project's badge
_TITLE_END = re.compile(r"(?: \(\d++(?: tests?[^()]*+)?\))?(?: \d++ms)?$")
_COLUMNS = ("hz", "min", "max", "mean", "p75", "p99", "p99.5", "p99.9")
_THREW = "NaNx faster than "


def read(output: DecodedOutput) -> Reading | None:
    rows = list(_from_output_json(output)) or _from_reporter(output)
    if rows:
        return Reading(rows)
    rows = _from_tables(output.text)
    return Reading(rows, low_priority=True, hint="only vitest's JSON has the median") if rows else None


def _from_output_json(output: DecodedOutput) -> Iterator[ReportRow]:
    for file in output.json_entries("files", "groups"):
        for group in file["groups"]:
            for entry in group["benchmarks"]:
                yield _row_from_json(str(entry["name"]), str(group.get("fullName", "")), entry)


def _from_reporter(output: DecodedOutput) -> list[ReportRow]:
    rows, failed = [], []
    for file in output.json_entries("testResults", "assertionResults"):
        # The full path differs between the two commits, since each has a checkout of its own.
        file_name = str(file.get("name", "")).rpartition("/")[2]
        if file.get("status") == "failed" and not file["assertionResults"]:
            failed.append(ReportRow(file_name, problem="it did not load"))
        for test in file["assertionResults"]:
            if test["status"] == "failed":
                failed.append(ReportRow(str(test["title"]), qualifier=file_name, problem="its test failed"))
            for group in test.get("benchmarks", ()):
                rows += [_row_from_task(task, f"{file_name} > {group['name']}") for task in group["tasks"]]
    return rows + failed if rows else []


def _row_from_task(task: dict[str, Any], suite: str) -> ReportRow:
    if task.get("fromStore"):
        return ReportRow(str(task["name"]), qualifier=suite, problem="it is a stored result", skipped=True)
    latency = task["latency"]
    renamed = {"median": latency.get("p50"), "sampleCount": latency.get("samplesCount")}
    return _row_from_json(str(task["name"]), suite, latency | renamed | {"hz": task["throughput"]["mean"]})


def _row_from_json(name: str, suite: str, entry: dict[str, Any]) -> ReportRow:
    row = ReportRow(name, qualifier=suite, aliases=[f"{suite} > {name}"])
    if entry.get("mean") is None:
        row.problem = "it threw (it has no statistics)"
    else:
        main = "mean" if entry.get("median") is None else "median"
        row.values = durations(entry, "ms", time=main) | {"throughput": rate(entry["hz"])}
        row.values |= durations(entry, "ms", **_JSON_KEYS) | iterations(entry.get("sampleCount"))
    return row


def _from_tables(text: str) -> list[ReportRow]:
    if not _HEADER.search(text):
        return []
    tables, _, summary = text.partition("BENCH  Summary")
    rows = []
    titles: dict[int, str] = {}  # the headings above the current line, by indentation
    for line in tables.split("\n"):
        if figures := _FIGURES.search(line):
            if "(baseline)" in line[figures.end() :]:  # --compare's stored result
                continue
            name = line[: figures.start()].strip()
            suite = " > ".join(titles.values())
            rows.append(_row_from_table(name, suite, *figures.groups()) if name else orphan_row(line))
        elif title := _TITLE.match(line):
            indentation, status, heading = title.groups()
            name = _TITLE_END.sub("", heading.strip())
            titles = {depth: outer for depth, outer in titles.items() if depth < len(indentation)}
            titles[len(indentation)] = name
            if status == "×":
                rows.append(ReportRow(name, problem="its test failed"))
        elif _MARGIN.search(line):
            rows.append(orphan_row(line))
    return rows + _rows_only_in_summary(summary, {row.name for row in rows})


def _row_from_table(name: str, suite: str, figures: str, samples: str) -> ReportRow:
    cells = dict(zip(_COLUMNS, figures.split(), strict=True))
    throughput = rate(cells.pop("hz"))
    # Times have four decimals of a millisecond, which leaves a fast benchmark one digit. The rate has many.
    values = {"time": duration(reciprocal(throughput.number)), "throughput": throughput}
    values |= {column: duration(cell, "ms") for column, cell in cells.items()}
    values |= iterations(samples)
    if name.startswith("· "):  # up to version 4, where the rate is that of the mean
        name = name.removeprefix("· ").strip()
        values["mean"] = values["time"]
    else:
        values["mean"] = replace(values["mean"], coarse=values["mean"].number < 1e-5)
    if not int(samples):
        return ReportRow(name, qualifier=suite, problem="it has no samples")
    return ReportRow(name, values, suite, aliases=[f"{suite} > {name}"])


def _rows_only_in_summary(summary: str, shown: set[str]) -> list[ReportRow]:
    """Up to version 4, a benchmark that throws takes its group's table with it, and only the summary names it."""
    missing = []
    for line in summary.split("\n"):
        if _THREW in line:
            missing.append(ReportRow(line.partition(_THREW)[2].strip(), problem="it threw"))
        elif re.match(r"  \S.* - \S", line) and not any(line[2:].startswith(f"{name} - ") for name in shown):
            missing.append(unfinished_row(line.partition(" - ")[0].strip()))
    return missing
