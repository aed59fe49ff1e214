"""Judges a 2% gain with the comparison tools that harnesses ship, at their usual settings."""

import json
import os
import subprocess
import sys
from pathlib import Path

import harnesses
from workbench import Repository

COMPARE_PY = os.environ.get("COMPARE_PY", "/usr/share/benchmark/compare.py")
REPETITIONS = 9
"""compare.py asks for at least this many."""


def _export_old_and_new(repository: Repository, factor: float) -> tuple[Path, Path]:
    old, new = (repository.root.with_name(f"{repository.root.name}-{side}") for side in ("old", "new"))
    for folder, commit in ((old, "HEAD"), (new, harnesses.scaled(repository, factor))):
        folder.mkdir(exist_ok=True)
        repository.git("archive", f"--output={folder}.tar", commit)
        subprocess.run(["tar", "-xmf", f"{folder}.tar", "-C", folder], check=True)
    return old, new


def _run(folder: Path, *command: object, verdict: str | None = None) -> bool:
    """Run a command, and say whether it failed with `verdict` in its output. Any other failure raises."""
    done = subprocess.run([*map(str, command)], cwd=folder, capture_output=True, text=True)
    if done.returncode and not (verdict and verdict in done.stdout + done.stderr):
        raise RuntimeError(done.stdout + done.stderr)
    return bool(done.returncode)


def pytest_benchmark(repository: Repository, factor: float) -> dict:
    """pytest-benchmark can only detect a regression, so ask whether the old code regresses from the new."""
    old, new = _export_old_and_new(repository, factor)
    pytest = sys.executable, "-B", "-m", "pytest", "-q", f"--benchmark-storage={new}-saved"
    _run(new, *pytest, "--benchmark-autosave")
    lost = _run(old, *pytest, "--benchmark-compare", "--benchmark-compare-fail=median:2%", verdict="has regressed")
    return {"decision": "keep" if lost else "discard", "runs": 2}


def google_benchmark(repository: Repository, factor: float) -> dict:
    """Keep the change if any benchmark gains 2% in CPU time, with a U test's p under 0.05."""
    old, new = _export_old_and_new(repository, factor)
    for folder in (old, new):
        subprocess.run(["c++", "-O2", "-obench", "bench.cc", "work.cc", "-lbenchmark"], cwd=folder, check=True)
    flags = f"--benchmark_repetitions={REPETITIONS}", "--benchmark_min_time=0.1"
    _run(new, sys.executable, COMPARE_PY, "-d", "out.json", "benchmarks", old / "bench", new / "bench", *flags)
    rows = {entry["name"]: entry for entry in json.loads((new / "out.json").read_text())}
    gained = (
        entry["utest"]["cpu_pvalue"] < 0.05 and rows[f"{name}_median"]["measurements"][0]["cpu"] < -0.02
        for name, entry in rows.items()
        if entry.get("utest") and f"{name}_median" in rows
    )
    return {"decision": "keep" if any(gained) else "discard", "runs": 2 * REPETITIONS}


OWN_COMPARISONS = {
    "pytest_benchmark": pytest_benchmark,
    "ten_rows": pytest_benchmark,
    "google_benchmark": google_benchmark,
}
