"""Real harnesses, from `referee init`'s config: pairs recorded and replayed, and verdicts taken live.

    suites.py record LOAD [NAME ...]      # writes noise/harnesses/NAME-LOAD.json
    suites.py replay
    suites.py live LOAD [NAME ...] --cases 10 --log FILE
    suites.py table --log FILE

LOAD is idle, or busy: beside six of neighbour.py. Needs what harnesses.NEEDS lists.
"""

import argparse
import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import harnesses
from own_comparisons import OWN_COMPARISONS
from referee.core import stats
from referee.core.judging.context import JudgingContext
from referee.core.judging.judge import Judge
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest, JudgeSite
from referee.core.operations import start
from workbench import Repository, heading, row, scratch

HERE = Path(__file__).parent
TRACES = HERE / "noise" / "harnesses"
PAIRS, REPLAYS = 40, 100


def gain_of(name: str) -> float:
    return 0.9 if name == "ten_rows" else 0.95


@contextlib.contextmanager
def busy_neighbours(neighbours: int) -> Iterator[None]:
    command = [sys.executable, HERE / "neighbour.py", "86400"]
    started = [subprocess.Popen(command, process_group=0) for _ in range(neighbours)]
    try:
        yield
    finally:
        for process in started:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def record(name: str, load: str, folder: Path) -> None:
    """Record the pairs of a commit that only changes a comment, and the ratio for one that halves the work."""
    repository = harnesses.build(name, folder)
    evaluator = start.plan(None, {}, repository.root).evaluator
    site = JudgeSite(repository=repository.root, folder=folder / f"{name}-work", carried=folder, owner=name)
    calibration = Judge(site).judge(JudgeRequest.of_baseline(evaluator)).calibration
    commits = {"reference": evaluator.baseline, "candidate": harnesses.scaled(repository, 1)}
    request = JudgeRequest(evaluator=evaluator.calibrated(calibration), purpose="trial", **commits)
    with LocalExecutor.opened(request, site) as executor:
        comparison = JudgingContext(request, executor).compare()
        comparison.method.get_ready(comparison)
        while len(comparison.rounds) < PAIRS:
            comparison.add_round()
    half = Judge(site).judge(request.model_copy(update={"candidate": harnesses.scaled(repository, 0.5)})).verdict
    rows = {
        key: [[float(f"{v:.5g}") for v in (pair.reference, pair.candidate)] for pair in pairs]
        for key, pairs in comparison.samples().items()
    }
    ratio = min(benchmark.ratio for benchmark in half.rows) if name == "ten_rows" else half.ratio
    trace = {
        "method": comparison.method.name,
        "better": calibration.metric.better,
        "half": round(ratio, 3),
        "rows": rows,
    }
    TRACES.mkdir(exist_ok=True)
    (TRACES / f"{name}-{load}.json").write_text(json.dumps(trace) + "\n")
    print(name, load, trace["method"], comparison.fallback_reason or calibration.why, ratio, flush=True)


def replayed(trace: dict, factor: float, rng: np.random.Generator) -> tuple[bool, int]:
    """Replay one trial, and return whether it was kept and in how many runs.

    Pairs are consecutive from a random start, wrapping at the end. A coin picks the candidate, whose values are scaled.
    """
    rule = stats.Rule(trace["better"], 0.02, shared=trace["method"] != "solo", any_row=True)
    scaled_rows = [name for name in trace["rows"] if name.endswith("test_scaled")] or list(trace["rows"])
    if trace["better"] == "higher":
        factor = 1 / factor
    samples = {name: [] for name in trace["rows"]}
    position = rng.integers(PAIRS)
    runs = 0
    while True:
        order = rng.choice((1, -1))
        position = (position + 1) % PAIRS
        runs += 2
        for name, pairs in trace["rows"].items():
            reference, candidate = pairs[position][::order]
            if name in scaled_rows:
                candidate *= factor
            samples[name].append(stats.Pair(reference, candidate))
        outcome = stats.decide(samples, rule).outcome
        if outcome != "undecided":
            return outcome == "gain", runs


