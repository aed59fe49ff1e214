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
from referee.core.workspace.shell import Place

MOST_LINES, MOST_FUNCTIONS = 12, 10
ENOUGH_SAMPLES, MOST_RUNS, MOST_TIME = 1500, 15, 15.0
"""With that many, a 5% line is known to about half a point."""
FEWEST_SAMPLES = 20
_FRAME = re.compile(r"(.*?) \((.+):(\d{1,9})\)")
_IMPORTING = re.compile(r"importlib\._bootstrap|compileForInternalLoader|wrapSafe ")
# py-spy kills the command as soon as no Python runs under it, as between two of its steps. This one outlives them.
_WAITING_PYTHON = sys.executable, "-I", "-S", "-c", "import subprocess, sys; subprocess.call(sys.argv[1:])"
# pprof's traces, as py-spy's raw format: the outermost frame first, and last the number of its 10 ms samples.
_PPROF_TRACES = r"""
/^-+\+-+$/ { if (stack) print stack, int(ms / 10 + 0.5); stack = ""; started = 1; next }
started && NF { if (!stack) { ms = $1 + 0; $1 = ""; $0 = $0 }; stack = $1 " (" $2 ")" (stack ? ";" stack : "") }
"""

Line = tuple[str, int, str]  # path, number, function
Run = Callable[[str], object]


def with_py_spy(place: Place, commands: Iterable[str], run: Run, editable: Callable[[str], bool]) -> str | None:
    """None if py-spy is missing, may not trace processes here, or saw too little."""
    program = shutil.which("py-spy", path=f"{place.env.get('PATH', '')}{os.pathsep}{Path(sys.executable).parent}")
    if not program:
        return None
    (folder := place.temporary / "py-spy").mkdir()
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

    def recorded(command: str, file: Path) -> str:
        script = f"{command}\nexit"  # or the last step takes over bash's process, which py-spy no longer watches
        words = [*record, "--output", str(file), "--", *_WAITING_PYTHON, "bash", "-o", "pipefail", "-c", script]
        return f"{shlex.join(words)} || true"  # its status says nothing: it can fail after it has written all

    return _sampled("py-spy", place, folder, commands, recorded, run, editable)


def with_inspector(place: Place, commands: Iterable[str], run: Run, editable: Callable[[str], bool]) -> str | None:
    if not any(re.search(r"\b(node|npm|npx|pnpm|yarn|tsx|vitest)\b", command) for command in commands):
        return None
    (folder := place.temporary / "inspector").mkdir()
    hook = shutil.copyfile(Path(__file__).with_name("profile_hook.cjs"), folder / "hook.cjs")
    option = shlex.quote(f' --require "{hook}"')
    hooked = f'export NODE_OPTIONS="$NODE_OPTIONS"{option}\n'
    return _sampled("Node's profiler", place, folder, commands, lambda each, _: hooked + each, run, editable)


def with_pprof(place: Place, commands: Iterable[str], run: Run, editable: Callable[[str], bool]) -> str | None:
    """`go test` profiles only one package at a time."""
    if not all(re.search(r"\bgo test\b", command) for command in commands):
        return None
    (folder := place.temporary / "pprof").mkdir()

    def recorded(command: str, file: Path) -> str:
        raw, stacks = (shlex.quote(str(each)) for each in (file.with_suffix(".pprof"), file))
        report = f"go tool pprof -traces -lines -unit=ms {raw} | awk {shlex.quote(_PPROF_TRACES)} > {stacks}"
        return f'(export GOFLAGS="$(go env GOFLAGS) -cpuprofile="{raw}\n{command}\n) && {report}'

    return _sampled("pprof", place, folder, commands, recorded, run, editable)


