"""The built-in agent: a model, five file tools and a loop. Import it only when the `model` extra is there."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from pydantic import ValidationError
from pydantic_ai import Tool
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from referee.core.model.text import one_line
from referee.core.proposers import reply_parsing
from referee.core.proposers.endpoint import Endpoint
from referee.core.proposers.file_tools import FileTools, ToolError
from referee.core.proposers.model_client import Client, GaveUp, Unreachable, connected
from referee.core.proposers.protocol import DONE, UNFINISHED, Proposal, ProposalRequest
from referee.core.system.signals import raise_if_cancelled

MAX_REQUESTS = 40
MAX_CALLS = 20
"""In one reply."""
MAX_REPLY_TOKENS = 8192
MAX_MISSTEPS = 5
"""Replies in a row that achieve nothing."""
INSTRUCTIONS = """\
You improve the code in a repository, using the tools. Paths are relative to its root. You cannot run commands.
Read before you edit. When your one change is made, answer with no tool call, in one line: "Hypothesis: ..."."""
_CUT_OFF = "Your reply was cut off at the length limit, and nothing in it was done. Take a smaller step."
_NO_EDIT = "No file has changed yet. Make your change with edit_file, or answer DONE if you have no idea left."


@dataclass(frozen=True)
class ModelProposer:
    endpoint: Endpoint

    def propose(self, request: ProposalRequest) -> Proposal:
        files, brief = FileTools(request.scratch(), request.shell.repository.files(request.best)), request.brief()
        with connected(self.endpoint, time.monotonic() + min(request.timeout, request.shell.time_left)) as client:
            talk = _Conversation(client, files, request)
            try:
                proposal = Proposal(talk.hold(brief))
            except GaveUp as error:
                proposal = Proposal("", failure=str(error), fatal=error.fatal, retry_at=error.retry_at)
                if isinstance(error, Unreachable) and request.trial == 1 and not talk.log:  # it has never answered
                    proposal = Proposal("", failure=f"{error}. Start the server, or check its address.", fatal=True)
        return replace(proposal, output="\n".join(talk.log), usage=client.usage)


class _Conversation:
    def __init__(self, client: Client, files: FileTools, request: ProposalRequest) -> None:
        self.client, self.files, self.request = client, files, request
        offered: list[Callable[..., str]] = [files.list_files, files.search, files.read_file]
        offered += [files.edit_file, files.write_file]
        self.tools = {function.__name__: Tool[None](function, takes_ctx=False, strict=False) for function in offered}
        self.log: list[str] = []
        self._missteps = 0

    def hold(self, brief: str) -> str:
        """Gives the hypothesis."""
        messages: list[ModelMessage] = [ModelRequest([SystemPromptPart(INSTRUCTIONS), UserPromptPart(brief)])]
        definitions = [tool.tool_def for tool in self.tools.values()]
        for _ in range(MAX_REQUESTS):
            raise_if_cancelled()
            if limit := self._limit_reached():
                return self._stopped_at(limit)
            reply = self.client.ask(messages, definitions, int(min(MAX_REPLY_TOKENS, max(self._tokens_left, 16))))
            text = reply.text or ""
            self.log += [one_line(text)] if text.strip() else []
            self._missteps += 1
            parts: list[ModelRequestPart]
            if reply.finish_reason == "length":  # half a tool call may be half a file, so it is dropped
                self.log.append("(cut off at the length limit)")
                messages.append(ModelRequest([UserPromptPart(_CUT_OFF)]))
                continue
            if calls := reply.tool_calls:
                parts = [
                    ToolReturnPart(call.tool_name, self._call(call, number), call.tool_call_id)
                    for number, call in enumerate(calls)
                ]
            elif self.files.edited:
                return "" if (said := reply_parsing.hypothesis(text)) == DONE else said  # "done", with this change
            elif reply_parsing.hypothesis(text) == DONE:
                return DONE
            else:
                parts = [UserPromptPart(_NO_EDIT)]
            messages += [reply, ModelRequest(parts)] if reply.parts else [ModelRequest(parts)]
        return self._stopped_at(f"{MAX_REQUESTS} requests")

    @property
    def _tokens_left(self) -> float:
        used = self.client.usage
        return self.request.tokens_left - (used.input_tokens or 0) - (used.output_tokens or 0)

    def _limit_reached(self) -> str | None:
        used, request = self.client.usage, self.request
        blind = (used.input_tokens is None and not math.isinf(request.tokens_left)) or (
            used.cost is None and not math.isinf(request.cost_left)
        )
        limits = {
            "a reply of unknown usage": blind,
            "the tokens left": self._tokens_left <= 0,
            "the cost left": (used.cost or 0) >= request.cost_left,
            f"{MAX_MISSTEPS} useless replies in a row": self._missteps >= MAX_MISSTEPS,
        }
        return next((limit for limit, reached in limits.items() if reached), None)

    def _stopped_at(self, limit: str) -> str:
        if not self.files.edited:
            raise GaveUp(f"the model had edited nothing when it was stopped at {limit}")
        return UNFINISHED.format(limit)

    def _call(self, call: ToolCallPart, number: int) -> str:
        """Whatever is wrong with a call is told to the model."""
        try:
            if number >= MAX_CALLS:
                raise ToolError(f"Make at most {MAX_CALLS} calls in one reply.")
            if not (tool := self.tools.get(call.tool_name)):
                raise ToolError(f"There is no such tool. The tools are {', '.join(self.tools)}.")
            schema = tool.function_schema
            result = str(schema.function(**schema.validator.validate_json(call.args_as_json_str())))
            outcome, self._missteps = "ok", 0
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in error.errors()[:5])
            result = outcome = f"Error: {one_line('; '.join(faults))}"
        except (ToolError, OSError, ValueError) as error:
            result = outcome = f"Error: {one_line(getattr(error, 'strerror', None) or str(error))}"
        self.log.append(f"{one_line(f'{call.tool_name} {call.args}', 160)} -> {outcome}")
        return result.encode(errors="replace").decode()
