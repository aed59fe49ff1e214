"""Builds a tuning and a held-out workload from the calls that a command makes into editable Python code."""

import json
import math
import os
import shlex
import shutil
import statistics
from collections import Counter
from pathlib import Path
from typing import Any

from referee.configs.errors import SetupError
from referee.core.behaviour import corpus, injection, recording
from referee.core.behaviour.calls import Call
from referee.core.behaviour.injected.stored_arguments import ROOT
from referee.core.behaviour.recording import Interpreter
from referee.core.behaviour.replayer import Version
from referee.core.behaviour.sequence_variation import is_reference, renumbered, steps_used_by
from referee.core.judging import guard_steps
from referee.core.judging.baseline import refusals
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest
from referee.core.prepare.request import BENCH, UNSEEN, Harness, PrepareRequest, completed
from referee.core.system import progress
from referee.core.system.clock import Clock, host_lock

FEWEST_INPUTS = 6
SHARE_PER_SEED = 0.8
RUN_TIME, LONGEST_PASS, MOST_PASSES = 0.3, 2.0, 300
FILES = {"command": f"{BENCH}/tuning.json", "held_out": f"{UNSEEN}/held_out.json"}
_MODULES = ("replay_benchmark", "stored_arguments", "call_environment", "outcome_fingerprint", "public_names")
_SCRIPT = f"""\
\"\"\"Replays recorded calls, confined: run.py WORKLOAD PASSES. $REFEREE_SEED draws which.\"\"\"

import sys

from {injection.PACKAGE}.replay_benchmark import main

main(sys.argv[1], int(sys.argv[2]))
"""


def build(job: PrepareRequest) -> Harness:
    assert job.record
    same_behaviour = {"same_behaviour": {"record": job.record}}
    evaluator = job.evaluator(job.draft | same_behaviour | {"metric": "true"})
    request = JudgeRequest.of_baseline(evaluator)
    with host_lock(Clock()), LocalExecutor.opened(request, job.site) as executor, refusals(executor):
        baseline = guard_steps.version(executor, executor.side(job.baseline))
        editable = [path for path in executor.repository.files(job.baseline) if not evaluator.scope.protection(path)]
        progress.step("recording calls")
        with baseline.place() as place:
            recorded = recording.record(place, job.record, editable)
        progress.step("choosing calls that repeat")
        _write_benchmark(job, recorded.interpreter, corpus.from_recording(recorded, baseline).calls)
        python = _python_command(job, recorded.interpreter)
        passes = _passes(job, baseline, python)
    metric = {key: f"{python} {BENCH}/run.py {name} {passes}" for key, name in FILES.items()}
    spent = Counter(recorded.seconds)
    hottest = {name: seconds / spent.total() for name, seconds in spent.most_common(5)}
    return Harness(config=completed(job, {"metric": metric | {"name": "wall_time"}, **same_behaviour}), hottest=hottest)


def _write_benchmark(job: PrepareRequest, interpreter: Interpreter, calls: list[Call]) -> None:
    injection.install(job.folder / BENCH, (*_MODULES, *injection.SELF_CONFINEMENT))
    (job.folder / BENCH / "run.py").write_text(_SCRIPT)
    for name, half in zip(FILES.values(), halves(calls), strict=True):
        (job.folder / name).parent.mkdir(exist_ok=True)
        (job.folder / name).write_text(json.dumps(_workload(job, interpreter, half)))


def _passes(job: PrepareRequest, baseline: Version, python: str) -> int:
    """Finds how many passes make the work long beside the start of the interpreter."""

    def seconds(passes: int) -> float:
        with baseline.place() as place:
            words = [str(job.folder / BENCH / "run.py"), str(job.folder / FILES["command"]), str(passes)]
            return min(place.run(f"{python} -B {shlex.join(words)}").cpu_time for _ in range(2))

    start = seconds(0)
    per_pass = max((seconds(3) - start) / 3, 1e-4)
    return min(math.ceil(max(RUN_TIME, 4 * start) / per_pass), MOST_PASSES)


def halves(calls: list[Call]) -> tuple[list[Call], list[Call]]:
    """Splits the calls into two workloads of about equal cost, with no input in both."""
    # A seed draws single steps, so even a setting that its own call puts back would stay changed.
    settings = {_name(call["steps"][-1]) for call in calls if call["leaks"]}
    calls = [call for call in calls if settings.isdisjoint(map(_name, call["steps"]))]
    if len(calls) >= 40:  # a few stress tests must not stand for all the rest
        dearest = 20 * statistics.quantiles([call["seconds"] for call in calls], n=10)[-1]
        calls = [call for call in calls if call["seconds"] <= dearest]
    by_input: dict[str, list[Call]] = {}
    for call in calls:
        arguments = (value for step in call["steps"] for value in (*step["args"], *step["kwargs"].values()))
        inputs = (json.dumps(value) for value in arguments if not is_reference(value))
        by_input.setdefault(max(inputs, key=len, default=call["name"]), []).append(call)
    if len(by_input) < FEWEST_INPUTS:
        raise SetupError(
            f"Only {len(by_input)} of the recorded inputs can be replayed, and two workloads take {FEWEST_INPUTS}. "
            "Record a command that calls the code with more inputs, such as the tests."
        )
    ranked = sorted(by_input.values(), key=lambda group: -sum(call["seconds"] for call in group))
    tuning = {id(call) for group in ranked[::4] + ranked[3::4] for call in group}
    return [call for call in calls if id(call) in tuning], [call for call in calls if id(call) not in tuning]


def _name(step: Call) -> object:
    return step.get("call") or step.get("method") or step.get("get")


def _workload(job: PrepareRequest, interpreter: Interpreter, calls: list[Call]) -> dict[str, Any]:
    """Lists each distinct step once, as in the recorded run. A `result` is then a step's number in the whole list."""
    numbers: dict[str, int] = {}
    for call in calls:
        own_numbers: list[int] = []
        for step in call["steps"]:
            placed = renumbered(step, own_numbers.__getitem__)
            placed |= {"needs": sorted(steps_used_by(placed)), "context": call.get("context", {})}
            own_numbers.append(numbers.setdefault(json.dumps(placed), len(numbers)))
    own_path = [entry for entry in interpreter.path if entry.startswith(ROOT) and "/lib/python" not in entry]
    modules = {name: context for name, context in interpreter.modules.items() if not name.endswith("__main__")}
    module_files = tuple(f"/{name.replace('.', '/')}{ending}" for name in modules for ending in (".py", "/__init__.py"))
    return {
        "root": os.path.relpath(job.repository, job.folder),
        "path": [entry.replace(ROOT, ".") for entry in own_path],
        "context": interpreter.context,
        "modules": modules,
        "sources": [path for path in interpreter.editable if f"/{path}".endswith(module_files)],
        "share": min(SHARE_PER_SEED, LONGEST_PASS / (sum(call["seconds"] for call in calls) or 1)),
        "steps": list(map(json.loads, numbers)),
    }


def _python_command(job: PrepareRequest, interpreter: Interpreter) -> str:
    """Names the recorded interpreter in the shortest way that finds it."""
    executable = interpreter.executable
    if executable.startswith(ROOT):
        return shlex.quote(os.path.relpath(executable.replace(ROOT, str(job.repository)), job.folder))
    name = Path(executable).name
    return shlex.quote(name if shutil.which(name) == executable else executable)
