"""A proposer that is a coding agent's command-line tool. A `Preset` says how to start one, and how to read it."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from referee.configs.schema import Config
from referee.configs.units import decode
from referee.core.model.text import one_line, tail
from referee.core.model.values import Usage
from referee.core.proposers import command, outages, reply_parsing
from referee.core.proposers.protocol import Proposal, ProposalRequest
from referee.core.system.home import remove
from referee.core.system.processes import Outcome, describe_exit
from referee.core.workspace.shell import Place

_BAD_KEY = re.compile(
    r"(?i)\b40[13] (unauthorized|forbidden)|authentication_?(error|failed)|not logged in|\bauth method"
    r"|(invalid|incorrect|missing)[ _](x-)?api[ _-]key|api[ _]key[ _](not valid|invalid|expired)"
    r"|token (could not be refreshed|has expired|revoked)|organization has (been )?disabled"
)
_BAD_ARGUMENT = re.compile(
    r"(?im)^(\w+: )?(error: )?(unknown (option|argument)|unexpected argument|unrecognized arg).*"
)
# Passes the output on. Ending its own shell ends the job, and with it the tool.
_WATCH = """ | while IFS= read -r line || [ -n "$line" ]; do
    printf '%s\\n' "$line"; case $line in {}) kill $$;; esac
done"""


@dataclass(frozen=True)
class Launch:
    """The user's own arguments go after `args`."""

    args: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """Settings that the tool reads only from its working folder. They are there while it runs, and no longer."""
    stop_at: str | None = None
    """A pattern for the shell's `case`: a line of output after which waiting is pointless."""


@dataclass(frozen=True)
class AgentReply:
    text: str = ""
    usage: Usage | None = None
    error: str | None = None
    """The tool's own words, never the model's."""
    bad_key: bool = False
    retry_at: float | None = None
    """Where the tool tells of an outage apart from the words of its error."""


@dataclass(frozen=True)
class Login:
    """A stored login whose refresh token works only once, so that renewing a copy of it signs the user out."""

    folder: str
    """Under HOME."""
    folder_variable: str
    file: str
    instead: tuple[str, ...]
    """The variables with which the tool does without it."""


@dataclass(frozen=True)
class Preset:
    program: str
    install: str
    sign_in: str
    state: tuple[str, ...]
    """What it writes under HOME."""
    reports_cost: bool
    launch: Callable[[ProposalRequest, Place], Launch]
    read: Callable[[str, str], AgentReply]
    """From standard output and standard error."""
    check: Callable[[Config], None] | None = None
    """Refuses a set-up in which the tool cannot work."""
    login: Login | None = None


@dataclass(frozen=True)
class AgentProposer:
    preset: Preset

    def propose(self, request: ProposalRequest) -> Proposal:
        preset, name = self.preset, self.preset.program
        with request.shell.at(request.scratch(), proposer=True, state=preset.state) as place, ExitStack() as stack:
            launch = preset.launch(request, place)
            for path, text in launch.files.items():
                stack.enter_context(_lent(place.folder / path, text))
            line = shlex.join([name, *launch.args, *request.shell.config.proposer.args])
            if launch.stop_at:
                line += _WATCH.format(launch.stop_at)
            outcome = command.run(request, place, line, launch.env)
            hypothesis = command.read_written_file(place.temporary / command.HYPOTHESIS)
        answer = preset.read(decode(outcome.stdout), decode(outcome.stderr))
        output = tail(answer.text.encode(errors="replace") or outcome.stdout, outcome.stderr)
        proposal = Proposal(reply_parsing.hypothesis(hypothesis or answer.text), output=output, usage=answer.usage)
        if lasting := self._lasting_failure(answer, outcome):
            return replace(proposal, failure=lasting, fatal=True)
        retry_at = outages.retry_at(answer.error or "") if answer.retry_at is None else answer.retry_at
        if retry_at is not None:
            return replace(
                proposal, failure=f"{name} is unavailable ({one_line(answer.error or '')})", retry_at=retry_at
            )
        if outcome.stopped or (not outcome.ok and not answer.error and not answer.text):
            return replace(proposal, failure=f"{name} {describe_exit(outcome)}")
        return replace(proposal, failure=answer.error and f"{name} failed: {answer.error}")

    def _lasting_failure(self, answer: AgentReply, outcome: Outcome) -> str | None:
        preset, name, error = self.preset, self.preset.program, one_line(answer.error or "")
        if answer.bad_key or _BAD_KEY.search(answer.error or ""):
            return f"{name} could not sign in ({error}). {preset.sign_in}"
        if outages.is_out_of_credit(answer.error or ""):
            return f"{name} has no credit left ({error})."
        if outcome.exit_code in command.CANNOT_START and not outcome.stdout:
            said = one_line(tail(outcome.stderr, limit=200)) or describe_exit(outcome)
            return f"{name} cannot be started ({said}). Install it with `{preset.install}`."
        if not outcome.ok and not answer.usage and (refusal := _BAD_ARGUMENT.search(decode(outcome.stderr))):
            advice = f"Correct proposer.args, or update it with `{preset.install}`."
            return f"{name} refused its arguments ({one_line(refusal[0])}). {advice}"
        return None


@contextmanager
def _lent(file: Path, text: str) -> Iterator[None]:
    def in_place() -> bool:
        return not file.parent.is_symlink() and not file.is_symlink()

    if not in_place():
        yield
        return
    had_folder, before = file.parent.exists(), file.read_bytes() if file.is_file() else None
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    try:
        yield
    finally:
        if in_place() and before is not None:
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(before)
        elif in_place():
            remove(file)
        if not had_folder:
            with suppress(OSError):
                os.rmdir(file.parent)
