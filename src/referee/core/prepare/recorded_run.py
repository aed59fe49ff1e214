"""Runs the checks and records the command, once. What comes of it outlasts an interrupt."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from referee.configs.errors import SetupError
from referee.core.behaviour import corpus, recording
from referee.core.behaviour.calls import Call, key
from referee.core.behaviour.corpus import Corpus
from referee.core.behaviour.replayer import Version
from referee.core.judging import shared_recordings
from referee.core.judging.local_executor import LocalExecutor
from referee.core.model.text import counted, listed, plain, tail
from referee.core.prepare.request import PrepareRequest
from referee.core.system import progress
from referee.core.system.processes import describe_exit

MOST_TRIES = 4
_FAILED_TEST = re.compile(r"(?m)^(?:FAILED|ERROR|SUBFAIL\S*(?: ?[\[(].*?[\])])*) ([\w./-]+(?:::\w+)*)")


class RecordedRun(BaseModel):
    command: str
    checks: list[str]
    check_time: float
    corpus: Corpus
    histories: list[list[list[int | str]]]
    """There is one for each call of the corpus. See `Recording.calls`."""
    seconds: dict[str, float]

    @property
    def calls(self) -> list[Call]:
        return [call | {"history": history} for call, history in zip(self.corpus.calls, self.histories, strict=True)]


def load_or_record(job: PrepareRequest, executor: LocalExecutor, baseline: Version) -> RecordedRun:
    file = _file(job)
    if file.exists():
        progress.note("The calls are already recorded.")
        return RecordedRun(**json.loads(file.read_text()))
    assert job.record
    executor.set_up(executor.side(job.baseline))
    began = executor.now()
    checks = [_passing(job, baseline, check) for check in executor.config.checks]
    check_time = executor.now() - began
    command = checks[0] if job.chose_tests else job.record
    editable = shared_recordings.recorded_files(executor.evaluator, executor.repository)
    with baseline.place() as place:
        recorded = recording.record(place, command, editable)
    surveyed = corpus.from_recording(recorded, baseline)
    progress.done("recorded", f"{counted(len(recorded.calls), 'call')}; {len(surveyed.calls):,} can be replayed")
    histories = {key(call): call["history"] for call in recorded.calls}
    run = RecordedRun(
        command=command,
        checks=checks if job.chose_tests else [],
        check_time=check_time,
        corpus=surveyed,
        histories=[histories[key(call | {"most_yielded": None})] for call in surveyed.calls],
        seconds=recorded.seconds,
    )
    unfinished = file.with_suffix(".part")
    unfinished.write_text(json.dumps(run.model_dump()))
    unfinished.rename(file)
    return run


def share(job: PrepareRequest, config: dict[str, Any]) -> None:
    """Lets the proof, and then a series, do without a recording of their own."""
    recorded = RecordedRun(**json.loads(_file(job).read_text()))
    shared_recordings.store(job.evaluator(config), job.opened(), recorded.corpus)


def _file(job: PrepareRequest) -> Path:
    return job.work / f"recorded-{job.recording_key}.json"


def _failed_tests(output: str) -> list[str]:
    """pytest deselects only after it has collected, so an error in collecting takes its whole file."""
    names = _FAILED_TEST.findall(output)
    if "during collection" in output:
        names = [name.partition("::")[0] for name in names]
    return list(dict.fromkeys(names))


def _most_left_out(output: str) -> int:
    """Allows 30 tests, or in a large suite one for every 20 that pass, up to 100."""
    passed = max(map(int, re.findall(r"(\d+) passed", output)), default=0)
    return min(max(30, passed // 20), 100)


def _passing(job: PrepareRequest, baseline: Version, check: str) -> str:
    """Where Referee chose the command, it leaves out the few tests that fail on this host with no change made."""
    left_out: list[str] = []
    for _ in range(MOST_TRIES):
        flags = [f"--deselect={name}" if "::" in name else f"--ignore={name}" for name in left_out]
        command = " ".join([check, *map(shlex.quote, flags)])
        with baseline.place() as place:
            progress.step(f"checking: {command}")
            outcome = place.run(command)
        if outcome.ok:
            if left_out:
                progress.note(f"These tests fail as the code is, and are left out of the checks: {listed(left_out)}.")
            return command
        output = plain(outcome.stdout.decode(errors="replace"))
        failed = _failed_tests(output)
        if failed or not left_out:  # a run with no test left would hide the cause
            failure = outcome
        left_out += failed
        if not (job.chose_tests and failed) or len(left_out) > _most_left_out(output):
            break
    raise SetupError(
        f"The baseline fails: the check `{check}` {describe_exit(failure)}. "
        f"Give --check with a command that passes.\n{tail(failure.stdout, failure.stderr, limit=1500)}"
    )
