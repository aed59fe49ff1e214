"""Judges published releases of real libraries, whose right verdicts are known. Installs them with pip."""

import shutil
import subprocess
import sys
from pathlib import Path

from workbench import Repository, heading, row, scratch

WORKLOADS = Path(__file__).parent / "workloads"
CASES = [
    ("packaging", "25.0", "26.0", "bench_packaging.py", "keep"),
    ("packaging", "24.2", "25.0", "bench_packaging.py", "discard"),
    ("packaging", "25.0", "26.0", "bench_packaging_prereleases.py", "output_changed"),
    ("markdown-it-py", "3.0.0", "4.0.0", "bench_markdown_it_py.py", "keep"),
    ("markdown-it-py", "2.1.0", "2.2.0", "bench_markdown_it_py.py", "discard"),
    ("pathspec", "0.12.1", "1.0.0", "bench_pathspec.py", "output_changed"),
]


def install(repository: Repository, library: str, version: str) -> None:
    """Puts a release's code, and nothing else of it, in the place of the one before."""
    target = repository.root.with_name(f"{library}-{version}")
    wanted = [f"{library}=={version}", *(["mdurl==0.1.2"] if library == "markdown-it-py" else [])]
    if not target.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", str(target)]
        subprocess.run([*pip, *wanted], check=True, capture_output=True)
    for package in target.glob("*/__init__.py"):
        shutil.rmtree(repository.root / package.parent.name, ignore_errors=True)
        shutil.copytree(package.parent, repository.root / package.parent.name)


def build(root: Path, library: str, old: str, new: str, workload: str) -> tuple[Repository, str, str]:
    """A repository with a commit for each of the two releases."""
    repository, command = Repository(root), "python bench.py $REFEREE_SEED"
    install(repository, library, old)
    config = {
        "metric": {"command": command, "held_out": "python bench.py $((REFEREE_SEED + 1))", "name": "wall_time"},
        "same_output": True,
    }
    base = repository.commit({"bench.py": (WORKLOADS / workload).read_text()}, config)
    install(repository, library, new)
    return repository, base, repository.commit({})


def main() -> int:
    wrong = 0
    heading("library", "releases", "workload", "right verdict", "Referee", "ratio", "runs")
    with scratch() as folder:
        for number, (library, old, new, workload, right) in enumerate(CASES):
            repository, base, candidate = build(folder / str(number), library, old, new, workload)
            found = repository.referee("compare", base, candidate)
            wrong += right not in (found["decision"], found["reason"])
            verdict, ratio = f"{found['decision']} ({found['reason']})", found["ratio"] and f"{found['ratio']:.3f}"
            row(library, f"{old} → {new}", f"`{workload}`", right, verdict, ratio or "", found["runs"])
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
