"""Turns sampled stacks into the shares of lines and functions."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from referee.configs.units import decode
from referee.core.model.profile import HotFunction, HotLine, Profile
from referee.core.model.text import one_line

MAX_LINES = 12
MAX_FUNCTIONS = 60
LEAST_SHARE = 0.005
_COLLAPSED_FRAME = re.compile(r"(.*?) \((.+):(\d{1,9})\)")
# py-spy begins a stack with the command lines of its processes, which can hold line breaks.
_COMMAND_LINE = re.compile(r'process \d+:".{0,200000}?"(?=;| \d+\n)', re.DOTALL)
_IMPORTING = re.compile(r"importlib\._bootstrap|compileForInternalLoader|wrapSafe ")


class Frame(NamedTuple):
    path: str
    line: int
    """This is 0 where the profiler does not know it."""
    function: str


class Sample(NamedTuple):
    frames: Sequence[Frame]
    """These are the editable frames, outermost first."""
    weight: float
    """This is in seconds, unless the profiler counts instructions."""
    is_importing: bool = False


def read_collapsed(folder: Path, source_of: Callable[[str], str | None], seconds_each: float) -> Iterator[Sample]:
    """Reads the `*.stacks` files. A line has frames such as `name (file:7)` between semicolons, and then a count."""
    for file in folder.glob("*.stacks"):
        for row in _COMMAND_LINE.sub("process", read_start(file, 20_000_000)).splitlines():
            stack, _, count = row.rpartition(" ")
            if not count.isdecimal() or len(count) > 17:
                continue
            frames = []
            for text in stack.split(";"):
                match = _COLLAPSED_FRAME.fullmatch(text[:1000])
                if match and (path := source_of(match[2])):
                    frames.append(Frame(path, int(match[3]), match[1]))
            yield Sample(frames, int(count) * seconds_each, bool(_IMPORTING.search(stack)))


def summarize(
    tool: str, samples: Iterable[Sample], root: Path, *, remark: str = "", has_stacks: bool = True
) -> Profile | None:
    """Charges each sample to its innermost editable line. Gives None if no editable code ran."""
    samples = [sample for sample in samples if sample.weight > 0]
    total = sum(sample.weight for sample in samples)
    # Imports are listed only where they take most of the time.
    if 2 * sum(sample.weight for sample in samples if sample.is_importing) < total:
        samples = [sample for sample in samples if not sample.is_importing]

    by_line: dict[Frame, float] = defaultdict(float)
    own: dict[tuple[str, str], float] = defaultdict(float)
    with_calls: dict[tuple[str, str], float] = defaultdict(float)
    for sample in samples:
        if sample.frames:
            innermost, share = sample.frames[-1], sample.weight / total
            by_line[innermost] += share
            own[innermost.path, innermost.function] += share
            for function in {(frame.path, frame.function) for frame in sample.frames}:
                with_calls[function] += share
    if not by_line:
        return None

    functions = [
        HotFunction(path=path, name=name, own_share=own[path, name], total_share=share if has_stacks else None)
        for (path, name), share in with_calls.items()
    ]
    functions.sort(key=lambda function: (-function.own_share, function.path, function.name))
    hottest = sorted((frame for frame in by_line if frame.line), key=lambda frame: -by_line[frame])
    lines = [_hot_line(frame, by_line[frame], root) for frame in hottest[:MAX_LINES]]
    return Profile(
        tool=tool,
        editable_share=sum(by_line.values()),
        functions=functions[:MAX_FUNCTIONS],
        lines=lines[:1] + [line for line in lines[1:] if line.share >= LEAST_SHARE],
        remark=remark,
    )


def _hot_line(frame: Frame, share: float, root: Path) -> HotLine:
    source = "".join(read_start(root / frame.path).split("\n")[frame.line - 1 : frame.line])
    return HotLine(
        path=frame.path, number=frame.line, function=frame.function, source=one_line(source, 100), share=share
    )


def read_start(file: Path, size: int = 2_000_000) -> str:
    """The code under test could have put anything in the file's place."""
    if file.is_symlink() or not file.is_file():
        return ""
    with file.open("rb") as opened:
        return decode(opened.read(size))
