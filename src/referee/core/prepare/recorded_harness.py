"""Builds a tuning and a held-out workload from the calls that a command makes into editable Python code."""

import json
import math
import os
import re
import shlex
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from referee.configs.errors import SetupError
from referee.core.behaviour import injection, secret_stand_ins
from referee.core.behaviour.corpus import Corpus
from referee.core.behaviour.injected.stored_arguments import ROOT
from referee.core.behaviour.python_replayer import PythonReplayer
from referee.core.behaviour.recording import Interpreter
from referee.core.behaviour.replayer import Version
from referee.core.judging import guard_steps
from referee.core.judging.baseline import refusals
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest
from referee.core.model.text import tail
from referee.core.prepare import inputs, recorded_run
from referee.core.prepare.inputs.documents import Document
from referee.core.prepare.request import BENCH, UNSEEN, Harness, PrepareRequest, completed, config_to_prove, runs_tests
from referee.core.prepare.workload import Workload
from referee.core.system import progress
from referee.core.system.clock import Clock, host_lock
from referee.core.system.processes import Outcome, describe_exit

RUN_TIME, LONGEST_RUN, MOST_PASSES = 0.25, 0.8, 300
MOST_CHECKS, TIMEOUT = 4, 300.0
TINY_INPUTS = (
    "The benchmark times mostly tiny inputs, so the gain on real inputs may differ. "
    "`referee prepare --sample FILE` builds it from real ones"
)
_MODULES = (
    *("replay_benchmark", "stored_arguments", "call_environment", "outcome_fingerprint", "public_names"),
    *("value_description", "value_text", "native_state"),
)
_SCRIPT = f"""\
\"\"\"Replays recorded calls, confined: run.py WORKLOAD PASSES. $REFEREE_SEED draws which.

With `check` for PASSES, it lists the steps that do not turn out as they did when recorded.
\"\"\"

import sys

from {injection.PACKAGE}.replay_benchmark import main

main(sys.argv[1], sys.argv[2])
"""


def build(job: PrepareRequest) -> Harness:
    assert job.record
    evaluator = job.evaluator(job.draft | {"same_behaviour": {"record": job.record}, "metric": "true"})
    request = JudgeRequest.of_baseline(evaluator)
    with host_lock(Clock()), LocalExecutor.opened(request, job.site) as executor, refusals(executor):
        baseline = guard_steps.version(executor, executor.side(job.baseline))
        recorded = recorded_run.load_or_record(job, executor, baseline)
        interpreter = recorded.corpus.python
        assert interpreter
        samples = [Document.of_file(path.name, path.read_bytes(), "sample") for path in job.samples]
        files = inputs.RepositoryFiles(executor.repository, job.baseline)
        with PythonReplayer(baseline, interpreter, {}) as replayer:
            probe = inputs.Prober(replayer)
            pairs = inputs.choose(recorded.calls, samples, files, probe, from_tests=runs_tests(job.record))

        injection.install(job.folder / BENCH, (*_MODULES, *injection.SELF_CONFINEMENT))
        (job.folder / BENCH / "run.py").write_text(_SCRIPT)
        writer = _Writer(job, recorded.corpus, baseline)
        tuning, held_out, descriptions = {}, {}, []
        for number, pair in enumerate(pairs, 1):
            progress.step(f"writing the workload {pair.tuning.name}")
            ending = f"-{number}.json" if number > 1 else ".json"
            tuning[pair.tuning.name] = writer.write(pair.tuning, f"{BENCH}/tuning{ending}")
            held_out[f"{pair.held_out.name}, held out"] = writer.write(pair.held_out, f"{UNSEEN}/held_out{ending}")
            descriptions.append(f"{pair.tuning.name}: {pair.tuning.about}")

    metric = {"description": "; ".join(descriptions), "command": tuning, "held_out": held_out}
    metric |= {"name": "time", "better": "lower"}
    if len(pairs) > 1:
        metric["gain_on"] = "any"
    if all(workload.is_tiny for pair in pairs for workload in pair):
        metric["caveat"] = TINY_INPUTS
    built = {"metric": metric, "same_behaviour": {"record": recorded.command}}
    config = completed(job, built | ({"checks": recorded.checks} if recorded.checks else {}))
    spent = Counter(recorded.seconds)
    hottest = {name: seconds / spent.total() for name, seconds in spent.most_common(5)}
    harness = Harness(config=config, hottest=hottest, check_time=recorded.check_time)
    recorded_run.share(job, config_to_prove(job, harness))
    return harness


