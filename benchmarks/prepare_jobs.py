"""`referee prepare` on public projects: whether it ends ready, and whether its benchmark shows the gain that users get.

    prepare_jobs.py ready CLONES [NAME]         # bare `prepare` on each project of prepare_jobs/projects.json
    prepare_jobs.py gains CLONES [NAME]         # a real speed-up of each library in prepare_jobs/speed_ups.json
    prepare_jobs.py tomlkit PATCH [SAMPLE]      # a patch to tomlkit 0.15.3, with a sample or with none

CLONES is a folder of clones named `owner+name`; a repository that it lacks is cloned from GitHub. NAME picks the
projects whose name holds it. For `gains` and `tomlkit` the tests run in $PYTHON, which needs their dependencies.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import yaml

from real_commits import PYTHON, clone_of, extract
from referee.core import guards
from workbench import Repository, heading, published, row, scratch

LISTS = Path(__file__).with_suffix("")
PAIRS = 9
TIMER = """\
import sys, time
text = open(sys.argv[1], encoding="utf-8").read()
{setup}
began = time.process_time()
while time.process_time() - began < 0.1:
    {use}
calls, began = 0, time.process_time()
while time.process_time() - began < 0.5:
    {use}
    calls += 1
print((time.process_time() - began) / calls)
"""


def checked_out(entry: dict, commit: str, clones: Path, root: Path) -> Repository:
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", clone_of(entry["repo"], clones), root], check=True)
    repository = Repository(root)
    repository.git("checkout", "--quiet", commit)
    return repository


def prepare(repository: Repository, *flags: str) -> tuple[dict, float]:
    began = time.monotonic()
    try:
        result = repository.referee("prepare", *flags)
    except RuntimeError as error:
        result = {"status": "refused", "measures": " ".join(str(error).split())[-600:]}
    return result, time.monotonic() - began


def ready(entries: list[dict], clones: Path, folder: Path) -> None:
    heading("project", "status", "seconds", "what it measures")
    for entry in entries:
        result, seconds = prepare(checked_out(entry, entry["commit"], clones, folder / entry["commit"]))
        tiny = " (warned: tiny)" if result.get("caveat") else ""
        row(entry["repo"], result["status"], f"{seconds:.0f}", f"{result['measures']}{tiny}")


def reported_gains(repository: Repository) -> str:
    """Compares the working tree with its commit. The guards are off, since only the figure is of interest."""
    file = repository.root / "referee.yaml"
    config = yaml.safe_load(file.read_text())
    config |= {"checks": [], "guards": {guard.name: "off" for guard in guards.ALL}}
    del config["same_behaviour"]
    file.write_text(yaml.safe_dump(config))
    verdict = repository.referee("compare", "HEAD")
    if verdict["ratio"] is None:
        return f"{verdict['reason']}: {verdict['detail']}"
    rows = [f"{result['name']}: {1 - result['ratio']:.1%}" for result in verdict.get("rows", ())]
    return "; ".join([f"{1 - verdict['ratio']:.1%} ({verdict['reason']})", *rows])


def real_gain(entry: dict, before: Path, after: Path, unseen: Path) -> float:
    """Takes the median of pairs that share a core, on the CPU clock. Referee has no part in it."""
    core, ratios = str(max(os.sched_getaffinity(0))), []
    command = ["taskset", "-c", core, PYTHON, "-c", TIMER.format(**entry), unseen]
    for _ in range(PAIRS):
        pair = [
            subprocess.Popen(command, cwd=root, env=os.environ | {"PYTHONPATH": "src"}, stdout=subprocess.PIPE)
            for root in (before, after)
        ]
        old, new = (float(process.communicate()[0]) for process in pair)
        ratios.append(new / old)
    return 1 - statistics.median(ratios)


def fetched(file: dict, clones: Path, folder: Path) -> Path:
    extract(clone_of(file["repo"], clones), file["commit"], folder / file["commit"], [file["path"]])
    return folder / file["commit"] / file["path"]


def gains(entries: list[dict], clones: Path, folder: Path) -> None:
    heading("speed-up", "what it measures", "reported gain", "gain on the unseen input")
    (folder / "inputs").mkdir()
    for entry in entries:
        parent, clone = f"{entry['commit']}^", clone_of(entry["repo"], clones)
        repository, before = checked_out(entry, parent, clones, folder / entry["commit"]), folder / parent
        extract(clone, parent, before, [])
        flags = ["--record", f"{PYTHON} -m pytest -q -o addopts= {entry['tests']}"]
        if "sample" in entry:
            flags += ["--sample", str(fetched(entry["sample"], clones, folder / "inputs"))]
        result, _ = prepare(repository, *flags)
        extract(clone, entry["commit"], repository.root, [entry["sources"]])
        reported = reported_gains(repository) if result["status"] == "ready" else "refused"
        real = real_gain(entry, before, repository.root, fetched(entry["unseen"], clones, folder / "inputs"))
        row(f"{entry['repo']} {entry['commit'][:8]}", result["measures"], reported, f"{real:.1%}")


def tomlkit(patch: Path, samples: list[str], folder: Path) -> None:
    repository = published("tomlkit==0.15.3", folder)
    flags = [f"--sample={Path(sample).absolute()}" for sample in samples]
    result, seconds = prepare(repository, "--record", f"{PYTHON} -m pytest -q", *flags)
    repository.git("apply", str(patch))
    heading("seconds to prepare", "what it measures", "reported gain")
    row(f"{seconds:.0f}", result["measures"], reported_gains(repository))


if __name__ == "__main__":
    scenario, place, rest = sys.argv[1], Path(sys.argv[2]).absolute(), sys.argv[3:]
    with scratch() as work:
        if scenario == "tomlkit":
            tomlkit(place, rest, work)
        else:
            listed = json.loads((LISTS / ("projects.json" if scenario == "ready" else "speed_ups.json")).read_text())
            chosen = [entry for entry in listed if not rest or any(name in entry["repo"] for name in rest)]
            {"ready": ready, "gains": gains}[scenario](chosen, place, work)
