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
from own_comparisons import OWN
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
def beside(neighbours: int) -> Iterator[None]:
    command = [sys.executable, HERE / "neighbour.py", "86400"]
    started = [subprocess.Popen(command, process_group=0) for _ in range(neighbours)]
    try:
        yield
    finally:
        for each in started:
            os.killpg(each.pid, signal.SIGKILL)
            each.wait()


def record(name: str, load: str, folder: Path) -> None:
    """Pairs of a commit that changes a comment, and then one verdict on half the work."""
    repository = harnesses.build(name, folder)
    evaluator = start.plan(None, {}, repository.root).evaluator
    site = JudgeSite(repository=repository.root, folder=folder / f"{name}-work", carried=folder, owner=name)
    found = Judge(site).judge(JudgeRequest.of_baseline(evaluator)).calibration
    commits = {"reference": evaluator.baseline, "candidate": harnesses.scaled(repository, 1)}
    case = JudgeRequest(evaluator=evaluator.calibrated(found), purpose="trial", **commits)
    with LocalExecutor.opened(case, site) as bench:
        comparison = JudgingContext(case, bench).compare()
        comparison.method.get_ready(comparison)
        while len(comparison.rounds) < PAIRS:
            comparison.add_round()
    half = Judge(site).judge(case.model_copy(update={"candidate": harnesses.scaled(repository, 0.5)})).verdict
    rows = {
        key: [[float(f"{v:.5g}") for v in (pair.reference, pair.candidate)] for pair in pairs]
        for key, pairs in comparison.samples().items()
    }
    ratio = min(each.ratio for each in half.rows) if name == "ten_rows" else half.ratio
    trace = {"method": comparison.method.name, "better": found.metric.better, "half": round(ratio, 3), "rows": rows}
    TRACES.mkdir(exist_ok=True)
    (TRACES / f"{name}-{load}.json").write_text(json.dumps(trace) + "\n")
    print(name, load, trace["method"], comparison.why or found.why, ratio, flush=True)


def replayed(trace: dict, factor: float, rng: np.random.Generator) -> tuple[bool, int]:
    """Consecutive pairs from a random start, round the end. A coin picks the candidate, whose rows are scaled."""
    rule = stats.Rule(trace["better"], 0.02, shared=trace["method"] != "solo", any_row=True)
    one = [key for key in trace["rows"] if key.endswith("test_scaled")]
    factor = factor if trace["better"] == "lower" else 1 / factor
    samples, at = {key: [] for key in trace["rows"]}, rng.integers(PAIRS)
    while True:
        order, at = rng.choice((1, -1)), (at + 1) % PAIRS
        for key, pairs in trace["rows"].items():
            reference, candidate = pairs[at][::order]
            samples[key].append(stats.Pair(reference, candidate * (factor if key in (one or samples) else 1)))
        if (outcome := stats.decide(samples, rule).outcome) != "undecided":
            return outcome == "gain", 2 * len(samples[key])


def replay() -> None:
    heading("harness", "load", "method", "no-ops kept", "gains found", "median runs: no-op / gain", "0.50 reads")
    for file in sorted(TRACES.glob("*.json")):
        (name, load), trace, rng = file.stem.split("-"), json.loads(file.read_text()), np.random.default_rng(0)
        found = [[replayed(trace, factor, rng) for _ in range(REPLAYS)] for factor in (1, gain_of(name))]
        kept = (f"{statistics.mean(keep for keep, _ in each):.1%}" for each in found)
        runs = " / ".join(f"{statistics.median(runs for _, runs in each):g}" for each in found)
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
        if others and name in OWN:
            judges[name, "its own comparison"] = OWN[name], judges[name, "Referee"][1]
    for judge, repository in judges.values():
        if judge is by_referee:
            judge(repository, 1.5)
    for number in range(2 * cases):
        for (name, title), (judge, repository) in judges.items():
            if title == "Referee" or number < 2 * others:
                began, found = time.monotonic(), judge(repository, gain_of(name) if number % 2 else 1)
                line = {"name": name, "load": load, "judge": title, "gain": bool(number % 2)}
                line |= {key: found.get(key) for key in ("decision", "reason", "detail", "runs", "method", "ratio")}
                with log.open("a") as file:
                    print(json.dumps(line | {"seconds": time.monotonic() - began}), file=file)


def table(log: Path) -> None:
    groups: dict[tuple, list[dict]] = {}
    for line in map(json.loads, log.read_text().splitlines()):
        groups.setdefault((line["load"], line["name"], line["judge"]), []).append(line)
    heading("load", "harness", "judge", "no-ops kept", "gains found", "median runs: no-op / gain", "median seconds")
    for key, lines in sorted(groups.items()):
        kinds = [[each for each in lines if each["gain"] == gain] for gain in (False, True)]
        kept = (f"{sum(each['decision'] == 'keep' for each in kind)} of {len(kind)}" for kind in kinds)
        medians = (
            " / ".join(f"{statistics.median(each[name] for each in kind):.0f}" for kind in kinds if kind)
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
    if options.action == "replay":
        return replay()
    if options.action != "table":
        with scratch() as folder, beside(options.neighbours * (options.load == "busy")):
            if options.action == "live":
                live(options.names, options.load, options.cases, options.others, options.log.absolute(), folder)
            for name in options.names if options.action == "record" else ():
                record(name, options.load, folder)
    return None if options.action == "record" else table(options.log)


if __name__ == "__main__":
    main()
