"""No-ops and true 5% gains, judged by Referee, hyperfine and pyperf beside a bursty competing process.

Usage: live.py [CASES]      (of each kind; default 50)
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from workbench import Repository, heading, row, scratch

GAIN, STEPS = 0.05, 1_500_000
WORK = """
def work():
    total = 0
    for step in range({steps}):
        total += step * step % 7

work()  # {note}
"""
COMPETITOR = """
import random, time
while True:
    end = time.monotonic() + random.uniform(0.05, 0.6)
    while time.monotonic() < end:
        bytes(4_000_000).count(1)
    time.sleep(random.uniform(0.05, 0.6))
"""
RUNS_A_SIDE = 10
Answer = tuple[bool, int]
"""Whether a judge kept the change, and how many runs it took."""


def steps_for_gain() -> int:
    """Return the steps that give the gain. They fall by a little more, since the interpreter's start-up time stays."""

    def fastest(steps: int) -> float:
        times = []
        for _ in range(30):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-S", "-c", WORK.format(steps=steps, note="")], check=True)
            times.append(time.perf_counter() - start)
        return min(times)

    whole, start_up = fastest(STEPS), fastest(0)
    print(f"The workload takes {whole * 1000:.0f} ms alone, {start_up * 1000:.0f} ms of it to start.\n")
    return round(STEPS * (1 - GAIN * whole / (whole - start_up)))


def hyperfine(folder: Path) -> Answer:
    options = ["--shell=none", f"--runs={RUNS_A_SIDE}", "--export-json=hyperfine.json"]
    subprocess.run(
        ["hyperfine", *options, "python -S old.py", "python -S new.py"], cwd=folder, check=True, capture_output=True
    )
    old, new = json.loads((folder / "hyperfine.json").read_text())["results"]
    return new["mean"] < old["mean"], 2 * RUNS_A_SIDE


def pyperf(folder: Path) -> Answer:
    tool = [sys.executable, "-m", "pyperf"]
    options = ["--processes=2", f"--values={RUNS_A_SIDE // 2}", "--warmups=0", "--loops=1", "--name=work"]
    for side in ("old", "new"):
        (folder / f"{side}.json").unlink(missing_ok=True)
        command = [*tool, "command", *options, f"--output={side}.json", "--", sys.executable, "-S", f"{side}.py"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    verdict = subprocess.check_output([*tool, "compare_to", "old.json", "new.json"], cwd=folder, text=True)
    return "faster" in verdict, 2 * RUNS_A_SIDE


def main(cases: int) -> None:
    answers: dict[str, dict[bool, list[Answer]]] = {}
    with scratch() as folder:
        fewer_steps = steps_for_gain()
        log = folder / "starts"  # every run of the workload adds one character
        repository = Repository(folder / "repository")
        old = WORK.format(steps=STEPS, note="")
        (folder / "old.py").write_text(old)
        base = repository.commit({"work.py": old}, {"metric": f"echo >> {log}; python -S work.py"})
        competitor = subprocess.Popen([sys.executable, "-c", COMPETITOR])
        try:
            for number in range(2 * cases):
                gain = number % 2 == 1
                for file in (folder / "new.py", repository.root / "work.py"):
                    file.write_text(WORK.format(steps=fewer_steps if gain else STEPS, note=number))
                log.write_text("")
                verdict = repository.referee("compare", base)
                by_judge = {
                    "`referee compare`, measured runs": (verdict["decision"] == "keep", verdict["runs"]),
                    "the same, with probes and warm-up": (verdict["decision"] == "keep", len(log.read_text())),
                    "hyperfine, lower mean wins": hyperfine(folder),
                    "`pyperf compare_to`": pyperf(folder),
                }
                print(
                    number,
                    gain,
                    verdict["reason"],
                    verdict["ratio"],
                    verdict["method"],
                    verdict["runs"],
                    file=sys.stderr,
                )
                for tool, answer in by_judge.items():
                    answers.setdefault(tool, {False: [], True: []})[gain].append(answer)
        finally:
            competitor.kill()
            competitor.wait()
    heading("judge", "no-ops kept", "5% gains by_judge", "median runs: no-op / gain / all")
    for tool, by_gain in answers.items():
        no_ops, gains = by_gain[False], by_gain[True]
        kept = [f"{sum(keep for keep, _ in group)} of {cases}" for group in (no_ops, gains)]
        medians = [statistics.median(runs for _, runs in group) for group in (no_ops, gains, no_ops + gains)]
        row(tool, *kept, " / ".join(f"{median:g}" for median in medians))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
