"""Gets the `inside` package into the project's own interpreter, and reads what it wrote there."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from referee.core.behaviour import injected as inside
from referee.core.system import processes
from referee.core.system.processes import Outcome
from referee.core.workspace.shell import Place

PACKAGE = "_referee_inside"
MOST_READ = 256_000_000
_SETS_PATH = re.compile(r"(?<![\w$])PYTHONPATH=")


def install(folder: Path) -> None:
    """Copies the package into `folder` as PACKAGE, a name that no project has."""
    (folder / PACKAGE).mkdir(parents=True)
    for file in Path(inside.__file__).parent.glob("*.py"):
        (folder / PACKAGE / file.name).write_text(file.read_text("utf-8").replace(inside.__name__, PACKAGE), "utf-8")


def prepared(place: Place, request: Mapping[str, Any]) -> Path:
    """A new folder that the place's commands can see, with the package and a request for it."""
    folder = Path(tempfile.mkdtemp(dir=place.temporary)).resolve()
    install(folder)
    (folder / "request.json").write_text(json.dumps({"root": str(place.folder.resolve()), **request}))
    return folder


def run(place: Place, command: str, env: Mapping[str, str], timeout: float | None = None) -> Outcome:
    return place.in_time(processes.run(replace(place.job(command, timeout), env={**place.env, **env}))[0])


def run_hooked(place: Place, command: str, request: Mapping[str, Any], timeout: float) -> tuple[Outcome, Path]:
    """Runs a command so that each of its Python processes calls `start` in the module that the request names."""
    folder = prepared(place, request)
    (folder / PACKAGE / "startup_hook.py").rename(folder / "sitecustomize.py")
    path = os.pathsep.join(filter(None, (str(folder), place.env.get("PYTHONPATH"))))
    command = _SETS_PATH.sub("PYTHONPATH=${REFEREE_HOOK}:", command)
    return run(place, command, {"PYTHONPATH": path, "REFEREE_HOOK": str(folder)}, timeout), folder


def read(folder: Path, pattern: str) -> Iterator[Any]:
    """The lines of JSON in these files. The code under test could have written anything there."""
    for file in sorted(folder.glob(pattern)):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as opened:
                for line in opened.read(MOST_READ).splitlines():
                    with suppress(ValueError, RecursionError):
                        yield json.loads(line)


def executed(folder: Path) -> set[tuple[str, int]]:
    """The watched lines that ran, each with its file."""
    return {(path, number) for path, numbers in read(folder, "*.lines") for number in numbers}
