"""`profile: auto`: the hottest lines that a proposer may edit, from py-spy, or else from cProfile."""

import os
import re
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from referee.configs.units import decode
from referee.core.model.text import one_line
from referee.core.proposers import profile_hook
from referee.core.workspace.shell import Place

MOST_LINES = 15
FEWEST_SAMPLES = 20
_FRAME = re.compile(r"(.*?) \((.+):(\d{1,9})\)")
Line = tuple[str, int, str]  # path, number, function
Run = Callable[[str], object]


def with_py_spy(place: Place, commands: Iterable[str], run: Run, editable: Callable[[str], bool]) -> str | None:
    """None if py-spy is missing, may not trace processes here, or saw too little."""
    program = shutil.which("py-spy", path=f"{place.env.get('PATH', '')}{os.pathsep}{Path(sys.executable).parent}")
    if not program:
        return None
    (folder := place.temporary / "py-spy").mkdir()
    record = [program, "record", "--subprocesses", "--nonblocking", "--full-filenames", "--format", "raw"]
    for number, command in enumerate(commands):
        words = [*record, "--output", f"{folder}/{number}.stacks", "--", "bash", "-o", "pipefail", "-c", command]
        run(f"{shlex.join(words)} || true")  # its status says nothing: it can fail after it has written all
    lines, total = _tally(folder, place.folder, editable)
    if lines.total() < FEWEST_SAMPLES:
        return None
    return _table(f"py-spy, {total} samples: each line's share, with what it calls out of scope.", place, lines, total)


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
    lines, total = _tally(folder, place.folder, editable)
    if not lines.total():
        return None
    return _table("cProfile: each function's share, with the library code that it calls.", place, lines, total)


def _tally(folder: Path, root: Path, editable: Callable[[str], bool]) -> tuple[Counter[Line], int]:
    """Charges each stack to its innermost editable line."""
    lines: Counter[Line] = Counter()
    total, prefix = 0, f"{root.resolve()}/"
    for file in filter(Path.is_file, folder.glob("*.stacks")):
        for row in _head(file, 20_000_000).splitlines():
            stack, _, weight = row.rpartition(" ")
            if not (weight.isdecimal() and len(weight) < 18):
                continue
            total += int(weight)
            for frame in (_FRAME.fullmatch(text[:1000]) for text in reversed(stack.split(";"))):
                if frame and editable(path := os.path.normpath(frame[2]).removeprefix(prefix)):
                    lines[path, int(frame[3]), frame[1]] += int(weight)
                    break
    return lines, total


def _table(title: str, place: Place, lines: Counter[Line], total: int) -> str:
    rows = [title]
    for (path, number, function), weight in lines.most_common(MOST_LINES):
        if weight * 200 >= total or len(rows) == 1:
            source = _head(place.folder / path, 2_000_000).split("\n")[number - 1 : number]
            rows.append(f"{weight / total:4.0%}  {path}:{number} in {function}: {one_line(''.join(source), 100)}")
    return "\n".join(rows)


def _head(file: Path, size: int) -> str:
    if file.is_symlink() or not file.is_file():
        return ""
    with file.open("rb") as opened:
        return decode(opened.read(size))
