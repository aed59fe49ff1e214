"""Gets the `injected` package into the project's own interpreter, and reads what it wrote there."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from referee.core.behaviour import injected
from referee.core.system import processes
from referee.core.system.processes import Outcome, kernel_confinement
from referee.core.workspace import python_startup
from referee.core.workspace.shell import Place

PACKAGE = "_referee_inside"
SELF_CONFINEMENT = ("self_confinement", "kernel_confinement", "effects")
"""A prepared benchmark needs these modules to confine itself."""
MOST_READ = 1_000_000_000
_STARTUP_SCRIPT = """\
import json, os, sys
if sys.version_info >= (3, 8):
    from {module} import start
    folder = os.path.dirname(__file__)
    with open(os.path.join(folder, "request.json"), encoding="utf-8") as file:
        start(json.load(file), folder)
"""


def install(folder: Path, only: tuple[str, ...] = ()) -> None:
    """Copies the package, or only these of its modules, into `folder` as PACKAGE, a name that no project has."""
    source = Path(injected.__file__).parent
    files = {file.relative_to(source): file for file in source.rglob("*.py")}
    files[Path("kernel_confinement.py")] = Path(kernel_confinement.__file__)
    for name, file in files.items():
        if only and name.with_suffix("").as_posix() not in ("__init__", *only):
            continue
        text = file.read_text("utf-8").replace(injected.__name__, PACKAGE).replace(processes.__name__, PACKAGE)
        (folder / PACKAGE / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / PACKAGE / name).write_text(text, "utf-8")


def new_folder(place: Place) -> Path:
    """Makes a folder with the package that the place's commands can see."""
    folder = Path(tempfile.mkdtemp(dir=place.temporary))
    install(folder)
    return folder


def run_hooked(place: Place, command: str, request: Mapping[str, Any], timeout: float) -> tuple[Outcome, Path]:
    """Runs a command so that each of its Python processes calls `start` in the module that the request names."""
    folder = new_folder(place)
    return place.run(hooked(place, command, request, folder), timeout), folder


def hooked(place: Place, command: str, request: Mapping[str, Any], folder: Path) -> str:
    """Gives the command that `run_hooked` runs. The folder must have the package."""
    (folder / "request.json").write_text(json.dumps({"root": str(place.folder.resolve()), **request}))
    script = folder / "startup.py"
    script.write_text(_STARTUP_SCRIPT.format(module=f"{PACKAGE}.{request['start']}"))
    return python_startup.hooked(command, script, folder)


def read(folder: Path, pattern: str) -> Iterator[Any]:
    """Yields the lines of JSON in these files. The code under test could have written anything there."""
    for file in sorted(folder.glob(pattern)):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as opened:
                for line in opened.read(min(file.stat().st_size, MOST_READ)).splitlines():
                    with suppress(ValueError, RecursionError):
                        yield json.loads(line)
