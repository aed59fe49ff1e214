"""One model request at a time, with back-off, and never past the deadline."""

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
from referee.core.proposers.endpoint import PROVIDERS, Endpoint
from referee.core.proposers.protocol import RETRY_TIME_UNKNOWN
from referee.core.system import progress

MAX_ATTEMPTS = 8
FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0


class GaveUp(Exception):
    def __init__(self, reason: str, *, fatal: bool = False, retry_at: float | None = None) -> None:
        super().__init__(reason)
        self.fatal, self.retry_at = fatal, retry_at


class Unreachable(GaveUp):
    """What is at the address, if anything, is no model server."""


class Client:
    def __init__(self, endpoint: Endpoint, model: Model, portal: BlockingPortal, deadline: float) -> None:
        self.endpoint, self._model, self._portal, self._deadline = endpoint, model, portal, deadline
        self._usages: list[Usage] = []
        self._abandoned = False

    @property
    def usage(self) -> Usage:
        """Of the replies that came. A request that was refused costs nothing; one never answered, who knows."""
        usages = self._usages or [Usage() if self._abandoned else Usage(input_tokens=0, output_tokens=0, cost=0)]
        return reply_parsing.usage(
            *(reply_parsing.total(getattr(each, name) for each in usages) for name in Usage.model_fields)
        )

    def ask(self, messages: Sequence[ModelMessage], tools: list[ToolDefinition], max_tokens: int) -> ModelResponse:
        for attempt in range(1, MAX_ATTEMPTS + 1):
            try:
                return self._ask_once(messages, tools, max_tokens)
            except ModelHTTPError as error:
                problem, asked_for, kind = self._refusal(error), error.retry_after, GaveUp
            except (ModelAPIError, UnexpectedModelBehavior, ValueError) as error:
                problem = f"{self.endpoint.host} gave no usable reply ({one_line(str(error), 200)})"
                asked_for, kind = None, Unreachable
            backed_off = min(FIRST_WAIT * 2 ** (attempt - 1), LONGEST_WAIT) * random.uniform(0.75, 1)
            wait = max(asked_for or 0, backed_off)
            if attempt == MAX_ATTEMPTS or wait > LONGEST_WAIT or time.monotonic() + wait >= self._deadline:
                break
            progress.step(f"proposing: {one_line(problem, 80)}; asking again in {wait:.0f}s")
            time.sleep(wait)
        raise kind(
            problem, retry_at=time.time() + asked_for if asked_for else outages.retry_at(problem) or RETRY_TIME_UNKNOWN
        )

    def _ask_once(self, messages: Sequence[ModelMessage], tools: list[ToolDefinition], most: int) -> ModelResponse:
        if (left := min(self._deadline - time.monotonic(), 86_400)) <= 0:
            raise GaveUp("the model was stopped at its time limit")
        settings: dict[str, Any] = {"max_tokens": most, "timeout": left + 1}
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
            response = future.result(left)
        except TimeoutError:
            self._abandoned = True
            raise GaveUp(f"{self.endpoint.host} had not answered at the proposer's time limit") from None
        finally:
            future.cancel()
        counted = response.usage
        known = reply_parsing.usage(counted.input_tokens, counted.output_tokens, self.endpoint.price(counted))
        self._usages.append(known if counted.input_tokens else Usage())  # no prompt is empty
        return response

    def _refusal(self, error: ModelHTTPError) -> str:
        """Raises if asking again would not help."""
        endpoint, status = self.endpoint, error.status_code
        message = (
            reply_parsing.at(error.body, "error", "message") or reply_parsing.at(error.body, "message") or error.body
        )
        problem = f"{endpoint.host} answered {status} ({one_line(str(message), 200)})"
        if status in (401, 403) or (status == 400 and "valid api key" in problem.lower()):
            raise GaveUp(f"{problem}. Set {endpoint.key_variable} to a valid key.", fatal=True)
        if status == 402 or isinstance(error, ModelQuotaExceededError) or outages.is_out_of_credit(problem):
            raise GaveUp(f"{problem}. The account has no credit left.", fatal=True)
        if status == 404:
            raise GaveUp(f"{problem}. Check proposer.model and proposer.base_url.", fatal=True)
        if status < 500 and status not in (408, 409, 429):
            raise GaveUp(problem)
        return problem


@contextmanager
def connected(endpoint: Endpoint, deadline: float) -> Iterator[Client]:
    """Requests run in a thread of their own, so that a deadline or a signal ends the wait whatever the server does."""
    with start_blocking_portal() as portal:
        model, connection = _model(endpoint)
        try:
            yield Client(endpoint, model, portal, deadline)
        finally:
            portal.call(connection.close)


def _model(endpoint: Endpoint) -> tuple[Model, Any]:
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
    kind = OpenAIResponsesModel if endpoint.api == "responses" else OpenAIChatModel
    return kind(endpoint.name, provider=OpenAIProvider(openai_client=openai)), openai
