"""`profile: auto`: the hottest lines that a proposer may edit, and the time under each function."""

import itertools
import os
import re
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from referee.configs.units import decode
from referee.core.model.text import one_line
from referee.core.proposers import profile_hook
from referee.core.workspace import python_startup
from referee.core.workspace.shell import Place

MAX_LINES = 12
MAX_FUNCTIONS = 10
MAX_RUNS = 15
MAX_SECONDS = 15.0
ENOUGH_SAMPLES = 1500
"""With this many, the share of a line that takes 5% of the time is known to about half a percentage point."""
MIN_SAMPLES = 20
_FRAME = re.compile(r"(.*?) \((.+):(\d{1,9})\)")
_IMPORTING = re.compile(r"importlib\._bootstrap|compileForInternalLoader|wrapSafe ")
# py-spy kills the command as soon as no Python runs under it, as between two steps. This Python outlives them all.
_WAITING_PYTHON = sys.executable, "-I", "-S", "-c", "import subprocess, sys; subprocess.call(sys.argv[1:])"
# This awk program turns pprof's traces into py-spy's raw format: frames from the outermost, then a count of samples.
_PPROF_TO_STACKS = r"""
/^-+\+-+$/ { if (stack) print stack, int(ms / 10 + 0.5); stack = ""; started = 1; next }
started && NF { if (!stack) { ms = $1 + 0; $1 = ""; $0 = $0 }; stack = $1 " (" $2 ")" (stack ? ";" stack : "") }
"""

SourceLine = tuple[str, int, str]  # path, number, function
Run = Callable[[str], object]


def with_py_spy(place: Place, commands: Iterable[str], run: Run, editable: Callable[[str], bool]) -> str | None:
    """Profile Python by sampling. Return None if py-spy is missing, may not trace processes here, or saw too little."""
    program = shutil.which("py-spy", path=f"{place.env.get('PATH', '')}{os.pathsep}{Path(sys.executable).parent}")
    if not program:
        return None
    folder = place.temporary / "py-spy"
    folder.mkdir()
    record = [
        program,
        "record",
        "--subprocesses",
        "--nonblocking",
        "--full-filenames",
        "--format",
        "raw",
        "--rate",
        "500",
    ]

    def profiled(command: str, file: Path) -> str:
        # Without the `exit`, the last step takes over bash's process, which py-spy then no longer watches.
        script = f"{command}\nexit"
        words = [*record, "--output", str(file), "--", *_WAITING_PYTHON, "bash", "-o", "pipefail", "-c", script]
        # py-spy's exit status means nothing: it can fail after it has written everything.
        return f"{shlex.join(words)} || true"

    return _sample_until_ranked("py-spy", place, folder, commands, profiled, run, editable)


def with_inspector(place: Place, commands: Iterable[str], run: Run, editable: Callable[[str], bool]) -> str | None:
    """Profile JavaScript with Node's own profiler. Return None if no command runs Node."""
    if not any(re.search(r"\b(node|npm|npx|pnpm|yarn|tsx|vitest)\b", command) for command in commands):
        return None
    folder = place.temporary / "inspector"
    folder.mkdir()
    hook = shutil.copyfile(Path(__file__).with_name("profile_hook.cjs"), folder / "hook.cjs")
    option = shlex.quote(f' --require "{hook}"')
    hooked = f'export NODE_OPTIONS="$NODE_OPTIONS"{option}\n'
    return _sample_until_ranked(
        "Node's profiler", place, folder, commands, lambda command, _: hooked + command, run, editable
    )


def with_pprof(place: Place, commands: Iterable[str], run: Run, editable: Callable[[str], bool]) -> str | None:
    """Profile `go test`, which can do that for only one package at a time. Return None for other commands."""
    if not all(re.search(r"\bgo test\b", command) for command in commands):
        return None
    folder = place.temporary / "pprof"
    folder.mkdir()

    def profiled(command: str, file: Path) -> str:
        raw = shlex.quote(str(file.with_suffix(".pprof")))
        stacks = shlex.quote(str(file))
        report = f"go tool pprof -traces -lines -unit=ms {raw} | awk {shlex.quote(_PPROF_TO_STACKS)} > {stacks}"
        return f'(export GOFLAGS="$(go env GOFLAGS) -cpuprofile="{raw}\n{command}\n) && {report}'

    return _sample_until_ranked("pprof", place, folder, commands, profiled, run, editable)


