"""A small repository with a slow search function, and four recorded proposals for it."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.system.git import Repository, git

_HERE = Path(__file__).parent
_COPY = {"ignore": shutil.ignore_patterns("__pycache__"), "dirs_exist_ok": True, "copy_function": shutil.copyfile}


def build(directory: Path | None) -> Path:
    folder = (directory or Path(tempfile.mkdtemp(prefix="referee-demo-"))).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SetupError(f"{folder} is not an empty folder. Name a new one for the demo.")
    for source, target in (("project", folder), ("proposals", folder / "proposals")):
        shutil.copytree(_HERE / source, target, **_COPY)  # type: ignore[arg-type]
    config = folder / "referee.yaml"
    # The interpreter that runs Referee is the one that is sure to be there.
    config.write_text(config.read_text().replace("python3 ", f"{_python()} "))
    git(folder, "init", "--quiet", "--template=", "--initial-branch=main")
    repository = Repository.open(folder)
    repository.run("add", "--all", "--force")
    repository.set_ref(
        "refs/heads/main", repository.commit(repository.text("write-tree"), None, "Add a search function")
    )
    return folder


def _python() -> str:
    on_path = shutil.which("python3")
    same = on_path and Path(on_path).resolve() == Path(sys.executable).resolve()
    return "python3" if same else f"env {shlex.quote(sys.executable)}" if " " in sys.executable else sys.executable
