"""mitata, versions 0.1 and 1: its table, its Markdown, and version 1's JSON."""

import re
from collections.abc import Iterator

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, durations, iterations, stray

OWN_LINES = r""  # its summaries and plots change with the timings, and have no fixed shape
_TIME = r"(?<![\d.'])(\d[\d.']*+) (ps|ns|[µμu]s|ms|s|m|h)\b"
_HEADER = re.compile(r"^(?:benchmark ++(?:avg \(min|time \(avg\))|\|[^|\n]++\| ++avg \| ++min \| ++p75 \|)", re.M)
_AVERAGE = re.compile(rf"{_TIME}/iter")
_TIMES = re.compile(_TIME)
_GROUP = re.compile(r"(?:\| )?• ([^|]*+)")
_ERROR = re.compile(r"[ |] error: (.*+)")


def read(source: DecodedOutput) -> Reading | None:
    if rows := list(_from_json(source)):
        return Reading(rows)
    header = _HEADER.search(source.text)
    rows = list(_from_text(source.text[header.start() :].split("\n"))) if header else []
    return Reading(rows, gives_way=True, hint="only mitata's JSON has the median") if rows else None


def _from_json(source: DecodedOutput) -> Iterator[ReportRow]:
    for report in source.objects("layout"):
        for benchmark in DecodedOutput.listed(report.get("benchmarks"), "alias"):
            group = report["layout"][benchmark["group"]]["name"] or ""
            for run in benchmark["runs"]:
                if stats := run.get("stats"):
                    keys = {key: key for key in ("min", "max", "p75", "p99")}
                    values = durations(stats, "ns", time="p50", median="p50", mean="avg", **keys)
                    yield ReportRow(str(run["name"]), values | iterations(stats.get("ticks")), str(group))
                else:
                    yield ReportRow(str(run["name"]), qualifier=str(group), problem="it threw")


def _from_text(lines: list[str]) -> Iterator[ReportRow]:
    group = ""
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        if average := _AVERAGE.search(line):
            rest = line[average.end() :]
            if line.startswith("|"):
                order = ["min", "p75", "p99", "max"]
            elif rest.lstrip().startswith("("):
                order = ["min", "max", "p75", "p99"]
            else:
                order = ["p75", "min", "max", "p99"] if below.lstrip().startswith("(") else []
                rest += f" {below}"
            figures = [average.groups(), average.groups(), *_TIMES.findall(rest)]
            pairs = zip(["time", "mean", *order], figures, strict=False)
            values = {key: duration(figure.replace("'", ""), unit) for key, (figure, unit) in pairs}
            name = line[: average.start()].strip("|` ")
            yield ReportRow(name, values, group) if name else stray(line)
        elif title := _GROUP.match(line):
            group = title[1].strip()
        elif (error := _ERROR.search(line)) and (name := line[: error.start()].strip("| ")):
            yield ReportRow(name, qualifier=group, problem=f"it threw ({error[1].strip('| ')})")