def _sampled(
    tool: str,
    place: Place,
    folder: Path,
    commands: Iterable[str],
    recorded: Callable[[str, Path], str],
    run: Run,
    editable: Callable[[str], bool],
) -> str | None:
    """Runs the workloads until their lines can be ranked. None if the tool saw too little."""
    clock, numbers, found = place.shell.clock, itertools.count(), _Tally()
    ends = clock.now() + min(MOST_TIME, place.shell.time_left / 8)
    for _ in range(MOST_RUNS):
        for command in commands:
            run(recorded(command, folder / f"{next(numbers)}.stacks"))
        found = _tally(folder, place.folder, editable)
        if not found.lines or found.total >= ENOUGH_SAMPLES or clock.now() > ends:
            break
    if found.lines.total() < FEWEST_SAMPLES:
        return None
    return _table(f"{tool}, {found.total} samples: each line's share, with what it calls out of scope.", place, found)


def with_cprofile(place: Place, commands: Iterable[str], run: Run, editable: Callable[[str], bool]) -> str | None:
    (folder := place.temporary / "cprofile").mkdir()
    shutil.copyfile(profile_hook.__file__, folder / "sitecustomize.py")
    env = {
        "PYTHONPATH": os.pathsep.join(filter(None, (str(folder), place.env.get("PYTHONPATH")))),
        profile_hook.FOLDER_VARIABLE: str(folder),
        "REFEREE_ROOT": str(place.folder.resolve()),
    }
    for command in commands:
        run(f"export {shlex.join(f'{name}={value}' for name, value in env.items())}\n{command}")
    if not (found := _tally(folder, place.folder, editable)).lines:
        return None
    found.functions.clear()  # it gives no stacks
    return _table("cProfile: each function's share, with the library code that it calls.", place, found)


@dataclass
class _Tally:
    lines: Counter[Line] = field(default_factory=Counter)
    functions: Counter[tuple[str, str]] = field(default_factory=Counter)
    total: int = 0


def _tally(folder: Path, root: Path, editable: Callable[[str], bool]) -> _Tally:
    """Charges each stack to its innermost editable line, and to every editable function on it."""
    stacks: Counter[str] = Counter()
    for file in filter(Path.is_file, folder.glob("*.stacks")):
        for stack, _, count in (row.rpartition(" ") for row in _head(file, 20_000_000).splitlines()):
            stacks[stack] += int(count) if count.isdecimal() and len(count) < 18 else 0
    running = Counter({stack: weight for stack, weight in stacks.items() if not _IMPORTING.search(stack)})
    stacks = running if 2 * running.total() > stacks.total() else stacks  # imports count only where they dominate
    found, prefix = _Tally(total=stacks.total()), f"{root.resolve()}/"
    for stack, weight in stacks.items():
        frames = filter(None, (_FRAME.fullmatch(text[:1000]) for text in stack.split(";")))
        lines = [(os.path.normpath(each[2]).removeprefix(prefix), int(each[3]), each[1]) for each in frames]
        if weight and (own := [line for line in lines if editable(line[0])]):
            found.lines[own[-1]] += weight
            found.functions.update(dict.fromkeys(((path, function) for path, _, function in own), weight))
    return found


def _table(title: str, place: Place, found: _Tally) -> str:
    rows, total = [title], found.total
    for (path, number, function), weight in found.lines.most_common(MOST_LINES):
        if weight * 200 >= total or len(rows) == 1:
            source = _head(place.folder / path, 2_000_000).split("\n")[number - 1 : number]
            rows.append(f"{weight / total:4.0%}  {path}:{number} in {function}: {one_line(''.join(source), 100)}")
    rows += ["Each function's share, with all that it calls:"] * bool(found.functions)
    functions = found.functions.most_common(MOST_FUNCTIONS)
    return "\n".join([*rows, *(f"{weight / total:4.0%}  {name} ({path})" for (path, name), weight in functions)])


def _head(file: Path, size: int) -> str:
    if file.is_symlink() or not file.is_file():
        return ""
    with file.open("rb") as opened:
        return decode(opened.read(size))
