"""A proposer that is any shell command."""

import json
import math
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from referee.configs.units import decode
from referee.core.model.text import one_line, tail
from referee.core.model.values import Usage
from referee.core.proposers import reply_parsing
from referee.core.proposers.protocol import RETRY_TIME_UNKNOWN, Proposal, ProposalRequest
from referee.core.system import processes, progress
from referee.core.system.processes import Outcome, describe_exit
from referee.core.workspace.shell import Place

BRIEF, HYPOTHESIS, USAGE = "brief.md", "hypothesis.txt", "usage.json"
CANNOT_START = (126, 127)
"""The shell's statuses for a program that may not be run, and for one that is not there."""
_LATEST = 1e11
"""Beyond this, a Unix time is in milliseconds."""


def run(request: ProposalRequest, place: Place, command: str, env: Mapping[str, str] | None = None) -> Outcome:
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
        given["REFEREE_COST_LEFT"] = reply_parsing.dollars(request.cost_left)
    if not math.isinf(request.tokens_left):
        given["REFEREE_TOKENS_LEFT"] = f"{request.tokens_left:.0f}"
    with request.aids(place.temporary) as aids:
        full = {**job.env, **given, **aids, **(env or {})}
        return processes.run(replace(job, env=full, stdin=place.temporary / BRIEF))[0]


def read_written_file(file: Path, limit: int = 10_000) -> str:
    """What a proposer wrote to one of its files."""
    if file.is_symlink() or not file.is_file():
        return ""
    with file.open("rb") as opened:
        return decode(opened.read(limit)).strip()


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _usage(text: str) -> Usage | None:
    given = _parsed(text)
    if not text or (isinstance(given, dict) and given.keys() == {"retry_at"}):
        return None
    if isinstance(given, dict):
        figures = {name: given[name] for name in Usage.model_fields if given.get(name) is not None}
        if figures and all(reply_parsing.figure(value) is not None for value in figures.values()):
            return reply_parsing.usage(figures.get("input_tokens"), figures.get("output_tokens"), figures.get("cost"))
    progress.note(
        "The proposer's usage is unknown: $REFEREE_USAGE must hold one object such as "
        '{"input_tokens": 1200, "output_tokens": 300, "cost": 0.02}, with no figure below zero.'
    )
    return None


def _retry_at(text: str) -> float:
    given = reply_parsing.at(_parsed(text), "retry_at")
    if (seconds := reply_parsing.figure(given)) is not None and seconds < _LATEST:
        return seconds
    if given is not None:
        progress.note("retry_at in $REFEREE_USAGE is ignored: it must be a number, the Unix time in seconds.")
    return RETRY_TIME_UNKNOWN


@dataclass(frozen=True)
class CommandProposer:
    command: str

    def propose(self, request: ProposalRequest) -> Proposal:
        with request.shell.at(request.scratch(), proposer=True) as place:
            outcome = run(request, place, self.command)
            hypothesis, used = (
                read_written_file(place.temporary / HYPOTHESIS),
                read_written_file(place.temporary / USAGE),
            )
        last_line = (tail(outcome.stdout).strip() or tail(outcome.stderr).strip()).rpartition("\n")[2]
        output = tail(outcome.stdout, outcome.stderr)
        proposal = Proposal(reply_parsing.unlabelled(hypothesis or last_line), output=output, usage=_usage(used))
        if outcome.ok:
            return proposal
        said = one_line(tail(outcome.stderr).strip().rpartition("\n")[2] or last_line, 200)
        cause = f" ({said})" if said else ""
        if outcome.exit_code == os.EX_TEMPFAIL and not outcome.stopped:
            return replace(proposal, failure=f"the proposer is out of quota{cause}", retry_at=_retry_at(used))
        if outcome.exit_code in CANNOT_START and request.trial == 1:  # later, it is one trial's mishap
            advice = "It runs in a copy of the last commit: give an absolute path, or commit the script."
            return replace(proposal, failure=f"The proposer cannot be started{cause}. {advice}", fatal=True)
        return replace(proposal, failure=f"the proposer {describe_exit(outcome)}{cause}")
