"""Finds a suite for airspeed velocity, and the command that runs it quickly on the checkout's own code."""

import posixpath
import re
import shlex

from referee.core.model.text import listed
from referee.core.prepare.starters.project import Benchmark, Project

MAX_IN_ONE_RUN = 10
"""A suite with more timed functions than this is run one module at a time."""
_TIMED_FUNCTION = re.compile(r"(?m)^\s*def time_")
_QUICK = "-a rounds=1 -a repeat=3 -a warmup_time=0.02 -a sample_time=0.02"
_HINT = "every verdict runs this many times: point --bench at the benchmarks that you want faster"


def benchmark(project: Project, python: str) -> Benchmark | None:
    config = next(iter(project.find(r"(.*/)?asv\.conf\.jsonc?")), None)
    if not config:
        return None
    # The file is JSON with comments.
    named = re.search(r'(?m)^[^/\n]*"benchmark_dir"\s*:\s*"([^"]+)"', project.text(config))
    folder = posixpath.normpath(posixpath.join(posixpath.dirname(config), named[1] if named else "benchmarks"))
    prefix = "" if folder == "." else f"{folder}/"
    files = project.find(rf"{re.escape(prefix)}.*\.py")
    counts = {path: len(_TIMED_FUNCTION.findall(project.text(path))) for path in files}
    timed = [path for path in files if counts[path]]
    if not timed:
        return None

    pattern, hint = r"\.time_", _HINT
    modules = [re.sub(r"(/?__init__)?\.py$", "", path.removeprefix(prefix)).replace("/", ".") for path in timed]
    first, *others = sorted(modules, key=lambda module: not module)  # The package's own `__init__.py` comes last.
    if sum(counts.values()) > MAX_IN_ONE_RUN and others:
        pattern = rf"^{re.escape(first)}\.(\w+\.)?time_"
        hint += f". It runs one module of the suite, which also has {listed(others, 20)}"
    return Benchmark(_command(python, config, pattern), [config, *files], suite=True, hint=hint)


def _command(python: str, config: str, pattern: str) -> str:
    """asv rewrites a file in HOME on every run, which two runs at once would spoil. It cuts names to fit COLUMNS."""
    asv = f"{python} -m asv"
    run = f"{asv} run --config {shlex.quote(config)} --python=same --bench {shlex.quote(pattern)} {_QUICK}"
    return f'export HOME="$TMPDIR" COLUMNS=200; {asv} machine --config {shlex.quote(config)} --yes > /dev/null && {run}'
