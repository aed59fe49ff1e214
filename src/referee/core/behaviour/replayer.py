"""Puts calls to one version of the code: Python calls in the project's interpreter, input files to a command."""

import hashlib
import json
import math
import os
import posixpath
import shlex
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from referee.core.behaviour import injection
from referee.core.behaviour.calls import Call
from referee.core.behaviour.injected.arguments import ROOT
from referee.core.behaviour.injected.replay_server import TOO_LARGE, TOO_SLOW
from referee.core.behaviour.recording import Interpreter
from referee.core.model.text import tail
from referee.core.model.verdicts import Discard
from referee.core.system import processes
from referee.core.workspace.shell import Place

Version = Callable[[], AbstractContextManager[Place]]
"""Gives a place in a checkout that is set up."""
Fields = dict[str, dict[str, bool]]
"""See `inside.describe.Describer`."""


@dataclass(frozen=True)
class Answer:
    digest: str
    seconds: float
    problem: str | None = None
    detail: str | None = None
    """The outcome's description as JSON, if it was asked for and is not too large."""
    touched: bool = False
    """It executed a changed line."""
    leaks: bool = False
    """It changed what the probes give."""

    @property
    def outcome(self) -> Any:
        plain = {"problem": self.problem} if self.problem else {"result": f"<too large to show: {self.digest[:8]}>"}
        return json.loads(self.detail) if self.detail else {"is": "outcome", "fields": plain}


@dataclass
class Player:
    version: Version
    python: Interpreter | None
    """None for a command."""
    fields: Fields = field(default_factory=dict)
    """Shared by the versions that are compared. The baseline adds to it."""
    is_baseline: bool = True
    changed: Mapping[str, list[int]] = field(default_factory=dict)
    """Lines to watch, by file. Those that run are noted in `executed`."""
    probes: list[Call] = field(default_factory=list)
    """Calls to make again after each other call."""
    executed: set[tuple[str, int]] = field(default_factory=set)

    def play(self, calls: list[Call], seed: int, seconds: float = math.inf, *, detail: bool = False) -> list[Answer]:
        """Each call has a `limit` in seconds, and shares a process with its neighbours of the same `group`.

        The answers end early once `seconds` are spent, and for a candidate at the first call that hangs.
        """
        if not calls:
            return []
        env = {"PYTHONHASHSEED": str(seed % 2**32), "REFEREE_SEED": "0", "REFEREE_PADDING": ""}
        with self.version() as place:
            if self.python:
                return self._replay(place, self.python, calls, env, seconds, detail)
            answers: list[Answer] = []
            for call in calls:
                answers.append(answer := _run(replace(place, env={**place.env, **env}), call, detail))
                if (seconds := seconds - answer.seconds) < 0 or (answer.problem == TOO_SLOW and not self.is_baseline):
                    break
            return answers

    def _replay(
        self, place: Place, python: Interpreter, calls: list[Call], env: dict[str, str], seconds: float, detail: bool
    ) -> list[Answer]:
        def here(text: str) -> str:
            return text.replace(ROOT, str(place.folder.resolve()))

        (temporary := place.temporary.resolve() / "replay").mkdir(exist_ok=True)
        request = {
            "calls": calls,
            "seconds": seconds,
            "detail": detail,
            "temporary": str(temporary),
            "probes": self.probes,
        }
        request |= {"path": list(map(here, python.path)), "modules": python.modules, "folder": here(python.folder)}
        request |= {"fields": self.fields, "is_baseline": self.is_baseline, "changed": self.changed}
        folder = injection.prepared(place, request)
        start = (
            f"import sys; sys.path[0] = sys.argv[1]; import {injection.PACKAGE}.replay_server as r; r.main(sys.argv[1])"
        )
        command = shlex.join([here(python.executable), "-c", start, str(folder)])
        env = {name: here(value) for name, value in python.environment.items()} | env
        most = min(sum(call["limit"] for call in calls), 20 * seconds) + place.shell.run_timeout
        outcome = injection.run(place, command, env, most)
        lines = list(injection.read(folder, "answers"))
        if not outcome.ok or not lines or lines.pop() != "end":
            how = "ended before its calls did" if outcome.ok else processes.describe_exit(outcome)
            raise Discard("crash", f"the replay for same_behaviour {how}", tail(outcome.stdout, outcome.stderr))
        self.executed |= injection.executed(folder)
        for line in lines:
            for kind, names in line.pop("fields", {}).items():
                if self.is_baseline:
                    self.fields[kind] = self.fields.get(kind, {}) | names
        return [Answer(**line) for line in lines]


def _run(place: Place, call: Call, detail: bool) -> Answer:
    step = call["steps"][0]
    command, content = step["command"], step["args"][0]
    file = place.temporary / "input" / posixpath.basename(call["name"])
    file.parent.mkdir(exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content["bytes"].encode("latin-1"))
    job = place.job(command.replace("{input}", shlex.quote(str(file))), call["limit"])
    outcome = place.in_time(processes.run(replace(job, stdin=None if "{input}" in command else file, measured=True))[0])
    if outcome.stopped:
        problem = TOO_SLOW if outcome.stopped in ("timeout", "lingering") else TOO_LARGE
        return Answer(problem, outcome.wall_time, problem)
    printed = outcome.stdout
    for path, name in ((place.temporary, "<temporary>"), (place.folder, ROOT)):
        printed = printed.replace(os.fsencode(path), name.encode())
    seen = {"status": outcome.exit_code, "printed": printed.decode(errors="surrogateescape")}
    text = json.dumps({"is": "outcome", "fields": seen})
    return Answer(hashlib.sha1(text.encode()).hexdigest(), outcome.wall_time, detail=text if detail else None)
