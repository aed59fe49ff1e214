"""A proposer that is any shell command."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from referee.configs.units import decode
from referee.core.model.text import tail
from referee.core.model.values import Usage
from referee.core.proposers import answers
from referee.core.proposers.protocol import Proposal, Request
from referee.core.system import processes, progress
from referee.core.system.processes import Outcome, ending
from referee.core.workspace.shell import Place

BRIEF, HYPOTHESIS, USAGE = "brief.md", "hypothesis.txt", "usage.json"


def run(request: Request, place: Place, command: str, env: Mapping[str, str] | None = None) -> Outcome:
    """Runs a proposer's command, with the brief on its standard input."""
    files = {"REFEREE_BRIEF": BRIEF, "REFEREE_HYPOTHESIS": HYPOTHESIS, "REFEREE_USAGE": USAGE}
    for name in files.values():
        (place.temporary / name).touch()
    (place.temporary / BRIEF).write_text(request.brief(), encoding="utf-8", errors="replace")
    job = place.job(command, request.timeout)
    given = {variable: str(place.temporary / name) for variable, name in files.items()}
    given["REFEREE_TRIAL"] = str(request.trial)
    given["REFEREE_DEADLINE"] = f"{time.time() + min(job.timeout, 1e9):.0f}"
    if not math.isinf(request.cost_left):
        given["REFEREE_COST_LEFT"] = answers.dollars(request.cost_left)
    if not math.isinf(request.tokens_left):
        given["REFEREE_TOKENS_LEFT"] = f"{request.tokens_left:.0f}"
    return processes.run(replace(job, env={**job.env, **given, **(env or {})}, stdin=place.temporary / BRIEF))[0]


def written(file: Path, limit: int = 10_000) -> str:
    """What a proposer wrote to one of its files."""
    if file.is_symlink() or not file.is_file():
        return ""
    with file.open("rb") as opened:
        return decode(opened.read(limit)).strip()


def _usage(text: str) -> Usage | None:
    if not text:
        return None
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        given = None
    if isinstance(given, dict):
        figures = {name: given[name] for name in Usage.model_fields if given.get(name) is not None}
        if figures and all(answers.figure(value) is not None for value in figures.values()):
            return answers.usage(figures.get("input_tokens"), figures.get("output_tokens"), figures.get("cost"))
    progress.note(
        "The proposer's usage is unknown: $REFEREE_USAGE must hold one object such as "
        '{"input_tokens": 1200, "output_tokens": 300, "cost": 0.02}, with no figure below zero.'
    )
    return None


@dataclass(frozen=True)
class CommandProposer:
    command: str

    def propose(self, request: Request) -> Proposal:
        with request.shell.at(request.scratch(), proposer=True) as place:
            outcome = run(request, place, self.command)
            hypothesis, usage = written(place.temporary / HYPOTHESIS), _usage(written(place.temporary / USAGE))
        last_line = (tail(outcome.stdout).strip() or tail(outcome.stderr).strip()).rpartition("\n")[2]
        return Proposal(
            answers.unlabelled(hypothesis or last_line),
            failure=None if outcome.ok else f"the proposer {ending(outcome)}",
            output=tail(outcome.stdout, outcome.stderr),
            usage=usage,
        )
