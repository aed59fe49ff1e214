"""Replays recorded calls in the project's own interpreter, through an `injected.replay_server`."""

import json
import math
import os
import select
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from referee.core.behaviour import injection
from referee.core.behaviour.calls import Call
from referee.core.behaviour.changed_code import Change
from referee.core.behaviour.injected.stored_arguments import ROOT, TEMPORARY
from referee.core.behaviour.recording import Interpreter
from referee.core.behaviour.replayer import CallOutcome, Replayer, Version
from referee.core.model.text import tail
from referee.core.model.verdicts import Discard
from referee.core.system.home import remove
from referee.core.system.processes import Process, describe_exit
from referee.core.system.signals import raise_if_cancelled
from referee.core.workspace import confinement

Fields = dict[str, dict[str, bool]]
"""See `injected.value_description.Describer`."""
_PROGRAM = f"""\
import sys
sys.path[0] = sys.argv[1]
setting, sys.dont_write_bytecode = sys.dont_write_bytecode, False  # a restart need not compile the server again
from {injection.PACKAGE} import replay_server
sys.dont_write_bytecode = setting
replay_server.main(sys.argv[1])
"""


@dataclass(frozen=True)
class ImportOutcome:
    """What importing the editable modules did."""

    seconds: float
    effects: list[str]
    failures: dict[str, str]
    settings: dict[str, str]


class PythonReplayer(Replayer):
    """Both sides share `fields`, and the baseline adds to it. A candidate's `change` tells it what to trace."""

    def __init__(
        self,
        version: Version,
        interpreter: Interpreter,
        fields: Fields,
        *,
        is_baseline: bool = True,
        seed: int = 0,
        has_tolerance: bool = False,
        change: Change | None = None,
    ) -> None:
        super().__init__(version, is_baseline=is_baseline, seed=seed)
        self.interpreter, self.fields, self.has_tolerance, self.change = interpreter, fields, has_tolerance, change
        self.sentinels: list[Call] = []
        """These are made again after every call, to see whether it changed what they give."""
        self._server = ExitStack()
        self._process: Process | None = None
        self._folder: Path | None = None
        self._is_tracing = False
        self._features: set[str] = set()

    def restart(self, seed: int) -> None:
        super().restart(seed)
        self._server.close()
        self._process = None

    def __exit__(self, *failure: Any) -> None:
        self._folder = None
        super().__exit__(*failure)

    def imports(self) -> ImportOutcome:
        if self._process is None:
            self._start(traced=False)
        return self._imports

    def replay(
        self, calls: Sequence[Call], seconds: float = math.inf, *, detail: bool = False, traced: bool = False
    ) -> list[CallOutcome]:
        if not calls:
            return []
        traced = traced and self.change is not None
        if self._process is None or (traced and not self._is_tracing):
            self._start(traced=traced)
        assert self._folder
        batch = {"calls": calls, "seconds": seconds, "detail": detail, "traced": traced}
        batch |= {"sentinels": self.sentinels, "fields": self.fields}
        (self._folder / "batch.json").write_text(json.dumps(batch))
        os.write(self._asked, b".")
        answers = self._wait(min(sum(call["limit"] for call in calls), 20 * seconds))
        for answer in answers:
            self.executed.update(map(tuple, answer.pop("executed", ())))
            answer["features"] = [feature for feature in answer.get("features", ()) if feature not in self._features]
            self._features.update(answer["features"])
            for kind, names in answer.pop("fields", {}).items():
                if self.is_baseline:
                    self.fields[kind] = self.fields.get(kind, {}) | names
        return [CallOutcome(**answer) for answer in answers]

    def _start(self, *, traced: bool) -> None:
        self.restart(self.seed)
        place, interpreter = self.confined_place, self.interpreter
        root, temporary = str(place.folder.resolve()), place.temporary / "replay"
        remove(temporary)
        temporary.mkdir()
        if self._folder is None:
            self._folder = injection.new_folder(place)
            os.mkfifo(self._folder / "asked")
            os.mkfifo(self._folder / "answered")

        def local(text: str) -> str:
            return text.replace(ROOT, root).replace(TEMPORARY, str(temporary))

        change = self.change if traced else None
        request = {
            "root": root,
            "temporary": str(temporary),
            "path": [local(entry) for entry in interpreter.path],
            "modules": interpreter.modules,
            "editable": [*interpreter.editable, *(self.change.statements if self.change else ())],
            "context": interpreter.context,
            "change": change
            and {"lines": change.watched, "functions": [*change.functions], "values": [*change.values]},
            "is_baseline": self.is_baseline,
            "is_confined": bool(place.wrapper) or confinement.mechanism() != "none",
            "has_tolerance": self.has_tolerance,
        }
        (self._folder / "request.json").write_text(json.dumps(request))
        self._asked, self._answered = (os.open(self._folder / name, os.O_RDWR) for name in ("asked", "answered"))
        self._server.callback(os.close, self._asked)
        self._server.callback(os.close, self._answered)
        command = "exec " + shlex.join([local(interpreter.executable), "-c", _PROGRAM, str(self._folder)])
        variables = {**place.env, **interpreter.context["env"], "PYTHONHASHSEED": place.env["PYTHONHASHSEED"]}
        env = {name: local(value) for name, value in variables.items() if value is not None}
        job = replace(place.job(command, math.inf), env=env)
        self._process = self._server.enter_context(Process(job))
        self._server.callback(self._process.stop)
        self._is_tracing = traced
        report = self._wait(0)[0]
        self.executed.update(map(tuple, report.pop("executed")))
        self._imports = ImportOutcome(**report)

    def _wait(self, seconds: float) -> list[Any]:
        """Waits for the server's answers for that long, and then for as long as any command may take."""
        assert self._process and self._folder
        place = self.place
        deadline = place.shell.clock.now() + seconds + place.shell.run_timeout
        while self._answered not in select.select([self._answered, self._process.fileno()], [], [], 0.1)[0]:
            raise_if_cancelled()
            if self._process.poll() or place.shell.clock.now() > deadline:
                is_late = not self._process.outcome
                outcome = place.in_time(self._process.stop())
                self.restart(self.seed)
                how = "did not answer in time" if is_late else describe_exit(outcome)
                output = tail(outcome.stdout, outcome.stderr)
                raise Discard("crash", f"the replay for same_behaviour {how}", output, self.version.commit)
        os.read(self._answered, 1)
        return list(injection.read(self._folder, "answers"))
