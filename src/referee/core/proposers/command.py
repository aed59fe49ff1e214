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

BRIEF = "brief.md"
HYPOTHESIS = "hypothesis.txt"
USAGE = "usage.json"
CANNOT_START = (126, 127)
"""The shell exits with these for a program that is not executable, and for one that does not exist."""
_MAX_UNIX_SECONDS = 1e11
"""A larger Unix time must be in milliseconds."""


def run(request: ProposalRequest, place: Place, command: str, env: Mapping[str, str] | None = None) -> Outcome:
    """Run a proposer's command, with the brief on its standard input."""
    files = {"REFEREE_BRIEF": BRIEF, "REFEREE_HYPOTHESIS": HYPOTHESIS, "REFEREE_USAGE": USAGE}
    for name in files.values():
        (place.temporary / name).touch()
    (place.temporary / BRIEF).write_text(request.brief(), encoding="utf-8", errors="replace")
    job = place.job(command, request.timeout)
    variables = {variable: str(place.temporary / name) for variable, name in files.items()}
    variables["REFEREE_TRIAL"] = str(request.trial)
    variables["REFEREE_DEADLINE"] = f"{time.time() + min(job.timeout, 1e9):.0f}"
    if not math.isinf(request.cost_left):
        variables["REFEREE_COST_LEFT"] = reply_parsing.format_dollars(request.cost_left)
    if not math.isinf(request.tokens_left):
        variables["REFEREE_TOKENS_LEFT"] = f"{request.tokens_left:.0f}"
    with request.provide_tools(place.temporary) as tool_variables:
        full_env = {**job.env, **variables, **tool_variables, **(env or {})}
        return processes.run(replace(job, env=full_env, stdin=place.temporary / BRIEF))[0]


def read_written_file(file: Path, limit: int = 10_000) -> str:
    """Read the start of a file that a proposer may have written. Anything but a regular file counts as empty."""
    if file.is_symlink() or not file.is_file():
        return ""
    with file.open("rb") as opened:
        return decode(opened.read(limit)).strip()


def _last_line(output: bytes) -> str:
    return tail(output).strip().rpartition("\n")[2]


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _usage(text: str) -> Usage | None:
    reported = _parse_json(text)
    if not text or (isinstance(reported, dict) and reported.keys() == {"retry_at"}):
        return None
    if isinstance(reported, dict):
        figures = {name: reported[name] for name in Usage.model_fields if reported.get(name) is not None}
        if figures and all(reply_parsing.as_amount(value) is not None for value in figures.values()):
            return reply_parsing.usage(figures.get("input_tokens"), figures.get("output_tokens"), figures.get("cost"))
    progress.note(
        "The proposer's usage is unknown: $REFEREE_USAGE must hold one object such as "
        '{"input_tokens": 1200, "output_tokens": 300, "cost": 0.02}, with no figure below zero.'
    )
    return None


def _retry_at(text: str) -> float:
    reported = reply_parsing.nested(_parse_json(text), "retry_at")
    seconds = reply_parsing.as_amount(reported)
    if seconds is not None and seconds < _MAX_UNIX_SECONDS:
        return seconds
    if reported is not None:
        progress.note("retry_at in $REFEREE_USAGE is ignored: it must be a number, the Unix time in seconds.")
    return RETRY_TIME_UNKNOWN


@dataclass(frozen=True)
class CommandProposer:
    """Runs the user's command in the scratch copy. Exit status 75 (EX_TEMPFAIL) asks Referee to try again later."""

    command: str

    def propose(self, request: ProposalRequest) -> Proposal:
        with request.shell.at(request.scratch(), proposer=True) as place:
            outcome = run(request, place, self.command)
            hypothesis = read_written_file(place.temporary / HYPOTHESIS)
            usage_text = read_written_file(place.temporary / USAGE)
        last_line = _last_line(outcome.stdout) or _last_line(outcome.stderr)
        output = tail(outcome.stdout, outcome.stderr)
        proposal = Proposal(
            reply_parsing.without_label(hypothesis or last_line), output=output, usage=_usage(usage_text)
        )
        if outcome.ok:
            return proposal
        message = one_line(_last_line(outcome.stderr) or last_line, 200)
        cause = f" ({message})" if message else ""
        if outcome.exit_code == os.EX_TEMPFAIL and not outcome.stopped:
            return replace(proposal, failure=f"the proposer is out of quota{cause}", retry_at=_retry_at(usage_text))
        if outcome.exit_code in CANNOT_START and request.trial <= 1:  # Later on, it costs only the one trial.
            advice = "It runs in a copy of the last commit: give an absolute path, or commit the script."
            return replace(proposal, failure=f"The proposer cannot be started{cause}. {advice}", fatal=True)
        return replace(proposal, failure=f"the proposer {describe_exit(outcome)}{cause}")
