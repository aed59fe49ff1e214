"""Shortens scripts that call hyperfine, which by default repeats each command for three seconds."""

import re

from referee.core.prepare.starters.project import Benchmark

_RUNS_FLAG = re.compile(r" +(-[rmM]|--(min-|max-)?runs)[ =]*\d+")
_WARMUP_FLAG = re.compile(r"(?<= )(-w|--warmup)[ =]*[1-9]\d*")
_QUOTED = r"""('[^']*'|"[^"]*")"""


def quick_benchmark(command: str, script: str, sources: list[str]) -> Benchmark | None:
    """Return a benchmark for a script that calls hyperfine, or None for any other script.

    If the script is only that call, the benchmark is the call itself with fewer runs. Otherwise it is `command`, which
    runs the script, with a hint on how to shorten it.
    """
    joined = re.sub(r"\s*\\\n\s*", " ", script)
    lines = [line.strip() for line in joined.splitlines()]
    lines = [line for line in lines if line and not line.startswith(("#", "set -"))]
    if not any(re.search(r"(^|[;&] *)hyperfine ", line) for line in lines):
        return None
    pieces = re.split(_QUOTED, lines[0])  # unquoted and quoted text in turn
    unquoted = pieces[::2]
    if len(lines) > 1 or "$" in lines[0] or re.search(r"[;&|`]", "".join(unquoted)):
        return Benchmark(command, sources, suite=True, hint="for quicker verdicts, give hyperfine --runs 3")
    pieces[::2] = [_WARMUP_FLAG.sub("--warmup 1", _RUNS_FLAG.sub("", piece)) for piece in unquoted]
    return Benchmark("".join(pieces).replace("hyperfine", "hyperfine --runs 3", 1), sources, suite=True)