def replay() -> None:
    heading("harness", "load", "method", "no-ops kept", "gains found", "median runs: no-op / gain", "0.50 reads")
    for file in sorted(TRACES.glob("*.json")):
        name, load = file.stem.split("-")
        trace = json.loads(file.read_text())
        rng = np.random.default_rng(0)
        no_ops = [replayed(trace, 1, rng) for _ in range(REPLAYS)]
        gains = [replayed(trace, gain_of(name), rng) for _ in range(REPLAYS)]
        kept = (f"{statistics.mean(keep for keep, _ in group):.1%}" for group in (no_ops, gains))
        runs = " / ".join(f"{statistics.median(runs for _, runs in group):g}" for group in (no_ops, gains))
        row(name, load, trace["method"], *kept, runs, f"{trace['half']:.2f}")


def by_referee(repository: Repository, factor: float) -> dict:
    return repository.referee("compare", "HEAD", harnesses.scaled(repository, factor))


def live(names: list[str], load: str, cases: int, others: int, log: Path, folder: Path) -> None:
    """The judges take turns, so that all meet the same load. Each is calibrated before its first timed verdict."""
    judges = {}
    (folder / "solo").mkdir()
    for name in names:
        judges[name, "Referee"] = by_referee, harnesses.build(name, folder)
        if others:
            solo = harnesses.build(name, folder / "solo")
            config = (solo.root / "referee.yaml").read_text().replace("gain_on: any", "method: solo")
            solo.commit({"referee.yaml": config})
            judges[name, "solo pairs"] = by_referee, solo
        if others and name in OWN_COMPARISONS:
            judges[name, "its own comparison"] = OWN_COMPARISONS[name], judges[name, "Referee"][1]
    for judge, repository in judges.values():
        if judge is by_referee:
            judge(repository, 1.5)
    for number in range(2 * cases):
        for (name, title), (judge, repository) in judges.items():
            if title == "Referee" or number < 2 * others:
                began = time.monotonic()
                verdict = judge(repository, gain_of(name) if number % 2 else 1)
                line = {"name": name, "load": load, "judge": title, "gain": bool(number % 2)}
                line |= {key: verdict.get(key) for key in ("decision", "reason", "detail", "runs", "method", "ratio")}
                with log.open("a") as file:
                    print(json.dumps(line | {"seconds": time.monotonic() - began}), file=file)


def table(log: Path) -> None:
    groups: dict[tuple, list[dict]] = {}
    for line in map(json.loads, log.read_text().splitlines()):
        groups.setdefault((line["load"], line["name"], line["judge"]), []).append(line)
    heading("load", "harness", "judge", "no-ops kept", "gains found", "median runs: no-op / gain", "median seconds")
    for key, lines in sorted(groups.items()):
        kinds = [[line for line in lines if line["gain"] == gain] for gain in (False, True)]
        kept = (f"{sum(line['decision'] == 'keep' for line in kind)} of {len(kind)}" for kind in kinds)
        medians = (
            " / ".join(f"{statistics.median(line[name] for line in kind):.0f}" for kind in kinds if kind)
            for name in ("runs", "seconds")
        )
        row(*key, *kept, *medians)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=("record", "replay", "live", "table"))
    parser.add_argument("load", nargs="?", choices=("idle", "busy"), default="idle")
    parser.add_argument("names", nargs="*", default=list(harnesses.NEEDS))
    parser.add_argument("--cases", type=int, default=10, help="no-ops, and as many gains")
    parser.add_argument("--others", type=int, default=10, help="how many of them the other judges get")
    parser.add_argument("--neighbours", type=int, default=6, help="how many to start for a busy load")
    parser.add_argument("--log", type=Path, default=Path("live.jsonl"))
    options = parser.parse_args()
    neighbours = options.neighbours if options.load == "busy" else 0
    match options.action:
        case "record":
            with scratch() as folder, busy_neighbours(neighbours):
                for name in options.names:
                    record(name, options.load, folder)
        case "replay":
            replay()
        case "live":
            with scratch() as folder, busy_neighbours(neighbours):
                live(options.names, options.load, options.cases, options.others, options.log.absolute(), folder)
            table(options.log)
        case "table":
            table(options.log)


if __name__ == "__main__":
    main()
