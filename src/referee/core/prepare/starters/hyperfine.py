"""Scripts that call hyperfine, which by itself repeats each command for three seconds."""

import re

from referee.core.prepare.starters.project import Benchmark

_REPEATS = re.compile(r" +(-[rmM]|--(min-|max-)?runs)[ =]*\d+")
_WARMS_UP = re.compile(r"(?<= )(-w|--warmup)[ =]*[1-9]\d*")
_QUOTED = r"""('[^']*'|"[^"]*")"""


def shortened(command: str, script: str, sources: list[str]) -> Benchmark | None:
    """A script that is one call of hyperfine gives way to that call. One that has more gets a hint."""
    lines = [line.strip() for line in re.sub(r"\s*\\\n\s*", " ", script).splitlines()]
    lines = [line for line in lines if line and not line.startswith(("#", "set -"))]
    if not any(re.search(r"(^|[;&] *)hyperfine ", line) for line in lines):
        return None
    pieces = re.split(_QUOTED, lines[0])
    if len(lines) > 1 or "$" in lines[0] or re.search(r"[;&|`]", "".join(pieces[::2])):
        return Benchmark(command, sources, suite=True, hint="for quicker verdicts, give hyperfine --runs 3")
    pieces[::2] = [_WARMS_UP.sub("--warmup 1", _REPEATS.sub("", each)) for each in pieces[::2]]
    return Benchmark("".join(pieces).replace("hyperfine", "hyperfine --runs 3", 1), sources, suite=True)
