"""The built-in agent's client. It sends one request at a time, retries with back-off, and keeps to a deadline."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError, ModelQuotaExceededError, UnexpectedModelBehavior
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from referee.core.model.text import one_line
from referee.core.model.values import Usage
from referee.core.proposers import outages, reply_parsing
from referee.core.proposers.model_endpoint import PROVIDERS, Endpoint
from referee.core.proposers.protocol import RETRY_TIME_UNKNOWN
from referee.core.system import progress

MAX_ATTEMPTS = 8
FIRST_WAIT = 1.0
LONGEST_WAIT = 60.0


class ModelFailure(Exception):
    """The model produced no proposal. `fatal` and `retry_at` mean what they do on a `Proposal`."""

    def __init__(self, reason: str, *, fatal: bool = False, retry_at: float | None = None) -> None:
        super().__init__(reason)
        self.fatal = fatal
        self.retry_at = retry_at


class ModelUnreachable(ModelFailure):
    """No model server answers at the address."""


class ModelClient:
    def __init__(self, endpoint: Endpoint, model: Model, portal: BlockingPortal, deadline: float) -> None:
        self.endpoint = endpoint
        self._model = model
        self._portal = portal
        self._deadline = deadline
        self._usages: list[Usage] = []
        self._timed_out = False

    @property
    def usage(self) -> Usage:
        """Sum the usage of the replies. A refused request costs nothing; the cost of an unanswered one is unknown."""
        if not self._usages:
            return Usage() if self._timed_out else Usage(input_tokens=0, output_tokens=0, cost=0)
        return reply_parsing.usage(
            reply_parsing.total(usage.input_tokens for usage in self._usages),
            reply_parsing.total(usage.output_tokens for usage in self._usages),
            reply_parsing.total(usage.cost for usage in self._usages),
        )

    def ask(self, messages: Sequence[ModelMessage], tools: list[ToolDefinition], max_tokens: int) -> ModelResponse:
        """Get the model's next reply, or raise `ModelFailure` once retrying is pointless."""
        for attempt in range(1, MAX_ATTEMPTS + 1):
            try:
                return self._ask_once(messages, tools, max_tokens)
            except ModelHTTPError as error:
                problem = self._describe_retryable(error)
                retry_after = error.retry_after
                failure = ModelFailure
            except (ModelAPIError, UnexpectedModelBehavior, ValueError) as error:
                problem = f"{self.endpoint.host} gave no usable reply ({one_line(str(error), 200)})"
                retry_after = None
                failure = ModelUnreachable
            back_off = min(FIRST_WAIT * 2 ** (attempt - 1), LONGEST_WAIT) * random.uniform(0.75, 1)
            wait = max(retry_after or 0, back_off)
            if attempt == MAX_ATTEMPTS or wait > LONGEST_WAIT or time.monotonic() + wait >= self._deadline:
                break
            progress.step(f"proposing: {one_line(problem, 80)}; asking again in {wait:.0f}s")
            time.sleep(wait)
        if retry_after:
            raise failure(problem, retry_at=time.time() + retry_after)
        raise failure(problem, retry_at=outages.retry_at(problem) or RETRY_TIME_UNKNOWN)

    def _ask_once(
        self, messages: Sequence[ModelMessage], tools: list[ToolDefinition], max_tokens: int
    ) -> ModelResponse:
        seconds_left = min(self._deadline - time.monotonic(), 86_400)
        if seconds_left <= 0:
            raise ModelFailure("the model was stopped at its time limit")
        settings: dict[str, Any] = {"max_tokens": max_tokens, "timeout": seconds_left + 1}
        if self.endpoint.api == "messages":
            settings["anthropic_cache_messages"] = True
        request = partial(
            model_request,
            model_settings=cast(ModelSettings, settings),
            model_request_parameters=ModelRequestParameters(function_tools=tools),
            instrument=False,
        )
        future = self._portal.start_task_soon(request, self._model, messages)
        try:
            response = future.result(seconds_left)
        except TimeoutError:
            self._timed_out = True
            raise ModelFailure(f"{self.endpoint.host} had not answered at the proposer's time limit") from None
        finally:
            future.cancel()
        tokens = response.usage
        usage = reply_parsing.usage(tokens.input_tokens, tokens.output_tokens, self.endpoint.price(tokens))
        # No prompt is empty, so zero input tokens mean that the server reports no usage.
        self._usages.append(usage if tokens.input_tokens else Usage())
        return response

    def _describe_retryable(self, error: ModelHTTPError) -> str:
        """Describe an HTTP error that is worth a retry, and raise `ModelFailure` for any other."""
        endpoint, status = self.endpoint, error.status_code
        message = (
            reply_parsing.nested(error.body, "error", "message")
            or reply_parsing.nested(error.body, "message")
            or error.body
        )
        problem = f"{endpoint.host} answered {status} ({one_line(str(message), 200)})"
        if status in (401, 403) or (status == 400 and "valid api key" in problem.lower()):
            raise ModelFailure(f"{problem}. Set {endpoint.key_variable} to a valid key.", fatal=True)
        if status == 402 or isinstance(error, ModelQuotaExceededError) or outages.is_out_of_credit(problem):
            raise ModelFailure(f"{problem}. The account has no credit left.", fatal=True)
        if status == 404:
            raise ModelFailure(f"{problem}. Check proposer.model and proposer.base_url.", fatal=True)
        if (status < 500 and status not in (408, 409, 429)) or outages.is_too_large(problem):
            raise ModelFailure(problem)
        return problem


@contextmanager
def connected(endpoint: Endpoint, deadline: float) -> Iterator[ModelClient]:
    """Open a client. Requests run in their own thread, so a deadline or a signal ends the wait for any server."""
    with start_blocking_portal() as portal:
        model, connection = _build_model(endpoint)
        try:
            yield ModelClient(endpoint, model, portal, deadline)
        finally:
            portal.call(connection.close)


def _build_model(endpoint: Endpoint) -> tuple[Model, Any]:
    """Return the model, and the provider's client, which must be closed afterwards."""
    options: dict[str, Any] = {"base_url": endpoint.url, "api_key": endpoint.key, "max_retries": 0}
    if endpoint.api == "messages":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AsyncAnthropic(**options)
        return AnthropicModel(endpoint.name, provider=AnthropicProvider(anthropic_client=anthropic)), anthropic
    from openai import AsyncOpenAI
    from pydantic_ai.models.ollama import OllamaModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    openai = AsyncOpenAI(**options)
    if endpoint.provider is PROVIDERS["openrouter"]:
        return OpenRouterModel(endpoint.name, provider=OpenRouterProvider(openai_client=openai)), openai
    if endpoint.provider is PROVIDERS["ollama"]:
        return OllamaModel(endpoint.name, provider=OllamaProvider(openai_client=openai)), openai
    model_class = OpenAIResponsesModel if endpoint.api == "responses" else OpenAIChatModel
    return model_class(endpoint.name, provider=OpenAIProvider(openai_client=openai)), openai
