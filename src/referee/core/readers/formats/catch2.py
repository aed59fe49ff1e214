"""Reads the benchmarks in Catch2's console report, versions 2 and 3.

A benchmark takes three lines: its name with its numbers of samples and iterations, then its mean, then its standard
deviation. A long name wraps over several lines, and the benchmark's own output can come in between.
"""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import (
    Reading,
    ReportRow,
    duration,
    iterations,
    locale_number,
    orphan_row,
    unfinished_row,
)

OWN_LINES = r"Randomness seeded|.*\d (?:[num]?s|m)\b"
_HEADER = re.compile(r"benchmark name ++(?=samples ++iterations ++(estimated|est run time|mean))")
# Numbers follow the program's locale. The unit keeps a time under 1,000, so its comma is a decimal one.
_TIME = r"(-?\d++(?:[.,]\d++)?+(?:e[-+]?\d++)?+) ([num]?s|m)(?![a-z])"
_COUNT = r"(\d++(?:[.,'’\u202f]\d{3}| \d{3}(?=  ))*+)"
_STARTED = re.compile(rf"(?<=\s){_COUNT} ++{_COUNT} ++{_TIME}")
_ESTIMATES = re.compile(rf"(?<=\s){_TIME} ++{_TIME} ++{_TIME}")
_FAILED = "Benchmark failed"


def read(output: DecodedOutput) -> Reading | None:
    if not _HEADER.search(output.text):
        return None
    parser = _TableParser()
    for line in output.text.split("\n"):
        parser.feed(line)
    return Reading(parser.rows, valid_exit_codes={42}) if parser.rows else None


class _TableParser:
    def __init__(self) -> None:
        self.rows: list[ReportRow] = []
        self.test_case = ""
        self.time_column: str | None = None  # its title in the header; None until there has been a header
        self.name_width = 0
        self.name_lines: list[str] = []  # text since the last blank line or rule, which may be a wrapped name
        self.awaiting_mean: ReportRow | None = None
        self.awaiting_deviation = False

    def feed(self, line: str) -> None:
        stripped = line.strip()
        if header := _HEADER.search(line):
            self.time_column = header[1]
            self.name_width = header.end()
            return
        if not stripped or stripped.startswith(("-----", "." * 40, "=====")):
            if stripped.startswith("-----") and self.name_lines:
                self.test_case = " ".join(map(str.strip, self.name_lines))
        elif _FAILED in line:
            self._on_failure(line)
        elif self.time_column and (match := _ESTIMATES.search(line)):
            self._on_estimates(line, match)
        elif self.time_column and (match := _STARTED.search(line)):
            self._on_start(line, match)
        else:
            is_rest_of_header = line.split()[:2] in (["mean", "low"], ["std", "dev"])
            if not is_rest_of_header:
                self.name_lines.append(line)
            return
        self.name_lines = []

    def _on_failure(self, line: str) -> None:
        name, _, reason = line.partition(_FAILED)
        row = self.awaiting_mean
        if row is None:
            row = ReportRow(self._name(name), qualifier=self.test_case)
            self.rows.append(row)
        row.problem = f"it failed {reason.strip()}"
        self.awaiting_mean = None

    def _on_start(self, line: str, match: re.Match[str]) -> None:
        name = self._name(line[: match.start()])
        row = unfinished_row(name, self.test_case) if name else orphan_row(line)
        self.rows.append(row)
        samples, iterations_per_sample = (int(re.sub(r"\D", "", figure)) for figure in match.group(1, 2))
        row.values = iterations(samples * iterations_per_sample)
        self.awaiting_mean = None
        if name and self.time_column == "mean":  # --benchmark-no-analysis puts the mean on this line
            _set_mean(row, match[3], match[4])
        elif name:
            self.awaiting_mean = row

    def _on_estimates(self, line: str, match: re.Match[str]) -> None:
        if self.awaiting_mean:
            _set_mean(self.awaiting_mean, match[1], match[2])
            self.awaiting_mean = None
            self.awaiting_deviation = True
        elif self.awaiting_deviation:
            self.awaiting_deviation = False
        else:
            self.rows.append(orphan_row(line))

    def _name(self, last_line: str) -> str:
        """Join the first column of the wrapped lines, up to where the benchmark's own output starts in the second."""
        width = self.name_width
        parts = []
        for line in [*self.name_lines, last_line]:
            if line[width:].strip() and line[width - 1 : width] == " ":
                parts.append(line[:width].strip())
                break
            parts.append(line.strip())
        return " ".join(filter(None, parts))


def _set_mean(row: ReportRow, figure: str, unit: str) -> None:
    mean = duration(locale_number(figure), unit)
    row.values = {"time": mean, "mean": mean} | row.values
    row.problem = None
