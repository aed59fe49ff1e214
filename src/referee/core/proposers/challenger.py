"""Has an agent try to break a result. Any proposer can do that: it gets another brief, and leaves scripts."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from referee.configs.errors import HostFault, SetupError
from referee.core import proposers
from referee.core.ledger.folder import PATCHES
from referee.core.model.challenges import Challenge, ChallengeScript
from referee.core.model.text import one_line, plain
from referee.core.model.values import Usage
from referee.core.proposers import command
from referee.core.proposers.protocol import UNFINISHED, Proposal
from referee.core.proposers.runner import Assignment, ProposerWorkspace
from referee.core.system import progress
from referee.core.system.clock import OutOfTime

FOLDER = "referee-challenges"
"""The scripts go into this folder of the copy, since some agents can write nowhere else."""
MAX_SCRIPTS = 20
MAX_SCRIPT_BYTES = 20_000
_INSTRUCTIONS = f"""\
You look for faults in a change to a repository, using the tools. Paths are relative to its root. You cannot run
commands. Read the code, then write each script into {FOLDER}/ with write_file. Edit nothing else. When you have
finished, answer with no tool call, in one line."""


@dataclass(frozen=True)
class ChallengerAnswer:
    challenge: Challenge
    usage: Usage | None
    """It is None if nothing can have been paid."""
    may_ask_again: bool = False
    """The agent could not be reached, so it did none of the work."""


def ask(assignment: Assignment) -> ChallengerAnswer:
    """Runs the challenger in a copy of `assignment.best`. Only a fault of the host is raised."""
    evaluator = assignment.evaluator
    config = evaluator.config.with_challenger_proposing()
    workspace = ProposerWorkspace(
        assignment.model_copy(update={"evaluator": evaluator.model_copy(update={"config": config})})
    )
    progress.step("asking the challenger")
    try:
        folder = workspace.scratch.open(assignment.best) / FOLDER
        folder.mkdir(exist_ok=True)

        @contextmanager
        def provide_tools(temporary: Path) -> Iterator[dict[str, str]]:
            diff = temporary / "result.diff"
            diff.write_text(assignment.diffs["result"], encoding="utf-8", errors="replace")
            yield {"REFEREE_CHALLENGES": str(folder), "REFEREE_DIFF": str(diff)}

        request = replace(
            workspace.request(), brief=lambda: assignment.brief, provide_tools=provide_tools, instructions=_INSTRUCTIONS
        )
        reply = proposers.make(config, assignment.directory / PATCHES).propose(request)
    except HostFault:
        raise
    except (OutOfTime, SetupError) as error:
        cause = proposers.said_of_challenger(one_line(str(error))) or "the time ran out"
        return ChallengerAnswer(Challenge(shortfall=f"it could not start: {cause}"), None, may_ask_again=True)
    challenge = Challenge(scripts=_read_scripts(folder), shortfall=_shortfall(reply))
    if reply.fatal or reply.retry_at is not None:
        return ChallengerAnswer(challenge, reply.usage, may_ask_again=not challenge.scripts)
    return ChallengerAnswer(challenge, reply.usage or Usage())


def _shortfall(reply: Proposal) -> str | None:
    if reply.failure:
        return proposers.said_of_challenger(one_line(reply.failure, 500)).removesuffix(".")
    if reply.hypothesis.startswith(UNFINISHED.partition("{")[0]):
        return proposers.said_of_challenger(one_line(reply.hypothesis).strip("()"))
    return None


def _read_scripts(folder: Path) -> list[ChallengeScript]:
    """A script is executable, or begins with `#!`, since some agents cannot set a file's mode."""
    scripts: dict[str, ChallengeScript] = {}
    files = sorted(folder.iterdir()) if folder.is_dir() and not folder.is_symlink() else []
    for file in files:
        text = command.read_written_file(file, MAX_SCRIPT_BYTES) if os.access(file, os.R_OK) else ""
        if not text or not (text.startswith("#!") or os.access(file, os.X_OK)):
            continue
        name = re.sub(r"[^\w.-]", "_", plain(file.name), flags=re.ASCII)[-80:].lstrip(".-") or "script"
        if file.stat().st_size > MAX_SCRIPT_BYTES or len(scripts) >= MAX_SCRIPTS:
            progress.note(
                f"The challenger's {name} is left out: the limit is {MAX_SCRIPTS} scripts of "
                f"{MAX_SCRIPT_BYTES // 1000} kB each."
            )
        else:
            scripts[name] = ChallengeScript(name=name, text=f"{plain(text)}\n")
    return list(scripts.values())
