"""`vitest bench`: its tables, `--outputJson` up to version 4, and `--reporter=json` from version 5."""

from collections.abc import Iterator
from typing import Any

from referee.core.readers.formats import vitest_table
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, durations, iterations, rate

OWN_LINES = r""  # all of it is vitest's report
_KEYS = {key: key for key in ("median", "mean", "min", "max", "p75", "p99")} | {"p99.5": "p995", "p99.9": "p999"}


def read(source: DecodedOutput) -> Reading | None:
    if rows := list(_from_output_json(source)) or _from_reporter(source):
        return Reading(rows)
    rows = vitest_table.rows(source.text)
    return Reading(rows, gives_way=True, hint="only vitest's JSON has the median") if rows else None


def _from_output_json(source: DecodedOutput) -> Iterator[ReportRow]:
    for file in source.entries("files", "groups"):
        for group in file["groups"]:
            for entry in group["benchmarks"]:
                yield _row(str(entry["name"]), str(group.get("fullName", "")), entry)


def _from_reporter(source: DecodedOutput) -> list[ReportRow]:
    rows, failed = [], []
    for file in source.entries("testResults", "assertionResults"):
        # The path is absolute, and each side has a checkout of its own.
        place = str(file.get("name", "")).rpartition("/")[2]
        if file.get("status") == "failed" and not file["assertionResults"]:
            failed.append(ReportRow(place, problem="it did not load"))
        for test in file["assertionResults"]:
            if test["status"] == "failed":
                failed.append(ReportRow(str(test["title"]), qualifier=place, problem="its test failed"))
            for group in test.get("benchmarks", ()):
                rows += [_task(task, f"{place} > {group['name']}") for task in group["tasks"]]
    return rows + failed if rows else []


def _task(task: dict[str, Any], suite: str) -> ReportRow:
    if task.get("fromStore"):
        return ReportRow(str(task["name"]), qualifier=suite, problem="it is a stored result", skipped=True)
    latency = task["latency"]
    renamed = {"median": latency.get("p50"), "sampleCount": latency.get("samplesCount")}
    return _row(str(task["name"]), suite, latency | renamed | {"hz": task["throughput"]["mean"]})


def _row(name: str, suite: str, entry: dict[str, Any]) -> ReportRow:
    row = ReportRow(name, qualifier=suite, aliases=[f"{suite} > {name}"])
    if entry.get("mean") is None:
        row.problem = "it threw (it has no statistics)"
    else:
        main = "mean" if entry.get("median") is None else "median"
        row.values = durations(entry, "ms", time=main) | {"throughput": rate(entry["hz"])}
        row.values |= durations(entry, "ms", **_KEYS) | iterations(entry.get("sampleCount"))
    return row
