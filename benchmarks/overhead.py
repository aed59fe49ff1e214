"""What Referee itself costs, with a proposer and commands that cost nothing.

Usage: overhead.py [trials] [long] [clock] [start] [cheap]      (default: all; needs Linux, cc and hyperfine)
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import psutil

from workbench import REFEREE, Repository, heading, row, scratch

SPIN = """#include <time.h>
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }
int main(void) { double end = now() + 0.05; while (now() < end); }
"""
READ = "read -r value < value.txt && echo $((value))"


def repository_of(root: Path, files: int, metric: dict[str, str], trials: int) -> Repository:
    repository = Repository(root)
    sources = {f"src/{number // 50}/file{number}.txt": f"{number}\n" * 100 for number in range(files)}
    proposer = {"command": "echo $REFEREE_TRIAL > src/0/file0.txt"}
    config = {"metric": metric, "checks": ["true"], "ties": "discard", "proposer": proposer}
    repository.commit(sources | {"value.txt": "1\n"}, config | {"budget": {"trials": trials, "stall": "unlimited"}})
    return repository


def trial_times(series: dict) -> list[float]:
    """Gives the seconds from each verdict to the next, which hold all that Referee and Prefect do for a trial."""
    records = map(json.loads, (Path(series["directory"]) / "ledger.jsonl").read_text().splitlines())
    moments = [record["elapsed"] for record in records if record["type"] in ("baseline", "trial")]
    return [later - earlier for earlier, later in pairwise(moments)]


def trials(folder: Path) -> None:
    for files in (1000, 10_000):
        exact = repository_of(folder / f"exact{files}", files, {"command": READ, "better": "lower"}, 20).referee("run")
        row(f"a trial, exact metric, {files:,} files", f"{statistics.median(trial_times(exact)):.2f} s")
        log = folder / f"log{files}"
        metric = {"command": f"echo $EPOCHREALTIME >> {log}; {READ}", "name": "wall_time"}
        timed = repository_of(folder / f"timed{files}", files, metric, 20).referee("run")
        runs = statistics.median(trial["runs"] for trial in timed["trials"])
        row(f"a trial, wall_time ({runs:g} runs), {files:,} files", f"{statistics.median(trial_times(timed)):.2f} s")
        gaps = [later - earlier for earlier, later in pairwise(map(float, log.read_text().split()))]
        row(f"from one run's start to the next, {files:,} files", f"{statistics.median(gaps) * 1000:.1f} ms")


def is_server(process: psutil.Process) -> bool:
    return "referee.deployments.server_main" in process.cmdline()


def peak_memory(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def long(folder: Path) -> None:
    repository = repository_of(folder / "long", 1000, {"command": READ, "better": "lower"}, 510)
    peaks = {"referee": 0, "server": 0}
    with (folder / "long.json").open("w") as out:
        process = psutil.Popen([*REFEREE, "run", "--json"], cwd=repository.root, stdout=out, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                peaks["referee"] = peak_memory(process)
                for server in filter(is_server, process.children(recursive=True)):
                    peaks["server"] = peak_memory(server)
            except (psutil.Error, OSError, IndexError):
                pass  # it ended while it was being read
            time.sleep(0.5)
    times = trial_times(json.loads((folder / "long.json").read_text()))
    early, late = statistics.median(times[1:20]), statistics.median(times[490:510])
    row("trials around 500 against those around 10", f"{late / early:.2f} times ({late:.2f} s and {early:.2f} s)")
    row(
        "peak memory over 510 trials",
        f"{peaks['referee'] / 1e6:.0f} MB, and {peaks['server'] / 1e6:.0f} MB for Prefect's server",
    )


def clock(folder: Path) -> None:
    repository = Repository(folder / "clock")
    config = {"setup": "cc -O1 -o spin spin.c", "metric": {"command": "./spin", "method": "solo"}}
    repository.commit({"spin.c": SPIN, ".gitignore": "spin\n*.json\n"}, config)
    subprocess.run(config["setup"], shell=True, cwd=repository.root, check=True)
    (repository.root / "spin.c").write_text(f"{SPIN}\n")
    ours, theirs = [], []
    for _ in range(5):
        ours.append(repository.referee("compare", "HEAD")["before"])
        subprocess.run(
            ["hyperfine", "--runs=20", "--export-json=h.json", "./spin"],
            cwd=repository.root,
            check=True,
            capture_output=True,
        )
        theirs.append(json.loads((repository.root / "h.json").read_text())["results"][0]["median"])
    our_time, their_time = statistics.median(ours), statistics.median(theirs)
    times = f"{our_time * 1000:.2f} ms and {their_time * 1000:.2f} ms"
    row("a 50 ms command, against hyperfine", f"{times}: {our_time / their_time - 1:+.1%}")


def start(folder: Path) -> None:
    repository = repository_of(folder / "start", 10, {"command": READ, "better": "lower"}, 10)
    repository.referee("run")
    for command in ("--help", "show"):
        times = []
        for _ in range(10):
            began = time.perf_counter()
            subprocess.run([*REFEREE, command], cwd=repository.root, check=True, capture_output=True)
            times.append(time.perf_counter() - began)
        row(f"`referee {command}`", f"{statistics.median(times):.2f} s")


def cheap(folder: Path) -> None:
    """Whole commands, each with a Prefect server of its own. The first finds no database."""
    os.environ["REFEREE_HOME"] = str(folder / "new home")
    repository = repository_of(folder / "cheap", 10, {"command": READ, "better": "lower"}, 60)
    repository.commit({"value.txt": "1000\n"})
    every_tenth_gains = "echo $((1000 - REFEREE_TRIAL + REFEREE_TRIAL % 10 * 100)) > value.txt"
    for what, trials in (("1 trial, first start", "1"), ("1 trial, later start", "1"), ("60 trials", "60")):
        began, cpu_before = time.perf_counter(), cpu_of_children()
        series = repository.referee("run", "--max-iter", trials, "--proposer", every_tenth_gains)
        seconds, cpu = time.perf_counter() - began, cpu_of_children() - cpu_before
        row(f"exact metric, {what} ({series['status']})", f"{seconds:.1f} s, and {cpu:.1f} s of CPU")


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    heading("what", "measured")
    with scratch() as folder:
        for part in (trials, long, clock, start, cheap):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(folder)
