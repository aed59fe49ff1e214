"""A small repository with a slow search function, and four recorded proposals for it."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.system.git import Repository, git

_HERE = Path(__file__).parent


def build(directory: Path | None) -> Path:
    """Create the demo repository in an empty or new folder, by default a temporary one, and return its path."""
    folder = (directory or Path(tempfile.mkdtemp(prefix="referee-demo-"))).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SetupError(f"{folder} is not an empty folder. Name a new one for the demo.")
    _copy(_HERE / "project", folder)
    _copy(_HERE / "proposals", folder / "proposals")
    config = folder / "referee.yaml"
    config.write_text(config.read_text().replace("python3 ", f"{_python_command()} "))
    git(folder, "init", "--quiet", "--template=", "--initial-branch=main")
    repository = Repository.open(folder)
    repository.run("add", "--all", "--force")
    commit = repository.commit(repository.text("write-tree"), None, "Add a search function")
    repository.set_ref("refs/heads/main", commit)
    return folder


def _copy(source: Path, target: Path) -> None:
    ignore = shutil.ignore_patterns("__pycache__")
    # `copyfile` leaves the permissions behind, since the installed files may be read-only.
    shutil.copytree(source, target, ignore=ignore, dirs_exist_ok=True, copy_function=shutil.copyfile)


def _python_command() -> str:
    """Return a command for the interpreter that runs Referee, which is the only one that is sure to exist."""
    on_path = shutil.which("python3")
    if on_path and Path(on_path).resolve() == Path(sys.executable).resolve():
        return "python3"
    if " " in sys.executable:
        return f"env {shlex.quote(sys.executable)}"  # a YAML value must not start with a quote
    return sys.executable
