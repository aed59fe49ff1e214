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
    """Replace the library's code in the repository with that of one release."""
    target = repository.root.with_name(f"{library}-{version}")
    wanted = [f"{library}=={version}"]
    if library == "markdown-it-py":
        wanted.append("mdurl==0.1.2")
    if not target.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", str(target)]
        subprocess.run([*pip, *wanted], check=True, capture_output=True)
    for package in target.glob("*/__init__.py"):
        shutil.rmtree(repository.root / package.parent.name, ignore_errors=True)
        shutil.copytree(package.parent, repository.root / package.parent.name)


def build(root: Path, library: str, old: str, new: str, workload: str) -> tuple[Repository, str, str]:
    """Build a repository with a commit for each of the two releases. Return it and both commits."""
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
            result = repository.referee("compare", base, candidate)
            if right not in (result["decision"], result["reason"]):
                wrong += 1
            verdict = f"{result['decision']} ({result['reason']})"
            ratio = f"{result['ratio']:.3f}" if result["ratio"] else ""
            row(library, f"{old} → {new}", f"`{workload}`", right, verdict, ratio, result["runs"])
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