def check_command(command: str) -> str:
    """Turns a workload's command into the one that holds its steps against the recording."""
    return f"{command.rpartition(' ')[0]} check"


@dataclass(frozen=True)
class _Writer:
    job: PrepareRequest
    corpus: Corpus
    baseline: Version

    @property
    def interpreter(self) -> Interpreter:
        assert self.corpus.python
        return self.corpus.python

    def write(self, workload: Workload, name: str) -> str:
        """Writes the workload without the calls that turn out otherwise among the rest, and returns its command."""
        file = self.job.folder / name
        file.parent.mkdir(exist_ok=True)
        for _ in range(MOST_CHECKS):
            content = secret_stand_ins.applied(workload.to_json(), secret_stand_ins.for_secrets())
            file.write_text(json.dumps(self._header() | content))
            unlike = set(json.loads(self._run(file, "check").stdout.splitlines()[-1])["unlike_recorded"])
            if not unlike:
                break
            workload = workload.without_steps(unlike)
            if not workload.inputs:
                raise SetupError(f"No call of {workload.name} turns out in a benchmark as it did when recorded.")
        return f"{self._python()} {BENCH}/run.py {name} {self._passes(file)}"

    def _header(self) -> dict[str, Any]:
        interpreter = self.interpreter
        own_path = [entry for entry in interpreter.path if entry.startswith(ROOT) and "/lib/python" not in entry]
        modules = {name: context for name, context in interpreter.modules.items() if not name.endswith("__main__")}
        files = tuple(f"/{name.replace('.', '/')}{ending}" for name in modules for ending in (".py", "/__init__.py"))
        return {
            "root": os.path.relpath(self.job.repository, self.job.folder),
            "path": [entry.replace(ROOT, ".") for entry in own_path],
            "context": interpreter.context,
            "modules": modules,
            "sources": [path for path in interpreter.editable if f"/{path}".endswith(files)],
            "fields": self.corpus.fields,
        }

    def _run(self, file: Path, passes: object) -> Outcome:
        words = [str(self.job.folder / BENCH / "run.py"), str(file), str(passes)]
        with self.baseline.place() as place:
            outcome = place.run(f"{self._python()} -B {shlex.join(words)}", TIMEOUT)
        if not outcome.ok:
            raise SetupError(f"The benchmark {describe_exit(outcome)}.\n{tail(outcome.stderr, limit=1500)}")
        return outcome

    def _passes(self, file: Path) -> int:
        """Finds how many passes give the timer enough to measure, in a run that is not mostly other work."""
        one, three = self._run(file, 1), self._run(file, 3)
        (timed,) = re.findall(rb"METRIC time=([\d.]+)s\s*\Z", three.stdout)
        timed_share = min(three.cpu_time / three.wall_time, 1)  # on a busy host the timer also counts waiting
        per_pass = max(float(timed) * timed_share / 3, 1e-5)
        whole_pass = max((three.cpu_time - one.cpu_time) / 2, per_pass)
        wanted = max(RUN_TIME, one.cpu_time - whole_pass) / per_pass
        return max(min(math.ceil(wanted), int(LONGEST_RUN / whole_pass), MOST_PASSES), 1)

    def _python(self) -> str:
        """Names the recorded interpreter in the shortest way that finds it."""
        executable = self.interpreter.executable
        if executable.startswith(ROOT):
            return shlex.quote(os.path.relpath(executable.replace(ROOT, str(self.job.repository)), self.job.folder))
        name = Path(executable).name
        return shlex.quote(name if shutil.which(name) == executable else executable)
