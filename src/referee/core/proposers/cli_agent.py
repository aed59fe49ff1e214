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
# This pipe passes the output on until a line matches. Killing its own shell then ends the job, and the tool with it.
_STOP_AT_LINE = """ | while IFS= read -r line || [ -n "$line" ]; do
    printf '%s\\n' "$line"; case $line in {}) kill $$;; esac
done"""


@dataclass(frozen=True)
class Launch:
    """How to start the tool for one trial. The user's own arguments go after `args`."""

    args: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """These hold settings that the tool reads only from its working folder. They exist only while it runs."""
    stop_at: str | None = None
    """The tool is stopped when a line of its output matches this pattern for the shell's `case`."""


@dataclass(frozen=True)
class AgentReply:
    """What was parsed from the tool's output."""

    text: str = ""
    usage: Usage | None = None
    error: str | None = None
    """This is the tool's own error message, and never text from the model."""
    bad_key: bool = False
    retry_at: float | None = None
    """This is set if the tool reports an outage as data. Otherwise the error's text is searched for one."""


@dataclass(frozen=True)
class Login:
    """A stored login whose refresh token works only once, so that renewing a copy of it signs the user out."""

    folder: str
    """The folder is relative to HOME, unless `folder_variable` is set in the environment."""
    folder_variable: str
    file: str
    key_variables: tuple[str, ...]
    """If one of these is set, the tool does not use the stored login."""


@dataclass(frozen=True)
class Preset:
    """Everything that is particular to one coding agent."""

    program: str
    install: str
    """This command installs it."""
    sign_in: str
    """This advice is shown when it cannot sign in."""
    state: tuple[str, ...]
    """It needs to write these paths under HOME."""
    reports_cost: bool
    launch: Callable[[ProposalRequest, Place], Launch]
    read: Callable[[str, str], AgentReply]
    """This parses its standard output and standard error."""
    check: Callable[[Config], None] | None = None
    """This refuses a set-up in which the tool cannot work."""
    login: Login | None = None


@dataclass(frozen=True)
class AgentProposer:
    preset: Preset

    def propose(self, request: ProposalRequest) -> Proposal:
        preset = self.preset
        with request.shell.at(request.scratch(), proposer=True, state=preset.state) as place, ExitStack() as stack:
            launch = preset.launch(request, place)
            for path, text in launch.files.items():
                stack.enter_context(_temporary_file(place.folder / path, text))
            command_line = shlex.join([preset.program, *launch.args, *request.shell.config.proposer.args])
            if launch.stop_at:
                command_line += _STOP_AT_LINE.format(launch.stop_at)
            outcome = command.run(request, place, command_line, launch.env)
            hypothesis = command.read_written_file(place.temporary / command.HYPOTHESIS)
        reply = preset.read(decode(outcome.stdout), decode(outcome.stderr))
        output = tail(reply.text.encode(errors="replace") or outcome.stdout, outcome.stderr)
        proposal = Proposal(reply_parsing.hypothesis(hypothesis or reply.text), output=output, usage=reply.usage)
        permanent_failure = self._permanent_failure(reply, outcome)
        if permanent_failure:
            return replace(proposal, failure=permanent_failure, fatal=True)
        error = reply.error or ""
        retry_at = outages.retry_at(error) if reply.retry_at is None else reply.retry_at
        if retry_at is not None:
            return replace(proposal, failure=f"{preset.program} is unavailable ({one_line(error)})", retry_at=retry_at)
        failed_silently = not outcome.ok and not error and not reply.text
        if outcome.stopped or failed_silently:
            return replace(proposal, failure=f"{preset.program} {describe_exit(outcome)}")
        if error:
            return replace(proposal, failure=f"{preset.program} failed: {error}")
        return proposal

    def _permanent_failure(self, reply: AgentReply, outcome: Outcome) -> str | None:
        """Describe a failure that another trial would only repeat, with its fix."""
        preset = self.preset
        error = reply.error or ""
        if reply.bad_key or _BAD_KEY.search(error):
            return f"{preset.program} could not sign in ({one_line(error)}). {preset.sign_in}"
        if outages.is_out_of_credit(error):
            return f"{preset.program} has no credit left ({one_line(error)})."
        if outcome.exit_code in command.CANNOT_START and not outcome.stdout:
            cause = one_line(tail(outcome.stderr, limit=200)) or describe_exit(outcome)
            return f"{preset.program} cannot be started ({cause}). Install it with `{preset.install}`."
        if not outcome.ok and not reply.usage:
            refusal = _BAD_ARGUMENT.search(decode(outcome.stderr))
            if refusal:
                advice = f"Correct proposer.args, or update it with `{preset.install}`."
                return f"{preset.program} refused its arguments ({one_line(refusal[0])}). {advice}"
        return None


@contextmanager
def _temporary_file(file: Path, text: str) -> Iterator[None]:
    """Write a file for the length of the block, then put back what was there. Nothing is written through a link."""

    def is_linked() -> bool:
        return file.parent.is_symlink() or file.is_symlink()

    if is_linked():
        yield
        return
    had_folder = file.parent.exists()
    original = file.read_bytes() if file.is_file() else None
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    try:
        yield
    finally:
        if not is_linked():
            if original is None:
                remove(file)
            else:
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(original)
        if not had_folder:
            with suppress(OSError):
                os.rmdir(file.parent)