def _sample_until_ranked(
    tool: str,
    place: Place,
    folder: Path,
    commands: Iterable[str],
    profiled: Callable[[str, Path], str],
    run: Run,
    editable: Callable[[str], bool],
) -> str | None:
    """Run the workloads until their lines can be ranked. Return None if the tool saw too little."""
    clock = place.shell.clock
    numbers = itertools.count()
    tally = _Tally()
    deadline = clock.now() + min(MAX_SECONDS, place.shell.time_left / 8)
    for _ in range(MAX_RUNS):
        for command in commands:
            run(profiled(command, folder / f"{next(numbers)}.stacks"))
        tally = _tally_stacks(folder, place.folder, editable)
        if not tally.lines or tally.total >= ENOUGH_SAMPLES or clock.now() > deadline:
            break
    if tally.lines.total() < MIN_SAMPLES:
        return None
    return _format_table(
        f"{tool}, {tally.total} samples: each line's share, with what it calls out of scope.", place, tally
    )


def with_cprofile(place: Place, commands: Iterable[str], run: Run, editable: Callable[[str], bool]) -> str | None:
    """Profile Python with the standard library, for where py-spy cannot be used."""
    folder = place.temporary / "cprofile"
    folder.mkdir()
    script = Path(shutil.copy(profile_hook.__file__, folder))
    root = shlex.quote(str(place.folder.resolve()))
    for command in commands:
        run(f"export REFEREE_ROOT={root}; {python_startup.hooked(command, script, folder)}")
    tally = _tally_stacks(folder, place.folder, editable)
    if not tally.lines:
        return None
    tally.functions.clear()  # cProfile records no stacks, so the time under each function is unknown.
    return _format_table("cProfile: each function's share, with the library code that it calls.", place, tally)


@dataclass
class _Tally:
    lines: Counter[SourceLine] = field(default_factory=Counter)
    functions: Counter[tuple[str, str]] = field(default_factory=Counter)
    total: int = 0


def _tally_stacks(folder: Path, root: Path, editable: Callable[[str], bool]) -> _Tally:
    """Charge each stack to its innermost editable line, and to every editable function on it."""
    stacks = _read_stacks(folder)
    # Time spent importing counts only where it dominates.
    after_imports = Counter({stack: weight for stack, weight in stacks.items() if not _IMPORTING.search(stack)})
    if 2 * after_imports.total() > stacks.total():
        stacks = after_imports
    tally = _Tally(total=stacks.total())
    prefix = f"{root.resolve()}/"
    for stack, weight in stacks.items():
        editable_lines = [line for line in _parse_stack(stack, prefix) if editable(line[0])]
        if weight and editable_lines:
            tally.lines[editable_lines[-1]] += weight
            functions = [(path, function) for path, _, function in editable_lines]
            tally.functions.update(dict.fromkeys(functions, weight))
    return tally


def _read_stacks(folder: Path) -> Counter[str]:
    stacks: Counter[str] = Counter()
    for file in filter(Path.is_file, folder.glob("*.stacks")):
        for row in _read_start(file, 20_000_000).splitlines():
            stack, _, count = row.rpartition(" ")
            if count.isdecimal() and len(count) < 18:
                stacks[stack] += int(count)
    return stacks


def _parse_stack(stack: str, root_prefix: str) -> list[SourceLine]:
    lines = []
    for frame in stack.split(";"):
        if match := _FRAME.fullmatch(frame[:1000]):
            function, path, number = match.groups()
            lines.append((os.path.normpath(path).removeprefix(root_prefix), int(number), function))
    return lines


def _format_table(title: str, place: Place, tally: _Tally) -> str:
    rows = [title]
    for rank, ((path, number, function), weight) in enumerate(tally.lines.most_common(MAX_LINES)):
        share = weight / tally.total
        if share >= 0.005 or rank == 0:
            source = "".join(_read_start(place.folder / path, 2_000_000).split("\n")[number - 1 : number])
            rows.append(f"{share:4.0%}  {path}:{number} in {function}: {one_line(source, 100)}")
    if tally.functions:
        rows.append("Each function's share, with all that it calls:")
    for (path, function), weight in tally.functions.most_common(MAX_FUNCTIONS):
        rows.append(f"{weight / tally.total:4.0%}  {function} ({path})")
    return "\n".join(rows)


def _read_start(file: Path, size: int) -> str:
    if file.is_symlink() or not file.is_file():
        return ""
    with file.open("rb") as opened:
        return decode(opened.read(size))
