"""The tables that `vitest bench` prints."""

import re
from dataclasses import replace

from referee.core.readers.reading import ReportRow, duration, durations, iterations, rate, stray, unfinished

_HEADER = re.compile(r"name ++hz ++min ++max ++mean ++p75 ++p99 ++p995 ++p999 ++rme ++samples")
_FIGURES = re.compile(r"(?<= )((?:[\d,]++\.\d++ ++){8})\S{1,2}?[\d.]++% ++(\d++)")
_MARGIN = re.compile(r"±[\d.]++% ++\d")
_TITLE = re.compile(r"( *+)([✓√❯×]) (?:\|bench\| | bench  )?(.*+)")  # less the default project's badge
_TITLE_END = re.compile(r"(?: \(\d++(?: tests?[^()]*+)?\))?(?: \d++ms)?$")
_COLUMNS = ("hz", "min", "max", "mean", "p75", "p99", "p99.5", "p99.9")
_THREW = "NaNx faster than "


def rows(text: str) -> list[ReportRow]:
    if not _HEADER.search(text):
        return []
    tables, _, summary = text.partition("BENCH  Summary")
    found: list[ReportRow] = []
    titles: dict[int, str] = {}  # by indentation
    for line in tables.split("\n"):
        if figures := _FIGURES.search(line):
            name = line[: figures.start()].strip()
            if "(baseline)" not in line[figures.end() :]:  # --compare's stored result
                found.append(_row(name, " > ".join(titles.values()), *figures.groups()) if name else stray(line))
        elif title := _TITLE.match(line):
            depth, name = len(title[1]), _TITLE_END.sub("", title[3].strip())
            titles = {above: each for above, each in titles.items() if above < depth} | {depth: name}
            found += [ReportRow(name, problem="its test failed")] if title[2] == "×" else []
        elif _MARGIN.search(line):
            found.append(stray(line))
    return found + _missing(summary, {row.name for row in found})


def _row(name: str, suite: str, figures: str, samples: str) -> ReportRow:
    cells = dict(zip(_COLUMNS, figures.split(), strict=True))
    speed = rate(cells.pop("hz"))
    # Times have four decimals of a millisecond, which leaves a fast benchmark one digit. The rate has many.
    values = {"time": duration(speed.number and 1 / speed.number), "throughput": speed}
    values |= durations(cells, "ms", **{key: key for key in cells}) | iterations(samples)
    if name.startswith("· "):  # up to version 4, where the rate is that of the mean
        name, values["mean"] = name[2:].strip(), values["time"]
    else:
        values["mean"] = replace(values["mean"], coarse=values["mean"].number < 1e-5)
    if not int(samples):
        return ReportRow(name, qualifier=suite, problem="it has no samples")
    return ReportRow(name, values, suite, aliases=[f"{suite} > {name}"])


def _missing(summary: str, shown: set[str]) -> list[ReportRow]:
    """Up to version 4, a benchmark that throws takes its group's table with it, and only the summary has it."""
    missing = []
    for line in summary.split("\n"):
        if _THREW in line:
            missing.append(ReportRow(line.partition(_THREW)[2].strip(), problem="it threw"))
        elif re.match(r"  \S.* - \S", line) and not any(line[2:].startswith(f"{name} - ") for name in shown):
            missing.append(unfinished(line.partition(" - ")[0].strip()))
    return missing
