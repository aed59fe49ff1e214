"""Profiles Python: with py-spy where that can keep up, and else with a sampler inside each process."""

import ast
import shlex
import sys
import sysconfig
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from referee.core.behaviour import injection
from referee.core.model.profile import Profile
from referee.core.proposers.profilers import stacks
from referee.core.proposers.profilers.session import ENOUGH_SECONDS, Session, in_shell
from referee.core.proposers.profilers.stacks import Frame, Sample

SUFFIXES = (".py",)
LONG_LIVED = 0.5
"""py-spy takes about 0.1 s to notice a process, so it is used only for those that work for this many seconds."""
PY_SPY_RATE = 250
_PY_SPY = Path(sysconfig.get_path("scripts"), "py-spy")
_SAMPLER_LIMIT = "The time of an operator, such as `in`, is charged to the next call or the end of the loop."
# py-spy kills the command as soon as no Python runs under it, as between two steps. This Python outlives them all.
_WAITING_PYTHON = "import subprocess, sys; subprocess.call(sys.argv[1:])"


def profile(session: Session) -> Profile | None:
    """The sampler runs first, since it also tells whether any Python runs, and how long its processes live."""
    seconds_by_process: dict[int, float] = defaultdict(float)
    with_sampler = partial(_with_sampler, session)
    read_sampler = partial(_read_sampler, session, seconds_by_process)
    samples = session.sample_once(with_sampler, read_sampler)
    if not samples:
        return None
    process_seconds = list(seconds_by_process.values())
    in_long_lived = sum(seconds for seconds in process_seconds if seconds >= LONG_LIVED)
    if in_long_lived > 0.8 * sum(process_seconds) and not session.has_service:
        exact = _by_py_spy(session)
        if exact:
            return exact
    if sum(process_seconds) < ENOUGH_SECONDS:
        samples += session.sample(with_sampler, read_sampler)
    return _summarize("Referee's sampler", samples, session, _SAMPLER_LIMIT)


def _with_sampler(session: Session, command: str, folder: Path) -> str:
    injection.install(folder)
    request = {"start": "stack_sampler", "editable": session.sources(SUFFIXES)}
    return injection.hooked(session.place, command, request, folder)


def _read_sampler(session: Session, seconds_by_process: dict[int, float], folder: Path) -> Iterator[Sample]:
    """Also adds each process's CPU time to `seconds_by_process`."""
    for row in injection.read(folder, "*.samples"):
        match row:
            case [float(seconds), list(stack), bool(is_importing), int(pid)] if 0 <= seconds < 1e6:
                seconds_by_process[pid] += seconds
                yield Sample(list(_frames(session, stack)), seconds, is_importing)


def _frames(session: Session, stack: list[object]) -> Iterator[Frame]:
    for entry in stack:
        match entry:
            case [str(file), int(line), _, str(function)] if path := session.source_of(file):
                yield Frame(path, line, function)


def _by_py_spy(session: Session) -> Profile | None:
    """Gives None where py-spy may not trace processes, as on macOS without root, or does not know this Python."""

    def with_py_spy(command: str, folder: Path) -> str:
        options = f"record --subprocesses --nonblocking --full-filenames --format raw --rate {PY_SPY_RATE}".split()
        waiting = [sys.executable, "-I", "-S", "-c", _WAITING_PYTHON]
        words = [str(_PY_SPY), *options, "--output", str(folder / "py-spy.stacks"), "--", *waiting]
        # py-spy's exit status means nothing: it can fail after it has written everything.
        return f"{shlex.join(words)} {in_shell(command)} || true"

    read = partial(stacks.read_collapsed, source_of=session.source_of, seconds_each=1 / PY_SPY_RATE)
    return _summarize("py-spy", session.sample(with_py_spy, read), session)


def _summarize(tool: str, samples: list[Sample], session: Session, remark: str = "") -> Profile | None:
    """Names functions from the source, so that methods have their class, and a comprehension its function."""
    root = session.place.folder
    names_in = cache(lambda path: function_names(stacks.read_start(root / path)))

    def named(frame: Frame) -> Frame:
        return frame._replace(function=names_in(frame.path).get(frame.line) or frame.function)

    renamed = [sample._replace(frames=list(map(named, sample.frames))) for sample in samples]
    return stacks.summarize(tool, renamed, root, remark=remark)


def function_names(source: str) -> dict[int, str]:
    """Maps each line within a function or a class to the qualified name of the innermost one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):  # The project's Python may be newer than Referee's.
        return {}
    names: dict[int, str] = {}
    for node in ast.walk(tree):  # This visits a definition before those within it.
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            name = f"{names[node.lineno]}.{node.name}" if node.lineno in names else node.name
            first = min(part.lineno for part in (node, *node.decorator_list))
            names |= dict.fromkeys(range(first, (node.end_lineno or first) + 1), name)
    return names
