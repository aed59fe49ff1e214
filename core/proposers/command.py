"""A proposer that is any shell command."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from referee.configs.units import decode
from referee.core import processes
from referee.core.processes import Outcome
from referee.core.proposers.protocol import Proposal, Request
from referee.core.text import tail
from referee.core.workspace.shell import ending


def run_in_scratch(request: Request, command: str, env: Mapping[str, str] | None = None) -> tuple[Outcome, str]:
    """Runs a proposer's command, and gives its outcome and what it wrote to $REFEREE_HYPOTHESIS."""
    with request.shell.at(request.scratch(), env, proposer=True) as place:
        brief, hypothesis = place.temporary / "brief.md", place.temporary / "hypothesis.txt"
        brief.write_text(request.brief(), errors="replace")
        hypothesis.touch()
        job = place.job(command, request.timeout)
        given = {
            "REFEREE_BRIEF": str(brief),
            "REFEREE_HYPOTHESIS": str(hypothesis),
            "REFEREE_TRIAL": str(request.trial),
        }
        given["REFEREE_DEADLINE"] = f"{time.time() + min(job.timeout, 1e9):.0f}"
        outcome = processes.run(replace(job, env={**job.env, **given}, stdin=brief))[0]
        if hypothesis.is_symlink() or not hypothesis.is_file():
            return outcome, ""
        with hypothesis.open("rb") as file:
            return outcome, decode(file.read(10_000)).strip()


@dataclass(frozen=True)
class CommandProposer:
    command: str

    def propose(self, request: Request) -> Proposal:
        outcome, hypothesis = run_in_scratch(request, self.command)
        last_line = (tail(outcome.stdout).strip() or tail(outcome.stderr).strip()).rpartition("\n")[2]
        return Proposal(
            hypothesis or last_line,
            failure=None if outcome.ok else f"the proposer {ending(outcome)}",
            output=tail(outcome.stdout, outcome.stderr),
        )
