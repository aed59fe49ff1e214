"""Runs `same_behaviour.command` on inputs, in any language."""

import hashlib
import json
import math
import os
import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace

from referee.core.behaviour import line_coverage
from referee.core.behaviour.calls import Call, key
from referee.core.behaviour.changed_code import Lines
from referee.core.behaviour.injected.call_runner import EXHAUSTS, TOO_SLOW
from referee.core.behaviour.injected.stored_arguments import ROOT, TEMPORARY
from referee.core.behaviour.line_coverage import LineCoverage, NodeCoverage
from referee.core.behaviour.replayer import CallOutcome, Replayer, Version
from referee.core.system import processes
from referee.core.system.processes import Outcome
from referee.core.workspace.shell import Place


def run_on_input(place: Place, call: Call) -> Outcome:
    """Runs the call's command in that place, within the call's `limit`."""
    step = call["steps"][0]
    command, content = step["command"], step["args"][0]
    file = place.temporary / "input" / posixpath.basename(call["name"])
    file.parent.mkdir(exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_bytes(
        content.encode(errors="replace") if isinstance(content, str) else content["bytes"].encode("latin-1")
    )
    job = place.job(command.replace("{input}", shlex.quote(str(file))), call["limit"])
    job = replace(job, stdin=None if "{input}" in command else file, measured=True)
    return place.in_time(processes.run(job)[0])


def portable_text(place: Place, output: bytes) -> str:
    for path, name in ((place.temporary, TEMPORARY), (place.folder.resolve(), ROOT), (place.folder, ROOT)):
        output = output.replace(os.fsencode(path), name.encode())
    return output.decode(errors="surrogateescape")


class CommandReplayer(Replayer):
    """`unconfined` holds the keys of those of the user's own inputs on which the command fails when it is confined.

    A traced run tells which of the `watched` lines of JavaScript it executed.
    """

    def __init__(
        self,
        version: Version,
        unconfined: Collection[str] = (),
        *,
        is_baseline: bool = True,
        seed: int = 0,
        watched: Lines | None = None,
    ) -> None:
        super().__init__(version, is_baseline=is_baseline, seed=seed)
        self.unconfined = unconfined
        self.coverage: LineCoverage = {}
        self._watched = line_coverage.of_javascript(watched or {})
        self._features: set[str] = set()

    def replay(
        self, calls: Sequence[Call], seconds: float = math.inf, *, detail: bool = False, traced: bool = False
    ) -> list[CallOutcome]:
        outcomes: list[CallOutcome] = []
        confined = self.confined_place if calls else None
        for call in calls:
            assert confined
            is_users_own = bool(self.unconfined) and key(call) in self.unconfined
            run = self._run_traced if traced and self._watched else self._run
            outcomes.append(run(self.place if is_users_own else confined, call, detail))
            seconds -= outcomes[-1].seconds
            if seconds < 0 or (outcomes[-1].problem == TOO_SLOW and not self.is_baseline):
                break
        return outcomes

    def _run_traced(self, place: Place, call: Call, detail: bool) -> CallOutcome:
        node = NodeCoverage(place, self._watched)
        outcome = self._run(node.place, call, detail)
        node.collect()
        self.coverage = line_coverage.merged(self.coverage, node.lines)
        branches = node.branches - self._features
        self._features |= branches
        return replace(outcome, reached=any(node.lines.values()), features=[*outcome.features, *sorted(branches)])

    def _run(self, place: Place, call: Call, detail: bool) -> CallOutcome:
        outcome = run_on_input(place, call)
        if outcome.stopped:
            problem = TOO_SLOW if outcome.stopped in ("timeout", "lingering") else EXHAUSTS
            return CallOutcome(problem, outcome.wall_time, problem)
        printed, errors = portable_text(place, outcome.stdout), portable_text(place, outcome.stderr)
        fields = {"status": outcome.exit_code, "printed": printed}
        if "probe" in call:
            fields = {"status": outcome.exit_code, "errors": errors}
        text = json.dumps({"is": "outcome", "fields": fields})
        digest = hashlib.sha1(text.encode()).hexdigest()
        features = _output_features(outcome.exit_code, printed + errors) - self._features
        self._features |= features
        return CallOutcome(
            digest,
            outcome.wall_time,
            raises=f"exit status {outcome.exit_code}" if outcome.exit_code else None,
            detail=text if detail else None,
            fingerprint=digest,
            features=sorted(features),
            data={"seconds": outcome.cpu_time, "memory": outcome.peak_memory},
        )


def _output_features(status: int, output: str) -> set[str]:
    """With no coverage to go by, an input is new if its output has a new status or a new run of kinds of token."""
    shape = re.sub(r"\s+", " ", re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", output[:2000])))
    return {f"status {status}", *(shape[start : start + 3] for start in range(len(shape)))}
