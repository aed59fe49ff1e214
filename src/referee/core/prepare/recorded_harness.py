"""Builds a tuning and a held-out workload from the calls that a command makes into editable Python code."""

import json
import math
import os
import shlex
import shutil
import statistics
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from referee.configs.errors import SetupError
from referee.core.behaviour import corpus, injection, recording
from referee.core.behaviour.calls import Call
from referee.core.behaviour.injected.arguments import ROOT
from referee.core.behaviour.recording import Interpreter
from referee.core.judging.baseline import refusals
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest
from referee.core.prepare.request import BENCH, UNSEEN, Harness, PrepareRequest, completed
from referee.core.system import progress
from referee.core.system.clock import Clock, host_lock

FEWEST_CALLS = 6
SHARE = 0.8
"""Of a workload's calls that one seed draws."""
RUN_TIME, LONGEST_PASS, MOST_PASSES = 0.3, 2.0, 300
FILES = {"command": f"{BENCH}/tuning.json", "held_out": f"{UNSEEN}/held_out.json"}
_SCRIPT = f"""\
\"\"\"Plays recorded calls: run.py WORKLOAD PASSES. $REFEREE_SEED draws which.\"\"\"

import sys

from {injection.PACKAGE}.benchmark import main

main(sys.argv[1], int(sys.argv[2]))
"""


def build(job: PrepareRequest) -> Harness:
    assert job.record
    guard = {"same_behaviour": {"record": job.record}}
    evaluator, folder = job.evaluator(job.draft | guard | {"metric": "true"}), job.folder / BENCH
    with (
        host_lock(Clock()),
        LocalExecutor.opened(JudgeRequest.of_baseline(evaluator), job.site) as bench,
        refusals(bench),
    ):
        side = bench.side(job.baseline)
        baseline = partial(bench.place, side, 0)
        editable = [path for path in bench.repository.files(job.baseline) if not evaluator.scope.protection(path)]
        progress.step("recording calls")
        with baseline() as place:
            found = recording.record(place, job.record, editable)
        progress.step("choosing calls that repeat")
        calls = corpus.surveyed(corpus.Corpus(python=found.interpreter, calls=found.calls), baseline).calls
        injection.install(folder)
        (folder / "run.py").write_text(_SCRIPT)
        for name, half in zip(FILES.values(), halves(calls), strict=True):
            (job.folder / name).parent.mkdir(exist_ok=True)
            (job.folder / name).write_text(json.dumps(_workload(job, found.interpreter, half)))
        python = _python(job, found.interpreter)

        def seconds(passes: int) -> float:
            with baseline() as place:
                words = [str(folder / "run.py"), str(job.folder / FILES["command"]), str(passes)]
                return min(place.run(f"{python} -B {shlex.join(words)}").cpu_time for _ in range(2))

        start = seconds(0)
        passes = min(math.ceil(max(RUN_TIME, 4 * start) / max((seconds(3) - start) / 3, 1e-4)), MOST_PASSES)
    metric = {key: f"{python} {BENCH}/run.py {name} {passes}" for key, name in FILES.items()}
    spent = Counter({name: seconds for name, (_, seconds) in found.totals.items()})
    hottest = {name: seconds / spent.total() for name, seconds in spent.most_common(5)}
    return Harness(config=completed(job, {"metric": metric | {"name": "wall_time"}, **guard}), hottest=hottest)


def halves(calls: list[Call]) -> tuple[list[Call], list[Call]]:
    """Of about equal cost, with no input in both. A few stress tests must not stand for all the rest."""
    # A seed draws single steps, so even a setting that its own call puts back would stay changed.
    settings = {_name(call["steps"][-1]) for call in calls if call["leaks"]}
    calls = [call for call in calls if settings.isdisjoint(map(_name, call["steps"]))]
    if len(calls) >= 40:
        dearest = 20 * statistics.quantiles([call["seconds"] for call in calls], n=10)[-1]
        calls = [call for call in calls if call["seconds"] <= dearest]
    by_input: dict[str, list[Call]] = {}
    for call in calls:
        inputs = (json.dumps(value) for step in call["steps"] for value in (*step["args"], *step["kwargs"].values()))
        own = (text for text in inputs if not text.startswith('{"result"'))
        by_input.setdefault(max(own, key=len, default=call["name"]), []).append(call)
    if len(by_input) < FEWEST_CALLS:
        raise SetupError(
            f"Only {len(by_input)} of the recorded inputs can be played again, and two workloads take {FEWEST_CALLS}. "
            "Record a command that calls the code with more inputs, such as the tests."
        )
    ranked = sorted(by_input.values(), key=lambda group: -sum(call["seconds"] for call in group))
    tuning = {id(call) for group in ranked[::4] + ranked[3::4] for call in group}
    return [call for call in calls if id(call) in tuning], [call for call in calls if id(call) not in tuning]


def _name(step: Call) -> object:
    return step.get("call") or step.get("method") or step.get("get")


def _workload(job: PrepareRequest, python: Interpreter, calls: list[Call]) -> dict[str, Any]:
    """Each distinct step once, as in the recorded run. A `result` is then a step's number in the whole workload."""
    numbers: dict[str, int] = {}
    for call in calls:
        own: list[int] = []
        for step in call["steps"]:
            needs: set[int] = set()
            renumbered = _renumbered(step, own, needs) | {"needs": sorted(needs)}
            own.append(numbers.setdefault(json.dumps(renumbered), len(numbers)))
    inside = [
        entry.replace(ROOT, ".") for entry in python.path if entry.startswith(ROOT) and "/lib/python" not in entry
    ]
    return {
        "root": os.path.relpath(job.repository, job.folder),
        "path": inside,
        "modules": [each for each in python.modules if each.rpartition(".")[2] != "__main__"],
        "share": min(SHARE, LONGEST_PASS / (sum(call["seconds"] for call in calls) or 1)),
        "steps": list(map(json.loads, numbers)),
    }


def _renumbered(stored: Any, numbers: list[int], needs: set[int]) -> Any:
    if isinstance(stored, list):
        return [_renumbered(each, numbers, needs) for each in stored]
    if not isinstance(stored, dict):
        return stored
    if stored.keys() == {"result", "path"}:
        needs.add(numbers[stored["result"]])
        return stored | {"result": numbers[stored["result"]]}
    return {key: _renumbered(each, numbers, needs) for key, each in stored.items()}


def _python(job: PrepareRequest, python: Interpreter) -> str:
    """The recorded interpreter, by the shortest name that finds it."""
    if python.executable.startswith(ROOT):
        return shlex.quote(os.path.relpath(python.executable.replace(ROOT, str(job.repository)), job.folder))
    name = Path(python.executable).name
    return shlex.quote(name if shutil.which(name) == python.executable else python.executable)
