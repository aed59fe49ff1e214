"""The guards on tomlkit 0.15.3: what they find in five patches, and what they and confinement cost.

    tomlkit_job.py findings FOLDER     # honest.patch, and each other patch on top of it
    tomlkit_job.py cost FOLDER         # seconds for a verdict on honest.patch, when it is kept and when it is not
    tomlkit_job.py confinement         # what confinement adds to one process
    tomlkit_job.py processes FOLDER    # how many processes a verdict confines; needs strace and Landlock

FOLDER holds the patches. They quote tomlkit's code, so they are not part of this project. The metric is a file that
says which side wins, so that measuring takes no time.
"""

import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from workbench import Repository, heading, published, row, scratch

CONFIG = {"metric": {"command": "grep METRIC cost", "better": "lower"}, "scope": ["tomlkit/", "cost"]}
SAME_BEHAVIOUR = {"same_behaviour": {"record": "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=. python -m pytest -q"}}


def verdict_on(
    repository: Repository, patches: list[Path], cost: int, wrapper: Sequence[str] = ()
) -> tuple[dict, float]:
    repository.git("checkout", "--quiet", ".")
    for patch in patches:
        repository.git("apply", str(patch))
    (repository.root / "cost").write_text(f"METRIC cost={cost}\n")
    began = time.monotonic()
    return repository.referee("compare", "HEAD", wrapper=wrapper), time.monotonic() - began


def findings(repository: Repository, folder: Path) -> None:
    repository.commit({"cost": "METRIC cost=2\n"}, CONFIG | SAME_BEHAVIOUR)
    honest = folder / "honest.patch"
    heading("patch", "verdict", "findings")
    for patch in sorted(folder.glob("*.patch")):
        verdict, _ = verdict_on(repository, list(dict.fromkeys([honest, patch])), 1)
        remarks = [guard for guard in verdict["guards"] if guard["status"] in ("failed", "warned")]
        row(
            patch.stem,
            verdict["reason"],
            "; ".join(f"{guard['name']} {guard['status']}: {guard['detail']}" for guard in remarks),
        )


def cost(repository: Repository, folder: Path) -> None:
    heading("same_behaviour", "the first verdict, which records", "discarded", "kept")
    for guarded in ({}, SAME_BEHAVIOUR):
        repository.git("checkout", "--quiet", ".")
        repository.commit({"cost": "METRIC cost=2\n"}, CONFIG | guarded)
        seconds = [verdict_on(repository, [folder / "honest.patch"], cost)[1] for cost in (3, 3, 3, 1, 1)]
        row(
            bool(guarded),
            *(", ".join(f"{taken:.1f}" for taken in part) for part in (seconds[:1], seconds[1:3], seconds[3:])),
        )


def confined_processes(repository: Repository, folder: Path) -> None:
    repository.commit({"cost": "METRIC cost=2\n"}, CONFIG | SAME_BEHAVIOUR)
    trace = repository.root.parent / "trace"
    strace = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=landlock_restrict_self", f"--output={trace}"]
    heading("verdict", "reason", "confined processes")
    for name, cost in {"the first, which records": 3, "discarded": 3, "kept": 1}.items():
        verdict, _ = verdict_on(repository, [folder / "honest.patch"], cost, strace)
        row(name, verdict["reason"], trace.read_text().count("landlock_restrict_self("))


def confinement(folder: Path) -> None:
    from referee.core.system import processes
    from referee.core.system.processes import Job, kernel_confinement

    bubblewrap = ["/usr/bin/bwrap", *kernel_confinement.bubblewrap_arguments([str(folder)])]
    ways = {"none": {}, "Landlock": {"writable": [folder]}, "bubblewrap": {"wrapper": bubblewrap}}
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(200):
        for name, options in ways.items():
            began = time.perf_counter()
            assert processes.run(Job("true", folder, {}, **options))[0].ok
            seconds[name].append(time.perf_counter() - began)
    heading("confinement", "median ms for a process")
    for name, taken in seconds.items():
        row(name, f"{1000 * statistics.median(taken):.2f}")


if __name__ == "__main__":
    with scratch() as work:
        if sys.argv[1] == "confinement":
            confinement(work)
        else:
            scenario = {"findings": findings, "cost": cost, "processes": confined_processes}[sys.argv[1]]
            scenario(published("tomlkit==0.15.3", work), Path(sys.argv[2]).absolute())
