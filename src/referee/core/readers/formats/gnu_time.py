"""Reads GNU `time -v`."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, number, size

OWN_LINES = (
    r"\t(?:Command being timed|(?:User|System) time|Percent of CPU|Elapsed \(wall|Average |Maximum resident|M..or \("
    r"|(?:Inv|V)oluntary context|Swaps|File system |Socket messages|Signals delivered|Page size|Exit status)"
)
_ELAPSED = re.compile(r"Elapsed \(wall clock\) time \(h:mm:ss or m:ss\): ([\d:.]++)")
_CPU = re.compile(r"(?:User|System) time \(seconds\): ([\d.]++)")
_MEMORY = re.compile(r"Maximum resident set size \(kbytes\): (\d++)")
_STATUS = re.compile(r"^[ \t]*+Exit status: (\d++)", re.M)


def read(output: DecodedOutput) -> Reading | None:
    elapsed_times = _ELAPSED.findall(output.text)
    if not elapsed_times:
        return None
    row = ReportRow(values={"time": duration(_seconds(elapsed_times[0]))})
    cpu_times = _CPU.findall(output.text)
    if cpu_times:
        row.values["cpu_time"] = duration(sum(map(number, cpu_times)))
    memory_sizes = _MEMORY.findall(output.text)
    if memory_sizes:
        row.values["peak_memory"] = size(memory_sizes[-1], 1024)
    statuses = _STATUS.findall(output.text)
    status = int(statuses[-1]) if statuses else 0
    if "Command terminated by signal" in output.text or status in (126, 127):
        row.problem = "the timed command was killed, or could not start"
    rows = [row] * len(elapsed_times)  # a report that was printed twice is refused when its row is looked up
    # The status is the timed command's own. Any is valid, but two runs are comparable only if theirs are the same.
    return Reading(rows, valid_exit_codes={status}, sanity_counts={"exit_status": status})


def _seconds(clock: str) -> float:
    """Convert `h:mm:ss` or `m:ss`."""
    seconds = 0.0
    for part in clock.split(":"):
        seconds = seconds * 60 + number(part)
    return seconds
