"""The built-in agent: a model, five file tools and a loop. Import it only if the `model` extra is installed."""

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
from referee.core.proposers.file_tools import FileTools, ToolError
from referee.core.proposers.model_client import ModelClient, ModelFailure, ModelUnreachable, connected
from referee.core.proposers.model_endpoint import Endpoint
from referee.core.proposers.protocol import DONE, UNFINISHED, Proposal, ProposalRequest
from referee.core.system.signals import raise_if_cancelled

MAX_REQUESTS = 40
MAX_CALLS_PER_REPLY = 20
MAX_REPLY_TOKENS = 8192
MAX_USELESS_REPLIES = 5
"""The model is stopped after this many replies in a row without one successful tool call."""
INSTRUCTIONS = """\
You improve the code in a repository, using the tools. Paths are relative to its root. You cannot run commands.
Read before you edit. When your one change is made, answer with no tool call, in one line: "Hypothesis: ..."."""
_CUT_OFF = "Your reply was cut off at the length limit, and nothing in it was done. Take a smaller step."
_NO_EDIT = "No file has changed yet. Use edit_file or write_file, or answer DONE if you have no idea left."


@dataclass(frozen=True)
class ModelProposer:
    endpoint: Endpoint

    def propose(self, request: ProposalRequest) -> Proposal:
        files = FileTools(request.scratch(), request.shell.repository.files(request.best))
        brief = request.brief()
        deadline = time.monotonic() + min(request.timeout, request.shell.time_left)
        with connected(self.endpoint, deadline) as client:
            conversation = _Conversation(client, files, request)
            try:
                proposal = Proposal(conversation.run(brief))
            except ModelFailure as error:
                never_answered = request.trial <= 1 and not conversation.log
                if isinstance(error, ModelUnreachable) and never_answered:
                    proposal = Proposal("", failure=f"{error}. Start the server, or check its address.", fatal=True)
                else:
                    proposal = Proposal("", failure=str(error), fatal=error.fatal, retry_at=error.retry_at)
        return replace(proposal, output="\n".join(conversation.log), usage=client.usage)


class _Conversation:
    """One trial's exchange with the model."""

    def __init__(self, client: ModelClient, files: FileTools, request: ProposalRequest) -> None:
        self.client = client
        self.files = files
        self.request = request
        functions: list[Callable[..., str]] = [
            files.list_files,
            files.search,
            files.read_file,
            files.edit_file,
            files.write_file,
        ]
        self.tools = {function.__name__: Tool[None](function, takes_ctx=False, strict=False) for function in functions}
        self.log: list[str] = []
        self._useless_replies = 0

    def run(self, brief: str) -> str:
        """Let the model use the tools until it is done or reaches a limit, and return its hypothesis."""
        instructions = self.request.instructions or INSTRUCTIONS
        messages: list[ModelMessage] = [ModelRequest([SystemPromptPart(instructions), UserPromptPart(brief)])]
        definitions = [tool.tool_def for tool in self.tools.values()]
        for _ in range(MAX_REQUESTS):
            raise_if_cancelled()
            limit = self._limit_reached()
            if limit:
                return self._unfinished_hypothesis(limit)
            max_tokens = int(min(MAX_REPLY_TOKENS, max(self._tokens_left, 16)))
            reply = self.client.ask(messages, definitions, max_tokens)
            text = reply.text or ""
            if text.strip():
                self.log.append(one_line(text))
            self._useless_replies += 1  # A successful tool call resets this.

            if reply.finish_reason == "length":  # Half a tool call may be half a file, so the reply is dropped.
                self.log.append("(cut off at the length limit)")
                messages.append(ModelRequest([UserPromptPart(_CUT_OFF)]))
                continue
            parts: list[ModelRequestPart]
            if reply.tool_calls:
                parts = [
                    ToolReturnPart(call.tool_name, self._run_tool(call, index), call.tool_call_id)
                    for index, call in enumerate(reply.tool_calls)
                ]
            elif self.files.edited:
                hypothesis = reply_parsing.hypothesis(text)
                # After an edit, DONE means that this change is finished, and not that there are no more ideas.
                return "" if hypothesis == DONE else hypothesis
            elif reply_parsing.hypothesis(text) == DONE:
                return DONE
            else:
                parts = [UserPromptPart(_NO_EDIT)]
            if reply.parts:
                messages.append(reply)
            messages.append(ModelRequest(parts))
        return self._unfinished_hypothesis(f"{MAX_REQUESTS} requests")

    @property
    def _tokens_left(self) -> float:
        used = self.client.usage
        return self.request.tokens_left - (used.input_tokens or 0) - (used.output_tokens or 0)

    def _limit_reached(self) -> str | None:
        used, request = self.client.usage, self.request
        tokens_unknown = used.input_tokens is None and not math.isinf(request.tokens_left)
        cost_unknown = used.cost is None and not math.isinf(request.cost_left)
        if tokens_unknown or cost_unknown:  # The budget could not be enforced.
            return "a reply of unknown usage"
        if self._tokens_left <= 0:
            return "the tokens left"
        if (used.cost or 0) >= request.cost_left:
            return "the cost left"
        if self._useless_replies >= MAX_USELESS_REPLIES:
            return f"{MAX_USELESS_REPLIES} useless replies in a row"
        return None

    def _unfinished_hypothesis(self, limit: str) -> str:
        if not self.files.edited:
            raise ModelFailure(f"the model had edited nothing when it was stopped at {limit}")
        return UNFINISHED.format(limit)

    def _run_tool(self, call: ToolCallPart, index: int) -> str:
        """Return the tool's result. If anything is wrong with the call, the error goes to the model instead."""
        try:
            if index >= MAX_CALLS_PER_REPLY:
                raise ToolError(f"Make at most {MAX_CALLS_PER_REPLY} calls in one reply.")
            if call.tool_name not in self.tools:
                raise ToolError(f"There is no such tool. The tools are {', '.join(self.tools)}.")
            schema = self.tools[call.tool_name].function_schema
            arguments = schema.validator.validate_json(call.args_as_json_str())
            result = str(schema.function(**arguments))
            outcome = "ok"
            self._useless_replies = 0
        except ValidationError as error:
            result = outcome = f"Error: {one_line(_describe_invalid_arguments(error))}"
        except (ToolError, OSError, ValueError) as error:
            result = outcome = f"Error: {one_line(getattr(error, 'strerror', None) or str(error))}"
        summary = one_line(f"{call.tool_name} {call.args}", 160)
        self.log.append(f"{summary} -> {outcome}")
        return result.encode(errors="replace").decode()


def _describe_invalid_arguments(error: ValidationError) -> str:
    problems = []
    for problem in error.errors()[:5]:
        argument = ".".join(map(str, problem["loc"])) or "arguments"
        problems.append(f"{argument}: {problem['msg']}")
    return "; ".join(problems)
