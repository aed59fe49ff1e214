"""GNU `time -v`."""

import re
from functools import reduce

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


def read(source: DecodedOutput) -> Reading | None:
    if not (elapsed := _ELAPSED.findall(source.text)):
        return None
    row = ReportRow(
        values={"time": duration(reduce(lambda total, part: total * 60 + number(part), elapsed[0].split(":"), 0.0))}
    )
    if cpu := _CPU.findall(source.text):
        row.values["cpu_time"] = duration(sum(map(number, cpu)))
    if memory := _MEMORY.findall(source.text):
        row.values["peak_memory"] = size(memory[-1], 1024)
    status = int((_STATUS.findall(source.text) or [0])[-1])
    if "Command terminated by signal" in source.text or status in (126, 127):
        row.problem = "the timed command was killed, or could not start"
    # The status is the child's own. The figures hold, but only compare with those of a run that ended alike.
    return Reading([row] * len(elapsed), exits={status}, sanity_counts={"exit_status": status})
