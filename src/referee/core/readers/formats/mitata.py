"""Reads mitata, versions 0.1 and 1: its table, its Markdown, and version 1's JSON."""

import re
from collections.abc import Iterator

from referee.core.readers.output import DecodedOutput, entries_with
from referee.core.readers.reading import Reading, ReportRow, ReportValue, duration, durations, iterations, orphan_row

OWN_LINES = r""  # its summaries and plots change with the timings, and have no fixed shape
_TIME = r"(?<![\d.'])(\d[\d.']*+) (ps|ns|[µμu]s|ms|s|m|h)\b"
_HEADER = re.compile(r"^(?:benchmark ++(?:avg \(min|time \(avg\))|\|[^|\n]++\| ++avg \| ++min \| ++p75 \|)", re.M)
_AVERAGE = re.compile(rf"{_TIME}/iter")
_TIMES = re.compile(_TIME)
_GROUP = re.compile(r"(?:\| )?• ([^|]*+)")
_ERROR = re.compile(r"[ |] error: (.*+)")


def read(output: DecodedOutput) -> Reading | None:
    rows = list(_from_json(output))
    if rows:
        return Reading(rows)
    if header := _HEADER.search(output.text):
        rows = list(_from_text(output.text[header.start() :].split("\n")))
    return Reading(rows, low_priority=True, hint="only mitata's JSON has the median") if rows else None


def _from_json(output: DecodedOutput) -> Iterator[ReportRow]:
    for report in output.json_objects("layout"):
        for benchmark in entries_with(report.get("benchmarks"), "alias"):
            group = report["layout"][benchmark["group"]]["name"] or ""
            for run in benchmark["runs"]:
                stats = run.get("stats")
                if stats:
                    keys = {key: key for key in ("min", "max", "p75", "p99")}
                    values = durations(stats, "ns", time="p50", median="p50", mean="avg", **keys)
                    yield ReportRow(str(run["name"]), values | iterations(stats.get("ticks")), str(group))
                else:
                    yield ReportRow(str(run["name"]), qualifier=str(group), problem="it threw")


def _from_text(lines: list[str]) -> Iterator[ReportRow]:
    group = ""
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        if average := _AVERAGE.search(line):
            name = line[: average.start()].strip("|` ")
            values = _values(line, next_line, average)
            yield ReportRow(name, values, group) if name else orphan_row(line)
        elif title := _GROUP.match(line):
            group = title[1].strip()
        elif error := _ERROR.search(line):
            name = line[: error.start()].strip("| ")
            if name:
                yield ReportRow(name, qualifier=group, problem=f"it threw ({error[1].strip('| ')})")


def _values(line: str, next_line: str, average: re.Match[str]) -> dict[str, ReportValue]:
    rest = line[average.end() :]
    if line.startswith("|"):  # Markdown
        columns = ["min", "p75", "p99", "max"]
    elif rest.lstrip().startswith("("):  # a table with one line for each benchmark
        columns = ["min", "max", "p75", "p99"]
    elif next_line.lstrip().startswith("("):  # a table with two
        columns = ["p75", "min", "max", "p99"]
        rest += f" {next_line}"
    else:
        columns = []
    printed = {"time": average.groups(), "mean": average.groups()}
    printed.update(zip(columns, _TIMES.findall(rest), strict=False))
    return {name: duration(figure.replace("'", ""), unit) for name, (figure, unit) in printed.items()}
